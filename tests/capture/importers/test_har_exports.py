"""The peculiarities of the HAR files that Polly, Chrome, Firefox and mitmproxy write."""

import gzip
import json
from base64 import b64encode

import pytest

from support.capture import import_capture, make_har, make_har_entry, parse_scenario_yaml, upload_scenario
from support.http import build_request_body, send_completion_request
from support.imports import create_client, get_import_error, import_with_notes
from support.other_provider import (
    build_chat_completion,
    build_chat_text_stream,
    build_messages_stream,
    build_responses_stream,
)

TEXT = "Hace 21 °C en Málaga — 你好"
STREAM = build_chat_text_stream("TEXT").body.replace(b"TEXT", TEXT.encode())


def make_entry(content, api="chat", **fields):
    entry = make_har_entry(api, build_request_body(api, stream=True), b"", **fields)
    entry["response"]["content"] = content
    return entry


def make_firefox_har(text, size, api="chat"):
    entry = make_entry({"size": size, "text": text}, api)
    return json.dumps({"log": {"creator": {"name": "Firefox"}, "entries": [entry]}}).encode()


def get_neutral_steps(har):
    return parse_scenario_yaml(import_capture(har, "--neutral"))["reply"]


@pytest.mark.parametrize(
    ("marker", "encode_chunk"),
    [({"encoding": "base64"}, lambda chunk: b64encode(chunk).decode()), ({"_isBinary": True}, bytes.hex)],
)
def test_polly_chunk_list_is_one_gzip_stream(marker, encode_chunk):
    body = gzip.compress(build_chat_completion("Pear").body)
    text = json.dumps([encode_chunk(body[:37]), encode_chunk(body[37:])])
    assert get_neutral_steps(make_har(make_entry({**marker, "text": text})))[0] == {"say": "Pear"}


@pytest.mark.parametrize("encoding", ["cp1252", "latin-1", "utf-8"])
def test_stream_without_charset_is_decoded_as_utf8(mock, encoding):
    har = make_har(make_entry({"size": len(STREAM), "text": STREAM.decode(encoding)}))
    assert create_client(mock, import_capture(har, "--neutral")).send_message("Hi").text == TEXT


def test_mojibake_that_server_sent_is_preserved():
    text = STREAM.decode().replace(TEXT, "MÃ¡laga")
    har = make_har(make_entry({"size": len(text.encode()), "text": text}))
    assert get_neutral_steps(har)[0] == {"say": "MÃ¡laga"}


def test_chrome_event_list_replaces_discarded_body():
    lines = build_chat_text_stream("Half", " an", " answer").body.decode().split("\n\n")[:4]
    messages = [
        {"eventName": "message", "eventId": "", "data": line.removeprefix("data: ")} for line in lines
    ]
    entry = make_entry({"size": 801, "text": ""}, termination="reset", _eventSourceMessages=messages)
    assert get_neutral_steps(make_har(entry)) == [{"say": "Half an answer"}, {"drop": "reset"}]


@pytest.mark.parametrize(
    ("api", "build_stream"),
    [
        ("chat", build_chat_text_stream),
        ("messages", build_messages_stream),
        ("responses", build_responses_stream),
    ],
)
def test_firefox_truncation_is_not_a_fault(mock, api, build_stream):
    stream = build_stream("Kept", " text", " lost").body.decode()
    text = stream[: stream.index(" lost")].ljust(len(stream), "\0")
    scenario_yaml, notes = import_with_notes(gzip.compress(make_firefox_har(text, len(stream), api)))
    assert create_client(mock, scenario_yaml, api).send_message("Hi").text == "Kept text"
    assert "entry 1: Firefox cut the body at its limit" in notes


def test_firefox_truncation_without_padding_skips_json_body():
    har = make_firefox_har('{"id": "' + "x" * (1 << 20), size=2 << 20)
    assert "entry 1 is skipped: Firefox cut the body" in get_import_error(har)


def test_requests_that_differ_only_in_schema_replay_in_any_order(mock):
    formats = {
        name: {"type": "json_schema", "json_schema": {"name": name, "schema": {"required": [name]}}}
        for name in ("answer", "hint")
    }
    entries = [
        make_har_entry(
            "chat",
            build_request_body("chat", response_format=response_format),
            build_chat_completion(json.dumps({name: "x"})).body,
        )
        for name, response_format in formats.items()
    ]
    upload_scenario(mock, import_capture(make_har(*entries)))
    for name in ("hint", "hint", "answer"):
        response = send_completion_request(mock, response_format=formats[name])
        assert json.loads(response.json["choices"][0]["message"]["content"]) == {name: "x"}
