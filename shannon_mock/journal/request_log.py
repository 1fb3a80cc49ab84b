"""Journal listeners: the console request log and the `mock_error` collector."""

import asyncio
import time
from typing import TextIO

from shannon_mock.core.text import escape_control_characters
from shannon_mock.journal.entry import JournalEntry
from shannon_mock.journal.log_writer import LogWriter
from shannon_mock.journal.store import MAX_MOCK_ERRORS

_FLUSH_INTERVAL_SECONDS = 0.05
_MAX_ERROR_MESSAGE_CHARS = 2000
_SOURCE_LABELS = {"forwarded": "forwarded", "held": "held", "recording": "from the recording"}
_ANSI_RED = 31
_ANSI_GREEN = 32
_ANSI_YELLOW = 33


def format_entry(entry: JournalEntry) -> str:
    """Return the log line for `entry`."""
    request = entry.request
    response = entry.response
    usage = entry.billing.usage
    line = f"{response.status or '---'} {request.method} {request.path}"
    if request.model_id is not None:
        line += f"  {request.model_id} stream" if request.is_streaming else f"  {request.model_id}"
    if entry.scenario is not None:
        line += f"  [{entry.scenario}]"
    if response.source != "script":
        line += f"  {_SOURCE_LABELS[response.source]}"
    if response.fault_name is not None:
        line += f"  fault: {response.fault_name}"
    if usage.input:
        line += f"  {usage.input} in, {usage.output} out  ${entry.billing.cost_usd:.6f}"
    if entry.duration_seconds is None:
        line += "  still open"
    elif entry.duration_seconds >= 0.1:
        line += f"  {entry.duration_seconds:.1f}s"
    if entry.outcome == "reset":
        line += "  ended by a reset"
    elif response.error is not None:
        line += f"  {response.error.name}: {response.error.message[:_MAX_ERROR_MESSAGE_CHARS]}"
    elif entry.outcome == "abandoned":
        line += "  client disconnected"
    elif response.drop:
        line += f"  drop: {response.drop}"
    return escape_control_characters(line)


def _format_colored_entry(entry: JournalEntry) -> str:
    status = entry.response.status
    if status is None or status >= 400:
        color = _ANSI_RED
    elif entry.outcome == "complete":
        color = _ANSI_GREEN
    else:
        color = _ANSI_YELLOW
    line = format_entry(entry)
    return f"\x1b[{color}m{line[:3]}\x1b[0m{line[3:]}"


class RequestLog:
    """Prints a line for each finalized entry, batching the writes."""

    def __init__(self, output: TextIO | LogWriter) -> None:
        self._writer = output if isinstance(output, LogWriter) else LogWriter(output)
        self._format_line = _format_colored_entry if self._writer.is_terminal else format_entry
        self._pending_entries: list[JournalEntry] = []

    def __call__(self, entry: JournalEntry) -> None:
        if not self._pending_entries:
            asyncio.get_running_loop().call_later(_FLUSH_INTERVAL_SECONDS, self._write_pending_entries)
        self._pending_entries.append(entry)

    def flush(self) -> None:
        """Write the pending lines, and wait for them as `LogWriter.flush` does."""
        self._write_pending_entries()
        self._writer.flush()

    def _write_pending_entries(self) -> None:
        entries, self._pending_entries = self._pending_entries, []
        timestamp = time.strftime("%H:%M:%S")
        self._writer.write("".join([f"{timestamp} {self._format_line(entry)}\n" for entry in entries]))


class MockErrorCollector:
    """Collects `mock_error` messages, which must survive journal eviction and resets."""

    def __init__(self) -> None:
        self.messages: list[str] = []

    def __call__(self, entry: JournalEntry) -> None:
        error = entry.response.error
        if error and entry.outcome == "mock_error" and len(self.messages) < MAX_MOCK_ERRORS:
            self.messages.append(error.message)
