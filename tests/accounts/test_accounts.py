"""The ledger, the rate limiter, the concurrency limiter and the account registry."""

from contextlib import ExitStack

import pytest

from shannon_mock import MockServer
from shannon_mock.accounts import registry
from support.http import (
    APIS,
    call_control_api,
    read_until,
    send_completion_request,
    send_raw_request,
    wait_until,
)

ONE_DOLLAR_PER_TOKEN = {"models": {"shannon-3": {"input": 1_000_000, "output": 1_000_000}}}


@pytest.fixture
def priced_mock():
    """A server on which each token costs 1 USD. The prompt "Hi" has 1 token and the reply has 2."""
    with MockServer({"reply": "12345678"}, **ONE_DOLLAR_PER_TOKEN) as mock:
        yield mock


def test_quota_is_spent_before_credit_and_refills_at_midnight(priced_mock):
    priced_mock.clock.advance(86400 - priced_mock.clock.now() % 86400)
    priced_mock.account(quota=4, credit=10)
    assert [send_completion_request(priced_mock, max_tokens=2).status for _ in range(2)] == [200, 200]
    state = priced_mock.account()
    assert (state.quota, state.credit, state.spent, state.reserved) == (0, 8, 6, 0)
    priced_mock.clock.advance(86000)
    assert priced_mock.account().quota == 0
    priced_mock.clock.advance(400)
    assert (priced_mock.account().quota, priced_mock.account().credit) == (4, 8)


def test_open_reservations_reduce_available_balance(priced_mock):
    priced_mock.account(quota=0, credit=10)
    assert send_completion_request(priced_mock, max_tokens=11).status == 429
    with send_raw_request(priced_mock, scenario="stall", stream=True, max_tokens=6) as connection:
        read_until(connection, b"about")
        assert priced_mock.account().reserved == 6
        assert send_completion_request(priced_mock, max_tokens=5).status == 429
        assert send_completion_request(priced_mock, max_tokens=4).status == 200


def test_balance_never_becomes_negative(priced_mock):
    priced_mock.account(quota=0, credit=2)
    assert send_completion_request(priced_mock, prompt="x" * 400, max_tokens=2).status == 200
    assert (priced_mock.account().credit, priced_mock.requests[0].cost) == (0, 2)


@pytest.mark.parametrize("api", APIS)
def test_http_error_is_free_and_failed_stream_is_charged_for_sent_output(priced_mock, api):
    priced_mock.reply(["12345678", {"error": "server_error"}])
    assert send_completion_request(priced_mock, api).status == 500
    assert send_completion_request(priced_mock, api, stream=True).status == 200
    assert [record.cost for record in priced_mock.requests] == [0, 3]


def test_disconnect_releases_slot_and_reservation_and_charges_sent_output(priced_mock):
    priced_mock.reply(["1234", {"wait": "forever"}, "never sent"])
    # Reading stays paused after a large body, which could hide the disconnect.
    with send_raw_request(priced_mock, stream=True, padding="x" * 300_000) as connection:
        read_until(connection, b"1234")
    wait_until(lambda: priced_mock.account().running == 0)
    [record] = priced_mock.requests
    assert (record.outcome, record.cost, record.reply.text) == ("abandoned", 2, "1234")
    assert priced_mock.account().reserved == 0


def test_request_over_flood_limit_is_rejected_until_window_slides(mock):
    mock.use("hello")
    assert send_completion_request(mock).status == 200
    mock.clock.advance(20)
    assert {send_completion_request(mock).status for _ in range(119)} == {200}
    rejected = send_completion_request(mock)
    assert rejected.status == 429 and "120" in rejected.error["message"]
    assert 1 <= int(rejected.headers["retry-after"]) <= 40
    assert send_completion_request(mock, key="another").status == 200
    mock.clock.advance(int(rejected.headers["retry-after"]))
    assert [send_completion_request(mock).status for _ in range(2)] == [200, 429]


def test_queue_is_fifo_and_drops_disconnected_requests(mock):
    mock.account(parallel=1)
    mock.use({"sequence": [["first", {"wait": "forever"}], "second", "third"]})
    with ExitStack() as stack:
        running = stack.enter_context(send_raw_request(mock, stream=True))
        read_until(running, b"first")
        waiting = []
        for queued_count in (1, 2, 3):
            waiting.append(stack.enter_context(send_raw_request(mock)))
            wait_until(lambda expected=queued_count: mock.account().queued == expected)
        waiting[0].close()
        wait_until(lambda: mock.account().queued == 2)
        running.close()
        assert b"second" in read_until(waiting[1], b"usage") and b"third" in read_until(waiting[2], b"usage")
    assert (mock.requests[1].outcome, mock.requests[1].cost) == ("abandoned", 0)


def test_scenario_balance_is_separate_and_accepts_credit(mock):
    assert send_completion_request(mock, scenario="exhausted-balance").status == 429
    assert mock.account(mock.api_key, credit=1).balance_of == "exhausted-balance"
    assert send_completion_request(mock, scenario="exhausted-balance").status == 200
    assert send_completion_request(mock, scenario="exhausted-balance", key="another").status == 429
    assert send_completion_request(mock, scenario="flood-limit").headers["retry-after"] == "60"
    send_completion_request(mock, scenario="exhausted-balance-402")
    assert (mock.account().balance_of, mock.account().spent, mock.account().credit) == (None, 0, "unlimited")


def test_declared_account_accepts_all_its_keys_and_rejects_others():
    declared = {"alice": {"keys": ["sk-a", "sk-b"], "credit": 0.5, "scenario": "hello"}}
    with MockServer(accounts=declared) as mock:
        responses = [send_completion_request(mock, key=key) for key in ("sk-a", "sk-b", "sk-c")]
        assert [response.status for response in responses] == [200, 200, 401]
        assert responses[0].headers["x-mock-scenario"] == "hello"
        state = mock.account("alice")
        assert (state.quota, state.flood_used, state.credit + state.spent) == (0, 2, 0.5)


def test_scenario_limits_override_no_limits():
    with MockServer(no_limits=True, account={"flood_limit": 0}) as mock:
        assert send_completion_request(mock).status == 200
        assert send_completion_request(mock, scenario="flood-limit").status == 429


def test_scripted_retry_after_overrides_fast_retries(mock):
    assert send_completion_request(mock, scenario="flood-limit").headers["retry-after-ms"] == "1"
    assert send_completion_request(mock, model="?").headers["retry-after-ms"] is None
    mock.reply({"error": "overloaded", "retry_after": 3})
    assert send_completion_request(mock).headers["retry-after"] == "3"
    assert send_completion_request(mock).headers["retry-after-ms"] is None
    with MockServer("flaky", fast_retries=False) as slow_retry_mock:
        assert send_completion_request(slow_retry_mock).headers["retry-after-ms"] is None


def test_other_keys_never_change_an_account():
    with MockServer({"sequence": ["one", "two", "three"]}, account={"flood_limit": 3}) as mock:
        for _ in range(2):
            send_completion_request(mock)
        expected_state = mock.account(mock.api_key)
        mock._call_with_state(
            lambda state: [state.accounts.authenticate(b"key-%d" % index) for index in range(10_001)]
        )
        assert mock.account(mock.api_key) == expected_state and expected_state.spent > 0
        assert send_completion_request(mock).json["choices"][0]["message"]["content"] == "three"
        assert send_completion_request(mock).status == 429


def test_scenario_balance_is_replaced_only_if_its_limits_change(mock):
    call_control_api(mock, "PUT", "scenarios/paid", {"account": {"credit": 0}, "reply": "One"})
    call_control_api(mock, "PATCH", "accounts/k?scenario=paid", {"credit": 5})
    call_control_api(mock, "PUT", "scenarios/paid", {"account": {"credit": 0}, "reply": "Two"})
    assert send_completion_request(mock, key="k", scenario="paid").status == 200
    call_control_api(mock, "PUT", "scenarios/paid", {"account": {"credit": 0.001}, "reply": "Two"})
    assert send_completion_request(mock, key="k", scenario="paid").status == 429


def test_new_keys_are_rejected_at_max_accounts(mock, monkeypatch):
    monkeypatch.setattr(registry, "MAX_ACCOUNTS", 2)
    assert [send_completion_request(mock, key=key).status for key in "abca"] == [200, 200, 400, 200]
