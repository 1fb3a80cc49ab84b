"""The `import` command, with the capture formats that are attached to bug reports."""

import gzip
import json
import re
import shutil
import subprocess
from base64 import b64encode

import pytest

from shannon_mock.capture.importers import dispatch
from support.capture import (
    import_capture,
    invoke_cli,
    make_har,
    make_har_entry,
    normalize_events,
    parse_scenario_yaml,
    replay_scenario,
    upload_scenario,
)
from support.http import (
    PATHS,
    build_request_body,
    call_control_api,
    parse_sse_events,
    read_raw_response,
    send_completion_request,
)
from support.other_provider import (
    PROVIDER_KEY,
    build_chat_completion,
    build_chat_text_stream,
    build_json_response,
    build_messages_stream,
    build_responses_stream,
    encode_sse_events,
)
from support.sdks import SDK_CLIENTS, TurnResult

STREAM = build_chat_text_stream("It", " is", " 21 °C").body
RESPONSE_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n"
CURL_COMMAND = f"""$ curl -iN https://llm.example/v1/chat/completions \\
  -H 'Authorization: Bearer {PROVIDER_KEY}' \\
  -d '{{"model": "other-1-2025-04-14", "stream": true, "messages": [{{"role": "user", "content": "Confidential"}}]}}'
""".encode()
PASTE_FORMATS = {
    "curl -i": RESPONSE_HEAD + STREAM,
    "HTTP/2": b"HTTP/2 200 \r\ncontent-type: text/event-stream\r\n\r\n" + STREAM,
    "100 Continue": b"HTTP/1.1 100 Continue\r\n\r\n" + RESPONSE_HEAD + STREAM,
    "a proxy's CONNECT": b"HTTP/1.1 200 Connection established\r\n\r\n" + RESPONSE_HEAD + STREAM,
    "a redirect": b"HTTP/1.1 308 Moved\r\nLocation: /v1\r\n\r\n<p>Moved</p>\n" + RESPONSE_HEAD + STREAM,
    "a command and a prompt": CURL_COMMAND + RESPONSE_HEAD + STREAM + b"me@laptop:~/app$ ",
    "a command with no -i": CURL_COMMAND + STREAM + b"$ ",
    "gzip": RESPONSE_HEAD[:-2] + b"Content-Encoding: gzip\r\n\r\n" + gzip.compress(STREAM),
    "no last blank line": STREAM.rstrip(),
    "no blank lines": STREAM.replace(b"\n\n", b"\n"),
    "spaces at line ends": STREAM.replace(b"\n", b"  \n"),
    "a BOM": b"\xef\xbb\xbf" + STREAM,
    "UTF-16": STREAM.decode().encode("utf-16"),
    "Markdown": b"It breaks on this:\n\n```text\n" + STREAM + b"```\n\nAny idea?\n",
    "indented": b"".join(b"    " + line for line in STREAM.splitlines(keepends=True)),
}


@pytest.mark.parametrize("paste_format", PASTE_FORMATS)
def test_all_paste_formats_produce_same_scenario(paste_format):
    assert import_capture(PASTE_FORMATS[paste_format]) == import_capture(STREAM)


def test_responses_without_requests_replay_in_order_for_any_prompt(mock):
    upload_scenario(
        mock,
        import_capture(
            b"".join(b"HTTP/2 200\n\n" + build_chat_completion(text).body for text in ("One", "Two"))
        ),
    )
    assert [
        send_completion_request(mock, prompt=text).json["choices"][0]["message"]["content"] for text in "ab"
    ] == [
        "One",
        "Two",
    ]


@pytest.mark.parametrize(
    "capture", [STREAM.replace(b"\n", b"\r\n"), RESPONSE_HEAD + STREAM.replace(b"\n", b"\r\n", 8)]
)
def test_crlf_in_pasted_stream_is_preserved_with_warning(capture):
    result = invoke_cli("import", "-", input=capture)
    assert "newline: crlf" in result.stdout
    assert "if an editor converted them" in result.stderr


def test_unedited_curl_output_preserves_unterminated_last_event(mock):
    body = STREAM.removesuffix(b"\n")
    assert normalize_events(
        replay_scenario(
            mock, import_capture(RESPONSE_HEAD + body), "chat", stream=True, model="other-1-2025-04-14"
        ).body
    ) == normalize_events(body)


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
@pytest.mark.parametrize("option", ["-i", "-v"])
@pytest.mark.parametrize("name", ["mid-stream-error", "closed-before-last-chunk", "dropped-connection"])
def test_real_curl_output_is_imported(mock, name, option):
    command = ["curl", "-sSN", "--noproxy", "*", option, f"{mock.url}/_s/{name}{PATHS['messages']}"]
    command += ["-H", f"x-api-key: {PROVIDER_KEY}", "-H", "Expect: 100-continue"]
    command += ["-d", json.dumps(build_request_body("messages", stream=True))]
    curl_stdout = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=30).stdout
    say_step, final_step, usage_step = parse_scenario_yaml(import_capture(curl_stdout))["reply"]
    expected_final_steps = {
        "mid-stream-error": {"error": "overloaded"},
        "closed-before-last-chunk": {"drop": "abort"},
        "dropped-connection": {"drop": "reset"},
    }
    assert (list(say_step), final_step, list(usage_step)) == (["say"], expected_final_steps[name], ["usage"])


def test_multiple_curl_runs_become_attempts_without_commands():
    overloaded_response = b'HTTP/2 503\r\n\r\n{"error":{"type":"overloaded_error","message":"Overloaded"}}'
    text = import_capture(
        CURL_COMMAND
        + overloaded_response
        + CURL_COMMAND
        + RESPONSE_HEAD
        + STREAM
        + CURL_COMMAND.replace(b"$ ", b"me@laptop:~$ ")
        + overloaded_response
    )
    assert [attempt == {"error": "overloaded"} for attempt in parse_scenario_yaml(text)["attempts"]] == [
        True,
        False,
        True,
    ]
    assert not re.search("curl|Confidential|live", text)


@pytest.mark.parametrize(
    ("api", "stub_response"),
    [
        ("chat", build_chat_text_stream("a", "b")),
        ("messages", build_messages_stream("a")),
        ("responses", build_responses_stream("a")),
    ],
)
def test_api_format_is_detected(mock, api, stub_response):
    model = re.search(rb'"model": "(.*?)"', stub_response.body)[1].decode()
    assert normalize_events(
        replay_scenario(mock, import_capture(stub_response.body), api, stream=True, model=model).body
    ) == normalize_events(stub_response.body)


@pytest.mark.parametrize("api", SDK_CLIENTS)
@pytest.mark.parametrize(
    "capture", [STREAM, build_chat_completion("It is 21 °C").body], ids=["stream", "JSON"]
)
def test_third_party_chat_capture_replays_in_every_api(mock, capture, api):
    upload_scenario(mock, import_capture(capture))
    for mode in ("plain", "stream helper"):
        assert SDK_CLIENTS[api](mock, mode).send_message("Hi") == TurnResult("It is 21 °C", usage=(19, 10))


def test_missing_or_null_echoed_field_is_preserved(mock):
    body = (
        build_responses_stream("a")
        .body.replace(b'"tool_choice": "auto", ', b"")
        .replace(b'"tools": []', b'"tools": null')
    )
    response = parse_sse_events(replay_scenario(mock, import_capture(body), "responses", stream=True).body)[
        -1
    ]["response"]
    assert ("tool_choice" in response, response["tools"]) == (False, None)


def test_duplicate_sequence_numbers_are_preserved(mock):
    body = re.sub(rb'(?<="sequence_number": )\d+', b"7", build_responses_stream("a", "b").body)
    replayed_response = replay_scenario(mock, import_capture(body), "responses", stream=True)
    assert {event["sequence_number"] for event in parse_sse_events(replayed_response.body)} == {7}


def test_neutral_option_retains_only_content_and_usage():
    assert parse_scenario_yaml(
        import_capture(build_messages_stream("One", " mo", "ment.").body, "--neutral")
    )["reply"] == [
        {"think": "This needs live data."},
        {"say": "One moment."},
        {"call": "get_weather", "args": '{"city": "Oslo"}'},
        {"usage": {"input": 472, "output": 89}},
    ]


def test_field_common_to_most_chunks_is_patched_once(mock):
    chunks = [
        {"choices": [{"index": 0, "delta": {"content": f"{index} "}, "finish_reason": None}]}
        for index in range(99)
    ]
    body = b"".join(encode_sse_events(*({**chunk, "provider": "x"} for chunk in chunks), chunks[0]))
    text = import_capture(body)
    assert text.count("provider") == 2
    assert normalize_events(replay_scenario(mock, text, "chat", stream=True).body) == normalize_events(body)


def test_error_without_status_warns_of_assumed_status():
    result = invoke_cli(
        "import", "-", input=b'{"error": {"type": "overloaded_error", "message": "Overloaded"}}'
    )
    assert parse_scenario_yaml(result.stdout) == {"any_model": True, "reply": {"error": "overloaded"}}
    assert "503 is assumed" in result.stderr


def make_chat_entry(text, messages, **fields):
    return make_har_entry(
        "chat", build_request_body("chat", messages, **fields), build_chat_completion(text).body
    )


def test_har_import_ignores_unrelated_entries_and_decodes_base64():
    entry, image_entry, chat_widget_entry = (
        make_chat_entry("Found", "Hi"),
        make_chat_entry("No", "Hi"),
        make_chat_entry("No", "Hi"),
    )
    entry["response"]["content"] = {
        "encoding": "base64",
        "text": b64encode(build_chat_completion("Found").body).decode(),
    }
    image_entry["request"].update(method="GET", url="https://llm.example/logo.png")
    image_entry["response"]["content"]["text"] = "\ud800"
    chat_widget_entry["request"].update(
        url="https://app.example/messages", postData={"text": '{"to": "support"}'}
    )
    assert parse_scenario_yaml(import_capture(make_har(image_entry, entry, chat_widget_entry), "--neutral"))[
        "reply"
    ][0] == {"say": "Found"}


def test_har_entry_without_body_is_skipped_with_warning():
    entry_without_body = make_chat_entry("No", "Other")
    del entry_without_body["response"]["content"]["text"]
    result = invoke_cli("import", "-", input=make_har(make_chat_entry("Kept", "Hi"), entry_without_body))
    assert "Kept" in result.stdout
    assert result.stderr.startswith("<stdin>: entry 2 is skipped: the response body was not saved")


def test_interrupted_har_stream_preserves_termination_with_warning(mock):
    entry = make_har_entry("chat", build_request_body("chat", stream=True), b"")
    entry["response"].update(content={"size": -1}, _failureText="net::ERR_CONNECTION_RESET")
    result = invoke_cli("import", "-", input=make_har(entry))
    replayed_response = replay_scenario(mock, result.stdout, "chat", stream=True)
    assert (replayed_response.head[9:12], replayed_response.body, replayed_response.termination) == (
        b"200",
        b"",
        "reset",
    )
    assert "may have discarded an interrupted stream" in result.stderr


def test_har_timings_become_pace():
    entry = make_har_entry(
        "chat", build_request_body("chat", stream=True), build_chat_text_stream(*["word"] * 98).body
    )
    entry["timings"] = {"wait": 800, "receive": 2040}
    assert parse_scenario_yaml(import_capture(make_har(entry)))["pace"] == {
        "first": "800ms",
        "rate": pytest.approx(50, abs=1),
    }


def test_har_requests_are_matched_by_short_phrases(mock):
    long_text = "Confidential plans for the third quarter. " * 9
    multi_turn_messages = [{"role": role, "content": long_text} for role in ("user", "assistant", "user")]
    two_messages = [{"role": "user", "content": "Hi"}, {"role": "user", "content": "there"}]
    prompts = [
        multi_turn_messages[:1],
        multi_turn_messages,
        "Write a title for: " + long_text,
        long_text + "Thanks",
        "Hi",
        two_messages,
        long_text[:200],
    ]
    text = import_capture(
        make_har(*(make_chat_entry(f"Reply {index}", prompt) for index, prompt in enumerate(prompts))),
        "--neutral",
    )
    upload_scenario(mock, text)
    replies = [
        send_completion_request(mock, prompt=prompt).json["choices"][0]["message"]["content"]
        for prompt in prompts
    ]
    assert replies == [f"Reply {index}" for index in range(len(prompts))]
    assert "Confidential plans for the" not in text


SECRET = "Zq81vXw0Pm4Tt7Yb2Nc5"
UNAUTHORIZED_RESPONSE = (
    b"HTTP/2 401\r\n\r\n" + build_json_response({"error": {"message": f"Rejected {SECRET}."}}).body
)


@pytest.mark.parametrize(
    "request_text",
    [
        f'curl -i https://llm.example/v1/messages -H "x-api-key: {SECRET}"',
        f"curl -i -H x-api-key:{SECRET} https://llm.example/v1/messages",
        f"curl -i --header 'Authorization: Bearer {SECRET}' https://llm.example/v1/messages",
        f"curl -i 'https://llm.example/v1/messages?api-version=1&key={SECRET}'",
        f"curl -i https://me:{SECRET}@llm.example/v1/messages",
        f"curl -i -u me:{SECRET} https://llm.example/v1/messages",
        f"curl -i -b 'theme=dark; session={SECRET}' https://llm.example/v1/messages",
        f"""curl -i https://llm.example/v1/messages -d '{{"model": "m", "api_key": "{SECRET}"}}'""",
        f"curl -i --oauth2-bearer {SECRET} https://llm.example/v1/messages",
        f'$ export OPENAI_API_KEY={SECRET}\n$ curl -i -H "x-api-key: $OPENAI_API_KEY" llm.example/v1/messages',
        f"> POST /v1/messages HTTP/2\n> cookie: session={SECRET}\n>",
    ],
)
def test_secret_from_curl_command_is_masked_in_response(request_text):
    text = import_capture(request_text.encode() + b"\n" + UNAUTHORIZED_RESPONSE)
    assert f"Rejected {'*' * len(SECRET)}." in text


@pytest.mark.parametrize(
    "secret_text", [f"sk-proj-{SECRET}", f"Bearer {SECRET}", f"api_key={SECRET}", f'"token": "{SECRET}"']
)
def test_key_is_detected_by_pattern_without_request(secret_text):
    assert SECRET not in import_capture(
        build_json_response({"error": {"message": f"Rejected {secret_text}"}}).body
    )


def test_key_split_across_chunks_is_masked():
    entry = make_har_entry(
        "chat",
        build_request_body("chat", stream=True),
        build_chat_text_stream("It is ", PROVIDER_KEY[:9], PROVIDER_KEY[9:]).body,
    )
    assert parse_scenario_yaml(import_capture(make_har(entry)))["reply"][0]["say"][:3] == [
        "It is ",
        "*" * 9,
        "*" * len(PROVIDER_KEY[9:]),
    ]


def test_masking_numeric_cookie_keeps_json_valid():
    entry = make_chat_entry("Whole", "Hi")
    entry["request"]["cookies"] = [{"name": "seen", "value": "1741569952"}]
    assert parse_scenario_yaml(import_capture(make_har(entry)))["reply"][0] == {"say": "Whole"}


@pytest.mark.parametrize(
    "corrupt_body", [lambda body: body, lambda body: body[:330], lambda body: body.replace(b"1.0", b"1.")]
)
def test_echoed_instructions_are_not_written(corrupt_body):
    body = build_responses_stream("Hi", instructions="Confidential " * 9).body
    assert "Confidential" not in import_capture(corrupt_body(body), "--api", "responses")


def test_malformed_responses_event_preserves_bytes_after_instructions(mock):
    body = build_responses_stream("Hi").body.replace(b"1.0", b"1.", 1)
    assert (
        body.split(b"\n\n")[0] in replay_scenario(mock, import_capture(body), "responses", stream=True).body
    )


@pytest.mark.parametrize(
    ("capture", "message"),
    [
        (b" \n", "the file is empty"),
        (b"\x89PNG\r\n\x1a\n\0\0", "not recognized. The file must be a HAR file, a VCR cassette"),
        (
            b'{"choices": [',
            "not valid JSON: Expecting value at line 1, column 14; to replay it verbatim, pass --api",
        ),
        (make_har(make_chat_entry("Cut", "Hi"))[:200], "export the HAR file again"),
        (b'{"a":' * 9999, "nested too deeply"),
        (b"HTTP/2 500\n\n" * 5001, "more than 5,000 replies"),
        (b'{"choices": NaN}', "not valid JSON, possibly due to NaN"),
        (make_har(), "none of the 0 entries of this HAR file is a POST to /chat/completions"),
        (json.dumps(build_request_body("chat")).encode(), "this is a request"),
        (
            b'data: {"candidates": []}\n\n',
            "not recognized as a Chat Completions, Responses or Messages reply",
        ),
        (b"HTTP/1.1 100 Continue\r\n\r\n", "no final response"),
        (b"HTTP/2 200\r\ncontent-encoding: lz4\r\n\r\n\x8b\xff\x80abc", "compressed with 'lz4'"),
        (RESPONSE_HEAD + gzip.compress(b"x" * (33 << 20), 1), "larger than 32 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_capture_reports_cause(tmp_path, capture, message):
    file = tmp_path / "capture.txt"
    file.write_bytes(capture)
    result = invoke_cli("import", file)
    assert (result.exit_code, result.stdout) == (1, "")
    assert result.stderr.startswith(f"{file}: ")
    assert message in result.stderr


def test_oversized_file_is_rejected(monkeypatch):
    monkeypatch.setattr(dispatch, "MAX_CAPTURE_BYTES", 1 << 20)
    assert (
        invoke_cli("import", "-", input=b" " * (2 << 20)).stderr == "<stdin>: the file is larger than 1 MiB\n"
    )


def test_journal_export_equals_import_of_same_request(mock):
    response = read_raw_response(mock, scenario="tool-deltas-without-index", stream=True)
    exported = call_control_api(mock, "GET", f"requests/{mock.requests[-1].id}/scenario").body.decode()
    assert exported == import_capture(
        make_har(make_har_entry("chat", build_request_body("chat", stream=True), response.body))
    )
    assert "patch" in exported
