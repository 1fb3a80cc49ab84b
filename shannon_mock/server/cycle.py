"""The ASGI `receive` and `send` of one HTTP/1 request.

This replaces uvicorn's `RequestResponseCycle`, which writes the head and the body separately and inspects each
header on its own.
"""

import asyncio
import logging
from collections.abc import Callable
from typing import Any

from msgspec import Struct
from uvicorn.protocols.http.flow_control import CLOSE_HEADER, FlowControl
from uvicorn.protocols.http.httptools_impl import STATUS_LINE
lazy from starlette.types import ASGIApp, Message

from shannon_mock.core.delivery import Headers
from shannon_mock.transport.sockets import BODILESS_STATUSES, encode_http_chunk
from shannon_mock.transport.transcript import Transcript

_CHUNKED_HEADER = (b"transfer-encoding", b"chunked")
_LAST_CHUNK = b"0\r\n\r\n"
_CONTROL_BYTES = bytes([*range(9), *range(10, 32), 127])
_SERVER_ERROR_BODY = b"Internal Server Error"
_SERVER_ERROR_HEADERS = [
    (b"content-type", b"text/plain; charset=utf-8"),
    (b"content-length", b"%d" % len(_SERVER_ERROR_BODY)),
    CLOSE_HEADER,
]


class RequestCycle(Struct):
    """One request and its response. The protocol adds the body as it arrives, and calls `wake_receiver`."""

    scope: dict[str, Any]
    _transport: asyncio.Transport
    _flow: FlowControl
    _on_response_complete: Callable[[], None]
    keep_alive: bool
    _expects_continue: bool

    #: The part of the request body that the app has not received.
    body_chunks: list[bytes] = []
    buffered_byte_count: int = 0
    has_more_body: bool = True
    is_disconnected: bool = False
    #: Whether `receive` has something to return.
    _has_message: bool = False
    _receive_waiter: asyncio.Future[None] | None = None

    is_chunked: bool = False
    #: Set if chunks bypass `send`. It records them.
    transcript: Transcript | None = None
    _sent_byte_count: int = 0
    is_response_complete: bool = False
    _is_response_started: bool = False
    #: The status line and the headers, until they are written together with the first part of the body.
    _pending_head: bytes = b""
    #: The part of `Content-Length` that has not been sent, if the response has that header.
    _remaining_byte_count: int | None = None

    async def run_app(self, app: ASGIApp) -> None:
        """Call `app`. If it fails or leaves the response incomplete, log that and close the connection."""
        try:
            await app(self.scope, self.receive, self.send)
            if not (self.is_response_complete or self.is_disconnected):
                raise RuntimeError("the ASGI app returned without completing its response")
        except BaseException:
            logging.getLogger("uvicorn.error").exception("Exception in ASGI application")
            if not self._is_response_started:
                self._start_response(500, _SERVER_ERROR_HEADERS)
                await self.send({"type": "http.response.body", "body": _SERVER_ERROR_BODY})
            self._transport.close()

    def count_output(self) -> int:
        """Return a number that increases with each write."""
        return self._sent_byte_count + (self.transcript.byte_count if self.transcript else 0)

    def wake_receiver(self) -> None:
        self._has_message = True
        if self._receive_waiter is not None and not self._receive_waiter.done():
            self._receive_waiter.set_result(None)

    async def receive(self) -> Message:
        if self._expects_continue and not self._transport.is_closing():
            self._expects_continue = False
            self._transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        if not (self._has_message or self.is_disconnected or self.is_response_complete):
            self._flow.resume_reading()
            self._receive_waiter = asyncio.get_running_loop().create_future()
            await self._receive_waiter
        if self.is_disconnected or self.is_response_complete:
            return {"type": "http.disconnect"}
        body = b"".join(self.body_chunks)
        self.body_chunks.clear()
        self.buffered_byte_count = 0
        self._has_message = False
        return {"type": "http.request", "body": body, "more_body": self.has_more_body}

    async def send(self, message: Message) -> None:
        if not self._is_response_started:
            self._start_response(message["status"], message["headers"])
            return
        if self._flow.write_paused:
            await self._flow.drain()
        if self.is_disconnected:
            return
        if self.is_response_complete:
            raise RuntimeError(f"the ASGI app sent {message['type']} after its response was complete")

        is_final = not message.get("more_body")
        data = self._encode_body(message.get("body", b""), is_final)
        if not self._transport.is_closing():
            self._sent_byte_count += len(data)
            self._transport.write(data)
        if is_final:
            self.is_response_complete = True
            self.transcript = None
            if self._receive_waiter is not None:
                self.wake_receiver()
            if not self.keep_alive:
                self._transport.close()
            self._on_response_complete()

    def _start_response(self, status: int, headers: Headers) -> None:
        """Choose the framing, and encode the head. ASGI requires the names in `headers` to be lowercase."""
        fields = dict(headers)
        if b"connection" in fields and b"close" in fields[b"connection"].lower():
            self.keep_alive = False
        elif not self.keep_alive:
            headers = [*headers, CLOSE_HEADER]
        if b"content-length" in fields:
            self._remaining_byte_count = int(fields[b"content-length"])
        elif self._can_use_chunks(status):
            self.is_chunked = True
            headers = [*headers, _CHUNKED_HEADER]
        lines = b"\r\n".join([*map(b": ".join, headers), b""])
        if len(lines) - len(lines.translate(None, _CONTROL_BYTES)) != 2 * len(headers):
            raise RuntimeError("a response header contains a control character")
        self._pending_head = b"".join((STATUS_LINE[status], lines, b"\r\n"))
        self._is_response_started = True
        self._expects_continue = False

    def _can_use_chunks(self, status: int) -> bool:
        # An HTTP/1.0 client reads until the connection closes.
        scope = self.scope
        return (
            scope["http_version"] != "1.0" and scope["method"] != "HEAD" and status not in BODILESS_STATUSES
        )

    def _encode_body(self, body: bytes, is_final: bool) -> bytes:
        """Return the bytes to write for `body`, preceded by the head if that is pending."""
        head = self._pending_head
        self._pending_head = b""
        if self.is_chunked:
            return encode_http_chunk(body, prefix=head, suffix=_LAST_CHUNK if is_final else b"")
        if self.scope["method"] == "HEAD":
            return head
        if self._remaining_byte_count is not None:
            self._remaining_byte_count -= len(body)
            if self._remaining_byte_count < 0 or (is_final and self._remaining_byte_count):
                raise RuntimeError("the length of the response body differs from its Content-Length")
        return head + body
