"""Writes the chunks of all paced streams from shared timers, straight to their sockets.

Resuming a coroutine and calling ASGI's `send` for each chunk costs several times as much as the write itself.
"""

import asyncio
import time
from bisect import bisect_right
from collections.abc import Sequence

from msgspec import Struct

from shannon_mock.core.frames import SseEventBatch
from shannon_mock.transport.sockets import encode_http_chunk
from shannon_mock.transport.sse import SseEncoder
from shannon_mock.transport.transcript import Transcript

#: Bounds the memory of one write, and the time for which a large response blocks the event loop.
MAX_EVENTS_PER_WRITE = 4096
#: Event loops round timers to the millisecond, so a timer may fire this much too early.
TIMER_RESOLUTION_SECONDS = 0.001

_TICKS_PER_SECOND = 1000
# Above this much unsent data, a stream returns to ASGI's flow control.
_MAX_WRITE_BUFFER_BYTES = 64 * 1024


class PacedBatch(Struct, gc=False):
    """A batch of events, each with the time at which it is due."""

    batch: SseEventBatch
    deadlines: Sequence[float]
    sse_encoder: SseEncoder
    written_count: int = 0
    _framing: tuple[bytes, bytes] | None = None

    def __post_init__(self) -> None:
        self._framing = self.sse_encoder.get_fixed_framing(self.batch)

    def find_due_count(self, now: float) -> int:
        """Return what `written_count` will be after a write at `now`."""
        deadlines = self.deadlines
        start = self.written_count
        # On schedule, one event is due. A search would read deadlines that are not in the CPU's cache.
        if start + 1 < len(deadlines) and deadlines[start] <= now < deadlines[start + 1]:
            return start + 1
        return bisect_right(deadlines, now, start, min(len(deadlines), start + MAX_EVENTS_PER_WRITE))

    def encode_until(self, due_count: int) -> bytes:
        """Return the unwritten events before the index `due_count`, and count them as written."""
        start = self.written_count
        self.written_count = due_count
        if due_count == start + 1 and self._framing is not None:
            return self.batch.parts[start].join(self._framing)
        return self.sse_encoder.encode_events(self.batch, self.batch.parts[start:due_count])


class ScheduledStream(Struct, gc=False):
    paced_batch: PacedBatch
    #: The connection of a response that uses chunked encoding.
    transport: asyncio.Transport
    transcript: Transcript
    arrival_time: float
    #: Resolves when the handler must take over. The scheduler drops a stream whose future is done.
    future: asyncio.Future[None]


class ChunkScheduler:
    """A timer wheel with one slot for each millisecond. Chunks are joined only if a slot runs late."""

    def __init__(self) -> None:
        self._streams_by_tick: dict[int, list[ScheduledStream]] = {}

    def schedule(self, stream: ScheduledStream) -> None:
        """Write the events of `stream` on time, until the last is due or the client stops reading."""
        paced_batch = stream.paced_batch
        tick = int(paced_batch.deadlines[paced_batch.written_count] * _TICKS_PER_SECOND) + 1
        streams = self._streams_by_tick.get(tick)
        if streams is None:
            streams = self._streams_by_tick[tick] = []
            delay_seconds = tick / _TICKS_PER_SECOND - time.monotonic() + TIMER_RESOLUTION_SECONDS
            stream.future.get_loop().call_later(delay_seconds, self._write_due_events, tick)
        streams.append(stream)

    def _write_due_events(self, tick: int) -> None:
        now = max(time.monotonic(), tick / _TICKS_PER_SECOND)
        for stream in self._streams_by_tick.pop(tick):
            if stream.future.done():
                continue
            paced_batch = stream.paced_batch
            transport = stream.transport
            due_count = paced_batch.find_due_count(now)
            # The handler writes the last event, because it must settle the request first.
            if (
                due_count == len(paced_batch.deadlines)
                or transport.is_closing()
                or transport.get_write_buffer_size() > _MAX_WRITE_BUFFER_BYTES
            ):
                stream.future.set_result(None)
                continue
            data = paced_batch.encode_until(due_count)
            if data:
                stream.transcript.record_write(data, now - stream.arrival_time)
                transport.write(encode_http_chunk(data))
            self.schedule(stream)
