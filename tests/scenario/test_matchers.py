"""Combined matchers, `body`, `output_schema` and `digest`, and the forms of text."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from shannon_mock import InvalidInput
from shannon_mock.scenario import regex_matcher
from support.http import APIS, send_completion_request, wait_until

OUTPUT_SCHEMA = {"type": "object", "title": "Invoice"}
OUTPUT_SCHEMA_FIELDS = {
    "chat": {
        "response_format": {"type": "json_schema", "json_schema": {"name": "a", "schema": OUTPUT_SCHEMA}}
    },
    "responses": {"text": {"format": {"type": "json_schema", "name": "a", "schema": OUTPUT_SCHEMA}}},
    "messages": {"output_config": {"format": {"type": "json_schema", "schema": OUTPUT_SCHEMA}}},
}
BODY_FIELDS = {"temperature": 1.0, "metadata": {"tier": "xhigh", "tags": ["a", "b"], "token": "hunter2"}}


def get_mismatch(mock, matcher, api="chat", prompt="Refund my order", **options):
    """Return the error message for a request that `matcher` rejects, or None if it matches."""
    mock.use({"rules": [{"when": matcher, "reply": "matched"}]})
    response = send_completion_request(mock, api, prompt, **options)
    return None if response.status == 200 else response.error["message"]


@pytest.mark.parametrize(
    "matcher",
    [
        {"user": ["refund", {"regex": "order$"}]},
        {"not": {"user": "refund", "stream": True}},
        {"any": [{"user": "cancel"}, {"not": {"tool": True}}]},
        {"body": {"temperature": 1, "metadata.tags": ["a", "b"], "absent": None}},
        {"body": [{"metadata.tags.*": "b"}, {"metadata.tier": {"contains": "HIGH"}}]},
        {"output_schema": False},
    ],
)
def test_matcher_holds_in_every_format(mock, matcher):
    assert [get_mismatch(mock, matcher, api, **BODY_FIELDS) for api in APIS] == [None] * 3


@pytest.mark.parametrize(
    ("matcher", "expected_message"),
    [
        ({"user": ["refund", "now"]}, "expected user to contain 'now', but got 'Refund my order'."),
        ({"not": [{"user": "cancel"}, {"user": "order"}]}, "did not expect user to contain 'order'."),
        (
            {"any": [{"stream": True}, {"tool": "a"}]},
            "(expected stream to be true, but got false) or (expected the tool 'a' to be offered",
        ),
        ({"body": {"temperature": True}}, "expected body temperature to be true, but got 1.0."),
        ({"body": {"metadata.tier": "high"}}, 'metadata.tier to be "high", but got "xhigh".'),
        ({"body": {"metadata": {}}}, '"token":"..."}'),
        ({"body": {"seed": {"regex": ""}}}, "expected body seed to match '', but got none."),
        ({"output_schema": "Invoice"}, "expected the output schema 'Invoice', but got none."),
        ({"digest": {"system": "0123456789ab"}}, "the digest of system to be 0123456789ab, but got none."),
    ],
)
def test_mismatch_is_described(mock, matcher, expected_message):
    assert expected_message in get_mismatch(mock, matcher, **BODY_FIELDS)


@pytest.mark.parametrize("api", APIS)
def test_output_schema_matches_by_title(mock, api):
    fields = OUTPUT_SCHEMA_FIELDS[api]
    assert get_mismatch(mock, {"output_schema": ["Invoice", True]}, api, **fields) is None
    assert "'Invoice'" in get_mismatch(mock, {"output_schema": "Receipt"}, api, **fields)


def test_digest_from_mismatch_message_selects_indexed_rule(mock):
    message = get_mismatch(mock, {"user": "refund", "digest": {"messages": "00"}})
    assert "for 'refund'" in message
    digests = [*(f"{number:012}" for number in range(20)), re.search(r"but got (\w+)", message)[1]]
    mock.use({"rules": [{"when": {"digest": {"messages": digest}}, "reply": digest} for digest in digests]})
    send_completion_request(mock, "messages", "Refund my order")
    assert mock.requests[-1].reply.text == digests[-1]


def test_key_header_matches_and_is_never_shown(mock):
    matcher = {"header": {"X-Api-Key": "tenant-a"}}
    assert get_mismatch(mock, matcher, headers={"x-api-key": "tenant-a"}) is None
    assert "tenant-" not in get_mismatch(mock, matcher, headers={"x-api-key": "tenant-b"})
    assert "tenant-" not in get_mismatch(mock, {"not": matcher}, headers={"x-api-key": "tenant-a"})


@pytest.mark.parametrize(
    "text_form",
    [
        "|\n        Hi\n        there",
        "\n        equals: |\n          Hi\n          there",
        "\n        regex: |\n          ^Hi$\\nthere",
        r'{regex: "\bHi\b\nthere"}',
    ],
)
def test_text_form_matches_any_line_ending(mock, tmp_path, text_form):
    path = tmp_path / "lines.yaml"
    filler_rules = "  - {when: {user: filler}, reply: no}\n" * 10
    text_form = text_form.replace("^", "(?m)^")
    path.write_text(f"reply: no\nrules:\n{filler_rules}  - reply: yes\n    when:\n      user: {text_form}\n")
    mock.use(path)
    for prompt in ("Hi\nthere", "Hi\nthere\n", "Hi\r\nthere\r\n", "High\nthere"):
        send_completion_request(mock, prompt=prompt)
    assert [request.reply.text for request in mock.requests] == ["yes", "yes", "yes", "no"]


@pytest.mark.parametrize(
    ("matcher", "expected_message"),
    [
        ({"api": ["chat", "messages"]}, "use any for alternatives"),
        ({"user": []}, "at least one entry"),
        ({"not": {}}, "this matcher is empty"),
        ({"any": [{"usr": "a"}]}, "did you mean 'user'"),
        ({"body": {"a[0]": 1}}, "not a dotted path"),
        ({"digest": {"messages": "xyz"}}, "not a digest"),
    ],
)
def test_invalid_matcher_is_load_error(mock, matcher, expected_message):
    with pytest.raises(InvalidInput, match=expected_message):
        get_mismatch(mock, matcher)


@pytest.mark.parametrize("is_variable", [False, True])
def test_backtracking_regex_does_not_stall_other_requests(mock, monkeypatch, is_variable):
    monkeypatch.setattr(regex_matcher, "MAX_MATCH_SECONDS", 0.7)
    regex = "^(a|aa)+$"
    if is_variable:
        mock.use({"vars": {"run": {"from": "user", "regex": regex}}, "reply": "${run}"})
    else:
        mock.use({"rules": [{"when": {"user": {"regex": regex}}, "reply": "yes"}]})
    assert send_completion_request(mock, prompt="a").status == 200
    with ThreadPoolExecutor() as executor:
        slow_response = executor.submit(send_completion_request, mock, prompt="a" * 80 + "!")
        wait_until(lambda: len(mock.requests) == 2)
        assert send_completion_request(mock, prompt="a").status == 200
        assert [request.outcome for request in mock.requests[1:]] == ["open", "complete"]
        assert "took over 0.7 s" in slow_response.result().error["message"]
