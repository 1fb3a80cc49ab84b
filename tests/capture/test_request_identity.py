"""Every recorded request gets its own reply, in any order, from `import`, `record` and `--record` alike."""

import json
from random import Random

import pytest

from shannon_mock import MockServer
from support.capture import (
    import_capture,
    make_har,
    make_har_entry,
    parse_scenario_yaml,
    run_recorder,
    run_session,
    upload_scenario,
)
from support.http import build_request_body, send_completion_request
from support.other_provider import build_chat_completion, build_json_response

OPENINGS = ["Hi", "Hi", "hi", "Hi there", "classify apple", "classify apple pie", "password hunter2"]
SYSTEM_PROMPTS = [
    "Be brief. It is {time}.",
    "Write a title. It is {time}.",
    "Answer in 3 words.",
    "Answer in 5 words.",
]
RECORDING_TIME, REPLAY_TIME = "2027-01-05T10:00:00Z", "2028-11-23T07:15:42Z"
OPTIONS = [
    {},
    {},
    {"temperature": 0.2},
    {"model": "shannon-2"},
    {"tools": [{"type": "function", "function": {"name": "search"}}]},
    *(
        {
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "out", "schema": {"required": [key]}},
            }
        }
        for key in ("title", "hint")
    ),
]


def generate_requests(rng):
    """Return distinct requests, each with its reply. A follow-up holds the reply to its parent."""
    requests = []
    while len(requests) < 25:
        content = [{"type": "text", "text": rng.choice(OPENINGS)}]
        if rng.random() < 0.3:
            content.append(
                {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{rng.choice('AB') * 8}"}}
            )
        history = [{"role": "system", "content": rng.choice(SYSTEM_PROMPTS)}]
        if requests and rng.random() < 0.5:
            parent, parent_reply = rng.choice(requests)
            history = [*parent["prompt"], {"role": "assistant", "content": parent_reply}]
        request = {"prompt": [*history, {"role": "user", "content": content}], **rng.choice(OPTIONS)}
        if all(request != other for other, _ in requests):
            requests.append((request, f"Reply {len(requests)}"))
    return requests


def set_time(request, time):
    return json.loads(json.dumps(request).replace("{time}", time))


def get_text(response):
    return response.json["choices"][0]["message"]["content"] if response.status == 200 else response.status


def record_with_import(exchanges, tmp_path):
    entries = []
    for request, reply in exchanges:
        response = (
            build_json_response({"error": {"message": "Busy"}}, 503)
            if reply == 503
            else build_chat_completion(reply)
        )
        entries.append(
            make_har_entry("chat", build_request_body("chat", **request), response.body, response.status)
        )
    return import_capture(make_har(*entries))


def start_upstream(exchanges):
    replies = [{"error": "overloaded"} if reply == 503 else reply for _, reply in exchanges]
    return MockServer({"sequence": replies}, no_limits=True, any_model=True)


def record_with_proxy(exchanges, tmp_path):
    with start_upstream(exchanges) as upstream, run_recorder(upstream.url, tmp_path) as recorder:
        for request, _ in exchanges:
            send_completion_request(recorder, **request)
        return recorder.read_scenario(len(exchanges))


def record_with_session(exchanges, tmp_path):
    path = tmp_path / "session.yaml"
    with start_upstream(exchanges) as upstream, run_session(path, upstream.url) as session:
        for request, _ in exchanges:
            send_completion_request(session, **request)
    return path.read_text("utf-8")


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("record", [record_with_import, record_with_proxy, record_with_session])
def test_each_request_gets_its_own_reply_in_any_order(record, seed, tmp_path):
    rng = Random(seed)
    *requests, (unrecorded_request, _) = generate_requests(rng)
    attempts = [(request, [503, reply] if rng.random() < 0.2 else [reply]) for request, reply in requests]
    exchanges = [
        (set_time(request, RECORDING_TIME), reply) for request, replies in attempts for reply in replies
    ]
    text = record(exchanges, tmp_path)
    assert "hunter2" not in text

    rng.shuffle(attempts)
    with MockServer(no_limits=True) as server:
        upload_scenario(server, text)
        for request, replies in attempts:
            expected = replies[-1:] if record is record_with_session else replies
            actual = [
                get_text(send_completion_request(server, **set_time(request, REPLAY_TIME))) for _ in expected
            ]
            assert actual == expected
        error = send_completion_request(server, **set_time(unrecorded_request, REPLAY_TIME)).error
    assert error["type"] == "mock_error"


def import_exchanges(mock, *exchanges):
    text = record_with_import(exchanges, None)
    upload_scenario(mock, text)
    return text


def make_messages(*texts, system=None):
    messages = [
        {"role": ("user", "assistant")[index % 2], "content": text} for index, text in enumerate(texts)
    ]
    return {"prompt": [{"role": "system", "content": system}, *messages] if system else messages}


def test_import_of_one_conversation_plays_by_position(mock):
    text = import_exchanges(mock, (make_messages("A"), "One"), (make_messages("A", "One", "B"), "Two"))
    assert "rules" not in parse_scenario_yaml(text)
    assert get_text(send_completion_request(mock, **make_messages("X", "Y", "Z"))) == "Two"


def test_conversations_with_one_opening_are_distinguished_by_their_replies(mock):
    follow_ups = [(make_messages("Hi", reply, "Go on"), f"After {reply}") for reply in ("One", "Two")]
    import_exchanges(mock, (make_messages("Hi"), "One"), (make_messages("Hi"), "Two"), *follow_ups)
    assert [get_text(send_completion_request(mock)) for _ in range(2)] == ["One", "Two"]
    for request, reply in reversed(follow_ups):
        assert get_text(send_completion_request(mock, **request)) == reply


@pytest.mark.parametrize(
    "times",
    [
        ("Tue Jan  5 10:00:00 UTC 2027", "Thu Nov 23 07:15:42 UTC 2028"),
        ("Tuesday, January 5, 2027 at 10:00 AM", "Thursday, November 23, 2028 at 7:15 PM"),
        ("1/5/2027, 10:00:00 AM", "11/23/2028, 7:15:42 PM"),
        ("2027-01-05 10:00:00.123456+01:00 (Tuesday)", "2028-11-23 07:15:42+02:00 (Thursday)"),
        ("1799274220.5", "1858576542.25"),
        ("5 January 2027", "23 November 2028"),
    ],
)
def test_timestamp_in_system_prompt_can_change(mock, times):
    recorded, replayed = (make_messages("Hi", system=f"Now: {time}. Be brief.") for time in times)
    import_exchanges(mock, (recorded, "One"), (make_messages("Other"), "Two"))
    assert get_text(send_completion_request(mock, **replayed)) == "One"


def test_requests_that_differ_only_in_a_timestamp_are_distinguished(mock):
    exchanges = [
        (make_messages("Date?", system=f"Today is {date}."), date) for date in ("2027-01-05", "2027-01-06")
    ]
    import_exchanges(mock, *exchanges)
    for request, reply in reversed(exchanges):
        assert get_text(send_completion_request(mock, **request)) == reply


def test_history_with_a_masked_reply_matches_in_both_forms(mock):
    reply = "Use AKIAQ3EGRZ7XW2LMNB5T."
    import_exchanges(
        mock,
        (make_messages("A"), reply),
        (make_messages("A", reply, "B"), "Two"),
        (make_messages("C"), "Other"),
    )
    masked_reply = get_text(send_completion_request(mock, prompt="A"))
    assert masked_reply == f"Use {'*' * 20}."
    for text in (reply, masked_reply):
        assert get_text(send_completion_request(mock, **make_messages("A", text, "B"))) == "Two"


def test_digests_are_stable_because_files_store_them(mock):
    text = import_exchanges(
        mock, (make_messages("A", "B", "C", system="D") | OPTIONS[2] | OPTIONS[4], "One"), ({}, "Two")
    )
    assert parse_scenario_yaml(text)["rules"][0]["when"]["digest"] == {
        "messages": "93e11e0698c6",
        "replies": "3e11b81249e0",
        "system": "492173e7e21f",
        "tools": "0a7361485f18",
        "options": "85acc5be4bf5",
    }
