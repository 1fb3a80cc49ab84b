"""Paced streams, whose chunks the shared scheduler writes straight to the socket."""

import asyncio
import time
from unittest.mock import Mock

from shannon_mock.core.delivery import WireOptions
from shannon_mock.core.frames import SseEventBatch
from shannon_mock.transport.chunk_scheduler import ChunkScheduler, PacedBatch, ScheduledStream
from shannon_mock.transport.sse import SseEncoder
from shannon_mock.transport.transcript import Transcript
from support.http import APIS, parse_sse_events, read_raw_response


def run_scheduled_stream(offsets, write_buffer_size=0):
    """Schedule one event for each of `offsets`, in seconds from now, and return the socket's writes."""
    transport = Mock(is_closing=lambda: False, get_write_buffer_size=lambda: write_buffer_size)

    async def run_scheduler():
        now = time.monotonic()
        batch = SseEventBatch("text", [b"%d" % index for index in range(len(offsets))])
        sse_encoder = SseEncoder(WireOptions(), False)
        paced_batch = PacedBatch(batch, [now + offset for offset in offsets], sse_encoder)
        future = asyncio.get_running_loop().create_future()
        transport.write.side_effect = lambda _: future.set_result(None)
        ChunkScheduler().schedule(ScheduledStream(paced_batch, transport, Transcript(), now, future))
        await future

    asyncio.run(run_scheduler())
    return [call.args[0] for call in transport.write.call_args_list]


def test_only_overdue_events_are_joined():
    assert run_scheduled_stream([-2, -1, 600, 601]) == [b"12\r\ndata: 0\n\ndata: 1\n\n\r\n"]


def test_last_event_and_a_full_buffer_are_left_to_the_handler():
    assert run_scheduled_stream([-2, -1]) == []
    assert run_scheduled_stream([-1, 600], write_buffer_size=10**6) == []


def test_paced_stream_matches_its_journal_entry_and_the_unpaced_stream(mock):
    reply = [{"think": "a b c d"}, {"say": "word ", "repeat": 30}]
    for api in APIS:
        mock.use({"reply": reply})
        expected_count = len(parse_sse_events(read_raw_response(mock, api, stream=True).body))
        mock.use({"reply": reply, "pace": {"rate": 500}})
        response = read_raw_response(mock, api, stream=True)
        assert response.termination == "complete"
        assert len(parse_sse_events(response.body)) == expected_count
        assert [write.text.encode() for write in mock.requests[-1].writes] == response.chunks
