"""`vars` and `${name}`."""

import json

import pytest

from shannon_mock import InvalidInput
from support.http import call_control_api, send_completion_request
from support.sdks import create_sdk_clients

REFUND_SCENARIO = r"""
vars:
  order_id: {from: history, regex: 'A\d+'}
  ticket_id: {result: create_ticket, path: ticket.id}
turns:
  - reply: {call: create_ticket, args: {order_id: "${order_id}"}}
  - expect: {output: "${order_id}"}
    reply: {call: issue_refund, args: {ticket_id: "${ticket_id}"}}
  - reply: Refunded ${ticket_id}.
"""
JSON_PROMPT = '{"n": 7, "price": 19.90, "ok": true, "none": null, "tags": ["a\\"b"], "text": "${n} $${n}"}'
JSON_VARIABLES = {name: {"from": "user", "path": name} for name in json.loads(JSON_PROMPT)}


def test_run_time_id_reaches_next_call_in_every_format(mock, tmp_path):
    path = tmp_path / "refund.yaml"
    path.write_text(REFUND_SCENARIO)
    mock.use(path)
    for ticket_id, client in enumerate(create_sdk_clients(mock)):
        client.send_message("Refund order A1042")
        client.send_tool_results(json.dumps({"ticket": {"id": ticket_id, "order": "A1042"}}))
        assert client.send_tool_results("done").text == f"Refunded {ticket_id}."
        calls = [request.reply.calls[0].arguments for request in mock.requests[-3:-1]]
        assert calls == ['{"order_id":"A1042"}', f'{{"ticket_id":{ticket_id}}}']
    assert mock.unplayed == []


def test_uploaded_scenario_has_variables(mock):
    scenario = {"vars": {"name": {"from": "user", "regex": r"I am (\w+)"}}, "reply": "Hi ${name}"}
    assert call_control_api(mock, "PUT", "scenarios/greet", scenario).status < 300
    send_completion_request(mock, prompt="I am Ada", scenario="greet")
    assert mock.requests[-1].reply.text == "Hi Ada"


@pytest.mark.parametrize(
    ("reply", "expected_text"),
    [
        ("${n} ${price} ${ok} ${none} ${tags}", '7 19.90 true null ["a\\"b"]'),
        ("${text}", "${n} $${n}"),
        ("$${n} costs $5 {{n}}", "${n} costs $5 {{n}}"),
        ({"say": ["${n}", "!"], "repeat": 2}, "7!7!"),
        ({"say": "${tags}"}, '["a\\"b"]'),
        ({"json": "${tags}"}, '["a\\"b"]'),
        ({"json": {"k${n}": ["${n}", "#${n}", "${none}", "$${n}"]}}, '{"k7":[7,"#7",null,"${n}"]}'),
    ],
)
def test_value_is_substituted_once_with_its_type(mock, reply, expected_text):
    mock.use({"vars": JSON_VARIABLES, "reply": [{"think": "${n}"}, reply]})
    send_completion_request(mock, prompt=JSON_PROMPT)
    assert (mock.requests[-1].reply.thinking, mock.requests[-1].reply.text) == ("7", expected_text)


def test_text_without_vars_stays_as_typed(mock):
    mock.reply("{{id}} ${price} $${x}")
    send_completion_request(mock)
    assert mock.requests[-1].reply.text == "{{id}} ${price} $${x}"


def test_value_is_literal_text_in_regex_and_typed_in_body(mock):
    variables = {"code": {"from": "user", "regex": r"^\S+"}, "seed": {"from": "system", "path": "seed"}}
    matcher = {"user": {"regex": " ${code}$"}, "body": {"seed": "${seed}"}}
    mock.use({"vars": variables, "rules": [{"when": matcher, "reply": "yes"}], "reply": "no"})
    for prompt, seed in [("a.( a.(", 1), ("a.c abc", 1), ("a a", "1")]:
        messages = [{"role": "system", "content": '{"seed": 1}'}, {"role": "user", "content": prompt}]
        send_completion_request(mock, prompt=messages, seed=seed)
    assert [request.reply.text for request in mock.requests] == ["yes", "no", "no"]


def test_plain_condition_guards_condition_with_variable(mock):
    rule = {"when": {"output": "${id}", "result": "lookup"}, "reply": "yes"}
    mock.use({"vars": {"id": {"result": "lookup"}}, "rules": [rule]})
    message = send_completion_request(mock).error["message"]
    assert "expected a result of the tool 'lookup', but got none" in message
    assert "could not be tested, because ${id} has no value" in message


@pytest.mark.parametrize(
    ("variable", "expected_cause"),
    [
        ({"from": "user", "regex": "B1"}, "the regex 'B1' does not match the user text, which is '[1]'"),
        ({"from": "user", "path": "a"}, "the path 'a' is not in the user text, which is '[1]'"),
        ({"from": "system", "path": "a"}, "path needs JSON, but the system text is 'Be brief'"),
        ({"from": "output"}, "the request has no output text"),
        ({"result": "lookup"}, "the conversation has no result of 'lookup'"),
    ],
)
def test_missing_value_shows_what_was_searched(mock, variable, expected_cause):
    mock.use({"vars": {"id": variable}, "reply": "${id}"})
    messages = [{"role": "system", "content": "Be brief"}, {"role": "user", "content": "[1]"}]
    error = send_completion_request(mock, prompt=messages).error
    assert error["type"] == "mock_error"
    assert f"scenario.reply: ${{id}} has no value: {expected_cause}" in error["message"]


@pytest.mark.parametrize(
    ("variable", "reply", "expected_message"),
    [
        ({"from": "user"}, "${ordr}", "unknown variable 'ordr'; did you mean 'order'?"),
        ({"from": "user"}, {"json": ["${order"]}, "'${order' has no closing brace"),
        ({"path": "a"}, "${order}", "specify exactly one of from and result"),
        ({"from": "user", "regex": "("}, "${order}", "not a valid regular expression"),
    ],
)
def test_invalid_variable_is_one_load_error(mock, variable, reply, expected_message):
    with pytest.raises(InvalidInput) as error_info:
        mock.use({"vars": {"order": variable}, "reply": reply})
    [message] = error_info.value.mistakes
    assert expected_message in message


@pytest.mark.parametrize("reply", ["${all}" * 20, {"say": "${all}", "repeat": 20}])
def test_substitution_past_size_limit_is_refused(mock, reply):
    mock.use({"vars": {"all": {"from": "user"}}, "reply": reply})
    assert "16,777,216 characters" in send_completion_request(mock, prompt="x" * 10**6).error["message"]
