"""The output of a running server, which must never block it or stop it."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TextIO

from shannon_mock.core.text import escape_control_characters
from shannon_mock.engine.state import ServerState
from shannon_mock.journal.log_writer import LogWriter
from shannon_mock.journal.request_log import RequestLog
lazy from shannon_mock.capture.session import SessionRecorder


class Console:
    """Non-blocking writers for `log_stream` and for stderr."""

    def __init__(self, log_stream: TextIO | None) -> None:
        self.error_writer = _create_writer(sys.stderr)
        self.log_writer = self.error_writer if log_stream is sys.stderr else _create_writer(log_stream)

    def print_error(self, message: str) -> None:
        self.error_writer.write(f"{escape_control_characters(message)}\n")

    def flush(self) -> None:
        self.log_writer.flush()
        self.error_writer.flush()

    @contextmanager
    def attach_listeners(self, state: ServerState) -> Iterator[None]:
        """Log and record the requests of `state`, as its settings ask, until the block exits."""
        with ExitStack() as stack:
            stack.callback(self.flush)
            if not state.settings.quiet:
                request_log = RequestLog(self.log_writer)
                state.listeners.append(request_log)
                stack.callback(request_log.flush)
            if state.settings.record:
                stack.callback(SessionRecorder(state, state.settings.record, self.print_error).close)
            yield


def _create_writer(stream: TextIO | None) -> LogWriter:
    # A standard stream is None if the process was started with it closed.
    return LogWriter(stream or Path(os.devnull).open("w", encoding="utf-8"))
