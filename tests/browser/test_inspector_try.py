"""Trying a scenario from the page."""

from urllib.parse import quote

import pytest

from support.http import APIS, call_control_api, wait_until
from support.inspector import expect

pytestmark = pytest.mark.browser


def upload_scenario(mock, reply, name="tried"):
    assert call_control_api(mock, "PUT", f"scenarios/{quote(name)}", {"reply": reply}).status == 200


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("stream", [True, False])
def test_every_format_shows_thinking_text_and_calls(mock, open_inspector, api, stream):
    calls = [{"call": "look", "args": {"at": "sky"}}, {"call": "look", "args": ['{"at":', '"sea"}']}]
    upload_scenario(mock, [{"think": "Let me see."}, {"say": "It is 21 °C."}, *calls])
    inspector = open_inspector(mock, "#try")
    inspector.try_scenario("tried", api, stream)
    expect(inspector.status).to_have_text("200 Complete")
    expect(inspector.reply.locator(".role")).to_have_text(["thinking", "assistant", "tool call", "tool call"])
    texts = ["Let me see.", "It is 21 °C.", '{"at":"sky"}', '{"at":"sea"}']
    expect(inspector.reply.locator(".text")).to_have_text(texts)
    assert [(request.api, request.stream) for request in mock.requests] == [(api, stream)]


def test_partial_reply_is_displayed_and_can_be_stopped(mock, open_inspector):
    inspector = open_inspector(mock, "#try")
    inspector.try_scenario("stall")
    expect(inspector.reply).to_contain_text("Let me think about")
    expect(inspector.status).to_have_text("200 Receiving")
    inspector.get_button("Stop").click()
    expect(inspector.status).to_have_text("200 Stopped")
    expect(inspector.get_button("Send")).to_be_focused()
    wait_until(lambda: mock.requests[0].outcome == "abandoned")


def test_resubmit_aborts_request_in_progress(mock, open_inspector):
    inspector = open_inspector(mock, "#try")
    inspector.try_scenario("stall")
    expect(inspector.reply).to_contain_text("Let me think about")
    inspector.try_scenario("hello")
    expect(inspector.status).to_have_text("200 Complete")
    expect(inspector.reply.locator(".text")).to_have_text(
        ["Hello! This is a scripted reply from shannon-mock."]
    )
    wait_until(lambda: mock.requests[0].outcome == "abandoned")


@pytest.mark.parametrize("api", APIS)
def test_mid_stream_error_is_displayed(mock, open_inspector, api):
    inspector = open_inspector(mock, "#try")
    inspector.try_scenario("mid-stream-error", api)
    expect(inspector.status).to_have_text("200 Failed after the headers")
    expect(inspector.reply.locator(".text")).to_have_text(["The first half of the answer is", "Overloaded"])


@pytest.mark.parametrize(
    ("reply", "status", "expected_texts"),
    [
        (
            {"error": "flood_limit", "retry_after": 9},
            "429 Failed, with Retry-After: 9",
            ["Too many requests"],
        ),
        ({"http": {"status": 502, "body": "<h1>Bad gateway</h1>"}}, "502 Failed", ["<h1>Bad gateway</h1>"]),
        (["Half", {"drop": "close"}], "ended without its closing event", ["Half"]),
        ({"drop": "reset"}, "broke before the headers came", []),
        ({"http": {"status": 307, "headers": {"location": "/v1/models"}, "body": ""}}, "does not follow", []),
    ],
)
def test_each_failure_has_distinct_status(mock, open_inspector, reply, status, expected_texts):
    upload_scenario(mock, reply)
    inspector = open_inspector(mock, "#try")
    inspector.try_scenario("tried")
    expect(inspector.status).to_contain_text(status)
    assert inspector.reply.locator(".text").all_text_contents() == expected_texts


def test_broken_connection_keeps_partial_reply(mock, open_inspector):
    inspector = open_inspector(mock, "#try")
    inspector.allowed_failure_paths.append("/_mock/")
    inspector.try_scenario("stall")
    expect(inspector.reply).to_contain_text("Let me think about")
    mock.stop()
    expect(inspector.status).to_contain_text("broke before the reply ended")
    expect(inspector.reply.locator(".text")).to_have_text(["Let me think about"])


def test_reply_scrolls_into_view_in_narrow_viewport(mock, open_inspector):
    inspector = open_inspector(mock, "#try")
    inspector.page.set_viewport_size({"width": 375, "height": 640})
    inspector.get_field("Prompt").press("Control+Enter")
    expect(inspector.reply.locator(".text").first).to_be_in_viewport()


def test_non_ascii_scenario_name_and_inspect_link(mock, open_inspector):
    upload_scenario(mock, "Konnichiwa", name="挨拶 100%")
    inspector = open_inspector(mock, "#try")
    inspector.get_field("Model").fill("shannon-2-pro")
    inspector.try_scenario("挨拶 100%")
    expect(inspector.status).to_have_text("200 Complete")
    inspector.page.get_by_role("link", name="Inspect this request").click()
    expect(inspector.selected).to_contain_text("挨拶 100%")
    expect(inspector.detail).to_contain_text("shannon-2-pro")


def test_configured_key_is_accepted_and_not_displayed_or_stored(start_mock, open_inspector, context):
    key = "sk-a-key-that-must-stay-secret"
    inspector = open_inspector(start_mock(accounts={"alice": {"keys": [key]}}), "#try")
    inspector.try_scenario("hello")
    expect(inspector.reply).to_contain_text("Invalid API key")
    inspector.get_field("API key").fill(key)
    expect(inspector.get_field("API key")).to_have_attribute("type", "password")
    inspector.get_button("Send").click()
    expect(inspector.status).to_have_text("200 Complete")
    inspector.page.get_by_role("link", name="Inspect this request").click()
    expect(inspector.detail).to_contain_text("alice")
    assert key not in inspector.page.content() + inspector.page.url
    assert context.storage_state() == {"cookies": [], "origins": []}
    inspector.page.reload()
    expect(inspector.get_field("API key")).to_have_value("")


def test_missing_expected_tool_shows_mock_error(mock, open_inspector):
    call_control_api(
        mock, "PUT", "scenarios/tried", {"turns": [{"expect": {"tool": "look"}, "reply": "Seen"}]}
    )
    inspector = open_inspector(mock, "#try")
    inspector.try_scenario("tried")
    expect(inspector.reply.locator(".error")).to_contain_text(["mock_error"])
    expect(inspector.reply).to_contain_text("'look'")


def test_reset_connection_is_not_resent(mock, open_inspector):
    call_control_api(mock, "PUT", "scenarios/tried", {"attempts": [[{"drop": "reset"}], "Second try."]})
    inspector = open_inspector(mock, "#try")
    # This leaves an idle connection, which the browser would reuse.
    inspector.try_scenario("hello")
    expect(inspector.status).to_have_text("200 Complete")
    inspector.try_scenario("tried")
    expect(inspector.status).to_contain_text("The connection broke before the headers came")
    assert [request.outcome for request in mock.requests] == ["complete", "dropped"]
    expect(inspector.page.get_by_role("link", name="Inspect this request")).to_be_visible()
    inspector.get_button("Send").click()
    expect(inspector.reply).to_contain_text("Second try.")


def test_incomplete_replies_show_warning_and_partial_text(mock, open_inspector):
    upload_scenario(mock, {"say": "word ", "repeat": 6000})
    inspector = open_inspector(mock, "#try")
    for scenario, stream, status, text in [
        ("clean-end-mid-answer", False, "200 The body is not a complete JSON reply", "chat.completion"),
        ("tried", False, "200 The reply was cut at its output budget.", "word word"),
        ("closed-before-last-chunk", True, "200 The connection broke before the reply ended", "three steps"),
    ]:
        inspector.try_scenario(scenario, stream=stream)
        expect(inspector.status).to_have_text(status)
        expect(inspector.reply).to_contain_text(text)


def test_chosen_fault_is_applied_and_kept_in_url(mock, open_inspector):
    inspector = open_inspector(mock, "#try")
    inspector.choose_fault("rate-limit")
    inspector.get_field("Format").select_option("messages")
    inspector.page.reload()
    expect(inspector.page.get_by_text("A 429 with a Retry-After of 1 s")).to_be_visible()
    inspector.get_button("Send").click()
    expect(inspector.status).to_have_text("429 Failed, with Retry-After: 1")
    assert [(request.fault, request.api) for request in mock.requests] == [("rate-limit", "messages")]
