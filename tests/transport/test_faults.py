"""The fault steps, individually and combined, in every format."""

import logging
import re
from itertools import product

import pytest

from shannon_mock.engine.simulator import RequestSimulator
from shannon_mock.parsing.nodes import convert_to_node
from shannon_mock.scenario.schema.document import parse_scenario
from support.http import (
    APIS,
    parse_sse_events,
    read_raw_response,
    read_until,
    send_completion_request,
    send_raw_request,
    wait_until,
)

TERMINATIONS = {"close": "complete", "abort": "fin", "reset": "reset"}
TEXT_EVENTS = {"chat": "text", "responses": "response.output_text.delta", "messages": "content_block_delta"}


@pytest.fixture(autouse=True)
def assert_no_warnings_logged(caplog):
    yield
    assert [record for record in caplog.get_records("call") if record.levelno >= logging.WARNING] == []


@pytest.mark.parametrize(("api", "drop"), list(product(APIS, TERMINATIONS)))
def test_drop_terminates_connection_after_partial_response(mock, api, drop):
    mock.reply(["Arrives", {"drop": drop}])
    streaming = read_raw_response(mock, api, stream=True)
    assert streaming.termination == TERMINATIONS[drop] and "Arrives" in str(
        parse_sse_events(streaming.body)[-1]
    )
    non_streaming = read_raw_response(mock, api)
    mock.reply("Arrives")
    assert (non_streaming.termination, len(non_streaming.body)) == (
        TERMINATIONS[drop],
        len(send_completion_request(mock, api).body) // 2,
    )


@pytest.mark.parametrize(("stream", "drop"), list(product([False, True], TERMINATIONS)))
def test_drop_as_first_step_sends_no_body(mock, stream, drop):
    mock.reply({"drop": drop})
    response = read_raw_response(mock, stream=stream)
    assert (response.termination, response.body, response.head[:12]) == (
        TERMINATIONS[drop],
        b"",
        b"HTTP/1.1 200" if drop == "close" else b"",
    )


def test_reset_waits_for_write_buffer_to_drain(mock):
    mock.reply([{"say": "word ", "repeat": 30_000}, {"finish": "stop"}, {"drop": "reset"}])
    response = read_raw_response(mock, stream=True)
    assert (response.termination, response.body.count(b"word")) == ("reset", 30_000)


def test_raw_is_written_in_step_order_and_ignored_without_streaming(mock):
    mock.reply(
        [{"raw": "<1>"}, {"say": ""}, {"raw": "<2>"}, "a", {"raw": {"base64": "/w=="}, "repeat": 2}, "b"]
    )
    matches = re.findall(
        rb"<\d>|\xff+|(?<=event: )\w+", send_completion_request(mock, "messages", stream=True).body
    )
    assert b" ".join(matches) == (
        b"<1> message_start <2> content_block_start content_block_delta \xff\xff content_block_delta "
        b"content_block_stop message_delta message_stop"
    )
    assert send_completion_request(mock, "messages").json["content"] == [{"type": "text", "text": "ab"}]


def test_error_is_http_status_before_stream_start_and_event_after(mock):
    error = {
        "error": "overloaded",
        "status": 529,
        "type": "t",
        "message": "m",
        "code": "c",
        "retry_after": "300ms",
    }
    mock.reply([{"wait": "1ms"}, error])
    response = send_completion_request(mock, stream=True)
    assert (response.status, response.error) == (
        529,
        {"type": "t", "message": "m", "code": "c", "param": None},
    )
    assert (response.headers["retry-after"], response.headers.get_all("retry-after-ms")) == ("1", ["300"])
    mock.reply([{"say": ""}, error])
    assert send_completion_request(mock, stream=True).events[-1] == response.json


def test_leading_wait_delays_headers(mock):
    mock.reply([{"wait": "forever"}, "never"])
    with send_raw_request(mock, stream=True) as connection:
        wait_until(lambda: mock.account().running)
        connection.settimeout(0.05)
        with pytest.raises(TimeoutError):
            connection.recv(1)
    wait_until(lambda: mock.account().running == 0)
    assert mock.requests[0].status is None


@pytest.mark.parametrize("stream", [False, True])
def test_http_sets_status_headers_and_body(mock, stream):
    mock.reply(
        [
            "Hi",
            {"http": {"status": 201, "headers": {"X-A": "1", "x-request-id": None, "content-type": "a/b"}}},
        ]
    )
    response = send_completion_request(mock, stream=stream)
    assert (response.status, response.headers["x-a"], response.headers["x-request-id"]) == (201, "1", None)
    assert response.headers.get_all("content-type") == ["a/b"] and b"Hi" in response.body
    mock.reply({"http": {"status": 502, "body": {"detail": 1}}})
    assert send_completion_request(mock, stream=stream).json == {"detail": 1}
    mock.reply(["Hi", {"http": {"status": 204}}])
    assert send_completion_request(mock, stream=stream).body == b""


def test_wire_options_change_sse_framing(mock):
    mock.reply(
        ["é😀", {"wire": {"newline": "cr", "space": False, "ids": True, "events": False, "ascii": True}}]
    )
    body = send_completion_request(mock, "messages", stream=True).body
    assert re.fullmatch(rb"(id:\d\rdata:{[ -~]*}\r\r){6}", body) and rb"\u00e9\ud83d\ude00" in body
    assert re.findall(rb"id:(\d)", body) == [b"0", b"1", b"2", b"3", b"4", b"5"]
    assert send_completion_request(mock).body.isascii()


@pytest.mark.parametrize("stream", [False, True])
def test_split_sets_http_chunk_size(mock, stream):
    mock.reply(["😀😀😀", {"wire": {"split": 3}}])
    response = read_raw_response(mock, stream=stream)
    assert {len(chunk) for chunk in response.chunks[:-1]} == {3} and "😀😀😀" in response.body.decode()


def test_patch_sets_and_deletes_paths(mock):
    changes = {"choices.*.delta.extra.deep": [1], "choices.1": "added", "nothing.0.here": 1, "model": None}
    mock.reply(
        ["a b c", {"patch": {"event": "text", "nth": 1, "set": changes, "delete": ["choices.0.index", "id"]}}]
    )
    for _ in range(2):
        _, before, patched, after, _ = send_completion_request(mock, stream=True).events
        assert before.keys() == after.keys() == {*patched, "id"} and patched["model"] is None
        delta = {"content": " b", "extra": {"deep": [1]}}
        assert patched["choices"] == [{"delta": delta, "finish_reason": None}, "added"]


def test_nth_counts_across_steps_and_patched_type_renames_event(mock):
    rename_patch = {"event": "content_block_delta", "nth": 2, "set": {"type": "ping"}}
    mock.reply(
        [
            "a b",
            {"wait": 0},
            "c",
            {"patch": rename_patch},
            {"omit": [{"event": "content_block_delta", "nth": 0}]},
        ]
    )
    names = re.findall(r"event: (\w+)", send_completion_request(mock, "messages", stream=True).body.decode())
    assert names[2:4] == ["content_block_delta", "ping"]


def test_event_name_of_another_format_is_ignored(mock):
    mock.reply(["Hi", {"omit": ["done", "finish"]}])
    assert b"DONE" not in send_completion_request(mock, stream=True).body
    assert send_completion_request(mock, "messages", stream=True).events[-1] == {"type": "message_stop"}


def test_only_in_restricts_raw_and_patches_to_one_format(mock):
    mock.reply(
        [{"raw": ": ping\n\n"}, "Hi", {"patch": {"event": "body", "delete": "usage"}}, {"only_in": "chat"}]
    )
    assert [b"ping" in send_completion_request(mock, api, stream=True).body for api in APIS] == [
        True,
        False,
        False,
    ]
    assert ["usage" in send_completion_request(mock, api).json for api in APIS] == [False, True, True]


@pytest.mark.parametrize("api", APIS)
def test_fault_steps_can_be_combined(mock, api):
    steps = [
        {"raw": ": hello\r\n\r\n"},
        {"say": ["é", "b"], "repeat": 2},
        {"patch": {"event": TEXT_EVENTS[api], "set": {"marked": "ñ"}}},
        {"omit": {"event": TEXT_EVENTS[api], "nth": 3}},
        {"wire": {"newline": "crlf", "ascii": True, "split": 50, "stream": True}},
        {"http": {"status": 202}},
        {"drop": "reset"},
    ]
    mock.use({"pace": {"rate": 500, "jitter": 0.5, "first": "1ms"}, "reply": steps})
    response = read_raw_response(mock, api)
    assert (response.head[:12], response.termination, response.body[:9]) == (
        b"HTTP/1.1 202",
        "reset",
        b": hello\r\n",
    )
    assert response.body.isascii() and max(map(len, response.chunks)) == 50
    assert [event.get("marked") for event in parse_sse_events(response.body)[-4:]] == [None, "ñ", "ñ", "ñ"]


def test_paced_chunks_arrive_incrementally(mock):
    mock.use({"pace": {"rate": 20}, "reply": {"say": "word ", "repeat": 3000}})
    with send_raw_request(mock, stream=True) as connection:
        assert b"DONE" not in read_until(connection, b'" word"')
    wait_until(lambda: mock.requests[0].outcome == "abandoned")
    assert 2 <= mock.requests[0].usage.output < 3000


@pytest.mark.parametrize("stream", [b"true", b"false"])
def test_pacing_does_not_accumulate_timer_drift(stream):
    # The simulator's clock is virtual, and each sleep between chunks overshoots by 1 ms.
    scenario = {
        "pace": {"first": "2s", "rate": 100},
        "reply": [{"say": ["abcd"], "repeat": 4000}, {"wait": 3}],
    }
    simulator = RequestSimulator(parse_scenario(convert_to_node(scenario, "test"), "paced", "test"))
    entry = simulator.simulate_request(
        "chat", b'{"model": "shannon-3", "stream": %b, "messages": [{"role": "user"}]}' % stream
    )
    assert entry.response.writes[-1][0] == pytest.approx(2 + 40 + 3, abs=0.002)
