"""`chaos`, on the clients of its benchmark and on small scripts."""

import json
import os
import runpy
import shlex
import signal
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from support.cli import COMMAND, ROOT, build_environment, run_cli
from support.http import wait_until

CLIENT_DIRECTORY = ROOT / "benchmarks" / "chaos_clients"
VARIANT_MODULE = runpy.run_path(str(CLIENT_DIRECTORY / "variants.py"))
VARIANTS = {variant.name: variant for variant in VARIANT_MODULE["VARIANTS"]}
SCENARIO = CLIENT_DIRECTORY / "weather.yaml"
SCRIPT_PRELUDE = """
import http.client, json, os, sys, time
def send_request(headers={}):
    connection = http.client.HTTPConnection(os.environ["OPENAI_BASE_URL"].split("/")[2])
    body = json.dumps({"model": "shannon-3", "messages": [{"role": "user", "content": "Hi"}]})
    connection.request("POST", "/v1/chat/completions", body, {"x-api-key": "sk-mock", **headers})
    reply = json.load(connection.getresponse())
    return reply["choices"][0]["message"]["content"] if "choices" in reply else "Sorry"
"""


def write_variant(directory, name):
    variant = VARIANTS[name]
    return [sys.executable, "-S", VARIANT_MODULE["write_client"](directory, variant.client, variant)]


def write_script(directory, source):
    (directory / "app.py").write_text(SCRIPT_PRELUDE + source)
    return [sys.executable, "-S", "app.py"]


def run_chaos(directory, command, *arguments, only=()):
    only_options = [f"--only={name}" for name in only]
    return run_cli("chaos", *arguments, *only_options, "--", *command, cwd=directory)


def run_reproduction(directory, chaos_result):
    return run_cli(*shlex.split(chaos_result.stdout.split("Reproduce: shannon-mock ")[1]), cwd=directory)


def test_correct_client_has_no_finding(tmp_path):
    only = [
        "split-utf8",
        "thinking-first",
        "overloaded",
        "invalid-key",
        "clean-end-mid-answer",
        "unknown-tool",
    ]
    command = [sys.executable, "-S", CLIENT_DIRECTORY / "messages_client.py"]
    result = run_chaos(tmp_path, command, SCENARIO, "--jobs=4", only=only)
    assert (result.returncode, result.stdout) == (0, "12 runs, 0 errors, 0 warnings.\n")
    assert "It will now run 12 times" in result.stderr and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("variant_name", "fault_name", "expected_evidence"),
    [
        (
            "decodes-each-read",
            "split-utf8",
            "request 2  exit code 0, but the output differs: 'It is 21 \ufffd\ufffdC",
        ),
        ("overwrites-arguments", "one-character-chunks", "request 2 has a different tool call: '}'"),
        ("ignores-retry-after", "long-rate-limit", "Retry-After was 3 s"),
        ("answers-first-call-only", "parallel-calls", "a call to 'get_weather' with no result"),
    ],
)
def test_planted_bug_is_found(tmp_path, variant_name, fault_name, expected_evidence):
    result = run_chaos(tmp_path, write_variant(tmp_path, variant_name), SCENARIO, only=[fault_name])
    assert result.returncode == 1 and expected_evidence in result.stdout


@pytest.mark.parametrize(
    ("file_name", "text"),
    [
        ("my app.yaml", "{reply: [{say: 1.10 no}, ' on: 12:30 °'], inject: {fault: cr, request: 9}}\n...\n"),
        ("app.json", '{"reply": "1.10 no on: 12:30 \\u00b0"}'),
    ],
)
def test_finding_is_reproduced_and_reported(tmp_path, file_name, text):
    (tmp_path / file_name).write_text(text, encoding="utf-8")
    command = write_script(tmp_path, "print(send_request(), send_request())")
    result = run_chaos(tmp_path, command, file_name, "--report=out/report.json", only=["bad-request"])
    assert run_reproduction(tmp_path, result).stdout == "Sorry 1.10 no on: 12:30 °\n"
    report = json.loads((tmp_path / "out" / "report.json").read_bytes())
    assert [(run["request"], run["status"]) for run in report["runs"]] == [(1, "error"), (2, "error")]


def test_reproduction_keeps_a_scenario_that_the_client_selects(tmp_path):
    command = write_script(tmp_path, "print(send_request({'x-mock-scenario': 'hello'}))")
    result = run_chaos(tmp_path, command, "--report=report.xml", only=["bad-request", "escaped-unicode"])
    assert run_reproduction(tmp_path, result).stdout == "Sorry\n"
    suite = ElementTree.parse(tmp_path / "report.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures"), len(suite.findall("*/failure"))) == ("2", "1", 1)


def test_error_pattern_makes_a_failure_visible(tmp_path):
    command = write_script(tmp_path, "print(send_request())")
    result = run_chaos(tmp_path, command, "--error-pattern=^Sorry", only=["bad-request", "server-error"])
    assert result.returncode == 0
    assert result.stdout.startswith("warning  server-error  request 1  failed without a retry")


def test_varying_output_is_compared_by_its_reply_text(tmp_path):
    command = write_script(tmp_path, "print(os.getpid(), send_request())")
    result = run_chaos(tmp_path, command, only=["escaped-unicode", "bad-request"])
    assert [line.split()[:2] for line in result.stdout.splitlines()] == [
        ["error", "bad-request"],
        ["2", "runs,"],
    ]


def test_endless_retries_are_stopped(tmp_path):
    command = write_script(tmp_path, "while send_request() == 'Sorry': pass")
    result = run_chaos(tmp_path, command, only=["overloaded"])
    assert "request 1 on  retries without end" in result.stdout and "retried with no backoff" in result.stdout


def test_hang_is_an_error(tmp_path):
    command = write_script(tmp_path, "print(send_request())")
    result = run_chaos(tmp_path, command, "--timeout=2", only=["stall-before-headers"])
    assert result.returncode == 1 and "hangs: still running after 2 s" in result.stdout


def test_long_conversation_is_sampled(tmp_path):
    command = write_script(tmp_path, "for _ in range(21): print(send_request())")
    result = run_chaos(tmp_path, command, "--max-requests=3", only=["bad-request"])
    assert [line.split()[3] for line in result.stdout.splitlines()[:-1]] == ["1", "11", "21"]


def test_default_scenario_calls_only_the_named_tool(tmp_path):
    command = write_variant(tmp_path, "overwrites-arguments")
    result = run_chaos(tmp_path, command, only=["one-character-chunks"])
    assert result.returncode == 0 and "it offers 'get_weather'" in result.stderr
    assert run_chaos(tmp_path, command, "--tool=get_weather", only=["one-character-chunks"]).returncode == 1


@pytest.mark.parametrize(
    ("source", "only", "expected_message"),
    [
        ("send_request(); sys.exit('Broken')", [], "it failed with exit code 1"),
        ("print('Hi')", [], "it made no request"),
        ("", ["split-utf"], "did you mean 'split-utf8'"),
    ],
)
def test_exit_code_is_2_if_nothing_was_tested(tmp_path, source, only, expected_message):
    result = run_chaos(tmp_path, write_script(tmp_path, source), only=only)
    assert result.returncode == 2 and expected_message in result.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
def test_interrupt_ends_the_command(tmp_path):
    command = write_script(
        tmp_path, "open('tmp', 'w').write(str(os.getpid())); os.rename('tmp', 'pid'); time.sleep(60)"
    )
    with subprocess.Popen(
        [*COMMAND, "chaos", "--", *command], cwd=tmp_path, env=build_environment()
    ) as process:
        wait_until((tmp_path / "pid").exists)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)
