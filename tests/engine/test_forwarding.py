"""Forwarding, with a second mock or a stub provider as the upstream."""

import json
import socket

import pytest

from shannon_mock import InvalidInput, MockServer
from shannon_mock.engine import forwarding
from support.http import APIS, send_completion_request, send_raw_request, wait_until
from support.other_provider import (
    StubResponse,
    build_chat_completion,
    build_chat_stream,
    build_json_response,
    start_stub_provider,
)
from support.sdks import create_sdk_clients

UPSTREAM_KEY = "sk-upstream-0123456789abcdef"
TOOL_LOOP = {
    "turns": [
        {"reply": [{"think": "Look it up."}, {"call": "get_weather", "args": {"city": "Málaga"}}]},
        {"expect": {"result": "get_weather", "output": "sunny"}, "reply": "It is 21 °C."},
    ],
    "strict": True,
}


@pytest.fixture
def upstream():
    with MockServer(any_model=True) as server:
        yield server


@pytest.fixture
def front(upstream, monkeypatch):
    monkeypatch.setenv("SHANNON_MOCK_UPSTREAM_KEY", UPSTREAM_KEY)
    with MockServer(upstream=upstream.openai_url, upstream_model="local-model") as server:
        yield server


def test_tool_loop_is_forwarded_in_every_format_and_mode(front, upstream):
    upstream.use({**TOOL_LOOP, "strict": False})
    for client in create_sdk_clients(front):
        first_turn = client.send_message("Weather?")
        assert first_turn.thinking == "Look it up."
        assert first_turn.calls == [("get_weather", {"city": "Málaga"})]
        assert client.send_tool_results("sunny").text == "It is 21 °C."
    assert [record.api for record in front.requests] == [record.api for record in upstream.requests]
    assert [record.usage.output for record in front.requests] == [
        record.usage.output for record in upstream.requests
    ]
    assert {(record.model, record.stream) for record in upstream.requests} == {("local-model", True)}


def test_upstream_gets_its_own_key_and_never_the_callers(front, upstream):
    send_completion_request(front, key="sk-caller-0123456789abcdef")
    assert [record.account for record in upstream.requests] == [upstream.account(UPSTREAM_KEY).name]


def test_checks_and_script_come_before_forwarding(front, upstream):
    front.use({"rules": [{"when": {"user": "scripted"}, "reply": "Local."}]})
    assert front.openai().responses.create(model="shannon-3", input="scripted").output_text == "Local."
    assert send_completion_request(front, model="unknown").status == 400
    front.account(quota=0, credit=0)
    assert send_completion_request(front).status == 429
    assert upstream.requests == []


def test_chained_response_is_expanded_for_the_upstream(front, upstream):
    upstream.use(TOOL_LOOP)
    client = front.openai()
    tools = [{"type": "function", "name": "get_weather", "parameters": {"type": "object"}}]
    first = client.responses.create(model="shannon-3", input="Weather?", tools=tools)
    result = {"type": "function_call_output", "call_id": first.output[-1].call_id, "output": "sunny"}
    second = client.responses.create(model="shannon-3", input=[result], previous_response_id=first.id)
    assert second.output_text == "It is 21 °C."
    assert "previous_response_id" not in upstream.requests[1].request


@pytest.mark.parametrize("api", APIS)
def test_output_is_relayed_live_and_a_disconnect_cancels_the_upstream(front, upstream, api):
    upstream.reply(["Half", {"hold": "middle"}, " done."])
    with send_raw_request(front, api, stream=True) as connection:
        received = b""
        while b"Half" not in received:
            received += connection.recv(65536)
    wait_until(lambda: upstream.requests[0].outcome == "abandoned")
    wait_until(lambda: front.requests[0].outcome == "abandoned")
    assert (front.requests[0].usage.output, front.account().reserved) == (1, 0)


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ({"error": "overloaded"}, "answered 503: Overloaded"),
        ({"http": {"status": 522, "body": "<html>\n\nTimed out</html>"}}, "Timed out"),
        ({"http": {"body": "<html>Log in</html>"}}, "not a reply"),
        ({"drop": "reset"}, "broke off its response"),
        ({"drop": "close"}, "before any output"),
        (["Half", {"drop": "close"}], "before the reply was complete"),
        (["Half", {"drop": "abort"}], "broke off its response"),
        (["Half", {"error": "overloaded"}], "failed: Overloaded"),
        ({"wait": "forever"}, "sent nothing for 0.2 s"),
    ],
)
def test_broken_upstream_is_a_mock_error_that_costs_nothing(upstream, monkeypatch, api, reply, expected):
    if reply == {"wait": "forever"}:
        monkeypatch.setattr(forwarding, "MAX_UPSTREAM_IDLE_SECONDS", 0.2)
    upstream.reply(reply)
    with MockServer(upstream=upstream.url) as front:
        response = send_completion_request(front, api)
        assert (response.status, response.error["type"]) == (400, "mock_error")
        assert expected in response.error["message"] and upstream.url in response.error["message"]
        assert (front.account().spent, front.account().reserved) == (0, 0)


def test_failure_in_mid_stream_ends_with_an_error_frame_and_bills_what_was_delivered(front, upstream):
    upstream.reply(["Half", {"wait": "20ms"}, {"drop": "abort"}])
    response = send_completion_request(front, stream=True)
    assert b"Half" in response.body and b"broke off its response" in response.body
    assert (front.requests[0].outcome, front.requests[0].usage.output) == ("mock_error", 1)


def test_unreachable_upstream_and_loop_are_named():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    with MockServer(upstream=url) as front:
        assert f"cannot reach {url}" in send_completion_request(front).error["message"]
    with MockServer(upstream=url, port=port) as front:
        assert "forwarding loop detected" in send_completion_request(front).error["message"]


def test_upstream_error_never_shows_the_key(monkeypatch):
    monkeypatch.setenv("SHANNON_MOCK_UPSTREAM_KEY", UPSTREAM_KEY)
    error = build_json_response({"error": {"message": f"Incorrect key {UPSTREAM_KEY}"}}, 401)
    with start_stub_provider(lambda request: error) as provider, MockServer(upstream=provider.url) as front:
        assert send_completion_request(front).error["message"].endswith("401: Incorrect key ...cdef")
    monkeypatch.setenv("SHANNON_MOCK_UPSTREAM_KEY", "sk-one\nsk-two")
    with pytest.raises(InvalidInput, match="SHANNON_MOCK_UPSTREAM_KEY"):
        MockServer(upstream="http://provider.test")


def test_json_body_in_place_of_a_stream_is_accepted():
    with (
        start_stub_provider(lambda request: build_chat_completion("Pear")) as provider,
        MockServer(upstream=provider.url) as front,
    ):
        assert b'"content":"Pear"' in send_completion_request(front, stream=True).body


def test_interleaved_calls_in_a_stream_split_at_every_byte():
    def build_delta(index, **function):
        return {"tool_calls": [{"index": index, "function": function}]}

    stream = build_chat_stream(
        {"content": "21 °C"},
        build_delta(0, name="first", arguments='{"a":'),
        build_delta(1, name="second", arguments=""),
        build_delta(0, arguments="1}"),
    )
    body = stream.body.replace(b"\n", b"\r\n")
    response = StubResponse([body[index : index + 1] for index in range(len(body))])
    with (
        start_stub_provider(lambda request: response) as provider,
        MockServer(upstream=provider.url) as front,
    ):
        choice = send_completion_request(front).json["choices"][0]
    calls = [call["function"] for call in choice["message"]["tool_calls"]]
    assert [(call["name"], json.loads(call["arguments"])) for call in calls] == [
        ("first", {"a": 1}),
        ("second", {}),
    ]
    assert (choice["message"]["content"], choice["finish_reason"]) == ("21 °C", "tool_calls")


def test_cached_input_is_counted_and_a_full_budget_means_length(front, upstream):
    cached_usage = {"event": "message_start", "set": {"message.usage.cache_read_input_tokens": 26}}
    upstream.reply(["Cut", {"usage": {"input": 8, "output": 5}, "patch": cached_usage}])
    message = send_completion_request(front, "messages", max_tokens=5).json
    assert (message["usage"]["input_tokens"], message["stop_reason"]) == (34, "max_tokens")


def test_recording_masks_a_callers_key_that_no_pattern_knows(upstream, tmp_path):
    api_key, path = "Zq81vXw0Pm4Tt7Yb2Nc5", tmp_path / "session.yaml"
    upstream.reply({"echo": "user"})
    with MockServer(upstream=upstream.url, record=str(path)) as front:
        front.openai(api_key=api_key).responses.create(model="shannon-3", input=f"Repeat {api_key}")
    recording = path.read_text(encoding="utf-8")
    assert api_key not in recording and "Repeat " + "*" * len(api_key) in recording
