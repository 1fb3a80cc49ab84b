"""One request: its conversation, frames, check trail, notes and cost."""

import pytest

from support.http import (
    APIS,
    PATHS,
    read_raw_response,
    send_completion_request,
    send_raw_request,
    send_request,
)
from support.inspector import expect, get_property_value

pytestmark = pytest.mark.browser

TOOL_LOOP = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Weather?"},
    {
        "role": "assistant",
        "tool_calls": [
            {"id": "c1", "type": "function", "function": {"name": "get_weather", "arguments": "{}"}}
        ],
    },
    {"role": "tool", "tool_call_id": "c1", "content": "Sunny"},
]


def test_conversation_and_reply_are_displayed(mock, open_inspector):
    send_completion_request(mock, prompt=TOOL_LOOP, scenario="thinking")
    panel = open_inspector(mock).panel
    roles = ["system", "user", "tool call", "tool result", "thinking", "assistant"]
    expect(panel.locator(".role")).to_have_text(roles)
    expect(panel.locator(".content")).to_contain_text(
        ["Be brief.", "Weather?", "get_weatherc1{}", "get_weatherc1Sunny", "17 times 20", "is 391."]
    )


def test_cost_notes_and_reply_location_are_displayed(mock, open_inspector):
    mock.reply(["Hello", {"usage": {"input": 1500, "output": 500}}])
    send_completion_request(mock, max_token=5)
    send_completion_request(mock, scenario="hello")
    inspector = open_inspector(mock)
    expect(get_property_value(inspector.detail, "Answered by")).to_contain_text("hello.yaml:")
    inspector.rows.last.click()
    expect(get_property_value(inspector.detail, "Tokens")).to_have_text("1,500 in, 500 out")
    expect(get_property_value(inspector.detail, "Cost")).to_have_text("$0.0067")
    expect(inspector.get_field("Notes")).to_contain_text("did you mean 'max_tokens'")


def test_check_list_ends_at_failed_check(mock, open_inspector):
    send_completion_request(mock, model="no-such-model")
    inspector = open_inspector(mock)
    passed = [f"{name} passed" for name in ("route", "key", "size", "json", "fields")]
    expect(inspector.get_field("Checks").get_by_role("listitem")).to_have_text([*passed, "model failed"])
    expect(inspector.panel).to_contain_text("unknown model")


def test_invalid_json_body_is_displayed_verbatim(mock, open_inspector):
    send_request(mock.url, "POST", PATHS["chat"], b'{"model": ', {"x-api-key": mock.api_key})
    inspector = open_inspector(mock)
    inspector.open_tab("Headers and body")
    expect(inspector.panel.locator(".text")).to_have_text('{"model": ')
    expect(get_property_value(inspector.panel, "x-request-id")).to_have_text(mock.requests[0].id)


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("wire", [{}, {"newline": "crlf", "space": False, "split": 7}, {"newline": "cr"}])
def test_each_frame_is_one_row_for_any_wire_options(mock, open_inspector, api, wire):
    mock.reply([{"say": ["One", " two"]}, {"wire": wire}])
    response = send_completion_request(mock, api, stream=True)
    inspector = open_inspector(mock)
    inspector.open_tab("Frames")
    expect(inspector.frames).to_have_count(response.body.count(b"data:"))
    expect(inspector.frames.locator(".delta")).to_have_text(["One", "two"])


def test_expanded_frame_shows_raw_text(mock, open_inspector):
    mock.reply(["Hi", {"raw": ": ping\n\n"}, {"raw": 'data: {"cut'}, {"drop": "close"}])
    response = read_raw_response(mock, stream=True).body.decode()
    inspector = open_inspector(mock)
    inspector.open_tab("Frames")
    expect(inspector.frames.locator(".event")).to_have_text(["role", "text", "comment", "unfinished"])
    for summary in inspector.frames.locator("summary").all():
        summary.click()
    expect(inspector.frames.locator(".text")).to_have_count(4)
    assert "".join(inspector.frames.locator(".text").all_text_contents()) == response


def test_open_request_is_polled_without_collapsing_frames(mock, open_inspector):
    with send_raw_request(mock, scenario="stall", stream=True):
        inspector = open_inspector(mock)
        expect(inspector.detail).to_contain_text("in progress")
        inspector.open_tab("Frames")
        inspector.frames.first.locator("summary").click()
    expect(inspector.detail).to_contain_text("client left")
    expect(inspector.selected).to_contain_text("client left")
    expect(inspector.frames.first.locator(".text")).to_be_visible()
    expect(inspector.frames.first.locator("summary")).to_be_focused()


@pytest.mark.parametrize("api", APIS)
def test_open_stream_shows_partial_reply_without_cost(mock, open_inspector, api):
    with send_raw_request(mock, api, scenario="stall", stream=True):
        inspector = open_inspector(mock)
        expect(inspector.panel.locator(".assistant .text")).to_have_text(["Let me think about"])
        expect(inspector.panel).to_contain_text("Still being answered")
        expect(get_property_value(inspector.detail, "Cost")).to_be_hidden()
    expect(get_property_value(inspector.detail, "Cost")).to_be_visible()
    expect(inspector.panel.locator(".assistant .text")).to_have_count(1)


def test_frames_are_paginated(mock, open_inspector):
    mock.reply({"say": ["a"] * 3000})
    send_completion_request(mock, stream=True)
    inspector = open_inspector(mock)
    expect(inspector.page.get_by_role("tab", name="Frames 3,003")).to_be_visible()
    inspector.open_tab("Frames")
    expect(inspector.frames).to_have_count(200)
    inspector.get_button("2,803 frames hidden").click()
    expect(inspector.frames).to_have_count(1200)


def test_long_prompt_is_paginated(mock, open_inspector):
    send_completion_request(mock, prompt="x" * 1_000_000, scenario="hello")
    inspector = open_inspector(mock)
    inspector.get_button("998,000 characters left").click()
    expect(inspector.get_button("898,000 characters left")).to_be_focused()
    assert inspector.panel.locator(".text").first.text_content() == "x" * 102_000


def test_long_conversation_shows_last_messages_first(mock, open_inspector):
    send_completion_request(
        mock, prompt=[{"role": "user", "content": f"Line {number}."} for number in range(100)]
    )
    inspector = open_inspector(mock)
    user_texts = inspector.panel.locator(".user .text")
    expect(user_texts.first).to_have_text("Line 70.")
    inspector.get_button("Show earlier").click()
    expect(user_texts).to_have_text([f"Line {number}." for number in range(100)])


def test_downloaded_scenario_replays(mock, start_mock, open_inspector, tmp_path):
    original = send_completion_request(mock, prompt="Tell me about otters")
    file = open_inspector(mock).download_scenario(tmp_path)
    assert file.name == f"{original.headers['x-request-id']}.yaml"
    replayed = send_completion_request(start_mock(scenario=file, seed=99), prompt="Tell me about otters")
    assert replayed.json["choices"] == original.json["choices"]


def test_failed_download_shows_error(start_mock, open_inspector):
    mock = start_mock(journal={"entries": 1})
    send_completion_request(mock)
    inspector = open_inspector(mock)
    inspector.allowed_failure_paths.append("/_mock/requests/")
    expect(inspector.panel).to_be_visible()
    send_completion_request(mock)
    inspector.get_button("Download as scenario").click()
    expect(inspector.toast).to_contain_text("has no request with that id")


def test_mock_error_is_displayed_above_long_prompt(mock, open_inspector):
    mock.use({"turns": [{"expect": {"tool": "look"}, "reply": "Seen"}]})
    send_completion_request(mock, prompt="line\n" * 300)
    inspector = open_inspector(mock)
    expect(inspector.get_field("Cause")).to_contain_text("'look'")
    expect(inspector.get_field("Cause")).to_be_in_viewport()
    expect(inspector.get_field("Checks").get_by_role("listitem").last).to_have_text("mock failed")


@pytest.mark.parametrize("drop", ["close", "abort", "reset"])
def test_end_marker_names_drop(mock, open_inspector, drop):
    mock.reply(["Half", {"drop": drop}])
    read_raw_response(mock, stream=True)
    inspector = open_inspector(mock, "#requests?tab=frames")
    expect(inspector.get_field("Cause")).to_contain_text(f"drop: {drop}")
    expect(inspector.panel.locator(".end-marker")).to_contain_text(f"drop: {drop}")


def test_jump_reveals_error_after_many_frames(mock, open_inspector):
    mock.reply([{"say": ["a"] * 1500}, {"error": "overloaded"}])
    send_completion_request(mock, stream=True)
    inspector = open_inspector(mock)
    inspector.get_button("Jump to the end").click()
    expect(inspector.frames.last).to_contain_text("Overloaded")
    expect(inspector.frames.last).to_be_in_viewport()
    expect(inspector.panel.locator(".end-marker")).to_be_focused()


def test_account_reset_ends_open_request(mock, open_inspector):
    with send_raw_request(mock, scenario="stall", stream=True):
        inspector = open_inspector(mock)
        expect(inspector.detail).to_contain_text("in progress")
        inspector.open_view("Accounts")
        inspector.page.get_by_role("button", name="Reset", exact=True).click()
        inspector.close_dialog("Reset")
        expect(inspector.toast).to_contain_text("has been reset")
        inspector.open_view("Requests")
        expect(inspector.page.get_by_text("No requests yet")).to_be_visible()
        expect(inspector.get_field("Cause")).to_contain_text("the account was reset", ignore_case=True)
        expect(inspector.detail).to_contain_text("ended by a reset")


def test_newly_opened_request_starts_at_top(mock, open_inspector):
    for prompt in ("First", "Second"):
        send_completion_request(mock, prompt=prompt + "\n." * 300)
    inspector = open_inspector(mock)
    inspector.panel.locator(".assistant").scroll_into_view_if_needed()
    inspector.rows.last.click()
    expect(inspector.panel).to_contain_text("First")
    assert inspector.detail.evaluate("pane => pane.scrollTop") == 0


def test_download_is_offered_only_where_it_works(mock, open_inspector):
    send_completion_request(mock)
    send_request(mock.url, "POST", PATHS["chat"], b'{"model": ', {"x-api-key": mock.api_key})
    send_request(mock.url, "GET", "/v1/models", headers={"x-api-key": mock.api_key})
    inspector = open_inspector(mock)
    expect(inspector.detail).to_contain_text("GET /v1/models")
    expect(inspector.get_button("Download as scenario")).to_be_hidden()
    inspector.rows.last.click()
    expect(inspector.get_button("Download as scenario")).to_be_visible()
