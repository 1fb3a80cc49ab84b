"""Notes about scripted steps that were dropped, and about calls that the request does not allow."""

import pytest

from support.http import APIS, MAX_TOKENS_FIELDS, send_completion_request

ORDER_SCHEMA = {
    "type": "object",
    "properties": {"order_id": {"type": "string"}, "max_count": {"type": "integer"}},
    "required": ["order_id"],
    "additionalProperties": False,
}
TOOLS = {
    "chat": {"type": "function", "function": {"name": "get_order", "parameters": ORDER_SCHEMA}},
    "responses": {"type": "function", "name": "get_order", "parameters": ORDER_SCHEMA},
    "messages": {"name": "get_order", "input_schema": ORDER_SCHEMA},
}


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    ("step", "summary"),
    [({"error": "overloaded"}, "error overloaded"), ({"call": "save", "args": {}}, "call 'save'")],
)
def test_note_names_step_that_budget_dropped(mock, api, step, summary):
    mock.reply(["word " * 20, step])
    assert send_completion_request(mock, api, **{MAX_TOKENS_FIELDS[api]: 5}).status == 200
    [note] = mock.requests[0].notes
    assert f"{summary} did not play" in note
    assert f"Raise {MAX_TOKENS_FIELDS[api]}, or add a finish step" in note


def test_note_names_step_that_stop_sequence_dropped(mock):
    mock.reply(["One. Two.", {"drop": "reset"}])
    send_completion_request(mock, stop=["Two"])
    assert "drop reset did not play, because the text reached a stop sequence" in mock.requests[0].notes[0]


def test_truncated_text_has_no_note(mock):
    mock.reply("word " * 20)
    send_completion_request(mock, max_tokens=5)
    assert mock.requests[0].notes == []


@pytest.mark.parametrize(
    ("name", "arguments", "expected_problem"),
    [
        ("getorder", {}, "which the request does not offer; did you mean 'get_order'?"),
        ("get_order", {"orderId": "A1"}, "'orderId' is not a parameter; did you mean 'order_id'?"),
        ("get_order", {}, "the required 'order_id' is missing"),
        ("get_order", {"order_id": "A1", "page": 1}, "'page' is not a parameter"),
        ("get_order", {"order_id": 1}, "`type` at '#/properties/order_id' is not satisfied"),
        ("get_order", '{"order_id":', "they are not a JSON object"),
    ],
)
def test_invalid_call_is_note_or_strict_error(mock, name, arguments, expected_problem):
    for api in APIS:
        mock.reply({"call": name, "args": arguments})
        assert send_completion_request(mock, api, tools=[TOOLS[api]]).status == 200
        assert expected_problem in mock.requests[-1].strict_notes[0]
        mock.use({"strict": True, "reply": {"call": name, "args": arguments}})
        assert expected_problem in send_completion_request(mock, api, tools=[TOOLS[api]]).error["message"]


@pytest.mark.parametrize("api", APIS)
def test_valid_calls_pass_strict_check(mock, api):
    steps = [{"call": "get_order", "args": {"order_id": "A1"}}, {"call": "get_order"}]
    mock.use({"strict": True, "reply": steps})
    assert send_completion_request(mock, api, tools=[TOOLS[api]]).status == 200
