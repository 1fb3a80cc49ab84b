"""The timeline of requests, and the plot of a stream's chunks."""

import pytest

from support.http import call_control_api, read_until, send_completion_request, send_raw_request, wait_until
from support.inspector import expect

pytestmark = pytest.mark.browser


def get_timeline_rows(inspector):
    return inspector.get_field("Requests, oldest first").get_by_role("link")


def test_retries_and_idle_periods_are_marked(mock, open_inspector):
    for _ in range(3):
        send_completion_request(mock, prompt="Retried", scenario="flaky")
    send_completion_request(mock, prompt="Another account", key="sk-other")
    call_control_api(mock, "POST", "clock", {"advance": 600})
    send_completion_request(mock, prompt="Retried", scenario="hello")
    inspector = open_inspector(mock, "#timeline")
    rows = get_timeline_rows(inspector)
    expect(rows).to_have_count(5)
    inspector.choose_account(mock.api_key)
    expect(rows.locator(".badge")).to_have_text(["503", "500", "200", "200"])
    expect(rows.locator(".tag")).to_have_text(["retry 1", "retry 2"])
    expect(rows.nth(1)).to_contain_text("gap")
    expect(inspector.page.locator(".axis").last).to_contain_text("min idle")


def test_queue_time_and_chunk_plot_are_displayed(mock, open_inspector):
    mock.account(parallel=1)
    mock.reply([{"say": ["a", "b"]}, {"wait": "300ms"}, {"say": ["c"]}])
    with send_raw_request(mock, scenario="interactive") as first_connection:
        hold = mock.wait_for_hold()
        with send_raw_request(mock, prompt="Queued", stream=True) as second_connection:
            wait_until(lambda: mock.account().queued == 1)
            inspector = open_inspector(mock, "#timeline")
            rows = get_timeline_rows(inspector)
            expect(rows).to_have_count(2)
            expect(rows.last.locator(".queued")).to_be_visible()
            hold.release("Done")
            read_until(first_connection, b"Done")
            read_until(second_connection, b"[DONE]")
    expect(rows.last).to_contain_text("total")
    expect(rows.last).to_contain_text("queue")
    expect(rows.last).to_contain_text("first byte")
    rows.last.click()
    plot = inspector.page.get_by_role("figure")
    expect(plot).to_contain_text("6 frames")
    expect(plot).to_contain_text("after frame 3")
    inspector.page.reload()
    expect(plot).to_contain_text("6 frames")
