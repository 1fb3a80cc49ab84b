"""Interception. Every host name here is reserved, so a request that escapes cannot reach anyone."""

import asyncio
import json
import os
import shutil
import socket
import ssl
import subprocess
import sys
import threading
from base64 import b64encode
from contextlib import ExitStack, suppress
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import httpx2
import pytest
from cryptography import x509
from starlette.responses import PlainTextResponse

from shannon_mock.config.schema import build_config_schema
from shannon_mock.config.settings import Settings
from shannon_mock.engine.state import ServerState
from shannon_mock.journal.records import build_record
from shannon_mock.server.command import run_command
from shannon_mock.server.environment import build_client_variables
from shannon_mock.server.factory import create_server
from shannon_mock.server.http_server import HttpServer, Listener, run_event_loop
from shannon_mock.server.thread import ServerThread
from shannon_mock.server.tls import CertificateAuthority
from shannon_mock.testing.embedding import load_config, set_default_scenario
from support.cli import run_cli, start_server_process
from support.http import build_request_body, open_connection, read_until, wait_until

REAL_KEY = "sk-real-0123456789abcdefghij"
CHAT_PATH = "/v1/chat/completions"
CHAT_URL = f"https://provider.test{CHAT_PATH}"
URLS = [
    f"{origin}{CHAT_PATH}"
    for origin in (
        "https://provider.test",
        "https://PROVIDER.Test",
        "https://provider.test.",
        "https://provider.test:8443",
        "http://provider.test",
        "http://Provider.test.:8080",
    )
]
BODY = json.dumps(build_request_body("chat"))
PYTHON_CLIENTS = f"""
import sys, urllib.request
import httpx, httpx2, requests
body, headers = {BODY.encode()}, {{"x-api-key": {REAL_KEY!r}}}
with httpx.Client() as client, httpx2.Client() as client2, requests.Session() as session:
    opener = urllib.request.build_opener()
    for url in sys.argv[1:]:
        print(client.post(url, content=body, headers=headers).text)
        print(client2.post(url, content=body, headers=headers).text)
        print(session.post(url, data=body, headers=headers).text)
        print(opener.open(urllib.request.Request(url, body, headers)).read())
"""
NODE_CLIENT = f"""
for (const url of process.argv.slice(1)) {{
  const response = await fetch(url, {{ method: "POST", body: {BODY!r}, headers: {{ "x-api-key": {REAL_KEY!r} }} }});
  console.log(await response.text());
}}
"""
CURL_COMMAND = ["curl", "--silent", "--show-error", "--header", f"x-api-key: {REAL_KEY}", "--data", BODY]
#: For each client, its command without the URLs, and how many requests it sends to each URL.
CLIENTS = {
    "python": ([sys.executable, "-c", PYTHON_CLIENTS], 4),
    "node": (["node", "--input-type=module", "--eval", NODE_CLIENT], 1),
    "curl": (CURL_COMMAND, 1),
}


@pytest.fixture(autouse=True)
def remove_inherited_proxies(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.fixture
def exit_stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def start_mock(exit_stack, monkeypatch):
    """Return a function that starts an intercepting server, with `environ` added to `os.environ`."""

    def start(environ=None, *, host="127.0.0.1", reply="Scripted", **options):
        for name, value in (environ or {}).items():
            monkeypatch.setenv(name, value)
        state = create_state(reply, **options)
        server = create_server(state, host, 0, intercept=True)
        thread = ServerThread(server)
        exit_stack.callback(thread.stop)
        return SimpleNamespace(
            server=server,
            get_records=lambda: thread.call_function(
                lambda: list(map(build_record, state.journal.get_entries()))
            ),
            environ=os.environ | build_client_variables(server, "sk-mock"),
        )

    return start


@pytest.fixture
def origin(exit_stack):
    """Servers that are not intercepted, with a CA of their own. They echo the request's target and headers."""

    async def echo_request(scope, receive, send):
        await PlainTextResponse(f"Origin {scope['path']} {scope['headers']}")(scope, receive, send)

    authority = CertificateAuthority(["127.0.0.2", "other.test"])
    exit_stack.callback(authority.close)
    servers = [
        HttpServer(echo_request, Listener("127.0.0.2", 0), context)
        for context in (None, authority.server_context)
    ]
    for server in servers:
        exit_stack.callback(ServerThread(server).stop)
    names = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
    return SimpleNamespace(
        urls=[server.url for server in servers],
        ports=[server.listener.port for server in servers],
        trust_variables=dict.fromkeys(names, str(authority.certificate_path)),
        certificate_path=authority.certificate_path,
    )


def create_state(reply="Scripted", **options):
    state = ServerState(load_config((), None, {"intercept": ["provider.test"], **options}))
    set_default_scenario(state, {"reply": reply})
    return state


def run_client(name, urls, environ):
    command, _ = CLIENTS[name]
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    result = subprocess.run([*command, *urls], env=environ, capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def create_client(mock):
    context = ssl.create_default_context(cafile=mock.server.certificate_authority.certificate_path)
    return httpx2.Client(proxy=mock.server.proxy.url, verify=context, trust_env=False)


def start_parent_proxy(exit_stack, negotiate):
    """Start a proxy on which `negotiate(connection)` returns a port of the origin. Return its address."""
    listener = exit_stack.enter_context(socket.create_server(("127.0.0.1", 0)))

    def copy_bytes(source, destination):
        with suppress(OSError):
            while data := source.recv(65536):
                destination.sendall(data)
            destination.shutdown(socket.SHUT_WR)

    def serve_one_connection():
        with (
            listener.accept()[0] as client,
            socket.create_connection(("127.0.0.2", negotiate(client))) as server,
        ):
            threading.Thread(target=copy_bytes, args=(server, client), daemon=True).start()
            copy_bytes(client, server)

    threading.Thread(target=serve_one_connection, daemon=True).start()
    return f"127.0.0.1:{listener.getsockname()[1]}"


def test_default_hosts():
    expected_hosts = ["api.shannon-ai.com", "api.openai.com", "api.anthropic.com"]
    assert Settings().intercept == expected_hosts
    assert build_config_schema()["properties"]["intercept"]["default"] == expected_hosts


@pytest.mark.parametrize("client_name", CLIENTS)
def test_client_is_served_and_other_hosts_stay_reachable(start_mock, origin, client_name):
    mock = start_mock({"no_proxy": "*", **origin.trust_variables})
    # Plain requests to different hosts may share a connection to the proxy.
    urls = [*URLS, *origin.urls, URLS[4], origin.urls[0]]

    output = run_client(client_name, urls, mock.environ)

    request_count = CLIENTS[client_name][1]
    assert (output.count("Scripted"), output.count("Origin /")) == (7 * request_count, 3 * request_count)
    assert len(mock.get_records()) == 7 * request_count
    assert REAL_KEY not in repr(mock.get_records())


@pytest.mark.parametrize(
    "entry",
    [
        "*",
        "provider.test",
        "PROVIDER.TEST.",
        ".test",
        "*.test",
        "der.test",
        "provider.*",
        "provider.test:443",
        "https://provider.test",
        "all://*",
        "all://",
    ],
)
def test_no_proxy_entry_that_covers_an_intercepted_host_is_removed(start_mock, entry):
    mock = start_mock({"NO_PROXY": f"a.invalid {entry}", "no_proxy": f"{entry},10.0.0.0/8,::1"})
    expected = "a.invalid,10.0.0.0/8,::1,127.0.0.1,localhost"
    assert (mock.environ["NO_PROXY"], mock.environ["no_proxy"]) == (expected, expected)


@pytest.mark.parametrize("client_name", ["python", "node"])
def test_client_that_ignores_the_proxy_is_served(start_mock, origin, client_name):
    mock = start_mock(origin.trust_variables)
    environ = {name: value for name, value in mock.environ.items() if not name.lower().endswith("_proxy")}
    urls = [url for url in URLS if not url.startswith("https://provider.test.")]

    output = run_client(client_name, [*urls, *origin.urls], environ)

    request_count = CLIENTS[client_name][1]
    assert (output.count("Scripted"), output.count("Origin /")) == (5 * request_count, 2 * request_count)


def test_async_client_is_served_and_the_users_sitecustomize_still_runs(start_mock, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('Customized')")
    script = f"""
import asyncio, ssl, httpx2
client = httpx2.AsyncClient(trust_env=False, verify=ssl.create_default_context())
print(asyncio.run(client.post({CHAT_URL!r}, content={BODY!r}, headers={{"x-api-key": "sk-any"}})).text)
"""
    environ = start_mock({"PYTHONPATH": str(tmp_path)}).environ
    output = subprocess.check_output([sys.executable, "-c", script], env=environ, text=True, timeout=60)
    assert (output.count("Customized"), output.count("Scripted")) == (1, 1)


def test_empty_list_disables_interception(start_mock):
    mock = start_mock({"NO_PROXY": "*"}, intercept=[])
    assert mock.environ["NO_PROXY"] == "*"
    assert "HTTPS_PROXY" not in mock.environ


def test_undeclared_key_uses_the_first_declared_account(start_mock):
    mock = start_mock(accounts={"first": {"keys": "sk-first"}, "second": {"keys": "sk-second"}})
    body = build_request_body("chat", f"My key is {REAL_KEY}")
    with create_client(mock) as client:
        for key in (REAL_KEY, "sk-second", "sk-invalid", ""):
            client.post(
                CHAT_URL, json=body if key == REAL_KEY else json.loads(BODY), headers={"x-api-key": key}
            )
    direct_response = httpx2.post(mock.server.url + CHAT_PATH, content=BODY, headers={"x-api-key": REAL_KEY})

    records = mock.get_records()
    assert [(record.status, record.account) for record in records[:4]] == [
        (200, "first"),
        (200, "second"),
        (401, None),
        (401, None),
    ]
    assert direct_response.status_code == 401
    assert REAL_KEY not in repr(records)


@pytest.mark.parametrize(
    ("drop", "error_type"), [("abort", httpx2.RemoteProtocolError), ("reset", httpx2.ReadError)]
)
def test_dropped_stream_reaches_the_client(start_mock, drop, error_type):
    mock = start_mock(reply=["Half", {"drop": drop}])
    body = build_request_body("chat", stream=True)
    with create_client(mock) as client, pytest.raises(error_type):
        client.post(CHAT_URL, json=body, headers={"x-api-key": REAL_KEY})


def test_disconnect_is_noticed_over_tls(start_mock):
    mock = start_mock(reply={"wait": "forever"})
    with create_client(mock) as client, pytest.raises(httpx2.ReadTimeout):
        client.post(
            CHAT_URL, content=BODY, headers={"x-api-key": REAL_KEY}, timeout=httpx2.Timeout(30, read=0.5)
        )
    wait_until(lambda: [record.outcome for record in mock.get_records()] == ["abandoned"])


def test_authority_is_constrained_and_keeps_no_key(start_mock):
    certificate_path = start_mock().server.certificate_authority.certificate_path
    for root in x509.load_pem_x509_certificates(certificate_path.read_bytes()):
        extension = root.extensions.get_extension_for_class(x509.NameConstraints)
        assert extension.critical
        assert {name.value.rstrip(".") for name in extension.value.permitted_subtrees} == {"provider.test"}
        assert [str(name.value) for name in extension.value.excluded_subtrees] == ["0.0.0.0/0", "::/0"]
    assert not any(b"PRIVATE" in path.read_bytes() for path in certificate_path.parent.iterdir())


def test_bundles_keep_the_default_certificates_and_a_directory(start_mock, origin, monkeypatch, tmp_path):
    for name in origin.trust_variables:
        monkeypatch.delenv(name, raising=False)
    shutil.copy(origin.certificate_path, tmp_path / "0123abcd.0")
    environ = start_mock({"SSL_CERT_DIR": str(tmp_path)}).environ

    assert origin.certificate_path.read_text() in Path(environ["SSL_CERT_FILE"]).read_text()
    for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        assert ssl.create_default_context(cafile=environ[name]).cert_store_stats()["x509_ca"] > 50


def test_rejected_certificate_is_reported(start_mock, origin):
    mock = start_mock()
    errors = []
    mock.server.on_error = errors.append
    pinned_context = ssl.create_default_context(cafile=origin.certificate_path)
    with pytest.raises(httpx2.ConnectError):
        httpx2.post(CHAT_URL, proxy=mock.server.proxy.url, verify=pinned_context)
    assert "a client of provider.test rejected" in wait_until(lambda: errors)[0]


def test_proxy_listens_on_loopback_only(start_mock):
    mock = start_mock(host="127.0.0.2")
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.2", urlsplit(mock.server.proxy.url).port))


def test_tunnel_goes_through_the_parent_proxy(start_mock, origin, exit_stack):
    heads = []

    def negotiate(connection):
        heads.append(read_until(connection, b"\r\n\r\n"))
        connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        return origin.ports[1]

    address = start_parent_proxy(exit_stack, negotiate)
    mock = start_mock({"HTTPS_PROXY": f"http://user:p%40ss@{address}", **origin.trust_variables})

    output = run_client("curl", [CHAT_URL, "https://other.test/x"], mock.environ)

    assert "Scripted" in output
    assert "Origin /x" in output
    assert heads[0].startswith(b"CONNECT other.test:443 ")
    assert b"Proxy-Authorization: Basic " + b64encode(b"user:p@ss") in heads[0]


def test_tunnel_goes_through_a_socks_proxy(start_mock, origin, exit_stack):
    messages = []

    def negotiate(connection):
        for reply in (b"\x05\x02", b"\x01\x00", b"\x05\x00\x00\x01" + bytes(6)):
            messages.append(connection.recv(1024))
            connection.sendall(reply)
        return origin.ports[1]

    address = start_parent_proxy(exit_stack, negotiate)
    mock = start_mock({"ALL_PROXY": f"socks5h://user:pass@{address}", **origin.trust_variables})

    assert "Origin /x" in run_client("curl", ["https://other.test/x"], mock.environ)
    assert messages[1:] == [b"\x01\x04user\x04pass", b"\x05\x01\x00\x03\x0aother.test\x01\xbb"]


def test_plain_request_goes_through_the_parent_proxy(start_mock, origin):
    mock = start_mock({"http_proxy": origin.urls[0].replace("://", "://user:pass@")})
    output = run_client("curl", ["http://other.test/x"], mock.environ)
    assert "Origin /x" in output
    assert b64encode(b"user:pass").decode() in output


@pytest.mark.parametrize("entry", ["*", "127.0.0.0/8"])
def test_no_proxy_still_bypasses_the_parent_proxy(start_mock, origin, entry):
    mock = start_mock({"http_proxy": "socks4://127.0.0.1", "no_proxy": entry})
    with create_client(mock) as client:
        response = client.get(origin.urls[0])
    assert response.text.startswith("Origin /")


@pytest.mark.parametrize(
    ("scheme", "error_type"), [("https", httpx2.ProxyError), ("http", httpx2.TransportError)]
)
def test_unreachable_host_is_a_connection_error(start_mock, scheme, error_type):
    with socket.socket() as closed_port, create_client(start_mock()) as client:
        closed_port.bind(("127.0.0.1", 0))
        with pytest.raises(error_type):
            client.get(f"{scheme}://127.0.0.1:{closed_port.getsockname()[1]}/")


@pytest.mark.parametrize("request_line", [b"GET / HTTP/1.1", b"CONNECT :x HTTP/1.1", b"nonsense"])
def test_invalid_proxy_request_is_rejected(start_mock, request_line):
    with open_connection(start_mock().server.proxy.url) as connection:
        connection.sendall(request_line + b"\r\n\r\n")
        assert read_until(connection, b"expected CONNECT").startswith(b"HTTP/1.1 400")


def test_run_intercepts_unless_disabled(tmp_path):
    (tmp_path / "shannon-mock.yaml").write_text("intercept: [provider.test]\nscenario: hello")
    result = run_cli("run", "--", *CURL_COMMAND, CHAT_URL, cwd=tmp_path, NO_PROXY="*")
    assert (result.returncode, json.loads(result.stdout)["object"]) == (0, "chat.completion")
    assert REAL_KEY not in result.stderr

    script = 'echo "$HTTPS_PROXY|$SHANNON_API_KEY|${SHANNON_BASE_URL#$SHANNON_MOCK_URL}"'
    result = run_cli("run", "--no-intercept", "--", "sh", "-c", script, SHANNON_API_KEY=REAL_KEY)
    assert result.stdout == "|sk-mock|/v1\n"


def test_serve_prints_the_variables_only_on_request(tmp_path):
    (tmp_path / "shannon-mock.yaml").write_text("intercept: [provider.test]")
    with start_server_process(cwd=tmp_path) as server:
        assert "PROXY" not in server.banner
    with start_server_process("--intercept", cwd=tmp_path, TMPDIR=str(tmp_path)) as server:
        exports = [line for line in server.banner.splitlines() if line.startswith("export ")]
        script = "\n".join([*exports, 'exec "$@"'])
        output = subprocess.check_output(["sh", "-c", script, "sh", *CURL_COMMAND, CHAT_URL], timeout=60)
    assert json.loads(output)["object"] == "chat.completion"


def test_run_command_captures_output_and_kills_at_the_timeout():
    async def run_commands():
        return await asyncio.gather(
            run_command(create_state(), [*CURL_COMMAND, CHAT_URL], timeout=60),
            run_command(create_state(), ["sleep", "60"], timeout=0.05),
        )

    served, killed = run_event_loop(run_commands())
    assert (served.exit_code, served.is_timed_out, b"Scripted" in served.stdout) == (0, False, True)
    assert (killed.exit_code, killed.is_timed_out) == (137, True)
