"""`serve` and `run` as processes: their output, signals, descriptors and flags."""

import signal
import subprocess
from contextlib import ExitStack
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from click.testing import CliRunner

from shannon_mock.cli import main
from support.cli import COMMAND, build_environment, run_cli, start_server_process
from support.http import call_control_api, open_connection, send_completion_request, wait_until

CURL_SCRIPT = """curl -s "$SHANNON_BASE_URL/chat/completions" -H "x-api-key: $SHANNON_API_KEY" \
  -d '{"model": "shannon-3", "messages": [{"role": "user", "content": "Hi"}]}'"""


def get_content(server, prompt="Hi"):
    return send_completion_request(server, prompt=prompt).json["choices"][0]["message"]["content"]


def invoke_cli(*args):
    return CliRunner().invoke(main, list(map(str, args)))


def limit_descriptors(ulimit_options):
    return ["sh", "-c", f'ulimit {ulimit_options}; exec "$@"', "sh", *COMMAND]


@pytest.mark.parametrize("is_reader_closed", [False, True])
def test_serve_ignores_its_reader_and_stops_on_sighup(is_reader_closed):
    with start_server_process() as server:
        if is_reader_closed:
            server.process.stdout.close()
        connection = HTTPConnection(urlsplit(server.url).netloc, timeout=30)
        for _ in range(200):  # The log lines exceed a pipe's capacity several times.
            connection.request("GET", "/" + "x" * 1000)
            assert connection.getresponse().read()
        connection.close()
        server.process.send_signal(signal.SIGHUP)
        assert server.process.wait(30) == 0


def test_run_works_with_closed_output_streams(tmp_path):
    command = [*COMMAND, "run", "--", "sh", "-c", f"{CURL_SCRIPT} > reply.json"]
    shell_command = ["sh", "-c", 'exec "$@" >&- 2>&-', "sh", *command]
    subprocess.run(shell_command, cwd=tmp_path, env=build_environment(), check=True, timeout=60)
    assert "chat.completion" in (tmp_path / "reply.json").read_text()


def test_serve_stops_when_stdin_closes():
    command = [*COMMAND, "serve", "--port", "0", "--watch-stdin"]
    result = subprocess.run(command, input=b"", env=build_environment(), capture_output=True, timeout=60)
    assert (result.returncode, b"listening on" in result.stdout) == (0, True)


def test_soft_descriptor_limit_is_raised():
    with start_server_process(command=limit_descriptors("-S -n 64")) as server, ExitStack() as stack:
        for _ in range(100):
            stack.enter_context(open_connection(server.url))
        assert send_completion_request(server).status == 200


def test_descriptor_exhaustion_is_reported():
    with start_server_process(command=limit_descriptors("-n 64")) as server:
        with ExitStack() as stack:
            for _ in range(100):
                stack.enter_context(open_connection(server.url))
            assert "the limit of 64 on open files" in server.read_output_until("ulimit")

        def is_serving():
            try:
                return call_control_api(server, "GET", "health").status == 200
            except OSError:
                return False

        wait_until(is_serving)


def test_reloads_continue_after_the_default_scenario_is_deleted(tmp_path):
    (tmp_path / "a.yaml").write_text("reply: A")
    (tmp_path / "b.yaml").write_text("reply: B")
    with start_server_process(tmp_path, "--scenario", "a", "--no-limits") as server:
        (tmp_path / "a.yaml").unlink()
        server.read_output_until("Still serving")
        (tmp_path / "b.yaml").write_text("reply: Edited")
        wait_until(lambda: b"Edited" in send_completion_request(server, scenario="b").body)
        assert get_content(server) == "A"
        assert "unknown scenario 'a'" in call_control_api(server, "GET", "scenarios").body.decode()


@pytest.mark.parametrize(
    ("request_count", "exit_code", "stderr"), [(1, 1, "unplayed: a.yaml:3\n"), (2, 0, "")]
)
def test_require_played(tmp_path, request_count, exit_code, stderr):
    (tmp_path / "a.yaml").write_text("sequence:\n  - One\n  - Two\n")
    script = "\n".join([CURL_SCRIPT] * request_count)
    result = run_cli("run", "--quiet", "--require-played", "a.yaml", "--", "sh", "-c", script, cwd=tmp_path)
    assert (result.returncode, result.stderr) == (exit_code, stderr)


@pytest.mark.parametrize("path", ["session.yaml", "."])
def test_recording_is_created_and_then_replayed_offline(tmp_path, mock, path):
    mock.reply("From the upstream")
    options = ["--record", "session.yaml", path, "--", "sh", "-c", CURL_SCRIPT]
    recorded = run_cli(
        "run",
        "--upstream",
        mock.url,
        "--upstream-model",
        "shannon-3",
        *options,
        cwd=tmp_path,
        SHANNON_MOCK_UPSTREAM_KEY="sk-upstream",
    )
    replayed = run_cli("run", *options, cwd=tmp_path)

    for result in (recorded, replayed):
        assert (result.returncode, "From the upstream" in result.stdout) == (0, True), result.stderr
    assert len(mock.requests) == 1


def test_fault_origin_and_strict_flags():
    variables = {"SHANNON_MOCK_ALLOW_ORIGIN": "https://a.test https://B.test/", "SHANNON_MOCK_STRICT": "1"}
    with start_server_process("--fault", "crlf=1", **variables) as server:
        response = send_completion_request(server, stream=True, headers={"origin": "https://b.test"})
        assert response.body.endswith(b"\r\n\r\n")
        assert "fault: crlf" in server.read_output_until("POST")
        assert send_completion_request(server, headers={"origin": "https://c.test"}).status == 403
        orphan_result = [{"role": "tool", "tool_call_id": "call_1", "content": "1"}]
        assert send_completion_request(server, prompt=orphan_result).error["type"] == "mock_error"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--fault", "crlf=2"], "expected NAME=RATE"),
        (["--fault", "crfl=1"], "did you mean 'crlf'"),
        (["--allow-origin", "a.test"], "expected an origin"),
        (["--upstream", "provider.test"], "expected a URL"),
        (["--require-played"], "needs a scenario file"),
    ],
)
def test_invalid_flag_is_rejected(options, message):
    result = invoke_cli("run", *options, "--", "true")
    assert result.exit_code != 0
    assert message in result.stderr


def test_faults_are_listed_and_shown():
    assert ["crlf", "valid"] in [
        line.split()[:2] for line in invoke_cli("list", "--faults").stdout.splitlines()
    ]
    assert invoke_cli("show", "hello", "--fault", "overloaded").stdout.startswith("HTTP/1.1 503")
    result = invoke_cli("show", "hello", "--fault", "crlf")
    assert (result.exit_code, "does not apply" in result.stderr) == (1, True)


def test_init_hides_no_existing_file(tmp_path):
    (tmp_path / "shannon-mock.yml").write_text("seed: 1")
    (tmp_path / "scenarios").mkdir()
    (tmp_path / "scenarios" / "weather.json").write_text('{"reply": "Mine"}')
    assert invoke_cli("init", tmp_path).stdout.count("Skipped") == 2
    assert not list(tmp_path.rglob("*.yaml"))
