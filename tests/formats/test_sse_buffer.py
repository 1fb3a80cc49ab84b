"""A stream gives the same events however its bytes are divided."""

import pytest

from shannon_mock.formats.sse_buffer import SseBuffer


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("size", [1, 2, 3, 5, 100])
def test_events_do_not_depend_on_read_boundaries(newline, size):
    body = b"data: 1\n\n: comment\n\ndata: [2,\ndata: 3]\n\ndata: 4\n".replace(b"\n", newline)
    buffer = SseBuffer()
    events = [
        event for start in range(0, len(body), size) for event in buffer.feed(body[start : start + size])
    ]
    assert [event.value for event in events if event.data] == [1, [2, 3]]
