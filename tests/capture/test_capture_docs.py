"""Runs the examples in docs/capture.md verbatim."""

import re
import shlex

from shannon_mock import MockServer
from support.capture import invoke_cli, start_recorder
from support.cli import ROOT, start_server_process
from support.http import send_completion_request, wait_until

MANUAL_PAGE = (ROOT / "docs" / "capture.md").read_text("utf-8")
FORWARD_COMMANDS, SESSION, RECORD_COMMAND, VERIFY_COMMAND, REPORT = re.findall(
    r"^```\w+\n(.*?)^```", MANUAL_PAGE, re.M | re.S
)


def test_forward_example(mock, tmp_path):
    mock.reply(["The capital of Spain is Madrid, Spain.", {"usage": {"input": 34}}])
    command = FORWARD_COMMANDS.splitlines()[-1].replace("http://127.0.0.1:8080", mock.url)
    arguments = shlex.split(command.replace("-model model", "-model shannon-3"))[3:]
    with start_server_process(*arguments, cwd=tmp_path) as server:
        send_completion_request(server, prompt="Capital of Spain?")
        wait_until((tmp_path / "session.yaml").exists)
    assert (tmp_path / "session.yaml").read_text("utf-8") == SESSION


def test_record_example(mock, tmp_path):
    *command, output_directory = shlex.split(RECORD_COMMAND)
    assert command == ["shannon-mock", "record", "--upstream", "$UPSTREAM", "--out"]
    with start_recorder(mock.url, tmp_path / output_directory) as recorder:
        send_completion_request(recorder, scenario="hello")
    assert "Hello!" in (tmp_path / output_directory / "recording-1.yaml").read_text("utf-8")


def test_verify_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SHANNON_MOCK_VERIFY_KEY", "sk-test")
    with MockServer(errors={"unknown_model": {"status": 404}}) as server:
        assert invoke_cli(*shlex.split(VERIFY_COMMAND.replace("$UPSTREAM", server.url))[1:]).output == REPORT
