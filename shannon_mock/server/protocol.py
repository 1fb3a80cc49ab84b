"""The HTTP protocol class. Only this module and `cycle` use uvicorn's private connection API."""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import Any, override
from urllib.parse import unquote

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from shannon_mock.server.cycle import RequestCycle
from shannon_mock.server.half_close import wait_until_client_left
from shannon_mock.transport.cohort import COHORT_SCOPE_FIELD, CohortRunner
from shannon_mock.transport.sockets import CONNECTION_SCOPE_FIELD
from shannon_mock.transport.transcript import Transcript

MAX_HEAD_BYTES = 1024 * 1024
# Reading pauses while more than this much of a body awaits the app. It exceeds the size of one read.
_MAX_BUFFERED_BODY_BYTES = 512 * 1024


class MockHttpProtocol(HttpToolsProtocol):
    """uvicorn's protocol with a lighter request cycle, half-close, a header limit and no keep-alive timer.

    It implements `sockets.Connection`. Request handlers find it in the scope, for the operations that ASGI lacks.
    """

    cohort_runner: CohortRunner
    #: Called with the file descriptor of the new connection.
    on_connection: Callable[[int], None]
    #: What was read from the connection before this protocol took it over.
    initial_data = b""

    @override
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        #: The request that is being answered or was answered last, and those that wait for their turn.
        self._active_cycle: RequestCycle | None = None
        self._queued_cycles: deque[RequestCycle] = deque()
        #: The request whose head was parsed last. None while a head is incomplete.
        self._parsed_cycle: RequestCycle | None = None
        self._head_byte_count = 0
        self._half_close_task: asyncio.Task[None] | None = None
        self._connection_scope: dict[str, Any] = {
            "type": "http",
            "asgi": {"version": self.asgi_version, "spec_version": "2.3"},
            "server": self.server,
            "client": self.client,
            "scheme": self.scheme,
            "root_path": "",
            CONNECTION_SCOPE_FIELD: self,
            COHORT_SCOPE_FIELD: self.cohort_runner,
        }
        self.on_connection(transport.get_extra_info("socket").fileno())
        if self.initial_data:
            self.data_received(self.initial_data)

    @override
    def connection_lost(self, exc: Exception | None) -> None:
        if self._active_cycle is not None:
            self._active_cycle.is_disconnected = True
            self._active_cycle.wake_receiver()
        # These refer back to the protocol, and would keep their buffers until the next garbage collection.
        self._active_cycle = self._parsed_cycle = None
        self._queued_cycles.clear()
        self._connection_scope.clear()
        if self._half_close_task:
            self._half_close_task.cancel()
        super().connection_lost(exc)

    @override
    def eof_received(self) -> bool:  # type: ignore[override]
        """Keep the connection open if a complete request awaits its response. TLS has no half-close."""
        cycles = [cycle for cycle in (self._active_cycle, *self._queued_cycles) if cycle is not None]
        unanswered = [cycle for cycle in cycles if not (cycle.is_response_complete or cycle.has_more_body)]
        if not unanswered or self.scheme == "https":
            return False
        unanswered[-1].keep_alive = False
        self._half_close_task = self.loop.create_task(self._abort_when_client_left())
        return True

    @override
    def shutdown(self) -> None:
        # A graceful shutdown could wait forever for a scripted stream.
        self.transport.abort()

    @override
    def data_received(self, data: bytes | memoryview) -> None:
        try:
            try:
                self.parser.feed_data(data)
            except httptools.HttpParserUpgrade as upgrade:
                body_offset = upgrade.args[0]
                self._reparse_without_upgrade(bytes(data[body_offset:]))
        except httptools.HttpParserError, httptools.HttpParserUpgrade:
            self.send_400_response("Invalid HTTP request received.")
        if self._parsed_cycle is None:
            self._head_byte_count += len(data)
            if self._head_byte_count > MAX_HEAD_BYTES:
                self.send_400_response(
                    f"The request's line and headers are larger than {MAX_HEAD_BYTES >> 20} MiB."
                )

    @override
    def on_message_begin(self) -> None:
        self.url = b""
        self.headers = []
        self._parsed_cycle = None

    @override
    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers.append((name.lower(), value.rstrip(b" \t")))

    @override
    def on_headers_complete(self) -> None:
        parser = self.parser
        headers = self.headers
        fields = dict(headers)
        http_version = parser.get_http_version()
        if b"host" not in fields and http_version == "1.1":
            raise httptools.HttpParserError("the Host header is missing")
        if len(fields) < len(headers) and [name for name, _ in headers].count(b"host") > 1:
            raise httptools.HttpParserError("the Host header is repeated")
        if parser.should_upgrade():
            return  # `_reparse_without_upgrade` follows.

        url = httptools.parse_url(self.url)
        path = url.path.decode("ascii")
        scope = self._connection_scope.copy()
        scope["http_version"] = http_version
        scope["method"] = parser.get_method().decode("ascii")
        scope["path"] = unquote(path) if "%" in path else path
        scope["raw_path"] = url.path
        scope["query_string"] = url.query or b""
        scope["headers"] = headers
        keep_alive = http_version != "1.0" and parser.should_keep_alive()
        expects_continue = b"expect" in fields and fields[b"expect"].lower() == b"100-continue"
        cycle = self._parsed_cycle = RequestCycle(
            scope, self.transport, self.flow, self.on_response_complete, keep_alive, expects_continue
        )
        self._head_byte_count = 0
        if self._active_cycle is None or self._active_cycle.is_response_complete:
            self._start_request(cycle)
        else:
            self._queued_cycles.append(cycle)
            self.flow.pause_reading()

    @override
    def on_body(self, body: bytes) -> None:
        cycle = self._parsed_cycle
        if cycle is None or cycle.is_response_complete:
            return
        cycle.body_chunks.append(body)
        cycle.buffered_byte_count += len(body)
        if cycle.buffered_byte_count > _MAX_BUFFERED_BODY_BYTES:
            self.flow.pause_reading()
        cycle.wake_receiver()

    @override
    def on_message_complete(self) -> None:
        cycle = self._parsed_cycle
        if cycle is not None:
            cycle.has_more_body = False
            cycle.wake_receiver()

    @override
    def on_response_complete(self) -> None:
        # No keep-alive timer: closing an idle connection races with a client that reuses it.
        if not self._queued_cycles:
            self.flow.resume_reading()
        elif not self.transport.is_closing():
            self._start_request(self._queued_cycles.popleft())

    def get_chunked_transport(self, transcript: Transcript) -> asyncio.Transport | None:
        cycle = self._active_cycle
        if cycle is None or not cycle.is_chunked or cycle.is_response_complete:
            return None
        cycle.transcript = transcript
        return self.transport

    def close_when_idle(self, seconds: float) -> None:
        cycle = self._active_cycle

        def close_if_idle() -> None:
            if cycle is not None and cycle is self._parsed_cycle:
                if cycle.is_response_complete:
                    self.transport.close()
                cycle.keep_alive = False

        self.loop.call_later(seconds, close_if_idle)

    def _start_request(self, cycle: RequestCycle) -> None:
        self._active_cycle = cycle
        self.cohort_runner.submit(cycle.run_app(self.app))

    async def _abort_when_client_left(self) -> None:
        await wait_until_client_left(
            self.transport, lambda: self._active_cycle.count_output() if self._active_cycle else 0
        )
        self.transport.abort()

    def _reparse_without_upgrade(self, remaining_data: bytes) -> None:
        """Parse the request again without `Upgrade`, which makes httptools skip the body. Java sends it."""
        lines = [b"%b %b HTTP/1.1" % (self.parser.get_method(), self.url)]
        lines += [b"%b: %b" % header for header in self.headers if header[0] != b"upgrade"]
        self.parser = httptools.HttpRequestParser(self)
        self.parser.feed_data(b"\r\n".join([*lines, b"", remaining_data]))
