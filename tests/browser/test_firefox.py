"""The inspector's main paths in Firefox."""

import shutil

import pytest

from support.firefox import start_firefox
from support.http import call_control_api, read_until, send_completion_request, send_raw_request

pytestmark = pytest.mark.browser

TOOLS = [
    {
        "type": "function",
        "function": {"name": "look", "parameters": {"properties": {"at": {"type": "string"}}}},
    }
]


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    path = shutil.which("firefox-esr") or shutil.which("firefox")
    if path is None:
        pytest.fail("no firefox on PATH; scripts/test-browser installs it", pytrace=False)
    with start_firefox(path, tmp_path_factory.mktemp("firefox")) as browser:
        yield browser


def test_try_reports_each_ending(mock, firefox):
    call_control_api(mock, "PUT", "scenarios/retried", {"attempts": [[{"drop": "reset"}], "Second try."]})
    firefox.open_url(f"{mock.url}/_mock/#try")
    for scenario, status, text in [
        ("hello", "200 Complete", "scripted reply"),
        ("retried", "broke before the headers came", ""),
        ("retried", "200 Complete", "Second try."),
        ("closed-before-last-chunk", "broke before the reply ended", "The three steps are"),
    ]:
        firefox.select_option("Scenario", scenario)
        firefox.click_text("Send")
        firefox.wait_for_text("#try-status", status)
        firefox.wait_for_text("#try-reply", text)
    assert len(mock.requests) == 4


def test_reply_box_sends_text_and_tool_call(mock, firefox):
    with send_raw_request(mock, scenario="interactive", stream=True, tools=TOOLS) as connection:
        firefox.open_url(f"{mock.url}/_mock/")
        firefox.fill_field("Text", "Checking")
        firefox.click_text("Send part")
        firefox.wait_for_text("#messages", "Checking")
        firefox.click_text("Add a tool call")
        firefox.fill_field("at", "sky")
        firefox.click_text("Finish")
        read_until(connection, b"[DONE]")
    firefox.wait_for_text("#messages", '{"at":"sky"}')


def test_search_jump_and_history_navigation(mock, firefox):
    mock.reply([{"say": ["a"] * 1500}, {"error": "overloaded"}])
    send_completion_request(mock, prompt="Apples", stream=True, seed=1234567890123456789)
    send_completion_request(mock, prompt="Pears", scenario="hello")
    firefox.open_url(f"{mock.url}/_mock/")
    firefox.fill_field("Search requests", "apples")
    firefox.click_text("Jump to the end")
    firefox.wait_for_text(".end-marker", "ended with an error")
    firefox.click_text("Headers and body")
    firefox.click_text("Scenarios")
    firefox.wait_for_text("#scenario-entries", "played")
    firefox.send_command("Back")
    firefox.send_command("Refresh")
    firefox.wait_for_text("#http", "1234567890123456789")
    firefox.wait_for_text("#visible-count", "1 request shown")


def test_sign_in_accounts_and_timeline(start_mock, firefox):
    mock = start_mock(control_token="a+token")
    mock.reply(["One", {"wait": "20ms"}, " two"])
    send_completion_request(mock, prompt="Paced", stream=True)
    firefox.open_url(f"{mock.url}/_mock/#accounts")
    firefox.fill_field("Control token", "a+token")
    firefox.click_text("Sign in")
    firefox.wait_for_text("#account-list", "Own balance")
    firefox.click_text("Empty")
    firefox.wait_for_text("dialog", "Sets its quota")
    firefox.click_text("Empty")
    firefox.wait_for_text("#account-list", "The balance is too low")
    firefox.click_text("Timeline")
    firefox.click_text("Paced")
    firefox.wait_for_text("#timeline-plot", "Longest gap")
