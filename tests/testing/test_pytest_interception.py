"""No client reaches a provider under the fixture. `provider.test` stands in for the providers' hosts."""

import socket
import ssl
import threading
from datetime import datetime

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from shannon_mock.testing.connection_guard import BlockedConnectionError, ConnectionGuard

APP_SOURCE = """
import functools, os, httpx2, pytest

def create_client(base_url="https://provider.test/v1"):
    return httpx2.Client(base_url=base_url, headers={"x-api-key": "sk-developer-0123456789"})

def get_answer(client):
    try:
        response = client.post("/responses", json={"model": "shannon-3", "input": "Hi"})
        return response.json()["output"][-1]["content"][0]["text"]
    except httpx2.HTTPError:
        return "Fallback"
"""


@pytest.fixture
def project(pytester, monkeypatch):
    for name in ("HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"):
        monkeypatch.delenv(name, raising=False)
    pytester.makefile(".yaml", **{"shannon-mock": "intercept: [provider.test]"})
    return pytester


def test_clients_of_every_function_scoped_setup_are_served(project):
    project.makepyfile(
        APP_SOURCE
        + """
@pytest.fixture
def client():
    with create_client() as client:
        yield client
        assert get_answer(client) == "Scripted"  # The mock outlives the fixture's teardown.

def test_fixture_listed_first(client, shannon):
    shannon.reply("Scripted")
    assert get_answer(client) == "Scripted"
    assert len(shannon.requests) == 1 and "sk-developer" not in repr(shannon.requests)

class TestSetup:
    @pytest.fixture(autouse=True)
    def autouse_client(self):
        self.autouse_client = create_client()

    def setup_method(self):
        self.client = create_client(os.environ["SHANNON_BASE_URL"])

    @pytest.mark.shannon({"reply": "Marked"})
    def test_autouse_and_setup_method(self):
        assert get_answer(self.client) == get_answer(self.autouse_client) == "Marked"

get_cached_client = functools.cache(create_client)

@pytest.mark.parametrize("text", ["One", "Two"])
def test_cached_clients(shannon, text):
    shannon.reply(text)
    assert get_answer(get_cached_client()) == get_answer(get_cached_client(shannon.openai_url)) == text

def test_account_change_reaches_the_apps_own_key(shannon):
    shannon.account(quota=0, credit=0)
    assert create_client().post("/responses", json={"model": "shannon-3", "input": "Hi"}).status_code == 429

URLS = set()

@pytest.mark.parametrize("run", range(2))
def test_url_survives_a_stop(shannon, run):
    URLS.add(shannon.url)
    shannon.stop()
    assert len(URLS) == 1

def test_without_the_fixture():
    import socket
    assert "HTTPS_PROXY" not in os.environ and socket.getaddrinfo.__module__ == "socket"
"""
    )
    project.runpytest_subprocess().assert_outcomes(passed=8)


def test_earlier_clients_are_blocked_and_the_test_fails_with_the_remedy(project, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "https://gateway.test/v1")
    project.makepyfile(
        APP_SOURCE
        + """
IMPORT_CLIENT = create_client()
GATEWAY_CLIENT = create_client(os.environ["OPENAI_BASE_URL"])

@pytest.fixture(scope="module")
def module_client():
    return create_client()

@pytest.fixture(scope="module")
def module_answer():
    return get_answer(create_client())

def test_swallowed(shannon):
    assert get_answer(IMPORT_CLIENT) == "Fallback"

def test_raised(shannon):
    IMPORT_CLIENT.get("/models")

def test_gateway(shannon):
    assert get_answer(GATEWAY_CLIENT) == "Fallback"

def test_module_client(module_client, shannon):
    assert get_answer(module_client) == "Fallback"

def test_module_answer(module_answer, shannon):
    pass
"""
    )
    result = project.runpytest_subprocess("--tb=short", "-rN")
    result.assert_outcomes(failed=4, errors=1)
    output = result.stdout.str()
    assert output.count("shannon_always_on = true") == 5 and "connection to gateway.test" in output


def test_earlier_client_sends_nothing_to_the_users_proxy(project, monkeypatch):
    project.makepyfile(
        APP_SOURCE
        + """
CLIENT = create_client()

def test_swallowed(shannon):
    assert get_answer(CLIENT) == "Fallback"
"""
    )
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{proxy.getsockname()[1]}")
        project.runpytest_subprocess().assert_outcomes(failed=1)
        with proxy.accept()[0] as connection:
            assert connection.recv(100) == b""


def test_always_on_serves_earlier_clients_with_no_script_left_over(project):
    project.makeini("[pytest]\nshannon_always_on = true")
    project.makepyfile(
        APP_SOURCE
        + """
CLIENT = create_client()

@pytest.fixture(scope="module")
def module_answer():
    return get_answer(CLIENT)

def test_first(shannon):
    shannon.reply("First")
    assert get_answer(CLIENT) == "First"

def test_second(module_answer):
    assert module_answer not in ("First", "Fallback")
"""
    )
    project.runpytest_subprocess().assert_outcomes(passed=2)


def test_guard_blocks_a_tls_connection_that_was_already_open(tmp_path):
    server_context = build_foreign_server_context(tmp_path)
    client_context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    client_context.check_hostname = False
    client_context.verify_mode = ssl.CERT_NONE
    client_end, server_end = socket.socketpair()
    server = server_context.wrap_socket(server_end, server_side=True, do_handshake_on_connect=False)
    handshake = threading.Thread(target=server.do_handshake)
    handshake.start()
    blocked_hosts = []
    with server, client_context.wrap_socket(client_end, server_hostname="Provider.test") as client:
        handshake.join()
        with (
            ConnectionGuard(
                ["provider.test"], blocked_hosts.append, proxy_port=None, exempt_thread=handshake
            ),
            pytest.raises(BlockedConnectionError),
        ):
            client.sendall(b"key")
        client.sendall(b"after")
        assert (server.recv(100), blocked_hosts) == (b"after", ["provider.test"])


def build_foreign_server_context(directory):
    """Return a context with a self-signed certificate that the mock did not issue."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=provider.test")
    start = datetime(2020, 1, 1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, start, start.replace(year=2040))
    path = directory / "server.pem"
    path.write_bytes(
        builder.sign(key, hashes.SHA256()).public_bytes(Encoding.PEM)
        + key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    return context
