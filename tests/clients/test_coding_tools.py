"""Codex, Claude Code and opencode, run with the documented commands."""

import pytest

from support.recipes import CODEX_MODELS, HEADLESS_COMMANDS, PROMPT
from support.sandbox import Sandbox, build_script_command
from support.save_journal import is_side_request

pytestmark = pytest.mark.clients

EXPECTED_NOTE, EXPECTED_OUTPUT = "Hello from the mock\n", "I wrote note.txt."


@pytest.fixture
def sandbox(tmp_path):
    return Sandbox(tmp_path, "clients")


def get_main_requests(run):
    return [entry for entry in run.requests if not is_side_request(entry)]


def assert_note_written_and_reported(sandbox, run):
    assert (run.exit_code, run.stdout.strip()) == (0, EXPECTED_OUTPUT)
    assert (sandbox.directory / "note.txt").read_text() == EXPECTED_NOTE
    assert all(entry["stream"] and entry["status"] == 200 for entry in get_main_requests(run))


@pytest.mark.parametrize("tool", HEADLESS_COMMANDS)
def test_writes_a_file_and_reports_it(sandbox, tool):
    assert_note_written_and_reported(
        sandbox, sandbox.run_client(f"--strict {tool}.yaml", f"{HEADLESS_COMMANDS[tool]} {PROMPT}")
    )


# Only opencode requests a title when it has no terminal.
@pytest.mark.parametrize(
    ("tool", "command"),
    [
        ("codex", "./codex.sh"),
        ("claude-code", "./claude-code.sh"),
        ("opencode", HEADLESS_COMMANDS["opencode"]),
    ],
)
def test_side_requests_do_not_advance_turns(sandbox, tool, command):
    run = sandbox.run_client(f"{tool}.yaml", f"{build_script_command('run_in_terminal')} {command} {PROMPT}")

    assert run.exit_code == 0
    assert any(is_side_request(entry) and entry["outcome"] == "complete" for entry in run.requests)
    assert [entry["reply"]["text"] for entry in get_main_requests(run)[:2]] == ["", EXPECTED_OUTPUT]
    assert (sandbox.directory / "note.txt").read_text() == EXPECTED_NOTE


@pytest.mark.parametrize(
    ("tool", "is_retry_streamed"), [("codex", True), ("claude-code", False), ("opencode", True)]
)
def test_retries_after_a_mid_stream_error(sandbox, tool, is_retry_streamed):
    run = sandbox.run_client("interrupted.yaml", f"{HEADLESS_COMMANDS[tool]} {PROMPT}")

    assert (run.exit_code, run.stdout.strip()) == (0, "The whole answer.")
    attempts = [(entry["status"], entry["stream"], entry["outcome"]) for entry in get_main_requests(run)]
    assert attempts == [(200, True, "error"), (200, is_retry_streamed, "complete")]


@pytest.mark.parametrize(("scenario", "model"), CODEX_MODELS.items())
def test_codex_runs_namespaced_custom_and_deferred_tools(sandbox, scenario, model):
    run = sandbox.run_client(f"--strict {scenario}", f"{HEADLESS_COMMANDS['codex']} --model {model} {PROMPT}")

    assert_note_written_and_reported(sandbox, run)
