"""Parses server-sent events from a body that arrives in parts."""

from shannon_mock.formats.sse_parser import SseEvent, find_event_end, split_events


class SseBuffer:
    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> list[SseEvent]:
        """Append `data`, and return the events that it completes."""
        # A blank line may begin in the last two bytes of the earlier data.
        offset = max(0, len(self._buffer) - 2)
        self._buffer += data
        end = 0
        while event_end := find_event_end(self._buffer, max(offset, end)):
            end = event_end
        body = bytes(self._buffer[:end])
        del self._buffer[:end]
        return split_events(body, [(0, body)])
