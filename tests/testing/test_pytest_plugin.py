"""The fixture, tested in pytest subprocesses."""

import shutil
import sys

from support.cli import ROOT

CLIENT_SOURCE = """
import json, os, urllib.error, urllib.request

def send_request(url=None):
    body = json.dumps({"model": "shannon-3", "messages": [{"role": "user", "content": "Ping"}]}).encode()
    url = (url or os.environ["OPENAI_BASE_URL"]) + "/chat/completions"
    try:
        with urllib.request.urlopen(urllib.request.Request(url, body, {"x-api-key": "k"})) as response:
            return json.load(response)["choices"][0]["message"]["content"]
    except urllib.error.HTTPError as error:
        return error.code
"""


def test_example_suite_passes_under_xdist(pytester):
    shutil.copytree(ROOT / "examples" / "pytest", pytester.path, dirs_exist_ok=True)
    pytester.runpytest_subprocess("-n", "2").assert_outcomes(passed=5)


def test_variables_point_at_the_mock_and_are_restored(pytester, monkeypatch):
    for name in (
        "OPENAI_API_KEY",
        "OPENAI_API_BASE",
        "ANTHROPIC_API_URL",
        "ANTHROPIC_AUTH_TOKEN",
        "NO_PROXY",
    ):
        monkeypatch.setenv(name, "before")
    monkeypatch.delenv("no_proxy", raising=False)
    pytester.makepyfile(
        """
from os import environ

def test_with_fixture(shannon):
    assert environ["OPENAI_BASE_URL"] == environ["OPENAI_API_BASE"] == shannon.openai_url
    assert environ["ANTHROPIC_BASE_URL"] == environ["ANTHROPIC_API_URL"] == shannon.url
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "SHANNON_API_KEY"):
        assert environ[name] == shannon.api_key
    assert environ["NO_PROXY"] == "before,127.0.0.1,localhost"

def test_after_fixture():
    assert environ["OPENAI_API_KEY"] == environ["NO_PROXY"] == "before" and "SHANNON_MOCK_URL" not in environ
"""
    )
    pytester.runpytest_subprocess().assert_outcomes(passed=2)


def test_suppressed_mock_error_fails_test_and_report_lists_requests(pytester):
    pytester.makepyfile(
        CLIENT_SOURCE
        + """
def test_suppresses_error(shannon):
    shannon.use({"rules": [{"when": {"user": "pong"}, "reply": "x"}]})
    assert send_request() == 400

def test_clears_expected_error(shannon):
    shannon.use({"rules": [{"when": {"user": "pong"}, "reply": "x"}]})
    assert send_request() == 400
    shannon.mistakes.clear()

def test_fails_assertion(shannon):
    shannon.use("hello")
    assert send_request() == "Bye"
"""
    )
    result = pytester.runpytest_subprocess()
    result.assert_outcomes(passed=1, failed=2)
    result.stdout.fnmatch_lines(
        ["*expected user to contain 'pong'*", "*shannon-mock requests*", "200 POST*[[]hello]*", "*'Ping'"]
    )


def test_marker_requests_fixture_and_loads_project_config(pytester):
    pytester.makefile(
        ".yaml", **{"shannon-mock": "scenarios: [scenarios]", "scenarios/custom": "reply: Custom"}
    )
    pytester.makepyfile(
        CLIENT_SOURCE
        + """
import pytest

@pytest.mark.parametrize("marked", [pytest.param(True, marks=pytest.mark.shannon("custom")), False])
def test_marker(marked):
    assert send_request() == "Custom" if marked else "SHANNON_MOCK_URL" not in os.environ
"""
    )
    pytester.runpytest_subprocess("--strict-markers").assert_outcomes(passed=2)


def test_always_on_covers_import_time_and_resets_for_each_test(pytester):
    pytester.makeini("[pytest]\nshannon_always_on = true")
    pytester.makeconftest("import os\nassert os.environ['ANTHROPIC_BASE_URL'].startswith('http://127.0.0.1')")
    pytester.makepyfile(
        CLIENT_SOURCE
        + """
import pytest
URL = os.environ["OPENAI_BASE_URL"]

@pytest.mark.parametrize("run", range(4))
def test_state_is_reset(shannon, run):
    assert shannon.requests == [] and send_request(URL) != "Scripted"
    shannon.reply("Scripted")
    assert send_request(URL) == "Scripted"

def test_without_the_fixture():
    assert send_request(URL) != "Scripted"
"""
    )
    pytester.runpytest_subprocess("-n", "2").assert_outcomes(passed=5)


def test_unplayed_entries_fail_only_a_script_that_the_test_chose(pytester):
    pytester.makefile(
        ".yaml",
        **{"shannon-mock": "{scenarios: [script.yaml], scenario: script}"},
        script="turns:\n  - reply: One\n  - reply: Two",
    )
    pytester.makepyfile(
        CLIENT_SOURCE
        + """
import pytest

@pytest.mark.shannon("script")
def test_stops_early(shannon):
    assert send_request() == "One" and len(shannon.unplayed) == 1

def test_sends_nothing(shannon):
    shannon.use({"attempts": ["One"]})

@pytest.mark.shannon("script.yaml", partial=True)
def test_partial():
    pass

def test_config_default(shannon):
    assert send_request() == "One"

def test_builtin_and_unmatched_rule(shannon):
    shannon.use("tool-call")
    shannon.use({"rules": [{"when": {"user": "other"}, "sequence": ["One", "Two"]}]})

def test_reset_after_the_end(shannon):
    shannon.use({"sequence": ["One"]})
    send_request()
    shannon.reset()
"""
    )
    result = pytester.runpytest_subprocess()
    result.assert_outcomes(passed=4, failed=2)
    result.stdout.fnmatch_lines(
        ["*never played:", "*script.yaml:3", "*partial=True*", "*test_sends_nothing*"]
    )


def test_summary_lists_strict_notes_under_xdist(pytester):
    pytester.makepyfile(
        CLIENT_SOURCE
        + """
def test_call(shannon):
    shannon.reply({"call": "get_order", "args": {}})
    send_request()
"""
    )
    result = pytester.runpytest_subprocess("-n", "1")
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["*shannon-mock notes*", "*::test_call: *get_order*"])


def test_first_run_records_and_later_runs_are_offline(pytester, mock):
    mock.use({"sequence": ["Marked", "Used"], "then": "error"})
    pytester.makepyfile(
        CLIENT_SOURCE
        + """
import pytest

@pytest.mark.shannon("recordings/marked.yaml")
def test_marker():
    assert [send_request(), send_request()] == ["Marked", "Marked"]

def test_use(shannon):
    shannon.use("recordings/used.yaml")
    assert send_request() == "Used"
"""
    )
    options = ("--shannon-upstream", mock.url, "--shannon-record")
    pytester.runpytest_subprocess(*options).assert_outcomes(passed=2)
    pytester.runpytest_subprocess(*options).assert_outcomes(passed=2)
    assert len(mock.requests) == 2
    mock.stop()
    pytester.runpytest_subprocess().assert_outcomes(passed=2)


def test_tests_that_share_a_file_share_no_counters_and_see_edits(pytester):
    pytester.makefile(".yaml", shared="sequence: [One, Two]")
    pytester.makepyfile(
        """
import json, pathlib, urllib.request
import pytest

def play_first_entry(shannon):
    shannon.use("shared.yaml", partial=True)
    body = json.dumps({"model": "shannon-3", "input": "Hi"}).encode()
    urllib.request.urlopen(urllib.request.Request(shannon.openai_url + "/responses", body, {"x-api-key": "k"})).read()
    return shannon.requests[-1].reply.text

@pytest.mark.parametrize("run", range(2))
def test_shared(shannon, run):
    assert [play_first_entry(shannon), play_first_entry(shannon)] == ["One", "One"]

def test_edited(shannon):
    pathlib.Path("shared.yaml").write_text("sequence: [Uno, Dos]")
    assert play_first_entry(shannon) == "Uno"
"""
    )
    pytester.runpytest_subprocess().assert_outcomes(passed=3)


def test_record_option_requires_an_upstream(pytester):
    pytester.makepyfile("def test_fixture(shannon): pass")
    result = pytester.runpytest_subprocess("--shannon-record")
    result.stdout.fnmatch_lines(["*--shannon-record needs --shannon-upstream*"])


def run_with_pytest_7(pytester):
    """Run pytest with its version reported as 7.4.4, and with `StashKey` removed."""
    script = """
import pytest
pytest.__version__, pytest.version_tuple = "7.4.4", (7, 4, 4)
del pytest.StashKey
pytest.main()
"""
    return pytester.run(sys.executable, "-c", script, "--strict-markers")


def test_unsupported_pytest_fails_only_tests_that_use_the_mock(pytester):
    pytester.makepyfile(
        """
import pytest

def test_unrelated(): pass

def test_fixture(shannon): pass

@pytest.mark.shannon("hello")
def test_marker(): pass
"""
    )
    result = run_with_pytest_7(pytester)
    result.assert_outcomes(passed=1, errors=2)
    result.stdout.fnmatch_lines(["*requires pytest 8.0 or later, but pytest 7.4.4 is installed"])


def test_unsupported_pytest_rejects_always_on(pytester):
    pytester.makeini("[pytest]\nshannon_always_on = true")
    run_with_pytest_7(pytester).stderr.fnmatch_lines(["*requires pytest 8.0 or later*"])


def test_unrelated_run_does_not_import_the_server(pytester):
    pytester.makepyfile(
        """
import sys

def test_modules():
    assert "shannon_mock.pytest_plugin" in sys.modules
    assert not {"uvicorn", "msgspec", "shannon_mock.testing"} & set(sys.modules)
"""
    )
    pytester.runpytest_subprocess().assert_outcomes(passed=1)
