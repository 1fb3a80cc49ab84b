"""What answers a request, and what is laid over the reply: forwarding, named faults and the optional checks."""

import asyncio
import threading

import pytest

from shannon_mock import MockServer
from shannon_mock.parsing.nodes import convert_to_node
from shannon_mock.scenario.schema.document import parse_scenario
from support.http import (
    APIS,
    PATHS,
    read_until,
    send_completion_request,
    send_raw_request,
    send_request,
    wait_until,
)
from support.sdks import MODES, SDK_CLIENTS

ORPHAN_RESULT = [
    {"role": "user", "content": "Hi"},
    {"role": "tool", "tool_call_id": "call_1", "content": "1"},
]
LONG_KEY = "sk-0123456789abcdefghij"


@pytest.fixture
def upstream():
    with MockServer({"reply": "From the upstream."}) as server:
        yield server


@pytest.fixture
def proxy(upstream):
    with MockServer(upstream=upstream.url) as server:
        yield server


def get_text(response):
    return response.json["choices"][0]["message"]["content"]


def set_recording(mock, document):
    mock._state.recording = parse_scenario(
        convert_to_node(document, "recording"), "recording", "recording.yaml"
    )


def test_only_unscripted_requests_are_forwarded(proxy, upstream):
    assert get_text(send_completion_request(proxy)) == "From the upstream."
    proxy.use({"rules": [{"when": {"user": "scripted"}, "reply": "Scripted."}]})
    set_recording(proxy, {"rules": [{"when": {"user": "recorded"}, "reply": "Recorded."}]})
    texts = [
        get_text(send_completion_request(proxy, prompt=prompt)) for prompt in ("scripted", "recorded", "new")
    ]
    assert texts == ["Scripted.", "Recorded.", "From the upstream."]
    assert [record.source for record in proxy.requests] == ["forwarded", "script", "recording", "forwarded"]
    assert len(upstream.requests) == 2


def test_nothing_is_forwarded_without_an_upstream(mock):
    set_recording(mock, {"rules": [{"when": {"user": "recorded"}, "reply": "Recorded."}]})
    assert "recording.yaml" in send_completion_request(mock).error["message"]
    mock.reply(["Before. ", {"forward": {}}])
    assert get_text(send_completion_request(mock, prompt="recorded")) == "Before. Recorded."
    assert "--upstream" in send_completion_request(mock).error["message"]


@pytest.mark.parametrize("api", APIS)
def test_forward_step_plays_among_other_steps(proxy, api):
    forwarded_texts = []
    proxy._state.live_reply_listeners.append(
        lambda _, output, headers: forwarded_texts.append(output.content[0].text)
    )
    proxy.reply(["Before. ", {"forward": {}}, " After."])
    for mode in MODES:
        result = SDK_CLIENTS[api](proxy, mode).send_message("Hi")
        assert (result.text, result.usage[1]) == ("Before. From the upstream. After.", 2 + 5 + 2)
    assert forwarded_texts == ["From the upstream."] * len(MODES)


def test_checks_and_faults_that_replace_the_reply_come_before_forwarding(proxy, upstream):
    assert send_completion_request(proxy, model="?").status == 400
    assert send_completion_request(proxy, headers={"x-mock-fault": "rate-limit"}).status == 429
    proxy.account(quota=0, credit=0)
    assert send_completion_request(proxy).status == 429
    assert upstream.requests == []


def test_fault_applies_to_a_forwarded_reply(proxy):
    response = send_completion_request(proxy, stream=True, headers={"x-mock-fault": "clean-end-mid-answer"})
    assert b'"From"' in response.body and b"[DONE]" not in response.body


@pytest.mark.parametrize(("stream", "expected_output_tokens"), [(False, 0), (True, 1)])
def test_only_delivered_output_of_a_broken_upstream_is_billed(
    proxy, upstream, stream, expected_output_tokens
):
    upstream.reply(["Half", {"wait": 0.01}, {"drop": "abort"}])
    assert b"mock_error" in send_completion_request(proxy, stream=stream).body
    [record] = proxy.requests
    assert (record.outcome, record.usage.output) == ("mock_error", expected_output_tokens)
    assert bool(record.cost) == stream and proxy.account().reserved == 0


@pytest.mark.parametrize("stream", [False, True])
def test_disconnect_cancels_the_upstream_request(proxy, upstream, stream):
    upstream.reply(["Half", {"hold": "middle"}])
    with send_raw_request(proxy, stream=stream) as connection:
        upstream.wait_for_hold("middle")
        if stream:
            read_until(connection, b"Half")
    wait_until(lambda: upstream.requests[0].outcome == proxy.requests[0].outcome == "abandoned")
    assert bool(proxy.requests[0].cost) == stream


@pytest.mark.parametrize("fault", ["overloaded", "error-mid-stream"])
@pytest.mark.parametrize("selector", ["sequence", "attempts"])
def test_retry_after_a_fault_gets_the_reply_that_would_have_played(mock, selector, fault):
    mock.use({selector: ["One a b.", "Two a b."], "inject": {"fault": fault, "request": 2}})
    for _ in range(2):
        send_completion_request(mock, stream=True)
    assert [record.fault for record in mock.requests] == [None, fault] and len(mock.unplayed) == 1
    assert get_text(send_completion_request(mock)) == "Two a b." and mock.unplayed == []


def test_unknown_and_inapplicable_faults(mock):
    mock.use({"sequence": ["One.", "Two."]})
    error = send_completion_request(mock, headers={"x-mock-fault": "rate-limt"}).error
    assert error["type"] == "mock_error" and "'rate-limit'" in error["message"]
    assert (
        get_text(send_completion_request(mock, headers={"x-mock-fault": "arguments-cut-mid-json"})) == "One."
    )
    record = mock.requests[-1]
    assert record.fault is None and any("was skipped" in note for note in record.notes)


def test_fast_retries_keep_the_retry_after_of_a_fault(mock):
    response = send_completion_request(mock, headers={"x-mock-fault": "rate-limit"})
    assert "retry-after" in response.headers and "retry-after-ms" not in response.headers


def test_entry_is_played_only_when_it_reaches_its_end(mock):
    mock.use({"sequence": [["A", {"wait": 60}, "late"], ["B", {"wait": "forever"}], ["C", {"hold": "end"}]]})
    for text in (b'"A"', b'"B"', b'"C"'):
        with send_raw_request(mock, stream=True) as connection:
            read_until(connection, text)
    wait_until(lambda: all(record.outcome == "abandoned" for record in mock.requests))
    assert len(mock.unplayed) == 1


@pytest.mark.parametrize("is_set_in_config", [False, True])
def test_strict_turns_notes_into_mock_errors(is_set_in_config):
    scenario = {"sequence": ["Fine.", {"call": "missing_tool", "args": {}}], "strict": not is_set_in_config}
    with MockServer(scenario, strict=is_set_in_config) as mock:
        assert "call_1" in send_completion_request(mock, prompt=ORPHAN_RESULT).error["message"]
        assert get_text(send_completion_request(mock)) == "Fine."
        assert "missing_tool" in send_completion_request(mock).error["message"]
        assert [bool(record.cost) for record in mock.requests] == [False, True, False]


def test_context_window_counts_the_input_and_the_output_budget(mock):
    mock.use({"reply": "Fits.", "context_window": 100})
    assert send_completion_request(mock, prompt="a" * 200, max_tokens=50).status == 200
    response = send_completion_request(mock, prompt="a" * 201, max_tokens=50)
    assert (response.status, response.error["code"]) == (400, "context_length_exceeded")
    assert (mock.requests[-1].outcome, mock.requests[-1].cost) == ("refused", 0)


def test_disconnect_cancels_an_async_reply_function(mock):
    is_started, is_cancelled = threading.Event(), threading.Event()

    async def reply_never(conversation):
        is_started.set()
        try:
            await asyncio.Event().wait()
        finally:
            is_cancelled.set()

    mock.reply(reply_never)
    with send_raw_request(mock):
        assert is_started.wait(30)
        assert send_completion_request(mock, scenario="hello").status == 200
    assert is_cancelled.wait(30)
    wait_until(lambda: mock.account().running == 0)


def test_matchers_see_the_unmasked_headers(mock):
    mock.use({"rules": [{"when": {"header": {"authorization": f"Bearer {LONG_KEY}"}}, "reply": "Matched."}]})
    assert get_text(send_completion_request(mock, key=LONG_KEY)) == "Matched."


def test_key_is_masked_wherever_it_stands(mock):
    mock.reply({"echo": "user"})
    headers = {"x-api-key": LONG_KEY}
    send_completion_request(mock, prompt=f"My key is {LONG_KEY}", key=LONG_KEY, stream=True)
    send_completion_request(mock, key=LONG_KEY, model=LONG_KEY)
    send_completion_request(mock, key=LONG_KEY, scenario=LONG_KEY)
    send_completion_request(mock, key=LONG_KEY, headers={"x-trace": LONG_KEY, "x-mock-fault": LONG_KEY})
    send_completion_request(mock, key=LONG_KEY, headers={"origin": f"https://{LONG_KEY}.test"})
    send_completion_request(mock, key=LONG_KEY, headers={"content-encoding": LONG_KEY})
    send_request(mock.url, "GET", f"/v1/{LONG_KEY}?q={LONG_KEY}", None, headers)
    send_request(
        mock.url,
        "POST",
        f"/_s/{LONG_KEY}{PATHS['responses']}",
        {"model": "shannon-3", "input": "Hi"},
        headers,
    )
    assert LONG_KEY not in repr([mock.requests, mock.log(), mock.mistakes, mock._state.journal.get_entries()])
