"""`record`: writes one scenario file for all the requests that pass through the proxy."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple

from shannon_mock.capture.conversion.converter import convert_capture
from shannon_mock.capture.conversion.scenario_builder import ScenarioBuilder
from shannon_mock.capture.conversion.steps import build_termination_step
from shannon_mock.capture.saving import iter_batches
from shannon_mock.capture.traffic import Capture
from shannon_mock.core.exceptions import InvalidInput
from shannon_mock.recording.proxy import RecordingProxy
from shannon_mock.recording.writer import ScenarioWriter
from shannon_mock.server.http_server import HttpServer, Listener
from shannon_mock.transport.upstream import Upstream


class _QueuedCapture(NamedTuple):
    capture: Capture
    #: The exchange ended after the stop signal, so the proxy may have closed its connection.
    is_after_stop: bool


class Recorder:
    """Serves a RecordingProxy, and saves its captures as a scenario in `output_directory`."""

    def __init__(
        self,
        upstream: Upstream,
        *,
        output_directory: Path,
        host: str,
        port: int,
        log_message: Callable[[str], None],
        neutral: bool,
    ) -> None:
        self._writer = ScenarioWriter(output_directory)
        self._builder = ScenarioBuilder()
        self._log_message = log_message
        self._neutral = neutral
        #: None is the sentinel that stops the worker.
        self._captures: SimpleQueue[_QueuedCapture | None] = SimpleQueue()
        self._saved_count = 0
        self._stop_event = asyncio.Event()
        self._proxy = RecordingProxy(upstream, self._queue_capture, log_message)
        self.server = HttpServer(self._proxy, Listener(host, port))

    async def run_until(self, stop_event: asyncio.Event) -> None:
        """Record until `stop_event` is set and the file is saved. `server` must already be started."""
        self._stop_event = stop_event
        # A single worker thread preserves the capture order and keeps conversion off the event loop.
        worker = asyncio.create_task(asyncio.to_thread(self._process_captures))
        worker.add_done_callback(lambda _: stop_event.set())
        try:
            await self.server.serve_until(stop_event)
            await self._proxy.close()
        finally:
            self._captures.put(None)
            await worker
        unsaved_count = len(self._builder.exchanges) - self._saved_count
        if unsaved_count:
            raise InvalidInput(f"the last {unsaved_count:,} requests could not be saved")

    def _queue_capture(self, capture: Capture) -> None:
        self._captures.put(_QueuedCapture(capture, self._stop_event.is_set()))

    def _process_captures(self) -> None:
        for batch in iter_batches(self._captures):
            log_lines = list(filter(None, map(self._add_capture, batch)))
            save_result = self._save_scenario()
            for prefix, suffix in log_lines:
                self._log_message(f"{prefix} {save_result}{suffix}")

    def _add_capture(self, queued: _QueuedCapture) -> tuple[str, str] | None:
        """Add a capture, and return the text before and after the save result in its log line, if it has one."""
        capture = queued.capture
        request_label = f"{capture.status or '---'} {capture.api}"
        try:
            converted = convert_capture(capture, neutral=self._neutral)
            if not converted.has_request:
                raise InvalidInput("the mock's own checks refuse this request, so it cannot be replayed")
            if queued.is_after_stop and build_termination_step("client_timeout") in converted.steps:
                raise InvalidInput("the recording was stopped before the reply ended")
        except InvalidInput as error:
            self._log_message(f"{request_label}  not recorded: {error}")
            return None
        self._builder.add_capture(converted)
        prefix = f"{request_label}  request {len(self._builder.exchanges)}"
        return prefix, "".join(f"; {note}" for note in converted.notes)

    def _save_scenario(self) -> str:
        """Save the scenario if it has changed, and return the result as a part of a log line."""
        exchange_count = len(self._builder.exchanges)
        if exchange_count == self._saved_count:
            return ""
        try:
            path = self._writer.save_scenario(self._builder.build_yaml("rules"))
        except (InvalidInput, OSError) as error:
            return f"not saved: {error}"
        self._saved_count = exchange_count
        return f"of {path}"
