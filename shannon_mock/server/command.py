"""Runs a command against a server of its own, and captures its output."""

import asyncio
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

from msgspec import Struct

from shannon_mock.config.settings import get_valid_key
from shannon_mock.core.exceptions import InvalidInput
from shannon_mock.engine.state import ServerState
from shannon_mock.server.environment import build_client_variables
from shannon_mock.server.factory import create_server

#: How much of the end of each output stream is returned.
MAX_OUTPUT_BYTES = 16 * 1024 * 1024
_POLL_INTERVAL_SECONDS = 0.005


class CommandResult(Struct, frozen=True):
    #: 128 + N if signal N terminated the command.
    exit_code: int
    stdout: bytes
    stderr: bytes
    is_timed_out: bool
    duration_seconds: float


def convert_to_exit_code(return_code: int) -> int:
    """Return `return_code` as a shell reports it: 128 + N, not -N, for signal N."""
    return return_code if return_code >= 0 else 128 - return_code


async def run_command(
    state: ServerState,
    command: Sequence[str],
    *,
    timeout: float,
    cwd: Path | None = None,
    variables: Mapping[str, str] | None = None,
    stop_event: asyncio.Event | None = None,
    intercept: bool = True,
) -> CommandResult:
    """Serve `state` while `command` runs with the variables of `shannon-mock run`, updated with `variables`.

    The command's process group is killed when it exits, after `timeout` seconds, when `stop_event` is set,
    and on cancellation. Raises `InvalidInput` if it cannot be started.
    """
    server = create_server(state, "127.0.0.1", 0, intercept=intercept)
    await server.start()
    try:
        environment = os.environ | build_client_variables(server, get_valid_key(state.settings))
        environment |= variables or {}
        return await _run_process(command, environment, timeout, cwd, stop_event or asyncio.Event())
    finally:
        await server.shutdown()


async def _run_process(
    command: Sequence[str],
    environment: Mapping[str, str],
    timeout: float,
    cwd: Path | None,
    stop_event: asyncio.Event,
) -> CommandResult:
    program, *arguments = command
    # Files, because a descendant that has left the process group would keep a pipe open.
    with TemporaryFile() as stdout, TemporaryFile() as stderr:
        start_time = time.monotonic()
        try:
            process = subprocess.Popen(
                [shutil.which(program) or program, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                env=environment,
                cwd=cwd,
                start_new_session=True,
            )
        except OSError as error:
            raise InvalidInput(f"cannot run {program!r}: {error.strerror}") from None
        try:
            deadline = start_time + timeout
            while process.poll() is None and time.monotonic() < deadline and not stop_event.is_set():
                await asyncio.sleep(_POLL_INTERVAL_SECONDS)
            is_timed_out = process.returncode is None and not stop_event.is_set()
        finally:
            _kill_process_group(process)
        duration_seconds = time.monotonic() - start_time
        outputs = []
        for file in (stdout, stderr):
            file.seek(max(0, file.seek(0, os.SEEK_END) - MAX_OUTPUT_BYTES))
            outputs.append(file.read(MAX_OUTPUT_BYTES))
    return CommandResult(
        exit_code=convert_to_exit_code(process.returncode),
        stdout=outputs[0],
        stderr=outputs[1],
        is_timed_out=is_timed_out,
        duration_seconds=duration_seconds,
    )


def _kill_process_group(process: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        process.kill()
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
