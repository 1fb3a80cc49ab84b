"""Generated scenarios round-trip through `import`, and corrupted captures never crash it."""

from itertools import chain

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import json

from shannon_mock import MockServer
from shannon_mock.capture.yaml_dumper import dump_yaml
from shannon_mock.core.frames import EVENT_NAMES
from shannon_mock.parsing.documents import parse_bytes
from shannon_mock.parsing.scalars import JSON_VALUE
from shannon_mock.provider.errors import ERRORS
from support.capture import (
    import_capture,
    invoke_cli,
    make_curl_output,
    make_har,
    make_har_entry,
    make_har_from_response,
    normalize_response,
    replay_scenario,
    upload_scenario,
)
from support.http import APIS, build_request_body, call_control_api, read_raw_response
from support.other_provider import (
    build_chat_completion,
    build_chat_text_stream,
    build_chat_tool_call_stream,
    build_messages_stream,
    build_responses_stream,
)

_YAML_EDGE_CASES = [
    "no",
    "1.10",
    " #x",
    "a: b",
    "'",
    '"',
    "\\",
    "\n",
    "\n\n",
    "\r",
    " ",
    "\u2028",
    "\x85",
    "é",
    "😀",
    "- ",
]
TEXT = st.lists(st.sampled_from(_YAML_EDGE_CASES) | st.text(max_size=6), max_size=4).map("".join)
CHUNKS = TEXT | st.lists(TEXT, min_size=1, max_size=4)
VALUE = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 10**12) | st.floats(-9, 9) | TEXT,
    lambda children: st.lists(children, max_size=2) | st.dictionaries(TEXT, children, max_size=2),
    max_leaves=4,
)
RAW = st.sampled_from([": ping\n\n", "data: not json\n\n", 'event: x\ndata: {"a":1}\n\n', "data: {", "\n"])
EVENT = st.sampled_from(EVENT_NAMES)
_PATHS = """extra id type model index delta delta.text usage choices choices.0.delta choices.0.finish_reason
choices.0.delta.content item.id output_index response.usage error.message content.0"""
PATH = st.sampled_from(_PATHS.split())


def all_keys_of(**keys):
    return st.fixed_dictionaries(keys)


def optional_keys_of(**keys):
    return st.fixed_dictionaries({}, optional=keys)


CONTENT_STEP = st.one_of(
    all_keys_of(say=CHUNKS),
    all_keys_of(think=CHUNKS),
    all_keys_of(
        call=st.sampled_from(["get_weather", "run"]), args=CHUNKS | st.dictionaries(TEXT, VALUE, max_size=2)
    ),
    all_keys_of(raw=RAW),
)
FINAL_STEP = st.one_of(
    all_keys_of(error=st.sampled_from(list(ERRORS))),
    all_keys_of(error=st.just("server_error"), status=st.integers(400, 599), message=TEXT),
    all_keys_of(drop=st.sampled_from(["close", "abort"])),
)
NEWLINE = st.sampled_from(["lf", "crlf", "cr"])
SETTING_STEP = st.one_of(
    all_keys_of(finish=st.sampled_from(["stop", "length", "tool_calls", "content_filter"])),
    all_keys_of(usage=all_keys_of(input=st.integers(0, 999), output=st.integers(0, 999))),
    all_keys_of(
        wire=optional_keys_of(
            newline=NEWLINE, **dict.fromkeys(("space", "ids", "events", "ascii", "stream"), st.booleans())
        )
    ),
    all_keys_of(patch=all_keys_of(event=EVENT, set=st.dictionaries(PATH, VALUE, min_size=1, max_size=2))),
    all_keys_of(patch=all_keys_of(event=EVENT, nth=st.integers(0, 2), delete=PATH)),
    all_keys_of(omit=EVENT),
    all_keys_of(
        http=all_keys_of(
            headers=optional_keys_of(
                **{"retry-after": st.just("soon"), "content-type": st.just("text/plain")}
            )
        )
    ),
)
REPLY = st.tuples(
    st.lists(CONTENT_STEP, min_size=1, max_size=4),
    st.lists(FINAL_STEP, max_size=1),
    st.lists(SETTING_STEP, max_size=3),
).map(lambda parts: list(chain.from_iterable(parts)))


@pytest.fixture(scope="module")
def server():
    with MockServer(no_limits=True, fast_retries=False, account={"credit": "unlimited"}) as mock:
        yield mock


@settings(max_examples=80)
@given(REPLY, st.sampled_from(APIS), st.booleans(), st.sampled_from(["har", "journal"]))
def test_imported_or_exported_scenario_reproduces_response(server, reply, api, stream, source):
    server.use({"reply": reply})
    original = read_raw_response(server, api, stream=stream)
    # A truncated body can end inside a UTF-8 sequence, which a HAR file's text cannot represent.
    if source == "har" and original.body.decode(errors="ignore").encode() == original.body:
        text = import_capture(make_har_from_response(original, api, stream=stream))
    else:
        [latest_record] = call_control_api(server, "GET", "requests?limit=1&brief=true").json["requests"]
        text = call_control_api(server, "GET", f"requests/{latest_record['id']}/scenario").body.decode()
    assert normalize_response(replay_scenario(server, text, api, stream=stream)) == normalize_response(
        original
    ), text


@settings(max_examples=25)
@given(REPLY, st.sampled_from(APIS))
def test_imported_curl_output_reproduces_response(server, reply, api):
    server.use({"reply": [{"say": "Hi"}, *reply, {"wire": {"newline": "lf", "stream": True}}]})
    original = read_raw_response(server, api, stream=True)
    text = import_capture(make_curl_output(original), "--api", api)
    assert normalize_response(replay_scenario(server, text, api, stream=True)) == normalize_response(
        original
    ), text


@settings(max_examples=300)
@given(st.dictionaries(st.sampled_from(["reply", "patch"]) | TEXT, VALUE | CHUNKS, min_size=1, max_size=3))
def test_dumped_yaml_round_trips_through_loader(document):
    text = dump_yaml(document)
    loaded = JSON_VALUE.read(parse_bytes(text.encode(), "test.yaml", is_json=False))
    # The loader retains each number as raw JSON.
    assert json.decode(json.encode(loaded)) == document, text


SAMPLES = [
    build_chat_text_stream("It", " is").body,
    b"HTTP/2 200\r\ncontent-type: text/event-stream\r\n\r\n"
    + build_chat_tool_call_stream("run", "{", "}").body,
    b"$ curl -i https://llm.example/v1/messages -d '{}'\nHTTP/1.1 200 OK\n\n"
    + build_messages_stream("Hi").body,
    build_responses_stream("Hi").body,
    build_chat_completion("Hi").body,
    make_har(
        make_har_entry("chat", build_request_body("chat", stream=True), build_chat_text_stream("Hi").body)
    ),
]
_REPLACEMENTS = [
    b"",
    b"null",
    b"[]",
    b"{}",
    b"-1",
    b'""',
    b"\n",
    b"\r",
    b"\xff",
    b"\\ud800",
    b"1e999",
    b"\0",
    b"HTTP/2 204\n",
]
MUTATION = st.tuples(
    st.integers(0, 5000), st.integers(0, 40), st.sampled_from(_REPLACEMENTS) | st.binary(max_size=4)
)


@settings(max_examples=100)
@given(st.sampled_from(SAMPLES), st.lists(MUTATION, min_size=1, max_size=4), st.booleans())
def test_corrupted_capture_produces_valid_scenario_or_error(server, capture, mutations, neutral):
    for offset, length, replacement in mutations:
        start = offset % (len(capture) + 1)
        capture = capture[:start] + replacement + capture[start + length :]
    result = invoke_cli("import", "-", *["--neutral"] * neutral, input=capture)
    if result.exit_code:
        assert (result.stdout, result.stderr[:9]) == ("", "<stdin>: ")
    else:
        upload_scenario(server, result.stdout)
