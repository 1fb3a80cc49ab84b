"""The routes that list and change accounts."""

import pytest

from shannon_mock import MockServer
from support.http import call_control_api, read_until, send_completion_request, send_raw_request, wait_until


def get_account(mock, key):
    return call_control_api(mock, "GET", f"accounts/{key}").json


def test_change_to_all_accounts_reaches_present_and_future_keys_until_reset(mock):
    send_completion_request(mock, key="present")
    state = call_control_api(mock, "PATCH", "accounts", {"quota": 0, "credit": 0}).json
    assert (state["name"], state["credit"]) == (get_account(mock, "present")["name"], 0)
    assert [send_completion_request(mock, key=key).status for key in ("present", "future")] == [429, 429]
    mock.reset()
    assert send_completion_request(mock, key="after-reset").status == 200


def test_change_to_all_accounts_reaches_only_the_balance_in_force():
    with MockServer("exhausted-balance") as mock:
        call_control_api(mock, "PATCH", "accounts", {"credit": 1})
        assert send_completion_request(mock, key="future").status == 200
        assert send_completion_request(mock, key="future", scenario="flood-limit").status == 429
        assert get_account(mock, "future")["balances"][0]["credit"] == "unlimited"


def test_scenario_for_all_accounts_reaches_a_future_key(mock):
    call_control_api(mock, "PATCH", "accounts", {"scenario": "hello"})
    assert send_completion_request(mock, key="future").headers["x-mock-scenario"] == "hello"
    call_control_api(mock, "PATCH", "accounts", {"scenario": None})
    for key in ("future", "another"):
        assert send_completion_request(mock, key=key).headers["x-mock-scenario"] == "auto"


def test_each_balance_is_listed_and_changed_by_id(mock):
    send_completion_request(mock, key="k", scenario="hello")
    mock.use("exhausted-balance")
    own_balance, scenario_balance = get_account(mock, "k")["balances"]
    assert (own_balance["id"], own_balance["rejection_reason"]) == ("own", None)
    assert "The balance is too low" in scenario_balance["rejection_reason"]
    call_control_api(mock, "PATCH", f"accounts/k?balance={scenario_balance['id']}", {"credit": 5})
    call_control_api(mock, "PATCH", "accounts/k?balance=own", {"quota": 0, "credit": 0})
    assert send_completion_request(mock, key="k").status == 200
    assert send_completion_request(mock, key="k", scenario="hello").status == 429


def test_reading_a_scenario_balance_does_not_fix_its_inherited_limits(mock):
    call_control_api(mock, "GET", "accounts/k?scenario=exhausted-balance")
    mock.account("k", parallel=3)
    assert call_control_api(mock, "GET", "accounts/k?scenario=exhausted-balance").json["parallel"] == 3


@pytest.mark.parametrize(
    ("changes", "expected_text"),
    [
        (
            {"quota": 0, "credit": 0.0135},
            "$0.013500 is available, and the last request must reserve $0.013722",
        ),
        ({"scenario": "flood-limit"}, "The flood limit is 0"),
        ({"flood_limit": 1}, "The flood limit of 1 a minute is reached"),
        ({"scenario": "exhausted-balance-402"}, "answers every request with the error quota_exceeded"),
    ],
)
def test_account_says_why_requests_are_refused(mock, changes, expected_text):
    send_completion_request(mock, key="k")
    assert get_account(mock, "k")["rejection_reason"] is None
    assert expected_text in call_control_api(mock, "PATCH", "accounts/k", changes).json["rejection_reason"]
    assert send_completion_request(mock, key="k").status in (402, 429)


def test_accounts_are_found_by_key_and_by_hint(mock):
    for key in ("sk-demo", "sk-team-a", "k"):
        send_completion_request(mock, key=key)

    def list_hints(query):
        return [
            account["key_hint"]
            for account in call_control_api(mock, "GET", f"accounts?{query}").json["accounts"]
        ]

    assert list_hints("account=sk-team-a") == list_hints("contains=AM-A") == ["...am-a"]
    assert list_hints("account=unused") == []
    assert list_hints("") == ["...emo", "...am-a", "..."]


def test_client_chooses_a_script_reads_its_report_and_frees_its_account(mock):
    script = b"sequence:\n  - {call: missing_tool, args: {}}\n  - Two\n  - Three\nthen: error"
    call_control_api(mock, "PUT", "accounts/sk/1/scenario?source=tests/refund.yaml", script)
    assert send_completion_request(mock, key="sk/1").headers["x-mock-scenario"] == "refund"
    send_completion_request(mock, key="sk/1", scenario="nope")
    send_completion_request(mock, key="other", scenario="also-unknown")

    report = call_control_api(mock, "GET", "report?account=sk/1").json
    assert report["unplayed"] == ["tests/refund.yaml:3", "tests/refund.yaml:4"]
    assert call_control_api(mock, "GET", "unplayed?account=sk/1").json["unplayed"] == report["unplayed"]
    [mock_error], [note] = report["mock_errors"], report["notes"]
    assert "'nope'" in mock_error and "missing_tool" in note

    with send_raw_request(mock, key="sk/1", scenario="stall", stream=True) as connection:
        read_until(connection, b"about")
        assert call_control_api(mock, "DELETE", "accounts/sk/1").status == 200
        wait_until(lambda: mock.requests[-1].end == "account_reset")
    assert call_control_api(mock, "GET", "accounts?account=sk/1").json == {"accounts": [], "total": 0}
    assert send_completion_request(mock, key="sk/1").headers["x-mock-scenario"] == "auto"


def test_report_exempts_builtins(mock):
    mock.account("k", scenario="flaky")
    assert call_control_api(mock, "GET", "unplayed?account=k").json["unplayed"]
    assert call_control_api(mock, "GET", "report?account=k").json["unplayed"] == []


def test_entries_of_a_one_line_json_scenario_are_named_by_path(mock):
    call_control_api(mock, "PATCH", "accounts/k", {"scenario": {"sequence": ["One", "Two"]}})
    send_completion_request(mock, key="k")
    assert call_control_api(mock, "GET", "unplayed?account=k").json["unplayed"] == [
        "body.scenario.sequence[1]"
    ]


def test_search_finds_account_by_whole_key_suffix_or_hint(mock):
    expected = [mock.account("sk-team-a").name]
    mock.account("sk-team-b")
    for text in ("sk-team-a", "team-a", "...am-a", "M-A"):
        accounts = call_control_api(mock, "GET", f"accounts?contains={text}").json["accounts"]
        assert [account["name"] for account in accounts] == expected, text


def test_new_default_puts_its_balance_in_force(mock):
    send_completion_request(mock, scenario="hello")
    call_control_api(mock, "PUT", "default", {"scenario": "exhausted-balance"})
    call_control_api(mock, "PATCH", f"accounts/{mock.api_key}", {"credit": 5})
    assert send_completion_request(mock).status == 200
