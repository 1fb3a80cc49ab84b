"""The checks of a request's history, which `strict` turns into errors."""

import pytest

from shannon_mock import MockServer
from support.http import send_completion_request
from support.sdks import create_sdk_clients

USER = {"role": "user", "content": "Hi"}
ASSISTANT = {"role": "assistant", "content": "Hello."}
REASONING = {"type": "reasoning", "id": "rs_1", "summary": []}
THINK_AND_CALL = [{"think": "Hm, yes."}, {"call": "get_weather", "args": {"city": "Oslo"}}]
SCENARIO = {
    "strict": True,
    "rules": [{"when": {"tool": "get_weather", "result": False}, "reply": THINK_AND_CALL}],
    "reply": [{"think": "Hm."}, "Fine."],
}


@pytest.fixture(scope="module")
def strict_mock():
    with MockServer(SCENARIO) as server:
        yield server


def make_call(api, call_id):
    if api == "chat":
        call = {"id": call_id, "type": "function", "function": {"name": "look", "arguments": "{}"}}
        return {"role": "assistant", "tool_calls": [call]}
    if api == "messages":
        return {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": call_id, "name": "look", "input": {}}],
        }
    return {"type": "function_call", "call_id": call_id, "name": "look", "arguments": "{}"}


def make_result(api, call_id):
    if api == "chat":
        return {"role": "tool", "tool_call_id": call_id, "content": "x"}
    if api == "messages":
        return {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call_id, "content": "x"}]}
    return {"type": "function_call_output", "call_id": call_id, "output": "x"}


def get_problem(mock, api, messages, **fields):
    response = send_completion_request(mock, api, messages, **fields)
    return None if response.status == 200 else response.error["message"]


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_calls_and_results_must_pair(strict_mock, api):
    call, result = make_call(api, "a"), make_result(api, "a")
    assert get_problem(strict_mock, api, [USER, call, result]) is None
    assert "call 'a' to 'look' has no result" in get_problem(strict_mock, api, [USER, call, USER])
    assert "result for 'a' has no call" in get_problem(strict_mock, api, [USER, result])
    assert "id 'a' is repeated" in get_problem(strict_mock, api, [USER, call, result, call, result])


@pytest.mark.parametrize("api", ["chat", "messages"])
def test_result_must_precede_the_next_assistant_turn(strict_mock, api):
    messages = [USER, make_call(api, "a"), USER, ASSISTANT, make_result(api, "a")]
    assert "before the next assistant turn" in get_problem(strict_mock, api, messages)


def test_thinking_must_be_sent_back_unchanged(strict_mock):
    thinking, text = send_completion_request(strict_mock, "messages").json["content"]

    def get_thinking_problem(**changes):
        assistant = {"role": "assistant", "content": [thinking | changes, text]}
        return get_problem(strict_mock, "messages", [USER, assistant, USER])

    assert get_thinking_problem() is None
    assert "was edited" in get_thinking_problem(thinking="Rewritten.")
    assert "never issued" in get_thinking_problem(signature="forged")
    assert "has no signature" in get_thinking_problem(signature="")


def test_reasoning_item_needs_a_following_item(strict_mock):
    for items in ([USER, REASONING, USER], [USER, REASONING]):
        assert "reasoning item 'rs_1' has no message" in get_problem(strict_mock, "responses", items)
    hosted_call = {"type": "web_search_call", "id": "ws_1", "status": "completed"}
    assert get_problem(strict_mock, "responses", [USER, REASONING, hosted_call, ASSISTANT, USER]) is None


def test_named_output_without_a_call_id_needs_no_call(strict_mock):
    output = {"type": "function_call_output", "output": "x"}
    assert get_problem(strict_mock, "responses", [USER, output | {"name": "goal"}]) is None
    assert "has no call" in get_problem(strict_mock, "responses", [USER, output])


def test_stored_responses_are_part_of_the_history(strict_mock):
    tools = [{"type": "function", "name": "get_weather"}]
    response = send_completion_request(strict_mock, "responses", tools=tools).json
    result = make_result("responses", response["output"][-1]["call_id"])
    references = [{"type": "item_reference", "id": item["id"]} for item in response["output"]]
    assert get_problem(strict_mock, "responses", [result], previous_response_id=response["id"]) is None
    assert get_problem(strict_mock, "responses", [USER, *references, result]) is None
    assert "has no result" in get_problem(
        strict_mock, "responses", [USER], previous_response_id=response["id"]
    )
    assert "reasoning item" in get_problem(strict_mock, "responses", [USER, references[0], USER])


def test_sdk_histories_have_no_problems(strict_mock):
    for client in create_sdk_clients(strict_mock):
        assert client.send_message("Weather?").calls
        assert client.send_tool_results("Sunny").text == "Fine."
