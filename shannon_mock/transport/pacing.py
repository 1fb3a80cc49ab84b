"""Schedules the writes of a response according to its `pace` and its `wait` steps."""

import asyncio
from array import array
from collections.abc import Iterable
from itertools import accumulate
from random import Random

from msgspec import Struct

from shannon_mock.core.delivery import Pace
from shannon_mock.core.events import Output, Raw
from shannon_mock.core.frames import SseEventBatch, StreamItem
from shannon_mock.core.tokens import CHARS_PER_TOKEN
from shannon_mock.transport.channel import ResponseChannel
from shannon_mock.transport.chunk_scheduler import (
    MAX_EVENTS_PER_WRITE,
    TIMER_RESOLUTION_SECONDS,
    ChunkScheduler,
    PacedBatch,
    ScheduledStream,
)
from shannon_mock.transport.sse import SseEncoder


class StreamPacer(Struct, gc=False):
    """Schedules by absolute deadline, so that late writes do not accumulate drift."""

    channel: ResponseChannel
    _pace: Pace
    _seed: int
    _scheduler: ChunkScheduler
    #: The channel time at which everything scheduled so far is due.
    _deadline: float
    written_chunks: list[str] = []
    _random: Random | None = None

    def restart_schedule(self) -> None:
        """Schedule from the current time, so that time spent waiting for a live reply is not made up."""
        self._deadline = max(self._deadline, self.channel.get_time())

    async def wait_initial_delay(self) -> None:
        await self.wait(self._apply_jitter(self._pace.first))

    async def wait_output_duration(self, output: Output) -> None:
        """Sleep for as long as streaming `output` would take."""
        generation_seconds = output.output_tokens * CHARS_PER_TOKEN * self._get_seconds_per_char()
        if generation_seconds or output.wait_seconds:
            await self.wait(output.wait_seconds + self._apply_jitter(generation_seconds))

    async def write_items(self, status: int, items: Iterable[StreamItem], sse_encoder: SseEncoder) -> None:
        """Write `items` on schedule. `status` is set at the first write, so a leading wait delays the headers."""
        channel = self.channel
        for item in items:
            if isinstance(item, SseEventBatch):
                channel.status = status
                if item.chunks and (self._pace.rate or len(item.parts) > MAX_EVENTS_PER_WRITE):
                    await self._write_paced_chunks(item, sse_encoder)
                else:
                    channel.write(sse_encoder.encode_events(item, item.parts))
                    self.written_chunks += item.chunks
            elif isinstance(item, Raw):
                channel.status = status
                channel.write(item.data)
            else:
                await self.wait(item.seconds)

    async def _write_paced_chunks(self, batch: SseEventBatch, sse_encoder: SseEncoder) -> None:
        """Write `batch` in several writes, each with all the events that are due."""
        channel = self.channel
        chunk_lengths: Iterable[float] = map(len, batch.chunks)
        if self._pace.jitter:
            chunk_lengths = map(self._apply_jitter, chunk_lengths)
        start_time = self._deadline
        seconds_per_char = self._get_seconds_per_char()
        deadlines = array(
            "d", [start_time + offset * seconds_per_char for offset in accumulate(chunk_lengths)]
        )
        self._deadline = deadlines[-1]

        paced_batch = PacedBatch(batch, deadlines, sse_encoder)
        try:
            while True:
                channel.write(paced_batch.encode_until(paced_batch.find_due_count(channel.get_time())))
                if paced_batch.written_count == len(deadlines):
                    return
                await channel.flush()
                await self._wait_for_due_event(paced_batch)
        finally:
            self.written_chunks += batch.chunks[: paced_batch.written_count]

    async def _wait_for_due_event(self, paced_batch: PacedBatch) -> None:
        """Return when an event is due that the scheduler, if the connection can use it, leaves to the caller."""
        channel = self.channel
        transport = channel.get_chunked_transport()
        if transport is None:
            delay_seconds = paced_batch.deadlines[paced_batch.written_count] - channel.get_time()
            await channel.sleep(max(0, delay_seconds + TIMER_RESOLUTION_SECONDS))
            return
        future = asyncio.get_running_loop().create_future()
        self._scheduler.schedule(
            ScheduledStream(paced_batch, transport, channel.transcript, channel.arrival_time, future)
        )
        await channel.wait_for(future)

    async def wait(self, seconds: float) -> None:
        self._deadline += seconds
        await self.channel.flush_and_sleep(max(0, self._deadline - self.channel.get_time()))

    def _get_seconds_per_char(self) -> float:
        return 1 / CHARS_PER_TOKEN / self._pace.rate if self._pace.rate else 0

    def _apply_jitter(self, value: float) -> float:
        if not self._pace.jitter:
            return value
        if self._random is None:
            self._random = Random(self._seed)
        return value * (1 + self._pace.jitter * self._random.uniform(-1, 1))
