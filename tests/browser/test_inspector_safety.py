"""Markup escaping, the control token, and cross-origin protection."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from support.http import build_request_body, call_control_api, send_completion_request
from support.inspector import expect

pytestmark = pytest.mark.browser

MARKUP = (
    '<img id=planted src=x onerror="alert(1)"><script id=planted>alert(2)</script></div><b id=planted>&amp;'
)
TOKEN = "a-control+token"

FETCH = """([url, options]) => fetch(url, options).then(
  async (reply) => ({status: reply.status, id: reply.headers.get("x-request-id"), text: await reply.text()}),
  () => "blocked",
)"""
EMBED = """([tag, src]) => new Promise((resolve) => {
  const outcomes = {onload: () => resolve("loaded"), onerror: () => resolve("blocked")};
  document.body.append(Object.assign(document.createElement(tag), {src}, outcomes));
})"""
POST_FORM = """(action) => {
  document.body.appendChild(Object.assign(document.createElement("form"), {action, method: "POST"})).submit();
}"""


class BlankPageHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("content-type", "text/html")
        self.end_headers()
        self.wfile.write(b"<!doctype html><title>Another site</title><body>")

    def log_message(self, *parts):
        """Disable request logging."""


@pytest.fixture(scope="module")
def cross_origin_port():
    with ThreadingHTTPServer(("127.0.0.1", 0), BlankPageHandler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port
        server.shutdown()


@pytest.fixture(params=["127.0.0.1", "localhost"], ids=["same-site", "cross-site"])
def cross_origin_page(request, context, cross_origin_port):
    page = context.new_page()
    page.goto(f"http://{request.param}:{cross_origin_port}/")
    return page


@pytest.fixture(params=[None, TOKEN], ids=["no-token", "signed-in"])
def inspected_mock(request, start_mock, open_inspector):
    """A mock with one prompt in its journal, with its inspector open in the same browser."""
    mock = start_mock(control_token=request.param) if request.param else start_mock()
    send_completion_request(mock, prompt="A private prompt")
    expect(open_inspector(mock, f"?token={TOKEN}" if request.param else "").panel).to_contain_text(
        "A private prompt"
    )
    return mock


def test_markup_is_rendered_as_text(start_mock, open_inspector):
    mock = start_mock(accounts={MARKUP: {"keys": ["sk-inspector"]}}, any_model=True)
    scenario = {
        "about": MARKUP,
        "reply": [{"think": MARKUP}, {"say": [MARKUP]}, {"call": MARKUP, "args": MARKUP}],
    }
    assert call_control_api(mock, "PUT", "scenarios/markup", scenario).status == 200
    fields = {"model": MARKUP, "stream": True, MARKUP: 1}
    send_completion_request(mock, prompt=MARKUP, scenario="markup", headers={"x-note": MARKUP}, **fields)
    inspector = open_inspector(mock)
    expect(inspector.selected).to_contain_text(MARKUP)
    expect(inspector.panel.locator(".text")).to_have_text([MARKUP] * 4)
    for tab in ("Frames", "Headers and body"):
        inspector.open_tab(tab)
        expect(inspector.panel).to_contain_text(MARKUP)
    for view in ("Timeline", "Scenarios"):
        inspector.open_view(view)
        if view == "Scenarios":
            inspector.page.get_by_role("link", name="markup").click()
        expect(inspector.page.locator("main > :not([hidden])")).to_contain_text(MARKUP)
    inspector.open_view("Accounts")
    inspector.get_button("Skip a minute").click()
    expect(inspector.toast).to_contain_text(MARKUP)
    inspector.open_view("Try a scenario")
    inspector.try_scenario("markup")
    expect(inspector.page.locator("#try-about")).to_have_text(MARKUP)
    expect(inspector.reply.locator(".text")).to_have_text([MARKUP] * 3)
    assert inspector.page.locator("#planted").count() == 0


def test_token_moves_from_url_to_http_only_cookie(start_mock, open_inspector):
    mock = start_mock(control_token=TOKEN)
    inspector = open_inspector(mock, f"?token={TOKEN}")
    inspector.page.get_by_label("Default scenario").select_option("hello")
    expect(inspector.toast).to_contain_text("now hello")
    assert inspector.page.url == f"{mock.url}/_mock/"
    assert inspector.page.evaluate("document.cookie") == ""
    send_completion_request(mock, prompt="Signed in")
    inspector.page.reload()
    expect(inspector.panel).to_contain_text("Signed in")


def test_page_asks_for_missing_or_wrong_token(start_mock, open_inspector, context):
    mock = start_mock(control_token=TOKEN)
    send_completion_request(mock, prompt="A private prompt")
    inspector = open_inspector(mock, "?token=wrong")
    inspector.allowed_failure_paths.append("/_mock/")
    expect(inspector.page.get_by_text("That is not this mock's control token.")).to_be_visible()
    assert "A private prompt" not in inspector.page.content()
    assert "wrong" not in inspector.page.url
    inspector.get_field("Control token").fill(TOKEN)
    inspector.get_button("Sign in").click()
    expect(inspector.panel).to_contain_text("A private prompt")
    context.clear_cookies()
    expect(inspector.get_field("Control token")).to_be_visible()


def test_cross_origin_page_cannot_read_or_embed(inspected_mock, cross_origin_page):
    root = f"{inspected_mock.url}/_mock"
    for path in (
        "",
        "requests",
        f"requests/{inspected_mock.requests[0].id}",
        "accounts",
        "scenarios",
        "health",
    ):
        for credentials in ("omit", "include"):
            assert (
                cross_origin_page.evaluate(FETCH, [f"{root}/{path}", {"credentials": credentials}])
                == "blocked"
            )
    for tag, path in [("script", "requests"), ("script", "page/format.js"), ("img", "page/icon.svg")]:
        assert cross_origin_page.evaluate(EMBED, [tag, f"{root}/{path}"]) == "blocked"
    for path in ("", "requests"):
        cross_origin_page.evaluate(EMBED, ["iframe", f"{root}/{path}"])
        assert cross_origin_page.frames[-1].url.startswith("chrome-error:")


def test_cross_origin_page_cannot_modify_state(inspected_mock, cross_origin_page):
    root, initial_state = f"{inspected_mock.url}/_mock", inspected_mock.account()
    attempts = [
        ("reset", {"method": "POST", "mode": "no-cors"}),
        ("clock", {"method": "POST", "mode": "no-cors", "body": '{"advance": 60}'}),
        ("default", {"method": "PUT", "body": '{"scenario": "hello"}'}),
        (f"accounts/{initial_state.name}", {"method": "PATCH", "body": '{"credit": 0}'}),
    ]
    for path, options in attempts:
        cross_origin_page.evaluate(FETCH, [f"{root}/{path}", {"credentials": "include", **options}])
    with cross_origin_page.expect_response(f"{root}/reset") as response_info:
        cross_origin_page.evaluate(POST_FORM, f"{root}/reset")
    assert response_info.value.status == 403
    assert inspected_mock.account() == initial_state
    assert send_completion_request(inspected_mock).headers["x-mock-scenario"] == "auto"
    assert len(inspected_mock.requests) == 2


def test_cross_origin_page_can_call_api_with_any_headers(inspected_mock, cross_origin_page):
    headers = {"authorization": "Bearer sk-browser", "x-mock-scenario": "hello", "x-anything-else": "1"}
    body = json.dumps(build_request_body("chat"))
    options = {"method": "POST", "headers": headers, "body": body}
    response = cross_origin_page.evaluate(FETCH, [f"{inspected_mock.openai_url}/chat/completions", options])
    assert (response["status"], response["id"]) == (200, inspected_mock.requests[-1].id)
    assert "scripted reply" in response["text"]
    assert inspected_mock.requests[-1].headers["x-anything-else"] == "1"
