"""The content of a request, and the errors for a body that cannot be parsed."""

import json
from base64 import b64encode

import pytest

from shannon_mock.core.json_values import MAX_JSON_DEPTH, MAX_JSON_VALUES
from shannon_mock.core.tokens import TOKENS_PER_IMAGE
from support.http import PATHS, build_request_body, send_completion_request, send_request

TEXT = "a" * 20_000
TEXT_PART = {"type": "text", "text": TEXT}
SEARCH_RESULT = {"type": "search_result", "source": "https://wiki.test", "title": "T", "content": [TEXT_PART]}
TEXT_DATA_URL = "data:text/plain;base64," + b64encode(TEXT.encode()).decode()


def send_body(mock, body, api="chat"):
    return send_request(mock.url, "POST", PATHS[api], body, {"x-api-key": mock.api_key})


def count_content_tokens(mock, api, part):
    usage = send_completion_request(mock, api, [{"role": "user", "content": [part]}]).json["usage"]
    return usage.get("input_tokens", usage.get("prompt_tokens"))


@pytest.mark.parametrize(
    ("api", "part"),
    [
        ("messages", {"type": "document", "source": {"type": "text", "data": TEXT}}),
        ("messages", {"type": "document", "source": {"type": "content", "content": [TEXT_PART]}}),
        ("messages", SEARCH_RESULT),
        ("messages", {"type": "tool_result", "tool_use_id": "a", "content": [SEARCH_RESULT]}),
        ("messages", {"type": "mcp_tool_result", "content": [TEXT_PART]}),
        ("chat", {"type": "file", "file": {"file_data": TEXT_DATA_URL}}),
        ("responses", {"type": "input_file", "file_data": TEXT_DATA_URL}),
    ],
)
def test_document_text_counts_as_tokens(mock, api, part):
    assert count_content_tokens(mock, api, part) == pytest.approx(len(TEXT) / 4, abs=25)


@pytest.mark.parametrize(
    ("api", "part"),
    [
        ("messages", {"type": "document", "source": {"type": "base64", "data": TEXT}}),
        ("chat", {"type": "input_audio", "input_audio": {"data": TEXT, "format": "wav"}}),
        ("responses", {"type": "input_file", "file_id": "file-1"}),
    ],
)
def test_binary_file_counts_as_an_image(mock, api, part):
    assert count_content_tokens(mock, api, part) == TOKENS_PER_IMAGE + 1


def test_conversation_keeps_media_errors_and_thinking(mock):
    conversations = []
    mock.reply(lambda conversation: conversations.append(conversation) or "Fine.")
    image = {"type": "image", "source": {"type": "url", "url": "https://images.test/a.png"}}
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "s"}
    result_parts = [{"type": "text", "text": "one"}, image, {"type": "text", "text": "two"}]
    result = {"type": "tool_result", "tool_use_id": "a", "content": result_parts, "is_error": True}
    messages = [
        {"role": "user", "content": [image, {"type": "text", "text": "Look"}]},
        {
            "role": "assistant",
            "content": [thinking, {"type": "tool_use", "id": "a", "name": "look", "input": {}}],
        },
        {"role": "user", "content": [result]},
        {"role": "assistant", "content": "Seen."},
        {"role": "user", "content": "Next"},
    ]
    output_config = {"format": {"type": "json_schema", "schema": {"title": "Report"}}}
    send_completion_request(mock, "messages", messages, output_config=output_config, custom_field=1)
    (conversation,) = conversations
    image_item, _, thinking_item, _, _, result_item, *_ = conversation.items
    assert (image_item.role, image_item.source) == ("image", "https://images.test/a.png")
    assert (thinking_item.role, thinking_item.text, result_item.is_error) == ("thinking", "Hm.", True)
    assert conversation.turn_count == len(conversation.turns) == 3
    assert (conversation.get_result("look"), conversation.get_result("other")) == ("one\ntwo", None)
    assert (conversation.output_schema_name, conversation.body_json["custom_field"]) == ("Report", 1)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_byte_order_mark_is_named(mock, encoding):
    response = send_body(mock, json.dumps(build_request_body("chat")).encode(encoding))
    assert response.status == 400 and "byte order mark" in response.error["message"]


@pytest.mark.parametrize(
    "text", ["\ud83d", "\ud83d and", "\ud83d\n", "\ude00", "\ud83d\ud83d", "😀\\ud83d\ud83d"]
)
def test_lone_surrogate_is_named(mock, text):
    response = send_completion_request(mock, prompt=text)
    assert response.status == 400 and "is a lone surrogate" in response.error["message"]


def test_body_cut_between_two_surrogates_ends_too_soon(mock):
    assert "ends too soon" in send_body(mock, b'{"model": "\\ud83d').error["message"]


@pytest.mark.parametrize("element", [b"{}", b'""', b"0"])
def test_too_many_values_are_refused(mock, element):
    body = b'{"model":"shannon-3","messages":[],"tools":[%b]}' % b",".join([element] * MAX_JSON_VALUES)
    response = send_body(mock, body)
    assert response.status == 413 and f"{MAX_JSON_VALUES:,} JSON values" in response.error["message"]


def test_brackets_and_commas_in_text_are_not_values(mock):
    assert send_completion_request(mock, prompt='[{\\",' * MAX_JSON_VALUES).status == 200


@pytest.mark.parametrize(("depth", "expected_status"), [(MAX_JSON_DEPTH, 200), (MAX_JSON_DEPTH + 1, 400)])
@pytest.mark.parametrize(
    ("template", "template_depth"),
    [
        (b'{"model":"shannon-3","messages":[{"role":"user"}],"tools":[{"parameters":%b}]}', 3),
        (b'{"model":"shannon-3","messages":[{"role":"user","content":[{"input":%b}]}]}', 5),
    ],
)
def test_nesting_limit_is_exact(mock, template, template_depth, depth, expected_status):
    nested_arrays = b"[" * (depth - template_depth) + b"]" * (depth - template_depth)
    assert send_body(mock, template % nested_arrays).status == expected_status
