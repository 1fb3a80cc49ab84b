"""The README's screenshot. To regenerate it: SCREENSHOT=docs/inspector.png scripts/test-browser -k screenshot

It looks best with the fonts Inter and JetBrains Mono installed.
"""

import os
from io import BytesIO
from pathlib import Path

import pytest

from support.http import read_raw_response, send_completion_request, send_raw_request
from support.inspector import expect

pytestmark = pytest.mark.browser

ACCOUNTS = {"alice": {"keys": ["sk-alice"], "credit": 20}, "ci": {"keys": ["sk-ci"]}}
QUESTION = "What is the weather in Madrid?"
WEATHER = '{"celsius": 21, "sky": "sunny"}'
TOOLS = [{"type": "function", "function": {"name": "get_weather"}}]


@pytest.fixture
def context_options():
    return {"viewport": {"width": 1360, "height": 800}, "device_scale_factor": 2}


def send_varied_requests(mock):
    send_completion_request(mock, "responses", "Write a haiku about flaky tests", key="sk-ci", stream=True)
    send_completion_request(mock, "messages", "What is 17 times 23?", scenario="thinking", stream=True)
    send_completion_request(
        mock, prompt="Translate the release notes into Spanish", key="sk-ci", scenario="exhausted-balance"
    )
    send_completion_request(
        mock,
        "messages",
        "Summarise this pull request",
        headers={"x-mock-fault": "error-mid-stream"},
        stream=True,
    )
    for _ in range(3):
        send_completion_request(mock, prompt="Classify this support ticket", key="sk-ci", scenario="flaky")
    read_raw_response(mock, "responses", prompt="Draft a reply", scenario="dropped-connection", stream=True)
    send_completion_request(mock, "messages", "Plan a week in Lisbon", stream=True)


def build_tool_loop_messages(mock):
    messages = [{"role": "user", "content": QUESTION}]
    response = send_completion_request(mock, prompt=messages, scenario="tool-call", tools=TOOLS)
    assistant_message = response.json["choices"][0]["message"]
    [call] = assistant_message["tool_calls"]
    return [*messages, assistant_message, {"role": "tool", "tool_call_id": call["id"], "content": WEATHER}]


def test_screenshot(start_mock, open_inspector, tmp_path):
    from PIL import Image

    mock = start_mock(accounts=ACCOUNTS)
    send_varied_requests(mock)
    messages = build_tool_loop_messages(mock)
    with send_raw_request(
        mock, prompt=messages, scenario="interactive", stream=True, tools=TOOLS, max_token=200
    ):
        mock.wait_for_hold()
        inspector = open_inspector(mock)
        inspector.get_field("Text").fill("It is 21 °C and sunny in Madrid, so leave the umbrella at home.")
        expect(inspector.get_button("Add a tool call")).to_be_visible()
        expect(inspector.get_field("Notes")).to_be_visible()
        expect(inspector.default_select).to_have_value("auto")
        inspector.detail.evaluate("pane => pane.scrollTo(0, 0)")
        image = Image.open(BytesIO(inspector.page.screenshot()))

    file = Path(os.environ.get("SCREENSHOT", tmp_path / "inspector.png"))
    image.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=1).save(file, optimize=True)
