"""Replying to a held request as the model."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.cli import start_server_process
from support.http import call_control_api, read_until, send_completion_request, send_raw_request, wait_until
from support.inspector import expect

pytestmark = pytest.mark.browser

PARAMETERS = {
    "type": "object",
    "properties": {
        "city": {"type": "string"},
        "unit": {"enum": ["celsius", "fahrenheit"]},
        "station_id": {"type": "integer"},
        "note": {"type": "string"},
    },
    "required": ["city"],
}
TOOLS = [
    {"type": "function", "function": {"name": "get_time"}},
    {"type": "function", "function": {"name": "get_weather", "parameters": PARAMETERS}},
]


def run_tool_loop(server):
    """Return the arguments of the model's tool call, and its answer to the result."""
    messages = [{"role": "user", "content": "Weather in Madrid?"}]
    message = send_completion_request(server, prompt=messages, tools=TOOLS).json["choices"][0]["message"]
    [call] = message["tool_calls"]
    messages += [message, {"role": "tool", "tool_call_id": call["id"], "content": "21 degrees"}]
    answer = send_completion_request(server, prompt=messages, tools=TOOLS).json["choices"][0]["message"]
    return call["function"]["name"], json.loads(call["function"]["arguments"]), answer["content"]


def test_typed_conversation_is_recorded_and_replays(open_inspector, start_mock, tmp_path):
    file = tmp_path / "typed.yaml"
    arguments = {"city": 'Ma"drid', "unit": "celsius", "station_id": 1234567890123456789}
    expected = ("get_weather", arguments, "It is 21 °C: ${sunny} #1.")
    with (
        ThreadPoolExecutor() as executor,
        start_server_process("--scenario", "interactive", "--record", file, cwd=tmp_path) as server,
    ):
        inspector = open_inspector(server)
        conversation = executor.submit(run_tool_loop, server)
        inspector.get_button("Add a tool call").click()
        inspector.get_field("Tool").select_option("get_weather")
        inspector.get_field("city").fill(arguments["city"])
        inspector.get_field("unit").select_option(label="celsius")
        inspector.get_field("station_id").fill(str(arguments["station_id"]))
        inspector.get_button("Finish").click()
        # The next held request opens by itself, with the focus in its reply box.
        expect(inspector.panel.locator(".result")).to_contain_text("21 degrees")
        expect(inspector.get_field("Text")).to_be_focused()
        inspector.get_field("Text").fill(expected[2])
        inspector.press_keys("Control+Enter")
        assert conversation.result() == expected
        wait_until(lambda: file.exists() and "21 °C" in file.read_text(encoding="utf-8"))
        inspector.page.close()
    assert run_tool_loop(start_mock(scenario=file)) == expected


def test_parts_stream_before_finish_applies_fault(mock, open_inspector):
    with send_raw_request(mock, scenario="interactive", stream=True) as connection:
        inspector = open_inspector(mock)
        expect(inspector.selected).to_contain_text("held")
        inspector.get_field("Thinking").fill("Hmm")
        inspector.get_field("Text").fill("Hello")
        inspector.get_button("Send part").click()
        assert b"Hmm" in read_until(connection, b"Hello")
        expect(inspector.panel.locator(".assistant .text")).to_have_text(["Hello"])
        expect(inspector.get_field("Text")).to_have_value("")
        expect(inspector.get_button("Add a tool call")).to_be_hidden()
        inspector.get_field("Text").fill(" and one two three")
        inspector.choose_fault("error-mid-stream")
        expect(inspector.get_button("Send part")).to_be_disabled()
        inspector.get_button("Finish").click()
        read_until(connection, b'"error"')
    expect(inspector.selected).to_contain_text("error-mid-stream")
    expect(inspector.reply_box).to_be_hidden()


def test_draft_survives_navigation_and_invalid_argument_is_not_sent(mock, open_inspector):
    send_completion_request(mock, prompt="Earlier")
    with send_raw_request(mock, scenario="interactive", tools=TOOLS[1:]) as connection:
        inspector = open_inspector(mock, "#accounts")
        held_link = inspector.page.get_by_role("link", name="1 held request")
        held_link.click()
        inspector.get_field("Text").fill("First part")
        inspector.get_button("Send part").click()
        expect(inspector.reply_box).to_contain_text("Queued: First part")
        inspector.get_button("Add a tool call").click()
        inspector.get_field("city").fill("Oslo")
        inspector.get_field("station_id").fill("{oops")
        inspector.rows.last.click()
        expect(inspector.reply_box).to_be_hidden()
        held_link.click()
        inspector.get_button("Finish").click()
        expect(inspector.get_field("station_id")).to_be_focused()
        assert len(call_control_api(mock, "GET", "holds").json["holds"]) == 1
        inspector.get_button("Edit as text").click()
        inspector.get_button("Finish").click()
        read_until(connection, b"{oops")
    assert mock.requests[-1].reply.text == "First part"
    assert mock.requests[-1].reply.calls[0].arguments == '{"city":"Oslo","station_id":{oops}'


def test_empty_reply_resumes_script(mock, open_inspector):
    mock.reply(["Before", {"hold": "review"}, " after"])
    with send_raw_request(mock, stream=True) as connection:
        open_inspector(mock).get_button("Resume the script").click()
        read_until(connection, b"[DONE]")
    assert mock.requests[0].reply.text == "Before after"


def test_live_reply_is_followed_until_user_scrolls_up(mock, open_inspector):
    with send_raw_request(mock, scenario="interactive", stream=True):
        hold = mock.wait_for_hold()
        inspector = open_inspector(mock)
        expect(inspector.reply_box).to_be_visible()
        hold.send("line\n" * 200 + "First end")
        expect(inspector.panel).to_contain_text("First end")
        expect(inspector.get_button("Finish")).to_be_in_viewport()
        inspector.detail.evaluate("pane => pane.scrollTo(0, 0)")
        hold.send("line\n" * 200 + "Second end")
        expect(inspector.panel).to_contain_text("Second end")
        assert inspector.detail.evaluate("pane => pane.scrollTop") == 0
