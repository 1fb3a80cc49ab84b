"""Buffered I/O for one ASGI request."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from typing import ClassVar

from msgspec import Struct, field
lazy from starlette.types import Receive, Scope, Send

from shannon_mock.core.delivery import DEFAULT_WIRE_OPTIONS, Headers, WireOptions
from shannon_mock.core.events import Drop
from shannon_mock.transport import sockets
from shannon_mock.transport.compression import GzipCompressor
from shannon_mock.transport.transcript import Transcript

# Node discards unread data when a TCP reset arrives, so it needs time to read first.
_RESET_DELAY_SECONDS = 0.05
_MAX_DELAYED_SPLITS = 8


class RequestInterruptedError(Exception):
    """Something other than its handler ended the request."""


class ClientDisconnectedError(RequestInterruptedError):
    """The client closed the connection before the response was complete."""


class ResponseChannel(Struct, gc=False):
    """Buffers writes until the next flush. A disconnect or `interrupt` ends every wait."""

    # Quoted, because Struct evaluates its annotations, which would import starlette at start-up.
    _scope: "Scope"  # noqa: UP037
    _receive: "Receive"  # noqa: UP037
    _send: "Send"  # noqa: UP037
    transcript: Transcript
    #: The value of `get_time()` when the request arrived.
    arrival_time: float = field(default_factory=time.monotonic)
    #: Nothing is sent while this is None.
    status: int | None = None
    headers: Headers = []
    #: The channel applies `split`, `compress` and `close_after`. The transcript has the bytes from before that.
    wire: WireOptions = DEFAULT_WIRE_OPTIONS
    #: Called with the status and the headers when `flush` sends them.
    on_response_start: Callable[[int, Headers], None] | None = None

    _buffer: list[bytes] = []
    _is_response_started: bool = False
    _has_unread_body: bool = True
    _disconnect_task: asyncio.Future[None] | None = None
    #: The future that `wait_for` is awaiting, which an interruption resolves.
    _waiter: asyncio.Future[None] | None = None
    #: Set while `run_until_interrupted` is awaiting.
    _cancel_scope: asyncio.Timeout | None = None
    #: A type, because an instance's traceback would form a reference cycle with this object.
    _interruption: type[RequestInterruptedError] | None = None
    _compressor: GzipCompressor | None = None
    _split_character_count: int = 0
    _split_newline_count: int = 0

    #: Clients join chunks that arrive together, which would undo a split inside a character or a CRLF.
    split_delay_seconds: ClassVar[float] = 0.01

    get_time = staticmethod(time.monotonic)

    def get_elapsed_seconds(self) -> float:
        return self.get_time() - self.arrival_time

    async def read_body(self, max_bytes: int) -> bytes | None:
        """Return the request body, or None as soon as it exceeds `max_bytes`."""
        chunks = []
        remaining_bytes = max_bytes
        while self._has_unread_body:
            message = await self._receive()
            if message["type"] == "http.disconnect":
                raise ClientDisconnectedError
            self._has_unread_body = message.get("more_body", False)
            chunk = message.get("body", b"")
            remaining_bytes -= len(chunk)
            if remaining_bytes < 0:
                return None
            chunks.append(chunk)
        return b"".join(chunks)

    def write(self, data: bytes) -> None:
        self._buffer.append(data)

    def drain_buffer(self) -> bytes:
        """Empty the buffer, record its bytes in the transcript, and return them for sending."""
        data = b"".join(self._buffer)
        self._buffer.clear()
        if data:
            self.transcript.record_write(data, self.get_time() - self.arrival_time)
        return data

    async def flush(self) -> None:
        """Send the buffer, if `status` is set."""
        if self.status is not None:
            if self.on_response_start and not self._is_response_started:
                self.on_response_start(self.status, self.headers)
            await self._send_body(self.drain_buffer(), more_body=True)

    async def flush_and_sleep(self, seconds: float) -> None:
        await self.flush()
        await self.sleep(seconds)

    async def sleep(self, seconds: float) -> None:
        loop = asyncio.get_running_loop()
        timer_future = loop.create_future()
        if seconds == math.inf:
            await self.wait_for(timer_future)
            return
        timer = loop.call_later(seconds, _resolve_future, timer_future)
        try:
            await self.wait_for(timer_future)
        finally:
            timer.cancel()

    async def wait_for(self, future: asyncio.Future[None]) -> None:
        """Await `future`. An interruption resolves it early and raises its error."""
        self._start_disconnect_listener()
        if self._interruption is None:
            self._waiter = future
            await future
        if self._interruption is not None:
            raise self._interruption

    async def run_until_interrupted[T](self, awaitable: Awaitable[T]) -> T:
        """Await `awaitable` in the current task. An interruption cancels it and raises its error."""
        self._start_disconnect_listener()
        try:
            async with asyncio.timeout(None if self._interruption is None else 0) as self._cancel_scope:
                result = await awaitable
        except TimeoutError:
            if self._interruption is None:
                raise
        finally:
            self._cancel_scope = None
        if self._interruption is not None:
            raise self._interruption
        return result

    def interrupt(self, error_type: type[RequestInterruptedError]) -> None:
        """Make the current wait, and each later one, raise `error_type`."""
        if self._interruption is None and self._cancel_scope is not None:
            self._cancel_scope.reschedule(0)
        self._interruption = error_type
        if self._waiter is not None:
            _resolve_future(self._waiter)

    def get_chunked_transport(self) -> asyncio.Transport | None:
        """Return the connection, if HTTP chunks of the started response may be written straight to it."""
        connection = sockets.get_connection(self._scope)
        if connection is None or self.wire.split or self.wire.compress:
            return None
        return connection.get_chunked_transport(self.transcript)

    async def end_response(self, data: bytes, drop: Drop | None = None) -> None:
        """Send `data`, then complete the response, or drop the connection if `drop` is "abort" or "reset"."""
        if self._interruption is not ClientDisconnectedError:
            self._interruption = None  # The client is still waiting for these bytes.
        try:
            if drop is not None and drop != "close":
                await self._drop_connection(data, use_reset=drop == "reset")
            elif self._has_unread_body and self._scope["method"] != "GET":
                await self._end_with_unread_body(data)
            elif self.status is not None:
                await self._send_body(data, more_body=False)
        except ClientDisconnectedError:
            pass
        finally:
            self.close()

    def close(self) -> None:
        """Stop listening for a disconnect."""
        if self._disconnect_task is not None:
            self._disconnect_task.cancel()
            # The task references this object, and with gc=False the collector cannot break that cycle.
            self._disconnect_task = None

    async def _send_body(self, data: bytes, *, more_body: bool) -> None:
        if not self._is_response_started:
            self._is_response_started = True
            await self._send({"type": "http.response.start", "status": self.status, "headers": self.headers})
        wire = self.wire
        if wire is not DEFAULT_WIRE_OPTIONS and (wire.split or wire.compress or wire.close_after is not None):
            data = await self._apply_wire_options(data, is_final=not more_body)
        await self._send({"type": "http.response.body", "body": data, "more_body": more_body})

    async def _apply_wire_options(self, data: bytes, *, is_final: bool) -> bytes:
        """Apply `compress`, `split` and `close_after` to `data`, and return the bytes that remain to be sent."""
        wire = self.wire
        if wire.compress:
            self._compressor = self._compressor or GzipCompressor()
            data = self._compressor.compress(data, is_final=is_final)
        if wire.split:
            for offset in range(0, len(data), wire.split):
                chunk = data[offset : offset + wire.split]
                await self._send({"type": "http.response.body", "body": chunk, "more_body": True})
                await self.sleep(self._get_split_delay(data, offset + wire.split))
            data = b""
        if is_final and wire.close_after is not None:
            connection = sockets.get_connection(self._scope)
            if connection is not None:
                connection.close_when_idle(wire.close_after)
        return data

    def _get_split_delay(self, data: bytes, offset: int) -> float:
        """Return the delay after a chunk that ends at `offset`, which is 0 unless it cuts a character or a CRLF."""
        if offset >= len(data):
            return 0
        if data[offset] & 0xC0 == 0x80:
            self._split_character_count += 1
            split_count = self._split_character_count
        elif data[offset - 1 : offset + 1] == b"\r\n":
            self._split_newline_count += 1
            split_count = self._split_newline_count
        else:
            return 0
        return self.split_delay_seconds if split_count <= _MAX_DELAYED_SPLITS else 0

    def _start_disconnect_listener(self) -> None:
        if self._disconnect_task is None:
            self._disconnect_task = asyncio.ensure_future(self._listen_for_disconnect())

    async def _listen_for_disconnect(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass
        self.interrupt(ClientDisconnectedError)

    async def _end_with_unread_body(self, data: bytes) -> None:
        """Send `data`, then discard the request body: closing a socket with unread data sends a TCP reset."""
        if self.status is None:
            return
        if any(name == b"expect" for name, _ in self._scope["headers"]):
            self.headers.append((b"connection", b"close"))
            await self._send_body(data, more_body=False)
            return
        await self._send_body(data, more_body=True)
        while (await self._receive()).get("more_body"):
            pass
        await self._send_body(b"", more_body=False)

    async def _drop_connection(self, data: bytes, *, use_reset: bool) -> None:
        if self.status is not None:
            await self._send_body(data, more_body=True)
        connection = sockets.get_connection(self._scope)
        if connection is None:
            return  # Other ASGI servers close the connection when a response is left incomplete.
        if use_reset:
            while connection.transport.get_write_buffer_size():
                await self.sleep(_RESET_DELAY_SECONDS)
            await self.sleep(_RESET_DELAY_SECONDS)
            sockets.reset_connection(connection.transport)
        else:
            connection.transport.close()
        await self.sleep(math.inf)  # The server logs an error if the app returns before the disconnect.


def _resolve_future(future: asyncio.Future[None]) -> None:
    if not future.done():
        future.set_result(None)
