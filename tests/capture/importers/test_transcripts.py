"""Import of message lists and request bodies."""

import json

import pytest

from support.capture import import_capture, parse_scenario_yaml, upload_scenario
from support.http import send_completion_request
from support.imports import (
    FRUIT_MESSAGES,
    create_client,
    encode_json_lines,
    get_import_error,
    import_with_notes,
)
from support.sdks import SDK_CLIENTS

FRUIT_TURNS = [{"reply": "Pear"}, {"reply": "Plum"}]
CONTAINERS = {
    "list": json.dumps(FRUIT_MESSAGES, indent=2).encode(),
    "request body": json.dumps({"model": "m", "messages": FRUIT_MESSAGES, "max_tokens": 1}).encode(),
    "Responses request body": json.dumps({"model": "m", "input": FRUIT_MESSAGES}).encode(),
    "JSON Lines": encode_json_lines(FRUIT_MESSAGES),
    "UTF-16 with CRLF": encode_json_lines(FRUIT_MESSAGES).decode().replace("\n", "\r\n").encode("utf-16"),
}


@pytest.mark.parametrize("options", [(), ("--api", "chat")])
@pytest.mark.parametrize("container", CONTAINERS)
def test_assistant_messages_become_turns(container, options):
    scenario_yaml, notes = import_with_notes(CONTAINERS[container], *options)
    assert (parse_scenario_yaml(scenario_yaml), notes) == ({"any_model": True, "turns": FRUIT_TURNS}, "")


@pytest.mark.parametrize("api", SDK_CLIENTS)
def test_history_of_sdk_tool_loop_replays(mock, api):
    def run_tool_loop(client):
        results = [client.send_message("Weather?"), client.send_tool_results("21")]
        return [(result.text, result.calls) for result in results]

    turns = [
        {"reply": ["Let me see.", {"call": "get_weather", "args": {"city": "Málaga"}}]},
        {"reply": "Warm."},
    ]
    original_client = create_client(mock, json.dumps({"turns": turns}), api)
    expected_results = run_tool_loop(original_client)
    transcript = json.dumps(original_client.history, default=lambda block: block.model_dump(warnings=False))
    assert run_tool_loop(create_client(mock, import_capture(transcript))) == expected_results


def test_each_of_several_transcripts_answers_its_own_prompts(mock):
    vegetable_messages = [
        {"role": "user", "content": "Name a vegetable"},
        {"role": "assistant", "content": "Leek"},
    ]
    upload_scenario(
        mock,
        import_capture(encode_json_lines([{"messages": FRUIT_MESSAGES}, {"messages": vegetable_messages}])),
    )
    responses = [
        send_completion_request(mock, prompt=prompt, temperature=0)
        for prompt in (FRUIT_MESSAGES[:3], vegetable_messages[:1], FRUIT_MESSAGES[:1])
    ]
    assert [response.json["choices"][0]["message"]["content"] for response in responses] == [
        "Plum",
        "Leek",
        "Pear",
    ]


def test_thinking_is_kept_and_unsupported_content_is_reported():
    blocks = [
        {"type": "thinking", "thinking": "Hm."},
        {"type": "server_tool_use"},
        {"type": "text", "text": "Pear"},
    ]
    scenario_yaml, notes = import_with_notes(
        json.dumps([FRUIT_MESSAGES[0], {"role": "assistant", "content": blocks}])
    )
    assert parse_scenario_yaml(scenario_yaml)["reply"] == [{"think": "Hm."}, {"say": "Pear"}]
    assert "message 2: content of type 'server_tool_use' has no step" in notes


@pytest.mark.parametrize(
    ("transcript", "message"),
    [
        (json.dumps(FRUIT_MESSAGES[:1]).encode(), "a request with no assistant message"),
        (json.dumps([{"role": "human"}, *FRUIT_MESSAGES]).encode(), "the role 'human' is not one of"),
        (CONTAINERS["list"].replace(b"Pear", b"Pi\xf1a"), "line 8 is not UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_transcript_reports_cause(transcript, message):
    assert message in get_import_error(transcript)
