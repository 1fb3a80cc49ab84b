"""Console output that never blocks its caller, even if the stream's reader is slow, stopped or gone."""

import os
import select
import threading
import time
from contextlib import suppress
from io import UnsupportedOperation
from typing import TextIO

MAX_BUFFERED_CHARS = 4 * 1024 * 1024
_MAX_STALL_SECONDS = 1
_WRITE_SIZE = 16 * 1024


class LogWriter:
    """Writes to `stream` from a daemon thread. Text that exceeds the buffer is dropped and counted."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.is_terminal = stream.isatty()
        self._condition = threading.Condition()
        self._pending_texts: list[str] = []
        #: Includes the text that the thread is writing.
        self._buffered_char_count = 0
        self._dropped_line_count = 0
        self._last_progress_time = 0.0
        self._thread: threading.Thread | None = None

    def write(self, text: str) -> None:
        """Queue `text`, which must consist of whole lines. Any thread may call this."""
        if not text:
            return
        with self._condition:
            if self._buffered_char_count >= MAX_BUFFERED_CHARS:
                self._dropped_line_count += text.count("\n")
                return
            self._append_text(text)
            if self._thread is None:
                self._thread = threading.Thread(
                    target=self._write_forever, name="shannon-mock log", daemon=True
                )
                self._thread.start()

    def flush(self) -> None:
        """Wait until the queued text is written, or the reader has accepted nothing for a second."""
        with self._condition:
            self._last_progress_time = time.monotonic()
            while self._buffered_char_count:
                timeout = self._last_progress_time + _MAX_STALL_SECONDS - time.monotonic()
                if timeout <= 0:
                    return
                self._condition.wait(timeout)

    def _append_text(self, text: str) -> None:
        self._pending_texts.append(text)
        self._buffered_char_count += len(text)
        self._condition.notify_all()

    def _write_forever(self) -> None:
        while True:
            with self._condition:
                self._condition.wait_for(lambda: self._pending_texts)
                text = "".join(self._pending_texts)
                self._pending_texts.clear()
            with suppress(OSError, ValueError):  # The reader has left, or the stream is closed.
                self._write_to_stream(text)
            with self._condition:
                self._buffered_char_count -= len(text)
                if self._dropped_line_count:
                    self._append_text(
                        f"{self._dropped_line_count:,} log lines were dropped: the output was not read.\n"
                    )
                    self._dropped_line_count = 0
                self._condition.notify_all()

    def _write_to_stream(self, text: str) -> None:
        try:
            descriptor = self._stream.fileno()
        except UnsupportedOperation:
            descriptor = None
        # A Windows console decodes raw bytes with its code page.
        if descriptor is None or (self.is_terminal and os.name == "nt"):
            self._stream.write(text)
            self._stream.flush()
            return
        # A blocked `stream.write` would hold the stream's lock, which the interpreter needs in order to exit.
        data = memoryview(text.encode(self._stream.encoding, errors="backslashreplace"))
        while data:
            try:
                data = data[os.write(descriptor, data[:_WRITE_SIZE]) :]
            except BlockingIOError:  # A Node child process makes a shared pipe non-blocking.
                select.select([], [descriptor], [])
            self._last_progress_time = time.monotonic()
