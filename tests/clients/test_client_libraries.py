"""Every SDK and framework recipe, in each format that it supports."""

import pytest

from support.recipes import LIBRARY_RECIPES
from support.sandbox import Sandbox

pytestmark = [pytest.mark.clients, pytest.mark.parametrize(("command", "api", "venv_name"), LIBRARY_RECIPES)]


def test_streamed_tool_loop_passes_the_strict_checks(tmp_path, command, api, venv_name):
    run = Sandbox(tmp_path, "clients", venv_name).run_client("--strict weather.yaml", command)

    assert (run.exit_code, run.stdout) == (0, "It is 21 °C and sunny in Madrid.")
    summaries = [(entry["api"], entry["stream"], entry["outcome"]) for entry in run.requests]
    assert summaries == [(api, True, "complete")] * 2


def test_mid_stream_error_follows_the_text_and_is_not_retried(tmp_path, command, api, venv_name):
    run = Sandbox(tmp_path, "clients", venv_name).run_client("--scenario mid-stream-error", command)

    assert (run.exit_code, run.stdout) == (1, "The first half of the answer is")
    assert "Overloaded" in run.stderr
    assert [(entry["api"], entry["status"], entry["outcome"]) for entry in run.requests] == [
        (api, 200, "error")
    ]
