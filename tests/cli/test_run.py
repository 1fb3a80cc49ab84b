"""`shannon-mock run`."""

import signal
import subprocess
import sys

import pytest

from support.cli import COMMAND, build_environment, run_cli
from support.http import wait_until

SDK_SCRIPT = """
import anthropic, openai
request = dict(model="shannon-3", messages=[{"role": "user", "content": "Hi"}], max_tokens=99)
print(openai.OpenAI().chat.completions.create(**request).choices[0].message.content)
print(anthropic.Anthropic().messages.create(**request).content[0].text)
"""
SUPPRESSED_ERROR_SCRIPT = """
import openai
try:
    openai.OpenAI().responses.create(model="shannon-3", input="Hi", extra_headers={"x-mock-scenario": "helo"})
except openai.BadRequestError:
    pass
"""


def is_process_running(pid):
    status = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return bool(status.strip()) and not status.strip().startswith("Z")


@pytest.mark.parametrize("flags", [[], ["--tls"]])
def test_unmodified_sdks_reach_the_mock(tmp_path, flags):
    (tmp_path / "s.yaml").write_text("reply: Scripted")
    result = run_cli(
        "run",
        *flags,
        "s.yaml",
        "--",
        sys.executable,
        "-c",
        SDK_SCRIPT,
        cwd=tmp_path,
        ANTHROPIC_AUTH_TOKEN="real",
    )
    assert (result.returncode, result.stdout) == (0, "Scripted\nScripted\n")
    assert result.stderr.count("200 POST") == 2


@pytest.mark.parametrize(
    ("command", "exit_code"),
    [(["sh", "-c", "exit 7"], 7), (["sh", "-c", "kill -TERM $$"], 143), (["no-such-program"], 127)],
)
def test_exit_code_is_propagated(command, exit_code):
    assert run_cli("run", "--", *command).returncode == exit_code


def test_suppressed_mock_error_fails_the_run():
    result = run_cli("run", "--quiet", "--", sys.executable, "-c", SUPPRESSED_ERROR_SCRIPT)
    assert (result.returncode, result.stderr) == (
        1,
        "mock_error: unknown scenario 'helo'; did you mean 'hello'?\n",
    )


def test_signal_is_forwarded_and_process_group_is_terminated():
    script = "trap 'exit 9' TERM; (trap '' TERM; exec sleep 300) & echo $!; wait"
    command = [*COMMAND, "run", "--quiet", "--", "sh", "-c", f"sleep 0.2; {script}"]
    with subprocess.Popen(command, env=build_environment(), stdout=subprocess.PIPE, text=True) as process:
        grandchild_pid = int(process.stdout.readline())
        assert is_process_running(grandchild_pid)
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 9
    wait_until(lambda: not is_process_running(grandchild_pid))


def test_interactive_command_reads_from_terminal(tmp_path):
    output_path = tmp_path / "output"
    command = [
        *COMMAND,
        "run",
        "--quiet",
        "--",
        "sh",
        "-c",
        'read line; echo "$line" > "$0"',
        str(output_path),
    ]
    pty_script = "import pty, sys; sys.exit(pty.spawn(sys.argv[1:]))"
    subprocess.run(
        [sys.executable, "-c", pty_script, *command],
        input=b"typed\n",
        env=build_environment(),
        timeout=60,
        check=True,
    )
    assert output_path.read_text() == "typed\n"
