"""Decompression, redaction and decoding of a captured response."""

from itertools import accumulate

from msgspec import Struct, json

from shannon_mock.capture.conversion.chunk_runs import ChunkRuns, compact_stream, count_events
from shannon_mock.capture.conversion.echoed_fields import (
    strip_echoed_fields,
    strip_echoed_fields_from_invalid_json,
)
from shannon_mock.capture.redaction import SecretRedactor
from shannon_mock.capture.traffic import Capture, Termination, decompress_chunks, join_chunks
from shannon_mock.core.json_values import coerce_dict, decode_json_or
from shannon_mock.formats.decoder import ResponseDecoder
from shannon_mock.formats.decoders import DECODERS
from shannon_mock.formats.sse_parser import (
    SseEvent,
    list_arrival_times,
    looks_like_stream,
    parse_event,
    parse_events,
    replace_event_data,
    split_events,
)

#: A shorter delay is attributed to network latency.
MIN_DELAY_SECONDS = 0.15


class ParsedResponse(Struct, kw_only=True):
    capture: Capture
    is_stream: bool
    #: A non-streaming body is represented as one event, named `body`.
    events: list[SseEvent]
    decoded: ResponseDecoder
    runs: ChunkRuns = {}

    @property
    def body(self) -> bytes:
        return b"".join([event.raw for event in self.events])

    @property
    def termination(self) -> Termination:
        """The capture's termination. A client that disconnects after the final event has not timed out."""
        if self.capture.termination == "client_timeout" and self._is_complete():
            return "close"
        return self.capture.termination

    def _is_complete(self) -> bool:
        last_event = self.events[-1]
        if self.is_stream:
            return last_event.name in self.decoded.closing_events
        return last_event.value is not None


def parse_response(
    capture: Capture, redactor: SecretRedactor | None = None, *, compact: bool = False
) -> ParsedResponse:
    """Parse the response of `capture`. With `compact`, one event replaces each run of similar events."""
    chunks = decompress_chunks(capture)
    body = join_chunks(chunks)
    runs: ChunkRuns = {}
    if not looks_like_stream(body):
        elapsed_seconds = (chunks[-1][0] if chunks else 0) + capture.transfer_seconds
        response = _parse_non_streaming_body(capture, body, elapsed_seconds)
    else:
        if compact:
            raw_events, end_offsets, runs = compact_stream(body)
            events = parse_events(raw_events, list_arrival_times(end_offsets, chunks))
        else:
            events = split_events(body, chunks)
        if capture.transfer_seconds:
            _distribute_events(events, runs, capture.transfer_seconds)
        response = _parse_stream(capture, events)
    if redactor:
        response = _redact_response(response, redactor)
    response.runs = runs
    return response


def _distribute_events(events: list[SseEvent], runs: ChunkRuns, transfer_seconds: float) -> None:
    """Space `events` evenly in time, for a capture that has only the total duration of its body."""
    event_counts = list(accumulate(count_events(runs, index) for index in range(len(events))))
    interval = transfer_seconds / event_counts[-1]
    # Longer intervals would be converted to pauses that were never observed.
    if interval < MIN_DELAY_SECONDS:
        for event, event_count in zip(events, event_counts, strict=True):
            event.elapsed_seconds += interval * (event_count - 1)


def _parse_stream(capture: Capture, events: list[SseEvent]) -> ParsedResponse:
    if capture.api == "responses":
        events = list(map(_strip_event_echoed_fields, events))
    decoder = DECODERS[capture.api]()
    decoder.decode_stream(events)
    return ParsedResponse(capture=capture, is_stream=True, events=events, decoded=decoder)


def _redact_response(response: ParsedResponse, redactor: SecretRedactor) -> ParsedResponse:
    # The decoded text comes first, because one event can hold only a part of a secret.
    is_modified = response.is_stream and _redact_across_chunks(response.events, response.decoded, redactor)
    body = response.body
    redacted_body = redactor.redact_bytes(body)
    if not is_modified and redacted_body == body:
        return response
    if not response.is_stream:
        return _parse_non_streaming_body(response.capture, redacted_body, response.events[0].elapsed_seconds)
    event_chunks = [(event.elapsed_seconds, event.raw) for event in response.events]
    return _parse_stream(response.capture, split_events(redacted_body, event_chunks))


def _parse_non_streaming_body(capture: Capture, body: bytes, elapsed_seconds: float) -> ParsedResponse:
    if capture.api == "responses":
        body = strip_echoed_fields(body)
    value = decode_json_or(body, None)
    event = SseEvent(
        raw=body, elapsed_seconds=elapsed_seconds, framing=b"", data=body, value=value, name="body"
    )
    decoder = DECODERS[capture.api]()
    decoder.decode_body(coerce_dict(value))
    return ParsedResponse(capture=capture, is_stream=False, events=[event], decoded=decoder)


def _strip_event_echoed_fields(event: SseEvent) -> SseEvent:
    if event.data is not None and event.value is not None:
        if b'"response"' not in event.data:
            return event
        return replace_event_data(event, strip_echoed_fields(event.data))
    prefix, field_name, data = event.raw.partition(b"data:")
    raw = prefix + field_name + strip_echoed_fields_from_invalid_json(data)
    if event.data is None:
        return SseEvent(raw=raw, elapsed_seconds=event.elapsed_seconds, framing=raw, data=None, value=None)
    return parse_event(raw, event.elapsed_seconds)


def _redact_across_chunks(events: list[SseEvent], decoded: ResponseDecoder, redactor: SecretRedactor) -> bool:
    """Mask, in place, each secret that spans several `events`. Return whether any event changed."""
    is_modified = False
    for block in decoded.blocks:
        text = "".join(block.chunks)
        redacted_text = redactor.redact_text(text)
        if redacted_text == text:
            continue
        offset = 0
        for chunk, event_index in zip(block.chunks, block.event_indexes, strict=True):
            redacted_chunk = redacted_text[offset : offset + len(chunk)]
            offset += len(chunk)
            if redacted_chunk == chunk or event_index is None:
                continue
            event = events[event_index]
            data = json.encode(event.value).replace(
                b":" + json.encode(chunk), b":" + json.encode(redacted_chunk)
            )
            events[event_index] = replace_event_data(event, data)
            is_modified = True
    return is_modified
