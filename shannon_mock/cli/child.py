"""The child process of `run`."""

import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self

import click

from shannon_mock.server.command import convert_to_exit_code

_GRACE_PERIOD_SECONDS = 2
_FORWARDED_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGWINCH", "SIGTSTP")


class ChildProcess:
    """Runs `command` in a new process group, which is terminated when the `with` block exits.

    Construct it before any thread starts, because the group is created between fork and exec.
    """

    def __init__(self, command: list[str], environment: Mapping[str, str]) -> None:
        program, *arguments = command
        try:
            self._process = subprocess.Popen(
                [shutil.which(program) or program, *arguments],
                env=environment,
                preexec_fn=None if sys.platform == "win32" else _create_process_group,
            )
        except OSError as error:
            click.echo(f"cannot run {program!r}: {error.strerror}", err=True)
            sys.exit(127 if isinstance(error, FileNotFoundError) else 126)

    def __enter__(self) -> Self:
        if sys.platform == "win32":
            signal.signal(signal.SIGINT, signal.SIG_IGN)  # The console sends Ctrl-C to the child directly.
            return self
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)
        for name in _FORWARDED_SIGNALS:
            signal.signal(signal.Signals[name], lambda signal_number, _: self._send_signal(signal_number))
        return self

    def __exit__(self, *exc_info: object) -> None:
        if sys.platform == "win32":
            self._process.kill()
            return
        _transfer_terminal(from_group=self._process.pid, to_group=os.getpgrp())
        deadline = time.monotonic() + _GRACE_PERIOD_SECONDS
        self._send_signal(signal.SIGTERM)
        while self._send_signal(0) and time.monotonic() < deadline:
            time.sleep(0.01)
        self._send_signal(signal.SIGKILL)

    def wait(self) -> int:
        """Wait for the child to exit, and return its exit code, or 128 + N if signal N terminated it."""
        if sys.platform == "win32":
            return self._process.wait()
        while True:
            _, wait_status = os.waitpid(self._process.pid, os.WUNTRACED)
            if not os.WIFSTOPPED(wait_status):
                break
            self._handle_stop(os.WSTOPSIG(wait_status))
        exit_code = os.waitstatus_to_exitcode(wait_status)
        self._process.returncode = exit_code
        return convert_to_exit_code(exit_code)

    def _handle_stop(self, stop_signal: int) -> None:
        needs_terminal = stop_signal in (signal.SIGTTIN, signal.SIGTTOU)
        if needs_terminal and _transfer_terminal(from_group=os.getpgrp(), to_group=self._process.pid):
            self._send_signal(signal.SIGCONT)
        elif stop_signal != signal.SIGSTOP:
            self._suspend_with_child()

    def _suspend_with_child(self) -> None:
        """Handle Ctrl-Z: stop this process too, and resume the child when the shell resumes this one."""
        was_foreground = _transfer_terminal(from_group=self._process.pid, to_group=os.getpgrp())
        os.kill(os.getpid(), signal.SIGSTOP)
        if was_foreground:
            _transfer_terminal(from_group=os.getpgrp(), to_group=self._process.pid)
        self._send_signal(signal.SIGCONT)

    def _send_signal(self, signal_number: int) -> bool:
        """Send `signal_number` to the child's process group. Return False if no process received it."""
        try:
            os.killpg(self._process.pid, signal_number)
        except ProcessLookupError, PermissionError:
            return False
        return True


def _create_process_group() -> None:
    parent_group = os.getpgrp()
    os.setpgid(0, 0)
    # In a pipeline another program may need the terminal, so there the child gets it only on demand.
    if os.isatty(1):
        previous_handler = signal.signal(signal.SIGTTOU, signal.SIG_IGN)
        _transfer_terminal(from_group=parent_group, to_group=os.getpid())
        signal.signal(signal.SIGTTOU, previous_handler)


def _transfer_terminal(*, from_group: int, to_group: int) -> bool:
    """Make `to_group` the foreground process group if `from_group` is, and return whether it was."""
    with suppress(OSError), Path("/dev/tty").open("rb", buffering=0) as terminal:
        if os.tcgetpgrp(terminal.fileno()) == from_group:
            os.tcsetpgrp(terminal.fileno(), to_group)
            return True
    return False
