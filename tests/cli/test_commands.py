"""The command line, except `run` and the capture commands."""

import signal

import pytest

from shannon_mock import __version__
from support.cli import run_cli, start_server_process
from support.http import read_until, send_completion_request, send_raw_request, send_request, wait_until


def get_content(response):
    return response.json["choices"][0]["message"]["content"]


def test_serve_prints_variables_and_escaped_request_log(tmp_path):
    (tmp_path / "bug.yaml").write_text("reply: Reproduced")
    with start_server_process("bug.yaml", cwd=tmp_path) as server:
        assert f"export OPENAI_BASE_URL={server.url}/v1\n" in server.banner
        assert get_content(send_completion_request(server)) == "Reproduced"
        assert (
            "200 POST /v1/chat/completions  shannon-3  [bug]  1 in, 3 out  $0.000013"
            in server.read_output_until("\n")
        )
        send_completion_request(server, model="\x1b[2J\nfake line\u202e")
        line = server.read_output_until("\n")
        assert line[:-1].isprintable() and r"unknown_model: unknown model: \x1b[2J\nfake line\u202e" in line


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_signal_stops_server_without_output_while_streaming(signal_number):
    with (
        start_server_process("--quiet") as server,
        send_raw_request(server, scenario="stall", stream=True) as connection,
    ):
        read_until(connection, b"about")
        server.process.send_signal(signal_number)
        assert (server.process.wait(30), server.process.stdout.read()) == (0, "")


def test_option_precedence_is_flag_then_env_then_file(tmp_path):
    (tmp_path / "shannon-mock.yaml").write_text("scenario: hello\nany_model: yes\nno_limits: true")
    (tmp_path / "named.yaml").write_text("reply: x")

    def get_served_scenario(*args, **variables):
        with start_server_process(*args, cwd=tmp_path, **variables) as server:
            return send_completion_request(server, model="gpt-4o").headers["x-mock-scenario"]

    assert get_served_scenario() == "hello"
    assert get_served_scenario(SHANNON_MOCK_SCENARIO="thinking") == "thinking"
    assert get_served_scenario("--scenario", "flaky", SHANNON_MOCK_SCENARIO="thinking") == "flaky"
    assert get_served_scenario("named.yaml", SHANNON_MOCK_SCENARIO="thinking") == "named"
    assert get_served_scenario(SHANNON_MOCK_ANY_MODEL="0") is None


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        (["serve", "helo.yaml"], "helo.yaml: no such file or directory; did you mean 'hello.yaml'?"),
        (["serve", "--config", "none.yaml"], "none.yaml: No such file or directory"),
        (["serve", "hello.yaml"], "hello.yaml:1: unknown key 'repyl'; did you mean 'reply'?"),
        (["serve", "--scenario", "flakey"], "did you mean 'flaky'?"),
        (["serve", "flaky"], "to play the built-in, use --scenario flaky"),
        (["serve", "--scenario", "hello.yaml"], "pass a file as a PATH"),
        (["serve", "--port", "x"], "--port"),
        (["serve", "--pace", "nan"], "--pace"),
        (["serve", "--prot", "1"], "--port"),
        (["show", "nope"], "unknown scenario 'nope'"),
        (["run"], "Missing COMMAND after --"),
        (["check"], "Missing argument PATH"),
    ],
)
def test_invalid_input_prints_one_error_line(tmp_path, args, expected):
    (tmp_path / "hello.yaml").write_text("repyl: x")
    result = run_cli(*args, cwd=tmp_path)
    assert result.returncode != 0
    assert expected in result.stderr
    assert result.stderr.count("\n") == 1


def test_port_in_use_prints_one_error_line(mock):
    port = mock.url.rpartition(":")[2]
    result = run_cli("serve", "--port", port)
    assert result.returncode == 1
    assert result.stderr.count("\n") == 1
    assert f"port {port} is in use" in result.stderr


def test_init_writes_files_that_check_list_and_show_accept(tmp_path):
    assert run_cli("init", cwd=tmp_path).returncode == 0
    assert run_cli("check", cwd=tmp_path).stdout == "No errors in 1 scenario.\n"
    assert run_cli("list", cwd=tmp_path).stdout.split(None, 1)[1].startswith("Looks up the weather")
    output = run_cli("show", "weather", "--api", "messages", "--stream", cwd=tmp_path).stdout
    assert output.startswith("HTTP/1.1 200\n") and '"name":"get_weather"' in output
    (tmp_path / "scenarios" / "weather.yaml").write_text("reply: Mine")
    assert "Skipped" in run_cli("init", cwd=tmp_path).stdout
    assert "Mine" in run_cli("show", "scenarios/weather.yaml", cwd=tmp_path).stdout


def test_list_filters_field_reports():
    names = [line.split()[0] for line in run_cli("list", "--field-reports").stdout.splitlines()]
    assert len(names) == 20 and "html-error-page" in names


def test_show_reports_stall_and_drop():
    assert (
        run_cli("show", "stall", "--stream").stderr
        == "[stalled: the connection stays open with no further data]\n"
    )
    assert run_cli("show", "dropped-connection", "--stream").stderr == "[drop: reset]\n"


def test_check_reports_every_file(tmp_path):
    (tmp_path / "a.yaml").write_text("reply: {wait: x}\npase: 1")
    (tmp_path / "b.json").write_text("{")
    result = run_cli("check", ".", cwd=tmp_path)
    assert result.returncode == 1
    assert sorted(line.split(": ")[0] for line in result.stdout.splitlines()) == [
        "a.yaml:1",
        "a.yaml:2",
        "b.json:1",
    ]


@pytest.mark.parametrize(
    ("name", "args"),
    [("shannon-mock.yml", []), ("shannon-mock.json", []), ("ci.yaml", ["--config", "ci.yaml"])],
)
def test_config_file_in_scenario_directory_is_not_loaded_as_scenario(tmp_path, name, args):
    (tmp_path / name).write_text('{"scenarios": ["."]}')
    (tmp_path / "a.yaml").write_text("reply: x")
    assert run_cli("check", *args, cwd=tmp_path).stdout == "No errors in 1 scenario.\n"


def test_check_counts_scenarios(tmp_path):
    for name in ("a.yaml", "b.yaml"):
        (tmp_path / name).write_text("reply: x")
    assert run_cli("check", ".", cwd=tmp_path).stdout == "No errors in 2 scenarios.\n"


def test_version_option_prints_version():
    assert __version__ in run_cli("--version").stdout


def test_reload_applies_valid_edits_and_ignores_invalid_edits(tmp_path):
    config, scenario = tmp_path / "shannon-mock.yaml", tmp_path / "a.yaml"
    config.write_text("scenarios: [.]\nscenario: a")
    scenario.write_text("reply: One")
    (tmp_path / "counted.yaml").write_text("sequence: [first, second]")
    with start_server_process("--quiet", "--no-limits", cwd=tmp_path) as server:
        assert get_content(send_completion_request(server, scenario="counted")) == "first"
        scenario.write_text("reply: Two")
        wait_until(lambda: get_content(send_completion_request(server)) == "Two")
        scenario.write_text("\nrepyl: Three")
        server.read_output_until("a.yaml:2: unknown key 'repyl'")
        (tmp_path / "new.yaml").write_text("reply: New")
        wait_until(lambda: send_completion_request(server, scenario="new").status == 200)
        config.write_text("scenarios: [.]\nscenario: a\nmodels: {shannon-4: {input: 1, output: 1}}")
        wait_until(lambda: send_completion_request(server, model="shannon-4").status == 200)
        config.write_text("models: [")
        server.read_output_until("shannon-mock.yaml:1: not valid YAML")
        assert get_content(send_completion_request(server, model="shannon-4")) == "Two"
        assert get_content(send_completion_request(server, scenario="counted")) == "second"
        assert send_request(server.url, "GET", "/_mock/accounts").json["accounts"][0]["spent"] > 0
