"""Import of logged events and terminal output, and refusal of files that would leak request data."""

import json
from textwrap import indent

import pytest

from support.capture import import_capture, parse_scenario_yaml
from support.http import parse_sse_events
from support.imports import (
    COOKIE,
    CREDENTIAL,
    FRUIT_MESSAGES,
    PRIVATE_PROMPT,
    create_client,
    encode_json_lines,
    get_import_error,
    import_with_notes,
)
from support.other_provider import (
    build_chat_completion,
    build_chat_text_stream,
    build_messages_stream,
    build_responses_stream,
)

STREAM_BUILDERS = [build_chat_text_stream, build_messages_stream, build_responses_stream]
STREAM = build_chat_text_stream("Pear").body.decode()
REPLY = build_chat_completion("Pear").body.decode()
RESPONSE_HEAD = "HTTP/1.1 200 OK\ncontent-type: application/json\n\n"
REQUEST_BODY = json.dumps({"model": "m", "messages": FRUIT_MESSAGES[2:3]})
REQUEST_TEXT = f"api-key: {CREDENTIAL}\ncookie: session={COOKIE}\n\n{REQUEST_BODY}\n"
LOG_RECORD = {"error": None, "request": {"headers": {"api-key": CREDENTIAL}, "body": REQUEST_BODY}}


@pytest.mark.parametrize("encode_events", [encode_json_lines, json.dumps])
@pytest.mark.parametrize("build_stream", STREAM_BUILDERS)
def test_json_events_produce_same_scenario_as_stream(build_stream, encode_events):
    stream = build_stream("Pe", "ar").body
    compact_stream = stream.replace(b'": ', b'":').replace(b', "', b',"')
    assert import_capture(encode_events(parse_sse_events(stream))) == import_capture(compact_stream)


@pytest.mark.parametrize("build_stream", STREAM_BUILDERS)
def test_consecutive_streams_become_sequence(build_stream):
    events = parse_sse_events(build_stream("Pear").body + build_stream("Plum").body)
    replies = parse_scenario_yaml(import_capture(encode_json_lines(events), "--neutral"))["sequence"]
    assert [[step["say"] for step in reply if "say" in step] for reply in replies] == [["Pear"], ["Plum"]]


def test_each_logged_reply_is_one_response(mock):
    client = create_client(mock, import_capture(f"{REPLY}\n{REPLY.replace('Pear', 'Plum')}\n"))
    assert [client.send_message("Hi").text for _ in range(2)] == ["Pear", "Plum"]


def test_other_records_between_events_are_ignored_with_note():
    events = parse_sse_events(STREAM.encode())
    scenario_yaml, notes = import_with_notes(
        encode_json_lines([*events[:1], LOG_RECORD, *events[1:]]) + b"[DONE]"
    )
    assert scenario_yaml == import_capture(STREAM)
    assert "1 of 5 JSON values are not events" in notes


@pytest.mark.parametrize("prefix", ["    ", "\t"])
def test_indented_verbose_curl_output(mock, prefix):
    output = (
        "> POST /v1/chat/completions HTTP/1.1\n>\n< HTTP/1.1 200 OK\n< content-type: application/json\n<\n"
    )
    assert (
        create_client(mock, import_capture(indent(output + REPLY, prefix))).send_message("Hi").text == "Pear"
    )


@pytest.mark.parametrize(
    "text",
    [
        f"{STREAM}{REQUEST_TEXT}",
        f"{STREAM}Next I asked: {PRIVATE_PROMPT}",
        f"{RESPONSE_HEAD}{STREAM}Next I asked: {PRIVATE_PROMPT}",
        f"{RESPONSE_HEAD}{REPLY}\n{REQUEST_TEXT}",
        f"{RESPONSE_HEAD}{REPLY}POST /v1/chat/completions HTTP/1.1\n{REQUEST_TEXT}{RESPONSE_HEAD}{REPLY}",
    ],
    ids=range(5),
)
def test_text_after_response_is_not_replayed(text):
    scenario_yaml = import_capture(text)
    assert "Pear" in scenario_yaml
    assert not [text for text in (CREDENTIAL, COOKIE, "badge", "raw", "body:") if text in scenario_yaml]


UNRECOGNIZED_FILES = {
    "other YAML": f"calls:\n- reply: |\n{indent(STREAM, '    ')}- prompt: {PRIVATE_PROMPT}\n  reply: |\n"
    + indent(STREAM, "    "),
    "YAML with an id": f"id: 1\nprompt: {PRIVATE_PROMPT}",
    "log record": json.dumps(LOG_RECORD),
    "log records": encode_json_lines([LOG_RECORD] * 2),
    "reply with its request": json.dumps({**json.loads(REPLY), "messages": FRUIT_MESSAGES}),
    "nested transcript": json.dumps({"chat": {"history": FRUIT_MESSAGES}}),
    "list of strings": json.dumps([PRIVATE_PROMPT]),
    "truncated transcript": json.dumps(FRUIT_MESSAGES)[:-9],
    "truncated request": json.dumps({"id": 1, "messages": FRUIT_MESSAGES})[:-9],
    "events after a comment": b"# Monday\n" + encode_json_lines(parse_sse_events(STREAM.encode())),
    "truncated events": encode_json_lines(parse_sse_events(STREAM.encode()))[:-9],
    "request in an event": f"data: {REQUEST_BODY}\n\n",
    "request after a broken stream": f"{RESPONSE_HEAD}{STREAM[:400]}\n{REQUEST_TEXT}",
    "request after a reply": f"{RESPONSE_HEAD}{REPLY}\n{REQUEST_BODY}",
}


@pytest.mark.parametrize("options", [(), ("--api", "chat")])
@pytest.mark.parametrize("name", UNRECOGNIZED_FILES)
def test_unrecognized_file_is_refused_with_list_of_formats(name, options):
    error = get_import_error(UNRECOGNIZED_FILES[name], *options)
    assert "The file must be a HAR file, a VCR cassette" in error
    assert "--api" not in error


@pytest.mark.parametrize(
    "log",
    [
        "[2027-01-05 10:00:00 - openai._base_client:482 - DEBUG] Request options: {'method': 'post'}\n",
        'INFO:httpx:HTTP Request: POST https://llm.example/v1/messages "HTTP/1.1 200 OK"\n',
        "[log_1a2b3c] sending request {\n  method: 'post',\n}\n",
    ],
)
def test_sdk_debug_log_is_refused_because_it_has_no_bodies(log):
    assert "an SDK debug log, which holds no response bodies" in get_import_error(log)
