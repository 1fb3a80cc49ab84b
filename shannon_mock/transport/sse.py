"""Encodes server-sent events."""

import re
from functools import lru_cache
from json.encoder import encode_basestring_ascii

from msgspec import Struct

from shannon_mock.core.delivery import WireOptions
from shannon_mock.core.frames import SseEventBatch

_NON_ASCII = re.compile(r"[^\x00-\x7f]+")
# UTF-8 never contains this byte.
_PART_MARKER = b"\xff"


def escape_non_ascii(data: bytes) -> bytes:
    """Replace each non-ASCII character in `data` with a JSON `\\u` escape."""
    text = data.decode(errors="replace")
    return _NON_ASCII.sub(lambda match: encode_basestring_ascii(match[0])[1:-1], text).encode()


class SseEncoder(Struct, gc=False):
    """Adds the SSE field names and delimiters to the events of one stream."""

    options: WireOptions
    #: The format's default, which `options.events` overrides.
    _has_event_names: bool
    _next_id: int = 0

    def get_fixed_framing(self, batch: SseEventBatch) -> tuple[bytes, bytes] | None:
        """Return the bytes before and after each part of `batch`, or None if an option makes them vary."""
        options = self.options
        if options.multiline or options.ids or options.ascii:
            return None
        prefix, _, suffix = self.encode_events(batch, [_PART_MARKER]).partition(_PART_MARKER)
        return prefix, suffix

    def encode_events(self, batch: SseEventBatch, parts: list[bytes]) -> bytes:
        """Return one complete event for each of `parts`, which is a slice of `batch.parts`."""
        if not parts:
            return b""
        options = self.options
        has_event_names = self._has_event_names if options.events is None else options.events
        event_name = batch.name if has_event_names else None
        prefix = _build_event_prefix(event_name, options.space, options.newline)
        if options.multiline:
            # A client joins the lines with "\n", which is whitespace after the opening brace.
            first_line = b"{" + options.newline + _build_event_prefix(None, options.space, options.newline)
            payloads = [batch.head + part for part in parts]
            parts = [first_line + data[1:] if data.startswith(b"{") else data for data in payloads]
        else:
            prefix += batch.head
        suffix = batch.tail + options.newline * 2
        if options.ids:
            template = b"id: %d%b%b%b" if options.space else b"id:%d%b%b%b"
            parts = [
                template % (event_id, options.newline, prefix, part)
                for event_id, part in enumerate(parts, self._next_id)
            ]
            self._next_id += len(parts)
            prefix = b""
        data = b"".join((prefix, (suffix + prefix).join(parts), suffix))
        return escape_non_ascii(data) if options.ascii else data


@lru_cache(256)
def _build_event_prefix(event_name: str | None, has_space: bool, newline: bytes) -> bytes:
    separator = b": " if has_space else b":"
    if event_name is None:
        return b"data" + separator
    return b"event" + separator + event_name.encode() + newline + b"data" + separator
