"""What the inspector reads from the journal."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.http import (
    PATHS,
    call_control_api,
    read_raw_response,
    read_until,
    send_completion_request,
    send_raw_request,
    send_request,
    wait_until,
)


def list_requests(mock, query=""):
    return call_control_api(mock, "GET", f"requests?brief=true&{query}").json


def get_prompts(listing):
    return [request["prompt"] for request in listing["requests"]]


def test_polling_returns_only_changes_until_a_reset(mock):
    send_completion_request(mock, prompt="old")
    with send_raw_request(mock, prompt="open", scenario="stall", stream=True) as connection:
        read_until(connection, b"about")
        cursor = list_requests(mock)["cursor"]
        send_completion_request(mock, prompt="new")
        delta = list_requests(mock, f"since={cursor}")
        assert (get_prompts(delta), delta["is_delta"]) == (["open", "new"], True)
    wait_until(lambda: mock.requests[1].outcome != "open")
    delta = list_requests(mock, f"since={delta['cursor']}")
    assert [request["end"] for request in delta["requests"]] == ["disconnect"]
    assert list_requests(mock, f"since={delta['cursor']}")["requests"] == []
    assert not list_requests(mock, f"since={cursor}&limit=1")["is_delta"]
    mock.reset()
    assert not list_requests(mock, f"since={delta['cursor']}")["is_delta"]


def test_before_pages_through_older_requests(mock):
    ids = [send_completion_request(mock, prompt=prompt).headers["x-request-id"] for prompt in "abcd"]
    assert get_prompts(list_requests(mock, f"before={ids[3]}&limit=2")) == ["b", "c"]


def test_contains_matches_values_and_ids_only(mock):
    content = [
        {"type": "text", "text": "first"},
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,needle00"}},
    ]
    request_id = send_completion_request(mock, prompt=[{"role": "user", "content": content}]).headers[
        "x-request-id"
    ]
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "needle00"}}
    send_completion_request(mock, "messages", [{"role": "user", "content": [image]}])
    send_completion_request(mock, prompt="a model needle", seed=424242)
    for text in ("model", "needle", "424242"):
        assert get_prompts(list_requests(mock, f"contains={text}")) == ["a model needle"]
    assert get_prompts(list_requests(mock, f"contains={request_id}")) == ["first"]


@pytest.mark.parametrize(
    ("steps", "expected_end"),
    [
        (["Hi"], "finish"),
        ([{"say": "word ", "repeat": 100}], "truncated"),
        (["Hi", {"error": "overloaded"}], "error"),
        *((["Hi", {"drop": kind}], kind) for kind in ("close", "abort", "reset")),
    ],
)
def test_summary_names_the_kind_of_end(mock, steps, expected_end):
    mock.reply(steps)
    read_raw_response(mock, stream=True, max_tokens=10)
    assert mock.requests[0].end == expected_end


def test_request_that_a_reset_ends_is_readable_by_id_only(mock):
    with send_raw_request(mock, scenario="stall", stream=True) as connection:
        read_until(connection, b"about")
        [summary] = list_requests(mock)["requests"]
        assert (summary["end"], summary["can_export"]) == (None, False)
        mock.reset()
        wait_until(
            lambda: call_control_api(mock, "GET", f"requests/{summary['id']}").json["end"] == "account_reset"
        )
    assert mock.requests == []


def test_summary_has_queue_time_and_time_to_first_byte(mock):
    mock.account(mock.api_key, parallel=1)
    with ThreadPoolExecutor() as pool, send_raw_request(mock, scenario="stall", stream=True) as connection:
        read_until(connection, b"about")
        pool.submit(send_completion_request, mock, n=3)
        wait_until(lambda: mock.account(mock.api_key).queued)
    first, second = list_requests(mock)["requests"]
    assert first["queue_seconds"] == 0 < second["queue_seconds"] <= second["first_byte_seconds"]
    assert (first["note_count"], second["note_count"], second["can_export"]) == (0, 1, True)


def test_record_has_the_body_as_sent(mock):
    body = '{"model":  "shannon-3", "input": "\\u00e9", "seed": 1234567890123456789}'
    response = send_request(mock.url, "POST", PATHS["responses"], body.encode(), {"x-api-key": "k"})
    assert call_control_api(mock, "GET", f"requests/{response.headers['x-request-id']}").json["body"] == body


def test_chained_request_has_its_earlier_turns_without_the_key(mock):
    api_key = "sk-live-0123456789abcdefWXYZ"
    mock.reply({"call": "lookup", "args": {}})
    tools = [{"type": "function", "name": "lookup"}]
    first = send_completion_request(mock, "responses", f"Use {api_key}", key=api_key, tools=tools).json
    for call_id in (first["output"][0]["call_id"], "call_wrong"):
        result = {"type": "function_call_output", "call_id": call_id, "output": "42"}
        send_completion_request(
            mock, "responses", [result], key=api_key, tools=tools, previous_response_id=first["id"]
        )
    _, record, broken_record = mock.requests
    assert [(item.role, item.text) for item in record.conversation] == [
        ("user", "Use ...WXYZ"),
        ("call", "{}"),
        ("result", "42"),
    ]
    assert (record.earlier_item_count, record.strict_notes) == (2, [])
    assert "'call_wrong' has no call" in broken_record.strict_notes[0]


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("GET", "/v1/models", None),
        ("GET", PATHS["chat"], None),
        ("POST", PATHS["chat"], "{"),
        (
            "POST",
            PATHS["chat"],
            json.dumps({"model": "unknown", "messages": [{"role": "user", "content": "Hi"}]}),
        ),
    ],
)
def test_can_export_agrees_with_the_export_route(mock, method, path, body):
    send_request(mock.url, method, path, body, {"x-api-key": "k"})
    [record] = mock.requests
    assert record.can_export == (
        call_control_api(mock, "GET", f"requests/{record.id}/scenario").status == 200
    )


def test_search_matches_text_that_json_escapes(mock):
    body = rb'{"model": "shannon-3", "input": "\u0041pple"}'
    send_request(mock.url, "POST", "/v1/responses", body, {"x-api-key": mock.api_key})
    send_completion_request(mock, prompt='Say "Pear"\nnow')
    for text in ("apple", "%22pear%22%0Anow", "PEAR"):
        assert len(call_control_api(mock, "GET", f"requests?contains={text}").json["requests"]) == 1, text
