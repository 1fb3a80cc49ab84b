"""Balances, flood windows and the default scenario."""

import pytest

from support.http import call_control_api, send_completion_request
from support.inspector import expect, get_property_value

pytestmark = pytest.mark.browser

ACCOUNTS = {
    "alice": {"keys": ["sk-alice"], "credit": 0.1, "flood_limit": 2},
    "team/bob #2": {"keys": ["sk-bob"]},
}


@pytest.fixture
def mock(start_mock):
    server = start_mock(accounts=ACCOUNTS)
    server.reply(["Hello", {"usage": {"input": 1500, "output": 500}}])
    return server


def click_button(card, name):
    card.get_by_role("button", name=name).click()


def test_metrics_update_without_losing_focus(mock, open_inspector):
    alice = open_inspector(mock, "#accounts").get_account_card("alice")
    expect(get_property_value(alice, "Credit")).to_have_text("$0.10")
    alice.get_by_role("button", name="Top up").focus()
    send_completion_request(mock, key="sk-alice")
    expect(get_property_value(alice, "Credit")).to_have_text("$0.0933")
    expect(get_property_value(alice, "Spent")).to_have_text("$0.0067")
    expect(get_property_value(alice, "Flood window")).to_have_text("1 of 2")
    expect(alice.get_by_role("button", name="Top up")).to_be_focused()


def test_top_up_adds_to_credit_at_confirmation_time(mock, open_inspector):
    inspector = open_inspector(mock, "#accounts")
    click_button(inspector.get_account_card("alice"), "Top up")
    send_completion_request(mock, key="sk-alice")
    inspector.close_dialog("Top up", "0.2")
    expect(get_property_value(inspector.get_account_card("alice"), "Credit")).to_have_text("$0.2933")
    assert mock.account("alice").credit == 0.2933


def test_immediately_reopened_dialog_submits(mock, open_inspector):
    inspector = open_inspector(mock, "#accounts")
    top_up = inspector.get_account_card("alice").get_by_role("button", name="Top up")
    top_up.evaluate("button => { button.click(); document.querySelector('dialog').close(); button.click() }")
    inspector.close_dialog("Top up", "1")
    expect(get_property_value(inspector.get_account_card("alice"), "Credit")).to_have_text("$1.10")


def test_unlimited_credit_is_replaced_instead_of_increased(mock, open_inspector):
    inspector = open_inspector(mock, "#accounts")
    bob = inspector.get_account_card("team/bob #2")
    expect(get_property_value(bob, "Credit")).to_have_text("unlimited")
    expect(bob.get_by_role("button", name="Top up")).to_be_hidden()
    click_button(bob, "Edit")
    inspector.get_field("Credit in USD").fill("3")
    inspector.close_dialog("Save")
    expect(bob.get_by_role("button", name="Top up")).to_be_visible()
    assert mock.account("sk-bob").credit == 3


def test_top_up_applies_to_scenario_balance(mock, open_inspector):
    assert send_completion_request(mock, key="sk-alice", scenario="exhausted-balance").status == 429
    inspector = open_inspector(mock, "#accounts")
    balance = inspector.page.get_by_role("group", name="Balance under exhausted-balance")
    click_button(balance, "Top up")
    inspector.close_dialog("Top up", "1")
    expect(get_property_value(balance, "Credit")).to_have_text("$1.00")
    assert send_completion_request(mock, key="sk-alice", scenario="exhausted-balance").status == 200


def test_skip_minute_clears_flood_window(mock, open_inspector):
    assert [send_completion_request(mock, key="sk-alice").status for _ in range(3)] == [200, 200, 429]
    alice = open_inspector(mock, "#accounts").get_account_card("alice")
    expect(alice).to_contain_text("The flood limit of 2 a minute is reached")
    click_button(alice, "Skip a minute")
    expect(get_property_value(alice, "Flood window")).to_have_text("0 of 2")
    assert send_completion_request(mock, key="sk-alice").status == 200


def test_reset_one_account_then_all_accounts(mock, open_inspector):
    send_completion_request(mock, key="sk-alice")
    send_completion_request(mock, key="sk-bob")
    inspector = open_inspector(mock, "#accounts")
    inspector.get_button("Reset everything").click()
    inspector.close_dialog("Cancel")
    click_button(inspector.get_account_card("alice"), "Reset")
    inspector.close_dialog("Reset")
    expect(get_property_value(inspector.get_account_card("alice"), "Spent")).to_have_text("$0.00")
    assert [request.account for request in mock.requests] == ["team/bob #2"]
    inspector.get_button("Reset everything").click()
    inspector.close_dialog("Reset")
    expect(get_property_value(inspector.get_account_card("team/bob #2"), "Spent")).to_have_text("$0.00")
    assert mock.requests == []


def test_account_name_links_to_its_requests(mock, open_inspector):
    send_completion_request(mock, prompt="From Bob", key="sk-bob")
    send_completion_request(mock, prompt="From Alice", key="sk-alice")
    inspector = open_inspector(mock, "#accounts")
    inspector.get_account_card("team/bob #2").get_by_role("link", name="team/bob").click()
    expect(inspector.selected).to_contain_text("From Bob")
    expect(inspector.rows).to_have_count(1)
    expect(inspector.account_filter).to_have_value("team/bob #2")


def test_search_finds_account_beyond_display_limit(start_mock, open_inspector):
    mock = start_mock()
    oldest, *_ = [mock.account(f"sk-{number}").name for number in range(60)]
    inspector = open_inspector(mock, "#accounts")
    expect(inspector.page.get_by_role("listitem")).to_have_count(50)
    expect(inspector.get_account_card(oldest)).to_be_hidden()
    inspector.get_field("Find an account by name or key").fill(oldest[4:].upper())
    expect(inspector.page.get_by_role("listitem")).to_have_count(1)
    expect(inspector.get_account_card(oldest)).to_be_visible()


def test_new_accounts_do_not_displace_focused_account(start_mock, open_inspector):
    mock = start_mock()
    card = open_inspector(mock, "#accounts").get_account_card(mock.account("sk-first").name)
    card.get_by_role("button", name="Reset").focus()
    mock.account("sk-first", credit=7)
    for number in range(60):
        mock.account(f"sk-{number}")
    expect(card.page.get_by_text("Search by name")).to_be_visible()
    expect(get_property_value(card, "Credit")).to_have_text("$7.00")
    expect(card.get_by_role("button", name="Reset")).to_be_focused()


def test_select_sets_default_scenario(mock, open_inspector):
    inspector = open_inspector(mock)
    default_select = inspector.page.get_by_label("Default scenario")
    expect(default_select).to_have_value(call_control_api(mock, "GET", "scenarios").json["default"])
    default_select.select_option("thinking")
    expect(inspector.toast).to_have_text("The default scenario is now thinking.")
    assert send_completion_request(mock, key="sk-bob").headers["x-mock-scenario"] == "thinking"


def test_default_balance_can_be_emptied_and_credit_lowered(start_mock, open_inspector):
    mock = start_mock()
    inspector = open_inspector(mock, "#accounts")
    card = inspector.get_account_card(mock.account().name)
    click_button(card, "Empty")
    inspector.close_dialog("Empty")
    expect(card).to_contain_text("The balance is too low")
    assert send_completion_request(mock).status == 429
    click_button(card, "Top up")
    inspector.close_dialog("Top up", "3")
    expect(card).not_to_contain_text("refused")
    click_button(card, "Edit")
    inspector.get_field("Credit in USD").fill("0.0135")
    inspector.close_dialog("Save")
    expect(inspector.toast).to_contain_text("Requests are still refused")
    expect(card).to_contain_text("$0.013500 is available, and the last request must reserve $0.0137")


def test_named_balance_is_changed_after_default_switch(start_mock, open_inspector):
    mock = start_mock()
    send_completion_request(mock, scenario="hello")
    inspector = open_inspector(mock, "#accounts")
    inspector.default_select.select_option("exhausted-balance")
    balance = inspector.page.get_by_role("group", name="Balance under exhausted-balance")
    expect(balance).to_contain_text("in force")
    expect(inspector.page.get_by_role("group", name="Own balance")).to_be_visible()
    click_button(balance, "Top up")
    inspector.close_dialog("Top up", "5")
    expect(get_property_value(balance, "Credit")).to_have_text("$5.00")
    assert send_completion_request(mock).status == 200


@pytest.mark.parametrize(
    ("scenario", "reason"),
    [("flood-limit", "The flood limit is 0"), ("exhausted-balance-402", "whatever the balance")],
)
def test_card_and_toast_say_why_requests_are_refused(mock, open_inspector, scenario, reason):
    send_completion_request(mock, key="sk-alice", scenario=scenario)
    inspector = open_inspector(mock, "#accounts")
    alice = inspector.get_account_card("alice")
    expect(alice).to_contain_text(reason)
    click_button(alice, "Skip a minute")
    expect(inspector.toast).to_contain_text(reason)


def test_accounts_are_found_by_key_and_show_masked_hint(start_mock, open_inspector):
    mock = start_mock()
    for key in ("sk-demo", "sk-team-a"):
        send_completion_request(mock, prompt=f"From {key[3:]}", key=key)
    for number in range(120):
        mock.account(f"sk-{number}")
    inspector = open_inspector(mock, "#accounts")
    inspector.get_field("Find an account by name or key").fill("sk-team-a")
    expect(inspector.page.get_by_role("listitem")).to_have_count(1)
    expect(inspector.page.get_by_role("listitem")).to_contain_text("key ...am-a")
    inspector.open_view("Requests")
    expect(inspector.rows).to_have_count(2)
    inspector.choose_account("sk-demo")
    expect(inspector.rows).to_have_count(1)
    expect(inspector.selected).to_contain_text("From demo")
    expect(inspector.account_filter).to_have_value(f"{mock.account('sk-demo').name} (...emo)")
    assert "sk-demo" not in inspector.page.url + inspector.page.content()


def test_fault_is_injected_for_one_account_and_can_be_withdrawn(mock, open_inspector):
    inspector = open_inspector(mock, "#accounts")
    alice = inspector.get_account_card("alice")
    click_button(alice, "Inject a fault")
    inspector.choose_fault("overloaded")
    inspector.get_field("Number of requests").fill("2")
    inspector.close_dialog("Inject")
    expect(alice).to_contain_text("overloaded: next 2 requests")
    assert [send_completion_request(mock, key=key).status for key in ("sk-bob", "sk-alice")] == [200, 503]
    expect(alice).to_contain_text("overloaded: next request")
    click_button(alice, "Withdraw faults")
    expect(alice).not_to_contain_text("overloaded")
    assert send_completion_request(mock, key="sk-alice").status == 200
    inspector.open_view("Requests")
    expect(inspector.rows.nth(1).locator(".tag.danger")).to_have_text("overloaded")
