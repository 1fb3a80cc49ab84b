"""The parts of a conversation, and the body as it was sent."""

import base64
from io import BytesIO

import pytest

from support.http import PATHS, send_completion_request, send_request
from support.inspector import expect

pytestmark = pytest.mark.browser

# Nothing may request these. The inspector fixture fails on any request to another origin.
IMAGE_URL = "https://images.invalid/cat.png"
FILE_URL = "https://files.invalid/report.pdf"


def encode_png():
    from PIL import Image

    buffer = BytesIO()
    Image.new("RGB", (7, 5)).save(buffer, "png")
    return base64.b64encode(buffer.getvalue()).decode()


def build_parts(api, data):
    if api == "chat":
        return [
            {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}},
            {"type": "file", "file": {"filename": "report.pdf", "file_id": FILE_URL}},
            {"type": "image_url", "image_url": {"url": IMAGE_URL}},
        ]
    return [
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}},
        {"type": "document", "title": "report.pdf", "source": {"type": "url", "url": FILE_URL}},
        {"type": "image", "source": {"type": "url", "url": IMAGE_URL}},
    ]


@pytest.mark.parametrize("api", ["chat", "messages"])
def test_media_keep_their_order_and_only_inline_images_load(mock, open_inspector, api):
    inline_image, file, linked_image = build_parts(api, encode_png())
    content = [{"type": "text", "text": "One"}, inline_image, {"type": "text", "text": "Two"}, file]
    messages = [{"role": "user", "content": content}, {"role": "user", "content": [linked_image]}]
    send_completion_request(mock, api, messages, scenario="hello")
    panel = open_inspector(mock).panel
    expect(panel.locator(".role")).to_have_text(["user", "image", "user", "file", "image", "assistant"])
    expect(panel.locator("img")).to_have_js_property("naturalWidth", 7)
    expect(panel.locator(".file")).to_contain_text(f"report.pdf{FILE_URL}")
    expect(panel.locator(".image").last).to_contain_text(IMAGE_URL)


def test_thinking_error_results_and_call_ids_are_displayed(mock, open_inspector):
    assistant_content = [
        {"type": "thinking", "thinking": "Look it up", "signature": "c2ln"},
        {"type": "tool_use", "id": "toolu_1", "name": "search", "input": {}},
    ]
    results = [
        {"type": "tool_result", "tool_use_id": "toolu_1", "is_error": True, "content": "Timeout"},
        {"type": "tool_result", "tool_use_id": "toolu_9", "content": "Stray"},
    ]
    messages = [
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": assistant_content},
        {"role": "user", "content": results},
    ]
    send_completion_request(mock, "messages", messages, scenario="hello")
    inspector = open_inspector(mock)
    roles = ["user", "thinking", "tool call", "tool result", "tool result", "assistant"]
    expect(inspector.panel.locator(".role")).to_have_text(roles)
    expected_heads = ["searchtoolu_1", "searchtoolu_1is_error", "toolu_9no call has this id"]
    expect(inspector.panel.locator(".message-head")).to_have_text(expected_heads)
    expect(inspector.selected).to_contain_text("note")


def run_chained_turns(server):
    first = send_completion_request(server, "responses", "First question").json
    second = send_completion_request(server, "responses", "Second question", previous_response_id=first["id"])
    return second.json["output"][-1]["content"]


def test_chained_turn_shows_earlier_turns_and_its_download_replays(
    mock, start_mock, open_inspector, tmp_path
):
    expected = run_chained_turns(mock)
    inspector = open_inspector(mock)
    expect(inspector.panel.locator(".user .text")).to_have_text(["First question", "Second question"])
    expect(inspector.panel.get_by_role("heading")).to_contain_text(["Earlier turns", "This request", "Reply"])
    file = inspector.download_scenario(tmp_path)
    assert run_chained_turns(start_mock(scenario=file, seed=99)) == expected


def test_body_keeps_its_tokens_as_sent(mock, open_inspector):
    body = (
        '{"model":"shannon-3",  "seed":1234567890123456789,"top_p":1.0,"input":"a\\"{,\\u00e9","tools":[ ]}'
    )
    send_request(mock.url, "POST", PATHS["responses"], body.encode(), {"x-api-key": mock.api_key})
    inspector = open_inspector(mock, "#requests?tab=http")
    code = inspector.panel.locator(".text")
    assert code.text_content().splitlines() == [
        "{",
        '  "model": "shannon-3",',
        '  "seed": 1234567890123456789,',
        '  "top_p": 1.0,',
        '  "input": "a\\"{,\\u00e9",',
        '  "tools": []',
        "}",
    ]
    inspector.get_button("Show the original whitespace").click()
    assert code.text_content() == body
