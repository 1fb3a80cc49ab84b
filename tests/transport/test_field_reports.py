"""Each shipped field report: its bytes on a raw socket and, where an official SDK shows it, its symptom."""

import json

import anthropic
import httpx2
import openai
import pytest

from support.cli import ROOT, run_cli
from support.http import APIS, parse_sse_events, read_raw_response, read_until, send_raw_request

CHAT_REQUEST = {"model": "shannon-3", "messages": [{"role": "user", "content": "Hi"}]}
MESSAGES_REQUEST = {**CHAT_REQUEST, "max_tokens": 100}
RESPONSES_REQUEST = {"model": "shannon-3", "input": "Hi"}
REPORT_NAMES = sorted(path.stem for path in (ROOT / "scenarios" / "field-reports").iterdir())


@pytest.fixture
def mock(mock, request):
    """Select the field report that has the same name as the test."""
    name = request.node.originalname.removeprefix("test_").replace("_", "-")
    mock.use(name if name in REPORT_NAMES else None)
    return mock


def stream_chat_chunks(mock, **options):
    return list(mock.openai(max_retries=0, **options).chat.completions.create(**CHAT_REQUEST, stream=True))


def create_chat_completion(mock):
    return mock.openai(max_retries=0).chat.completions.create(**CHAT_REQUEST)


def test_every_report_is_listed_and_has_a_test():
    assert len(REPORT_NAMES) == 20
    assert all(f"test_{name.replace('-', '_')}" in globals() for name in REPORT_NAMES)
    listing = {line.split()[0]: line for line in run_cli("list").stdout.splitlines()}
    assert all("correct client" in listing[name] for name in REPORT_NAMES)


@pytest.mark.parametrize("api", APIS)
def test_reports_run_in_every_format(mock, api):
    for name in set(REPORT_NAMES) - {
        "silence-after-reasoning",
        "healthy-stream-for-minutes",
        "keep-alive-comments",
    }:
        for stream in (False, True):
            assert read_raw_response(mock, api, scenario=name, stream=stream).body
    assert mock.mistakes == []


def test_clean_end_mid_answer(mock):
    response = read_raw_response(mock, stream=True)
    assert response.termination == "complete" and b"[DONE]" not in response.body
    assert {chunk.choices[0].finish_reason for chunk in stream_chat_chunks(mock)} == {None}


def test_closed_before_last_chunk(mock):
    response = read_raw_response(mock, "messages", stream=True)
    assert response.termination == "fin" and b"first," in response.body
    with pytest.raises((httpx2.RemoteProtocolError, anthropic.APIConnectionError)):
        list(mock.anthropic().messages.create(**MESSAGES_REQUEST, stream=True))


def test_error_in_empty_chunk(mock):
    last_event = parse_sse_events(read_raw_response(mock, stream=True).body)[-1]
    assert last_event["choices"] == [] and last_event["error"]["type"] == "server_error"
    with pytest.raises(openai.APIError, match="upstream model failed"):
        stream_chat_chunks(mock)


def test_overload_after_200(mock):
    response = read_raw_response(mock, "messages", stream=True)
    assert response.head.startswith(b"HTTP/1.1 200") and b"event: error\n" in response.body
    with pytest.raises(anthropic.APIStatusError, match="overloaded_error") as exc_info:
        list(mock.anthropic().messages.create(**MESSAGES_REQUEST, stream=True))
    assert exc_info.value.response.status_code == 200


def test_error_with_nested_fields(mock):
    assert parse_sse_events(read_raw_response(mock, "responses", stream=True).body)[-1].keys() == {
        "type",
        "error",
        "sequence_number",
    }
    with pytest.raises(openai.APIError, match="too long"):
        list(mock.openai().responses.create(**RESPONSES_REQUEST, stream=True))


def test_html_error_page(mock):
    response = read_raw_response(mock, stream=True)
    assert response.head.startswith(b"HTTP/1.1 522") and b"text/html" in response.head
    with pytest.raises(openai.InternalServerError) as exc_info:
        create_chat_completion(mock)
    assert "<html>" in exc_info.value.body


def test_json_without_choices(mock):
    assert "choices" not in json.loads(read_raw_response(mock).body)
    with pytest.raises(TypeError):
        create_chat_completion(mock).choices[0]


def test_stream_not_asked_for(mock):
    assert read_raw_response(mock, stream=False).body.startswith(b"data: ")
    assert isinstance(create_chat_completion(mock), str)


def test_unreadable_retry_after(mock):
    response = read_raw_response(mock)
    assert b"retry-after: soon\r\n" in response.head and b"retry-after-ms" not in response.head
    with pytest.raises(openai.RateLimitError):
        create_chat_completion(mock)


def test_empty_tool_arguments(mock):
    assert b'"arguments":""' in read_raw_response(mock, stream=True).body
    with pytest.raises(json.JSONDecodeError):
        json.loads(create_chat_completion(mock).choices[0].message.tool_calls[0].function.arguments)


def test_arguments_cut_mid_json(mock):
    assert b'The first li"}' in read_raw_response(mock, stream=True).body
    with pytest.raises(openai.LengthFinishReasonError):
        mock.openai().chat.completions.parse(**CHAT_REQUEST)


def test_tool_deltas_without_index(mock):
    deltas = [
        event["choices"][0]["delta"] for event in parse_sse_events(read_raw_response(mock, stream=True).body)
    ]
    calls = [call for delta in deltas for call in delta.get("tool_calls", ())]
    assert len(calls) == 3 and not any("index" in call for call in calls)
    with pytest.raises(openai.APIResponseValidationError):
        stream_chat_chunks(mock, _strict_response_validation=True)


def test_reasoning_uses_whole_budget(mock):
    assert b'"content":null' in read_raw_response(mock).body
    choice = create_chat_completion(mock).choices[0]
    assert (choice.message.content, choice.finish_reason) == (None, "length")


def test_crlf_and_no_space(mock):
    assert read_raw_response(mock, "responses", stream=True).body.startswith(
        b"event:response.created\r\ndata:{"
    )
    assert (
        list(mock.openai().responses.create(**RESPONSES_REQUEST, stream=True))[-1].type
        == "response.completed"
    )


def test_thinking_delta_in_text_block(mock):
    events = parse_sse_events(read_raw_response(mock, "messages", stream=True).body)
    assert events[1]["content_block"]["type"] == "text"
    assert [event["delta"]["type"] for event in events[2:5]] == ["text_delta", "thinking_delta", "text_delta"]


def test_line_separator_in_json(mock):
    assert '"delta":"One line\u2028"'.encode() in read_raw_response(mock, "responses", stream=True).body


def test_keep_alive_comments(mock):
    response = read_raw_response(mock, stream=True)
    assert response.chunks[:2] == [b": keep-alive\n\n"] * 2 and b"Sorry" in response.body


def test_event_above_64_kib(mock):
    lines = read_raw_response(mock, "responses", stream=True).body.splitlines()
    assert any(len(line) > 65536 and b"output_text.delta" in line for line in lines)


def test_silence_after_reasoning(mock):
    with send_raw_request(mock, stream=True) as connection:
        assert read_until(connection, b"Hmm").count(b"reasoning_content") == 1
    with pytest.raises((httpx2.ReadTimeout, openai.APITimeoutError)):
        stream_chat_chunks(mock, timeout=0.2)


def test_healthy_stream_for_minutes(mock):
    with send_raw_request(mock, stream=True) as connection:
        assert b"DONE" not in read_until(connection, b" working")
    last_event = parse_sse_events(run_cli("show", "healthy-stream-for-minutes", "--stream").stdout.encode())[
        -1
    ]
    tokens_per_second = 5
    assert round(last_event["usage"]["completion_tokens"] / tokens_per_second / 60) == 12
