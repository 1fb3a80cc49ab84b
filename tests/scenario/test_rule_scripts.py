"""`turns` inside a rule."""

from support.http import send_completion_request
from support.sdks import create_sdk_clients

REFUND_TURNS = [
    {"reply": {"call": "issue_refund"}},
    {"expect": {"result": "issue_refund"}, "reply": "Refunded."},
]
HANDOFF_MESSAGES = [
    {"role": "system", "content": "You handle refunds"},
    {"role": "user", "content": "Refund A1"},
    {"role": "assistant", "content": "Let me see."},
    {"role": "user", "content": "Please"},
]


def build_call_messages(name):
    call = {"id": name, "type": "function", "function": {"name": name, "arguments": "{}"}}
    return [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": name, "content": "ok"},
    ]


def test_script_starts_where_user_condition_matches_in_every_format(mock):
    filler_rules = [{"when": {"user": f"filler {number}"}, "reply": "filler"} for number in range(10)]
    mock.use(
        {"rules": [*filler_rules, {"when": {"user": "refund"}, "turns": REFUND_TURNS}], "reply": "Other."}
    )
    for client in create_sdk_clients(mock):
        for _ in range(2):
            assert client.send_message("Hi").text == "Other."
            assert client.send_message("Refund it").calls[0][0] == "issue_refund"
            assert client.send_tool_results("ok").text == "Refunded."


def test_script_starts_after_handoff(mock):
    mock.use({"rules": [{"when": {"system": "refunds"}, "turns": REFUND_TURNS}]})
    messages = HANDOFF_MESSAGES + build_call_messages("transfer_to_refunds")
    send_completion_request(mock, prompt=messages)
    messages += build_call_messages("issue_refund")
    send_completion_request(mock, prompt=messages)
    assert mock.requests[0].reply.calls[0].name == "issue_refund"
    assert mock.requests[1].reply.text == "Refunded."
    message = send_completion_request(mock, prompt=messages + HANDOFF_MESSAGES[2:]).error["message"]
    assert "It is turn 3, and the script of the rule at scenario.rules[0].when ends at turn 2." in message


def test_expected_result_marks_start_of_script(mock):
    turns = [{"expect": {"result": "transfer"}, "reply": lambda _: "One."}, {"reply": "Two."}]
    mock.use(
        {"rules": [{"when": {"system": "refunds"}, "turns": turns, "reply": "Outside."}], "reply": "No."}
    )
    messages = []
    for new_messages in (HANDOFF_MESSAGES, build_call_messages("transfer"), *[HANDOFF_MESSAGES[2:]] * 2):
        messages += new_messages
        send_completion_request(mock, prompt=messages)
    assert [request.reply.text for request in mock.requests] == ["Outside.", "One.", "Two.", "Outside."]


def test_failed_expectation_in_rule_is_mock_error(mock):
    mock.use({"rules": [{"when": {"system": "refunds"}, "turns": REFUND_TURNS}], "reply": "Other."})
    message = send_completion_request(mock, prompt=HANDOFF_MESSAGES).error["message"]
    assert "turn 2 expected a result of the tool 'issue_refund', but got none" in message
