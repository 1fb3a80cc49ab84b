"""A long stream is converted through its compacted form, and must still replay exactly."""

import pytest

from support.capture import import_capture, normalize_events, replay_scenario
from support.other_provider import (
    build_chat_text_stream,
    build_chat_tool_call_stream,
    build_messages_stream,
    build_responses_stream,
)

CHUNKS = [f' "é{index}\n' for index in range(30)]
STREAMS = {
    "text": ("chat", build_chat_text_stream(*CHUNKS)),
    "call": ("chat", build_chat_tool_call_stream("run", *CHUNKS)),
    "messages": ("messages", build_messages_stream(*CHUNKS)),
    "responses": ("responses", build_responses_stream(*CHUNKS)),
}
#: Each takes the list of events, and changes one in the middle of the run.
MUTATIONS = {
    "none": lambda events: events,
    "comment": lambda events: [*events[:20], b": ping\n\n", *events[20:]],
    "extra field": lambda events: [*events[:20], events[20].replace(b"{", b'{"x": 1, ', 1), *events[21:]],
    "other id": lambda events: [*events[:20], events[20].replace(b'id": "', b'id": "x'), *events[21:]],
    "empty chunk": lambda events: [
        *events[:20],
        events[20].replace(rb" \"\u00e9", b'", "y": "'),
        *events[21:],
    ],
}


@pytest.mark.parametrize("mutation", MUTATIONS)
@pytest.mark.parametrize("stream", STREAMS)
def test_irregular_event_inside_a_run_is_reproduced(mock, stream, mutation):
    api, response = STREAMS[stream]
    body = b"".join(MUTATIONS[mutation](response.chunks))
    model = "other-1-2025-04-14" if api == "chat" else "other-1"
    replayed = replay_scenario(mock, import_capture(body), api, stream=True, model=model)
    assert normalize_events(replayed.body) == normalize_events(body)
