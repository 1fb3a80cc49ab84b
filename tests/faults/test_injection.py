"""How a fault is selected for a request, and faults that a user defines."""

import pytest

from shannon_mock import InvalidInput, MockServer
from support.http import send_completion_request


def list_statuses(mock, count, **options):
    return [send_completion_request(mock, **options).status for _ in range(count)]


def get_text(response):
    return response.json["choices"][0]["message"]["content"]


def test_numbered_injections_count_each_account_apart(mock):
    mock.use({"reply": "Hi", "inject": {"fault": "overloaded", "request": 2, "times": 2}})
    assert list_statuses(mock, 4, key="sk-first") == [200, 503, 503, 200]
    assert list_statuses(mock, 2, key="sk-second") == [200, 503]


def test_next_request_injections_queue_and_yield_to_numbered_ones(mock):
    mock.reply("Hi")
    mock.inject_fault("overloaded")
    mock.inject_fault("server-error")
    mock.inject_fault("bad-request", request=1)
    assert list_statuses(mock, 4) == [400, 503, 500, 200]
    assert [record.fault for record in mock.requests] == ["bad-request", "overloaded", "server-error", None]


def test_retry_gets_the_reply_that_the_fault_broke(mock):
    mock.use({"sequence": ["First reply", "Second reply", "Third reply"]})
    mock.inject_fault("token-limit")
    mock.inject_fault("escaped-unicode")
    texts = [get_text(send_completion_request(mock)) for _ in range(3)]
    assert texts == ["First", "First reply", "Second reply"]


def test_unknown_name_in_the_header_is_a_mock_error(mock):
    response = send_completion_request(mock, headers={"x-mock-fault": "overlaoded"})
    assert response.error["type"] == "mock_error" and "did you mean 'overloaded'" in response.error["message"]


def test_rates_are_seeded():
    def sample_statuses(seed):
        with MockServer("hello", seed=seed, fault_rates={"overloaded": 0.5, "server-error": 0.2}) as mock:
            return list_statuses(mock, 100)

    statuses = sample_statuses(seed=1)
    assert statuses == sample_statuses(seed=1) != sample_statuses(seed=2)
    assert 35 <= statuses.count(503) <= 65 and 8 <= statuses.count(500) <= 32


def test_rates_above_one_are_refused():
    with pytest.raises(InvalidInput, match=r"add up to 1\.2"):
        MockServer(fault_rates={"overloaded": 0.6, "server-error": 0.6})


def test_custom_fault_wraps_the_original():
    fault = {"class": "model", "reply": ["```\n", {"original": "all"}, "\n```"]}
    with MockServer({"reply": {"json": [1]}}, faults={"fenced": fault}) as mock:
        assert get_text(send_completion_request(mock, headers={"x-mock-fault": "fenced"})) == "```\n[1]\n```"


@pytest.mark.parametrize(
    ("faults", "expected_message"),
    [
        ({"../x": {"class": "model", "reply": "Hi"}}, "lowercase letters"),
        ({"valid": {"class": "model", "reply": "Hi"}}, "name of a fault class"),
        ({"x": {"reply": "Hi"}}, "'class' is missing"),
        ({"x": {"class": "model", "reply": {"original": "half"}}}, "unknown part"),
        ({"x": {"class": "model", "reply": [{"drop": "close"}, {"original": "all"}]}}, "can never play"),
        ({"x": {"class": "model", "reply": {"hold": "x"}}}, "cannot hold or forward"),
        ({"x": {"class": "valid", "reply": "Hi", "extra_field": {"text": "ab", "repeat": 10**9}}}, "up to"),
    ],
)
def test_invalid_custom_fault(faults, expected_message):
    with pytest.raises(InvalidInput, match=expected_message):
        MockServer(faults=faults)
