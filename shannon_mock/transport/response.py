"""Writes an encoded reply as an HTTP response: a stream, a JSON body or an error."""

from collections.abc import Awaitable, Iterable
from typing import Self

from msgspec import Struct, json
from msgspec.structs import replace

from shannon_mock.core.conversation import Conversation
from shannon_mock.core.delivery import (
    DEFAULT_DELIVERY,
    DEFAULT_WIRE_OPTIONS,
    Delivery,
    Headers,
    HttpOverrides,
    WireOptions,
)
from shannon_mock.core.events import ApiError, ContentBlock, Output, Wait
from shannon_mock.core.frames import SseEventBatch, StreamItem
from shannon_mock.formats.encoder import ResponseEncoder
from shannon_mock.provider.errors import is_retryable_status
from shannon_mock.transport.channel import ResponseChannel
from shannon_mock.transport.pacing import StreamPacer
from shannon_mock.transport.patches import patch_body
from shannon_mock.transport.sockets import BODILESS_STATUSES
from shannon_mock.transport.sse import SseEncoder, escape_non_ascii
from shannon_mock.transport.templates import render_response

JSON_CONTENT_TYPE = (b"content-type", b"application/json")
_TEXT_CONTENT_TYPE = (b"content-type", b"text/plain; charset=utf-8")
_STREAM_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache, no-transform"),
]


def write_body(channel: ResponseChannel, status: int, headers: Headers, body: bytes) -> None:
    """Buffer a complete response, adding `Content-Length` to `headers`."""
    channel.status = status
    channel.wire = DEFAULT_WIRE_OPTIONS
    channel.headers = [*headers, (b"content-length", b"%d" % len(body))]
    channel.write(body)


def write_from_template(channel: ResponseChannel, encoder: ResponseEncoder, headers: Headers) -> bool:
    """Buffer the whole response with the default delivery, or return False if the output has no template."""
    data = render_response(encoder)
    if data is None:
        return False
    if encoder.conversation.stream:
        channel.status = 200
        channel.headers = headers + _STREAM_HEADERS
        channel.write(data)
    else:
        write_body(channel, 200, [*headers, JSON_CONTENT_TYPE], data)
    return True


def add_fast_retry_header(channel: ResponseChannel, *, is_scripted: bool) -> None:
    """Add `retry-after-ms: 1` to a retryable response, unless the scenario set a retry header."""
    if channel.status is None or not is_retryable_status(channel.status):
        return
    if is_scripted and any(name.startswith(b"retry-after") for name, _ in channel.headers):
        return
    channel.headers.append((b"retry-after-ms", b"1"))


def can_stream(conversation: Conversation, delivery: Delivery) -> bool:
    """Return whether the request and `delivery` call for an event stream."""
    if not _is_stream_requested(conversation, delivery):
        return False
    return delivery.http.body is None and delivery.http.status not in BODILESS_STATUSES


def fails_before_output(output: Output) -> bool:
    """Return whether the fault of `output` occurs before a stream would start."""
    return output.fault is not None and all(type(event) is Wait for event in output.events)


class StreamWriter(Struct, gc=False):
    """Writes an event stream in one or more parts. The final bytes stay in the buffer for `end_response`."""

    _pacer: StreamPacer
    _encoder: ResponseEncoder
    _sse_encoder: SseEncoder
    _status: int

    @classmethod
    def create(
        cls, pacer: StreamPacer, encoder: ResponseEncoder, delivery: Delivery, headers: Headers
    ) -> Self:
        _set_headers(pacer.channel, [*headers, *_STREAM_HEADERS], delivery)
        sse_encoder = SseEncoder(delivery.wire, encoder.has_event_names)
        return cls(pacer, encoder, sse_encoder, delivery.http.status or 200)

    def change_wire_options(self, wire: WireOptions) -> None:
        """Apply `wire` to the rest of the stream, except for `compress`, which the headers have declared."""
        channel = self._pacer.channel
        channel.wire = self._sse_encoder.options = replace(wire, compress=channel.wire.compress)

    def write_items(self, items: Iterable[StreamItem]) -> Awaitable[None]:
        return self._pacer.write_items(self._status, items, self._sse_encoder)

    def write_error(self, error: ApiError) -> None:
        """Buffer the events that end the stream with `error`, wherever it was interrupted."""
        encoder = self._encoder
        encoder.output = replace(encoder.output, fault=error)
        for batch in encoder.iter_stream(()):
            if isinstance(batch, SseEventBatch):
                self._pacer.channel.write(self._sse_encoder.encode_events(batch, batch.parts))


def write_complete_response(
    channel: ResponseChannel, encoder: ResponseEncoder, delivery: Delivery, headers: Headers
) -> None:
    """Buffer a non-streaming response: the reply's JSON, its error, or the scenario's `http.body`."""
    output = encoder.output
    if output.fault is None and delivery == DEFAULT_DELIVERY:
        write_body(channel, 200, [*headers, JSON_CONTENT_TYPE], json.encode(encoder.build_body()))
        return
    http = delivery.http
    error = output.fault if isinstance(output.fault, ApiError) else None
    is_dropped = isinstance(output.fault, str)
    status = http.status or (error.status if error else 200)
    if (
        is_dropped
        and http.body is None
        and not any(isinstance(event, ContentBlock) for event in output.events)
    ):
        # With no content before the drop, "close" sends an empty body; "abort" and "reset" send nothing.
        if output.fault == "close":
            is_stream = _is_stream_requested(encoder.conversation, delivery)
            type_headers = _STREAM_HEADERS if is_stream else [JSON_CONTENT_TYPE]
            write_body(channel, status, [*headers, *type_headers], b"")
            channel.headers = _apply_header_overrides(channel.headers, http)
        return

    body = http.body
    if body is None:
        body = json.encode(encoder.build_error_body(error) if error else encoder.build_body())
    content_type = JSON_CONTENT_TYPE if body.startswith((b"{", b"[")) else _TEXT_CONTENT_TYPE
    headers = [*headers, *(error.headers if error else ()), content_type]
    if delivery.patches:
        body = patch_body(body, delivery.patches)
    if delivery.wire.ascii:
        body = escape_non_ascii(body)
    if status in BODILESS_STATUSES:
        body = b""
        delivery = replace(delivery, wire=replace(delivery.wire, compress=None))

    # A drop sends half of the body. For "abort" and "reset", Content-Length still declares the full size.
    sent_body = body[: len(body) // 2] if is_dropped else body
    if not (delivery.wire.split or delivery.wire.compress):
        content_length = len(sent_body if output.fault == "close" else body)
        headers.append((b"content-length", b"%d" % content_length))
    channel.status = status
    _set_headers(channel, headers, delivery)
    channel.write(sent_body)


def _set_headers(channel: ResponseChannel, headers: Headers, delivery: Delivery) -> None:
    """Set the channel's headers, and the wire options that they must agree with."""
    channel.wire = delivery.wire
    if delivery.wire.compress:
        headers.append((b"content-encoding", delivery.wire.compress.encode()))
    channel.headers = _apply_header_overrides(headers, delivery.http)


def _is_stream_requested(conversation: Conversation, delivery: Delivery) -> bool:
    return conversation.stream if delivery.wire.stream is None else delivery.wire.stream


def _apply_header_overrides(headers: Headers, overrides: HttpOverrides) -> Headers:
    if not overrides.headers:
        return headers
    merged_headers = {**dict(headers), **overrides.headers}
    return [(name, value) for name, value in merged_headers.items() if value is not None]
