"""A hold changes when a reply is sent, and nothing else about it."""

import json

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from shannon_mock.engine.simulator import RequestSimulator
from shannon_mock.formats.decoders import DECODERS
from shannon_mock.formats.sse_parser import split_events
from shannon_mock.journal.records import build_record
from shannon_mock.parsing.nodes import convert_to_node
from shannon_mock.scenario.schema.document import parse_scenario
from support.http import APIS, MAX_TOKENS_FIELDS, build_request_body

HOLD = {"hold": "pause"}
TEXTS = st.text("ab é", min_size=1, max_size=6)
LEADING_STEPS = st.lists(st.one_of(st.just(HOLD), TEXTS.map(lambda text: {"think": text})), max_size=3)
TEXT_STEPS = st.lists(st.one_of(st.just(HOLD), st.just({"wait": 1}), TEXTS), min_size=1, max_size=6)
CALL_STEPS = st.lists(st.sampled_from([HOLD, {"call": "f", "args": {"a": 1}}]), max_size=3)
ENDINGS = st.sampled_from([[], [{"error": "overloaded"}], [{"finish": "content_filter"}]])


def simulate_reply(steps, api, fields):
    scenario = parse_scenario(convert_to_node({"reply": steps}, "test"), "test", "test")
    body = json.dumps(build_request_body(api, **fields)).encode()
    entry = RequestSimulator(scenario).simulate_request(api, body)
    record = build_record(entry)
    decoder = DECODERS[api]()
    data = b"".join(data for _, data in entry.response.writes)
    if data.startswith(b"{"):
        decoder.decode_body(json.loads(data))
    else:
        decoder.decode_stream(split_events(data, [(0, data)]))
    blocks = [(block.kind, "".join(block.chunks)) for block in decoder.blocks]
    return record.status, record.outcome, record.reply, record.cost, blocks, decoder.finish, decoder.usage


@settings(max_examples=100, phases=[Phase.generate])
@given(
    steps=st.tuples(LEADING_STEPS, TEXT_STEPS, CALL_STEPS, ENDINGS).map(lambda parts: sum(parts, ["a"])),
    api=st.sampled_from(APIS),
    stream=st.booleans(),
    max_tokens=st.integers(1, 12),
    stop_sequences=st.lists(TEXTS, max_size=2),
)
def test_released_holds_do_not_change_the_reply(steps, api, stream, max_tokens, stop_sequences):
    fields = {"stream": stream, MAX_TOKENS_FIELDS[api]: max_tokens}
    fields["stop" if api == "chat" else "stop_sequences"] = stop_sequences
    expected = simulate_reply([step for step in steps if step != HOLD], api, fields)
    assert simulate_reply(steps, api, fields) == expected
