"""The live list of requests."""

import pytest

from support.http import call_control_api, send_completion_request
from support.inspector import expect, get_property_value

pytestmark = pytest.mark.browser


def send_numbered_requests(mock, numbers):
    for number in numbers:
        send_completion_request(mock, prompt=f"Question {number}.", scenario="hello")


def test_empty_journal_shows_base_urls(mock, open_inspector):
    inspector = open_inspector(mock)
    expect(inspector.detail).to_contain_text("Waiting for a request", use_inner_text=True)
    expect(get_property_value(inspector.detail, "OpenAI SDKs")).to_have_text(mock.openai_url)
    expect(get_property_value(inspector.detail, "Anthropic SDKs")).to_have_text(mock.url)


def test_inspector_adds_no_journal_entries(mock, open_inspector):
    inspector = open_inspector(mock)
    inspector.open_view("Try a scenario")
    inspector.open_view("Accounts")
    expect(inspector.page.get_by_text("No accounts yet")).to_be_visible()
    assert mock.requests == []


def test_requests_are_listed_newest_first_and_selection_persists(mock, open_inspector):
    inspector = open_inspector(mock)
    send_completion_request(mock, prompt="First")
    expect(inspector.selected).to_contain_text("First")
    send_completion_request(mock, prompt="Second", scenario="flood-limit")
    expect(inspector.rows).to_contain_text(["Second", "First"])
    expect(inspector.rows.first).to_contain_text("refused: flood")
    expect(inspector.selected).to_contain_text("First")


def test_filters_restrict_request_list(mock, open_inspector):
    send_completion_request(mock, prompt="Apples", key="sk-one", scenario="hello")
    send_completion_request(mock, prompt="Pears", key="sk-two", scenario="hello")
    send_completion_request(mock, prompt="Plums", key="sk-two", scenario="thinking")
    inspector = open_inspector(mock)
    inspector.choose_account("sk-two")
    expect(inspector.rows).to_have_count(2)
    inspector.get_field("Filter by scenario").select_option("hello")
    expect(inspector.rows).to_have_count(1)
    expect(inspector.selected).to_contain_text("Pears")
    inspector.get_field("Search requests").fill("APPLES")
    inspector.get_button("Clear filters").click()
    expect(inspector.rows).to_have_count(3)
    inspector.get_field("Search requests").fill("APPLES")
    expect(inspector.rows).to_have_count(1)
    expect(inspector.panel).to_contain_text("Apples")


def test_older_requests_are_loaded_on_demand_and_kept(start_mock, open_inspector):
    mock = start_mock(no_limits=True)
    send_numbered_requests(mock, range(130))
    inspector = open_inspector(mock)
    expect(inspector.rows).to_have_count(100)
    inspector.get_button("Show older requests").click()
    expect(inspector.rows).to_have_count(130)
    expect(inspector.get_button("Show older requests")).to_be_hidden()
    inspector.rows.last.click()
    expect(inspector.panel).to_contain_text("Question 0.")
    inspector.press_keys("Home")
    send_numbered_requests(mock, [130])
    expect(inspector.rows).to_have_count(131)


def test_scrolled_list_keeps_position_and_counts_newer_requests(mock, open_inspector):
    send_numbered_requests(mock, range(40))
    inspector = open_inspector(mock)
    row = inspector.rows.filter(has_text="Question 5.")
    row.click()
    bounding_box = row.bounding_box()
    send_numbered_requests(mock, range(40, 43))
    expect(inspector.get_button("3 newer requests")).to_be_visible()
    assert row.bounding_box() == bounding_box
    expect(inspector.page.get_by_role("listbox")).to_be_focused()
    inspector.get_button("3 newer requests").click()
    expect(inspector.rows.first).to_contain_text("Question 42.")
    expect(inspector.rows.first).to_be_in_viewport()


def test_scrolled_list_loses_rows_of_reset_account(mock, open_inspector):
    send_completion_request(mock, key="sk-other")
    send_numbered_requests(mock, range(40))
    inspector = open_inspector(mock)
    inspector.rows.nth(35).click()
    call_control_api(mock, "POST", "reset?account=sk-other")
    expect(inspector.rows).to_have_count(40)


def test_pause_stops_updates_until_resume(mock, open_inspector):
    send_completion_request(mock)
    inspector = open_inspector(mock)
    expect(inspector.rows).to_have_count(1)
    inspector.get_button("Pause").click()
    send_completion_request(mock)
    # The default is polled less often than the journal, so a journal poll would have run by then.
    mock.use("hello")
    expect(inspector.page.get_by_label("Default scenario")).to_have_value("hello")
    assert inspector.rows.count() == 1
    inspector.get_button("Resume").click()
    expect(inspector.rows).to_have_count(2)


def test_evicted_entries_are_counted_and_selection_persists(start_mock, open_inspector):
    mock = start_mock(journal={"entries": 2})
    send_numbered_requests(mock, [0])
    inspector = open_inspector(mock)
    expect(inspector.panel).to_contain_text("Question 0.")
    send_numbered_requests(mock, range(1, 5))
    expect(inspector.page.get_by_text("3 older dropped")).to_be_visible()
    expect(inspector.panel).to_contain_text("Question 0.")


def test_external_reset_clears_page(mock, open_inspector):
    send_completion_request(mock)
    inspector = open_inspector(mock)
    expect(inspector.panel).to_be_visible()
    inspector.allowed_failure_paths.append("/_mock/requests/")
    call_control_api(mock, "POST", "reset")
    expect(inspector.page.get_by_text("No requests yet")).to_be_visible()
    expect(inspector.panel).to_be_hidden()


def test_unknown_request_id_in_url_shows_error(mock, open_inspector):
    send_completion_request(mock)
    inspector = open_inspector(mock, "#requests?id=req_gone")
    inspector.allowed_failure_paths.append("/_mock/requests/req_gone")
    expect(inspector.page.get_by_text("no longer in the journal")).to_be_visible()


def test_connection_error_is_displayed_and_cleared_on_recovery(start_mock, open_inspector):
    mock = start_mock()
    port = int(mock.url.rpartition(":")[2])
    inspector = open_inspector(mock)
    inspector.allowed_failure_paths.append("/_mock/")
    expect(inspector.page.get_by_text("No requests yet")).to_be_visible()
    mock.stop()
    expect(inspector.page.get_by_role("alert")).to_contain_text("not responding")
    send_completion_request(start_mock(port=port), prompt="Back again")
    expect(inspector.rows).to_contain_text(["Back again"])
    expect(inspector.page.get_by_role("alert")).to_be_empty()


def test_reload_and_back_restore_filters_request_and_tab(mock, open_inspector):
    for prompt in ("Red apples", "Green apples", "Pears"):
        send_completion_request(mock, prompt=prompt, scenario="hello")
    inspector = open_inspector(mock)
    inspector.get_field("Search requests").fill("apples")
    expect(inspector.rows).to_have_count(2)
    inspector.get_field("Filter by scenario").select_option("hello")
    inspector.rows.last.click()
    inspector.open_tab("Headers and body")

    def assert_view_is_restored():
        expect(inspector.panel).to_contain_text('"content": "Red apples"')
        expect(inspector.rows).to_have_count(2)
        expect(inspector.get_field("Search requests")).to_have_value("apples")
        expect(inspector.get_field("Filter by scenario")).to_have_value("hello")

    inspector.page.reload()
    assert_view_is_restored()
    inspector.open_view("Accounts")
    expect(inspector.get_button("Reset everything")).to_be_visible()
    inspector.page.go_back()
    assert_view_is_restored()
    inspector.rows.first.click()
    expect(inspector.panel).to_contain_text("Green apples")
    inspector.page.go_back()
    assert_view_is_restored()


def test_search_matches_values_and_request_ids(mock, open_inspector):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAmodelAAA=="}}
    request_id = send_completion_request(mock, prompt=[{"role": "user", "content": [image]}]).headers[
        "x-request-id"
    ]
    send_completion_request(mock, prompt="Which model?")
    inspector = open_inspector(mock, "#requests?contains=model")
    expect(inspector.rows).to_have_count(1)
    expect(inspector.selected).to_contain_text("Which model?")
    inspector.get_field("Search requests").fill(request_id)
    expect(get_property_value(inspector.detail, "Request id")).to_have_text(request_id)
    expect(inspector.rows).to_have_count(1)


def test_row_shows_that_reply_was_forwarded(mock, start_mock, open_inspector):
    forwarding_mock = start_mock(upstream=mock.openai_url)
    forwarding_mock.reply({"forward": {}})
    send_completion_request(forwarding_mock, max_token=1)
    expect(open_inspector(forwarding_mock).selected.locator(".tag")).to_contain_text(["forwarded", "note"])
