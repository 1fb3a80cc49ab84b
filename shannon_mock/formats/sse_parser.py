"""A lossless parser of server-sent events: every byte of a body belongs to exactly one event."""

import re
from bisect import bisect_left
from itertools import accumulate, pairwise
from typing import Any

from msgspec import Struct

from shannon_mock.core.json_values import coerce_dict, coerce_str, decode_json_or

#: The chunks of a body, each with its arrival time in seconds since the request.
TimedChunks = list[tuple[float, bytes]]

DONE = b"[DONE]"

# Two line ends. The leading character class makes the search several times faster than an alternation.
_BLANK_LINE = re.compile(rb"[\r\n](?:(?<=\r)\n)?+(?:\r\n?|\n)")
_FIELD_LINE = re.compile(rb"(?<![^\r\n])(data|event|id)(: ?)([^\r\n]*+)")
_STREAM_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:data|event|id|retry|):")


class SseEvent(Struct, gc=False):
    raw: bytes
    #: Seconds since the request.
    elapsed_seconds: float
    #: `raw` without the data and id values, and without an event name that equals the data's `type`.
    framing: bytes
    data: bytes | None
    #: `data` decoded as JSON, or None if it is not JSON.
    value: Any
    #: The name by which `patch` and `omit` address the event. The format's decoder sets it.
    name: str = ""


def looks_like_stream(body: bytes) -> bool:
    return _STREAM_START.match(body) is not None


def find_event_end(body: bytes | bytearray, offset: int) -> int | None:
    """Return the offset after the first blank line at or after `offset`, or None if there is none."""
    blank_line = _BLANK_LINE.search(body, offset)
    return blank_line.end() if blank_line else None


def split_events(body: bytes, chunks: TimedChunks) -> list[SseEvent]:
    """Split `body` into events. `chunks` provides only the arrival time of each byte."""
    end_offsets = [blank_line.end() for blank_line in _BLANK_LINE.finditer(body)]
    if body and end_offsets[-1:] != [len(body)]:
        end_offsets.append(len(body))
    raw_events = [body[start:end] for start, end in pairwise([0, *end_offsets])]
    return parse_events(raw_events, list_arrival_times(end_offsets, chunks))


def list_arrival_times(end_offsets: list[int], chunks: TimedChunks) -> list[float]:
    """Return for each of `end_offsets` the time at which the byte before it arrived."""
    chunk_end_offsets = list(accumulate(len(data) for _, data in chunks))
    return [chunks[bisect_left(chunk_end_offsets, offset)][0] for offset in end_offsets]


def parse_events(raw_events: list[bytes], arrival_times: list[float]) -> list[SseEvent]:
    """Parse the events of a body, of which only the last can be unterminated."""
    events = list(map(parse_event, raw_events, arrival_times, strict=True))
    if raw_events and find_event_end(raw_events[-1], 0) is None:
        # Clients discard an unterminated event, so it has no data.
        events[-1] = SseEvent(
            raw_events[-1], arrival_times[-1], framing=raw_events[-1], data=None, value=None
        )
    return events


def parse_event(raw: bytes, elapsed_seconds: float) -> SseEvent:
    # Each field adds three parts: its name, its separator and its value.
    parts = _FIELD_LINE.split(raw)
    value_indexes = range(3, len(parts), 4)
    data_lines = [parts[index] for index in value_indexes if parts[index - 2] == b"data"]
    data = b"\n".join(data_lines) if data_lines else None
    value = None if data is None else decode_json_or(data, None)
    for index in value_indexes:
        if (
            parts[index - 2] != b"event"
            or parts[index] == coerce_str(coerce_dict(value).get("type")).encode()
        ):
            parts[index] = b""
    return SseEvent(raw, elapsed_seconds, framing=b"".join(parts), data=data, value=value)


def replace_event_data(event: SseEvent, data: bytes) -> SseEvent:
    """Return `event` with `data` on its first `data:` line, and its other `data:` lines emptied."""
    if data == event.data:
        return event
    new_values = iter([data.replace(b"\n", b" ")])

    def replace_field_value(line: re.Match[bytes]) -> bytes:
        field, _, text = line.groups()
        if field != b"data":
            return line[0]
        return line[0].removesuffix(text) + next(new_values, b"")

    return parse_event(_FIELD_LINE.sub(replace_field_value, event.raw), event.elapsed_seconds)
