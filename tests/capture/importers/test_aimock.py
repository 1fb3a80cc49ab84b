"""Import of aimock fixture files."""

import json

import openai
import pytest

from support.capture import import_capture, parse_scenario_yaml, upload_scenario
from support.http import read_raw_response, send_completion_request
from support.imports import create_client, get_import_error, import_with_notes

CALL = {"toolCalls": [{"name": "get_weather", "arguments": {"city": "Oslo"}, "id": "call_1"}]}


def make_fixture(response, options=None, **match):
    response = {"content": response} if isinstance(response, str) else response
    return {"match": match, "response": response, **(options or {})}


def dump_fixtures(*fixtures):
    return json.dumps({"fixtures": fixtures})


def get_reply_text(mock, prompt, **fields):
    return send_completion_request(mock, prompt=prompt, **fields).json["choices"][0]["message"]["content"]


def test_user_message_is_case_sensitive_substring(mock):
    fixtures = dump_fixtures(
        make_fixture("Pear", userMessage="fruit"),
        make_fixture("Yes", userMessage="AI (a.*)?"),
        make_fixture("Other"),
    )
    scenario_yaml, notes = import_with_notes(fixtures)
    upload_scenario(mock, scenario_yaml)
    prompts = ["Name a fruit", "An AI (a.*)?", "An ai (a.*)?", "AI"]
    assert ([get_reply_text(mock, prompt) for prompt in prompts], notes) == (
        ["Pear", "Yes", "Other", "Other"],
        "",
    )


def test_system_model_and_context_conditions(mock):
    upload_scenario(
        mock,
        import_capture(
            dump_fixtures(
                make_fixture("System", systemMessage=["brief", "kind"]),
                make_fixture("Model", model="other"),
                make_fixture("Context", context="suite"),
                make_fixture("Default"),
            )
        ),
    )
    user_message = {"role": "user", "content": "Hi"}
    assert [
        get_reply_text(mock, [{"role": "system", "content": "Be kind\nand brief"}, user_message]),
        get_reply_text(mock, [{"role": "system", "content": "Be kind"}, user_message]),
        get_reply_text(mock, "Hi", model="other-2027"),
        get_reply_text(mock, "Hi", model="other-mini"),
        get_reply_text(mock, "Hi", headers={"X-AIMock-Context": "suite"}),
    ] == ["System", "Default", "Model", "Default", "Context"]


@pytest.mark.parametrize(
    ("call_match", "answer_match"),
    [
        ({}, {"toolCallId": "call_1"}),
        ({}, {"toolResultContains": "21"}),
        ({"hasToolResult": False}, {"userMessage": "weather"}),
        ({"hasToolResult": False}, {"userMessage": "weather", "hasToolResult": True}),
        ({"sequenceIndex": 0}, {"userMessage": "weather", "sequenceIndex": 1}),
        ({"turnIndex": 0}, {"userMessage": "weather", "turnIndex": 1}),
    ],
    ids=str,
)
def test_tool_loop(mock, call_match, answer_match):
    fixtures = dump_fixtures(
        make_fixture(CALL, userMessage="weather", **call_match),
        make_fixture("Warm", **answer_match),
        make_fixture("Bye", userMessage="Thanks"),
    )
    client = create_client(mock, import_capture(fixtures))
    assert client.send_message("The weather?").calls == [("get_weather", {"city": "Oslo"})]
    assert [client.send_tool_results("21").text, client.send_message("Thanks").text] == ["Warm", "Bye"]


def test_sequence_with_error_ends_in_fixture_without_index(mock):
    error = {"error": {"message": "Slow down", "type": "rate_limit_error"}, "status": 429, "retryAfter": 2}
    fixtures = dump_fixtures(
        make_fixture("Second", userMessage="Hi", sequenceIndex=1),
        make_fixture(error, userMessage="Hi", sequenceIndex=0),
        make_fixture("Later", userMessage="Hi"),
    )
    client = create_client(mock, import_capture(fixtures))
    with pytest.raises(openai.RateLimitError, match="Slow down") as caught:
        client.send_message("Hi")
    assert caught.value.response.headers["retry-after"] == "2"
    assert [client.send_message("Hi").text for _ in range(3)] == ["Second", "Later", "Later"]


def test_response_fields_become_steps():
    response = {
        "content": {"a": 1},
        "reasoning": "Hm",
        "finishReason": "length",
        "usage": {"prompt_tokens": 7},
    }
    fixtures = dump_fixtures(make_fixture(response, {"streamingProfile": {"ttft": 200}}))
    assert parse_scenario_yaml(import_capture(fixtures))["reply"] == [
        {"wait": "200ms"},
        {"think": "Hm"},
        {"say": '{"a":1}'},
        {"finish": "length"},
        {"usage": {"input": 7}},
    ]


def test_truncated_stream_is_dropped_after_its_chunks(mock):
    upload_scenario(
        mock,
        import_capture(dump_fixtures(make_fixture("abcdefgh", {"chunkSize": 2, "truncateAfterChunks": 3}))),
    )
    response = read_raw_response(mock, stream=True)
    assert (response.body.count(b"data:"), b'"cd"' in response.body, response.termination) == (
        3,
        True,
        "fin",
    )


def test_fields_without_equivalent_are_reported():
    _, notes = import_with_notes(
        dump_fixtures(
            make_fixture("A", {"chaos": {"dropRate": 1}}, userMessage="a"),
            make_fixture("B", {"chaos": {"dropRate": 1}}, userMessage="b"),
            make_fixture({"embedding": [0.1]}, inputText="c"),
            make_fixture({"image": {}}, userMessage="d"),
            make_fixture("E", userMessage="a"),
        )
    )
    assert notes.replace("<stdin>: ", "").splitlines() == [
        "fixtures 1, 2: 'chaos' has no equivalent and is ignored",
        "fixture 3: skipped, because 'match.inputText' has no equivalent",
        "fixture 4: skipped, because its response is not text, tool calls or an error",
        "fixture 5: skipped, because an earlier rule has the same conditions",
    ]


def test_key_is_masked_and_its_rule_still_matches(mock):
    key = "sk-proj-Zq81vXw0Pm4Tt7Yb2Nc5Lk93Hs6Dg0Fa"
    scenario_yaml, notes = import_with_notes(
        dump_fixtures(make_fixture(f"Use {key}", userMessage=f"Is {key} valid"))
    )
    assert key[8:] not in scenario_yaml
    assert "fixture 1: masked" in notes
    upload_scenario(mock, scenario_yaml)
    assert get_reply_text(mock, f"Is {key} valid?").startswith("Use *")


def test_file_without_chat_fixture_is_refused():
    assert "no fixture for a chat request" in get_import_error(
        dump_fixtures(make_fixture("A", endpoint="image"))
    )
