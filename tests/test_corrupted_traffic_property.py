"""Another server's traffic, with values replaced at random, gives a result or a clear error, never a crash."""

import json
import os
from contextlib import suppress
from random import Random

import pytest

from shannon_mock import InvalidInput, MockServer
from shannon_mock.capture.importers.dispatch import import_scenario
from shannon_mock.parsing.documents import parse_bytes
from shannon_mock.scenario.schema.document import parse_scenario
from support.http import APIS, PATHS, build_request_body, parse_sse_events, send_completion_request
from support.imports import FRUIT_MESSAGES, make_interaction
from support.other_provider import (
    StubResponse,
    build_chat_tool_call_stream,
    build_messages_stream,
    build_responses_stream,
    encode_sse_events,
    start_stub_provider,
)

EXAMPLE_COUNT = int(os.environ.get("FUZZ_EXAMPLES", 40))
REPLACEMENTS = [
    None,
    True,
    0,
    -1,
    1.5,
    10**30,
    "",
    "text",
    "\ud83d",
    "${a}\0\r\n",
    [],
    [None],
    [[]],
    {},
    {"a": 1},
]
EVENTS = {
    "chat": parse_sse_events(build_chat_tool_call_stream("lookup", '{"city":', '"Oslo"}').body),
    "responses": parse_sse_events(build_responses_stream("Hello", " there").body),
    "messages": parse_sse_events(build_messages_stream("Hello", " there").body),
}
CALL = {"id": "call_1", "type": "function", "function": {"name": "lookup", "arguments": "{}"}}
TRANSCRIPT = [
    *FRUIT_MESSAGES[:3],
    {"role": "assistant", "content": [{"type": "text", "text": "Looking."}], "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "call_1", "content": "Plum"},
    FRUIT_MESSAGES[3],
]
AIMOCK_FIXTURE = {
    "match": {"userMessage": "fruit", "toolName": "lookup", "sequenceIndex": 0, "model": "other-1"},
    "response": {
        "content": "Pear",
        "toolCalls": [{"id": "call_1", "name": "lookup", "arguments": "{}"}],
        "finishReason": "stop",
        "usage": {"prompt_tokens": 1, "completion_tokens": 2},
    },
    "chunkSize": 2,
    "truncateAfterChunks": 3,
    "streamingProfile": {"ttft": 10},
}
AIMOCK_ERROR_FIXTURE = {"match": {}, "response": {"error": {"message": "No"}, "status": 429, "retryAfter": 1}}


def iter_members(value):
    """Yield the container and the key of each value inside `value`."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from iter_members(value[key])


def corrupt_value(value, rng):
    """Return a copy of `value` in which up to three members are replaced or removed."""
    copy = json.loads(json.dumps(value))
    for _ in range(rng.randint(1, 3)):
        container, key = rng.choice(list(iter_members(copy)) or [([None], 0)])
        if rng.random() < 0.2:
            del container[key]
        else:
            container[key] = json.loads(json.dumps(rng.choice(REPLACEMENTS)))
    return copy


def build_corrupted_stream(api, rng):
    events = [event for event in corrupt_value(EVENTS[api], rng) if isinstance(event, dict)]
    return b"".join(encode_sse_events(*events, named=api != "chat"))


def build_har(api, request_body, stream):
    request = {"method": "POST", "url": f"https://provider.test{PATHS[api]}", "headers": []}
    request["postData"] = {"text": json.dumps(request_body)}
    content = {"mimeType": "text/event-stream", "size": len(stream), "text": stream.decode()}
    response = {"status": 200, "headers": [{"name": "retry-after", "value": "1"}], "content": content}
    return {
        "log": {"entries": [{"request": request, "response": response, "timings": {"wait": 5, "receive": 9}}]}
    }


def build_corrupted_document(kind, rng):
    api = rng.choice(APIS)
    request_body = build_request_body(api, TRANSCRIPT[:-1], stream=True)
    stream = b"".join(encode_sse_events(*EVENTS["chat"]))
    match kind:
        case "har":
            return corrupt_value(build_har("chat", request_body, stream), rng)
        case "har-bodies":
            return build_har(api, corrupt_value(request_body, rng), build_corrupted_stream(api, rng))
        case "cassette":
            return corrupt_value({"interactions": [make_interaction(stream.decode(), stream=True)] * 2}, rng)
        case "events":
            return corrupt_value(EVENTS[api], rng)
        case "transcript":
            return corrupt_value({"model": "other-1", "messages": TRANSCRIPT}, rng)
        case "aimock":
            return corrupt_value({"fixtures": [AIMOCK_FIXTURE, AIMOCK_ERROR_FIXTURE]}, rng)


@pytest.mark.parametrize("kind", ["har", "har-bodies", "cassette", "events", "transcript", "aimock"])
def test_corrupted_file_is_refused_or_imports_to_a_valid_scenario(kind):
    for seed in range(EXAMPLE_COUNT):
        data = json.dumps(build_corrupted_document(kind, Random(seed))).encode()
        scenario_yaml = None
        with suppress(InvalidInput):
            scenario_yaml = import_scenario(data, lambda _: None, neutral=seed % 4 == 0)
        if scenario_yaml is not None:
            assert parse_scenario(
                parse_bytes(scenario_yaml.encode(), f"seed {seed}", is_json=False), "s", "s"
            )


@pytest.mark.parametrize("api", APIS)
def test_corrupted_upstream_stream_gives_a_reply_or_a_mock_error(api, tmp_path, caplog):
    rng = Random(0)
    recording_path = tmp_path / "recording.yaml"
    with (
        start_stub_provider(lambda _: StubResponse([build_corrupted_stream(api, rng)])) as upstream,
        MockServer(upstream=upstream.url, record=str(recording_path), no_limits=True) as mock,
    ):
        for number in range(EXAMPLE_COUNT):
            response = send_completion_request(mock, api, f"Question {number}", stream=number % 2 == 0)
            assert response.status == 200 or response.error["type"] in ("mock_error", "upstream_error"), (
                response.body
            )
        records = mock.requests
        assert (mock.account().reserved, mock.account().running) == (0, 0)
    assert [record.getMessage() for record in caplog.records if record.levelname == "ERROR"] == []
    with MockServer(recording_path, no_limits=True) as replay:
        for record in records:
            if record.outcome == "complete":
                send_completion_request(replay, api, record.prompt, stream=record.stream)
                assert replay.requests[-1].reply.text == record.reply.text
