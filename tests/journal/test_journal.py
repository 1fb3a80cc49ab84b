"""Journal records, notes, key redaction and eviction."""

import os
import sys

import pytest

from shannon_mock import MockServer
from support.http import (
    PATHS,
    call_control_api,
    read_until,
    send_completion_request,
    send_raw_request,
    send_request,
    wait_until,
)

API_KEY = "sk-live-0123456789abcdefWXYZ"


def test_record_contains_request_response_and_billing(mock):
    response = send_completion_request(mock, "messages", "Weather?", scenario="parallel-tools", stream=True)
    [record] = mock.requests
    assert (record.id, record.api, record.status) == (response.headers["x-request-id"], "messages", 200)
    assert record.request["messages"] == [{"role": "user", "content": "Weather?"}]
    assert (record.line, record.outcome, record.reply.finish) == (
        "parallel-tools.yaml:6",
        "complete",
        "tool_calls",
    )
    assert [call.arguments for call in record.reply.calls] == ['{"city":"Madrid"}', '{"city":"Oslo"}']
    assert "".join(write.text for write in record.writes) == response.body.decode()
    assert record.cost == pytest.approx((record.usage.input + record.usage.output) * 3.35e-6)
    assert list(record.checks.values()) == [True] * 8


def test_rejected_request_records_check_results(mock):
    send_request(mock.url, "POST", PATHS["chat"], b"{\xff", {"x-api-key": "k"})
    [record] = mock.requests
    assert record.checks == {"route": True, "key": True, "size": True, "json": False}
    assert (record.outcome, record.request) == ("refused", "{\ufffd")


def test_open_request_is_listed(mock):
    with send_raw_request(mock, scenario="stall", stream=True) as connection:
        read_until(connection, b"about")
        assert (mock.requests[0].outcome, mock.requests[0].status) == ("open", 200)


def test_open_stream_redacts_echoed_api_key(mock):
    mock.reply([{"echo": "user"}, {"wait": "forever"}])
    with send_raw_request(mock, key=API_KEY, prompt=f"my key is {API_KEY}", stream=True) as connection:
        read_until(connection, API_KEY.encode())
        assert "...WXYZ" in mock.requests[0].writes[0].text and API_KEY not in str(mock.requests)


@pytest.mark.parametrize(
    ("fields", "note"),
    [
        ({"n": 3}, "always has one choice"),
        ({"max_token": 5}, "did you mean 'max_tokens'?"),
        ({"model": "deaf", "stop": "x"}, "stop has no effect on deaf"),
        ({"model": "shannon-1.6-lite", "reasoning_effort": "high"}, "does not reason"),
        ({"model": "shannon-coder-1"}, "Assumed: the price"),
        ({"scenario": "exhausted-balance"}, "Handle both 402 and 429"),
        ({"api": "responses", "previous_response_id": "x"}, "Assumed: that the service honours"),
    ],
)
def test_notes_report_ignored_fields_and_assumptions(fields, note):
    with MockServer("hello", models={"deaf": {"input": 1, "output": 1, "ignores": ["stop"]}}) as mock:
        send_completion_request(mock, n=1, temperature=0)
        send_completion_request(mock, **fields)
        baseline_record, annotated_record = mock.requests
    assert (
        baseline_record.notes == [] and len(annotated_record.notes) == 1 and note in annotated_record.notes[0]
    )


def test_api_key_is_masked_in_every_view(mock):
    mock.use({"rules": [{"when": {"user": "my key"}, "reply": {"echo": "user"}}]})
    headers = {"x-api-key": API_KEY, "cookie": f"key={API_KEY}", "x-other-token": API_KEY}
    assert (
        API_KEY
        in send_completion_request(
            mock, prompt=f"my key {API_KEY}", key=API_KEY, headers=headers, stream=True
        ).body.decode()
    )
    send_completion_request(mock, prompt=f"unmatched {API_KEY}", key=API_KEY)
    send_request(mock.url, "GET", f"/v1/models?key={API_KEY}")
    views = [
        call_control_api(mock, "GET", path).body.decode()
        for path in ("requests", "accounts", f"accounts/{API_KEY}")
    ]
    views.append(call_control_api(mock, "GET", f"requests/{mock.requests[0].id}/scenario").body.decode())
    assert "0123456789" not in str([views, mock.requests, mock.log(), mock.mistakes])
    assert mock.requests[0].headers["authorization"] == "...WXYZ"


def test_entry_limit_evicts_oldest_and_reports_count():
    with MockServer("hello", journal={"entries": 3}) as mock:
        for index in range(5):
            send_completion_request(mock, prompt=str(index))
        journal = call_control_api(mock, "GET", "requests").json
        assert ([request["prompt"] for request in journal["requests"]], journal["dropped"]) == (
            ["2", "3", "4"],
            2,
        )


def test_byte_limit_evicts_oldest_and_truncates_large_request():
    with MockServer("hello", journal={"mebibytes": 1}) as mock:
        for _ in range(20):
            send_completion_request(mock, prompt="x" * 100_000)
        assert (len(mock.requests), mock.dropped) == (10, 10)
        assert send_completion_request(mock, prompt="x" * 5_000_000).status == 200
        assert len(mock.requests) == 8 and "only the start" in mock.requests[-1].notes[0]


def test_deeply_nested_request_can_be_listed(mock):
    for depth in range(880, 1000, 3):
        body = b'{"model": "shannon-3", "input": "x", "tools": [{"parameters": %b}]}' % (
            b"[" * depth + b"]" * depth
        )
        assert send_request(mock.url, "POST", PATHS["responses"], body, {"x-api-key": "k"}).status in (
            200,
            400,
        )
    assert call_control_api(mock, "GET", "requests").status == 200


def test_oversized_unsent_content_does_not_evict_other_entries():
    with MockServer("hello", journal={"mebibytes": 1}) as mock:
        send_completion_request(mock)
        mock.reply([{"say": "x", "repeat": 2_000_000}, {"finish": "stop"}, {"http": {"body": "short"}}])
        send_completion_request(mock)
        assert [request.reply is None for request in mock.requests] == [False, True]


def test_open_entries_keep_order_when_another_account_is_reset(mock):
    send_completion_request(mock, key="sk-cleared")
    with (
        send_raw_request(mock, key="sk-cleared", scenario="stall", stream=True) as cleared_connection,
        send_raw_request(mock, prompt="open", scenario="stall", stream=True) as retained_connection,
    ):
        read_until(cleared_connection, b"about")
        read_until(retained_connection, b"about")
        call_control_api(mock, "POST", "reset?account=sk-cleared")
        send_completion_request(mock, prompt="later")
    wait_until(lambda: mock.requests[0].outcome != "open")
    assert [(record.prompt, record.outcome) for record in mock.requests] == [
        ("open", "abandoned"),
        ("later", "complete"),
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems reject file names that are not UTF-8")
def test_non_utf8_file_name_is_recorded(tmp_path):
    scenario_path = tmp_path / os.fsdecode(b"caf\xe9.yaml")
    scenario_path.write_text("reply: Hi")
    with MockServer(scenarios=scenario_path) as mock:
        assert send_completion_request(mock).status == 200
        assert call_control_api(mock, "GET", "requests").json["requests"][0]["scenario"] == "caf?"


@pytest.mark.parametrize(("fields", "note_count"), [({}, 1), ({"stream": True}, 0)])
def test_stream_query_parameter_gets_a_note(mock, fields, note_count):
    body = {"model": "shannon-3", "input": "Hi", **fields}
    send_request(mock.url, "POST", PATHS["responses"] + "?stream=true", body, {"x-api-key": "k"})
    assert ["?stream=true" in note for note in mock.requests[0].notes] == [True] * note_count
