"""Accessibility: keyboard navigation, labels, colour schemes and narrow viewports."""

import re

import pytest

from support.http import call_control_api, send_completion_request, send_raw_request
from support.inspector import expect

pytestmark = pytest.mark.browser

VIEWS = {
    "Requests": "#record",
    "Timeline": ".track",
    "Scenarios": ".entries",
    "Accounts": ".accounts .card",
    "Try a scenario": "#try-form",
}
UNNAMED_CONTROL = re.compile(
    r"- (button|link|textbox|searchbox|combobox|checkbox|listbox|tab|tabpanel)( \[[^]]*\])*(:|$)",
    re.MULTILINE,
)

# The lowest WCAG contrast of any visible text, with its translucent backgrounds composited.
GET_MIN_CONTRAST = """() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
  const getLuminance = (colours) => {
    for (canvas.fillStyle of colours) canvas.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((value) => ((value / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const getBackgrounds = (node) =>
    node ? [...getBackgrounds(node.parentElement), getComputedStyle(node).backgroundColor] : [];
  const hasText = (node) => [...node.childNodes].some((child) => child instanceof Text && child.data.trim());
  const texts = [...document.body.querySelectorAll("*")].filter((node) => node.checkVisibility() && hasText(node));
  return Math.min(...texts.map((node) => {
    const ratio = getLuminance([getComputedStyle(node).color]) / getLuminance(getBackgrounds(node));
    return Math.max(ratio, 1 / ratio);
  }));
}"""


@pytest.fixture
def inspector(mock, open_inspector):
    send_completion_request(mock, prompt="First", scenario="flood-limit")
    send_completion_request(mock, prompt="Second", scenario="mid-stream-error", stream=True)
    send_completion_request(mock, prompt="Third" + "x" * 500, scenario="parallel-tools", stream=True, n=2)
    mock.use("parallel-tools")
    tools = [{"name": "look", "input_schema": {"properties": {"at": {"type": "string"}}}}]
    with send_raw_request(mock, "messages", prompt="Held", scenario="interactive", tools=tools):
        mock.wait_for_hold()
        inspector = open_inspector(mock)
        inspector.get_button("Add a tool call").click()
        yield inspector


def iter_views(inspector):
    for name, content in VIEWS.items():
        inspector.open_view(name)
        expect(inspector.page.locator(content).first).to_be_visible()
        yield name


def test_request_list_supports_keyboard(inspector):
    inspector.get_field("Search requests").focus()
    inspector.focus_with_tab_key(inspector.request_list)
    for key, prompt in [("End", "First"), ("Home", "Held"), ("ArrowUp", "Held"), ("ArrowDown", "Third")]:
        inspector.press_keys(key)
        expect(inspector.panel).to_contain_text(prompt)
    active = inspector.selected.get_attribute("id")
    expect(inspector.page.get_by_role("listbox")).to_have_attribute("aria-activedescendant", active)
    inspector.focus_with_tab_key(inspector.page.get_by_role("tab", name="Conversation"))
    inspector.press_keys("ArrowRight")
    inspector.focus_with_tab_key(inspector.frames.first.locator("summary"))
    inspector.press_keys("Enter")
    expect(inspector.frames.first.locator(".text")).to_contain_text("chat.completion.chunk")
    inspector.press_keys("/", *"First")
    expect(inspector.rows).to_have_count(1)


def test_top_up_supports_keyboard(mock, open_inspector):
    mock.account(credit=1)
    inspector = open_inspector(mock)
    inspector.focus_with_tab_key(inspector.page.get_by_role("link", name="Accounts"))
    inspector.press_keys("Enter")
    top_up = inspector.page.get_by_role("listitem").get_by_role("button", name="Top up")
    inspector.focus_with_tab_key(top_up)
    inspector.press_keys("Enter", "9", "Escape")
    expect(top_up).to_be_focused()
    inspector.press_keys("Enter", "2", "Enter")
    expect(inspector.toast).to_contain_text("is now $3.00")
    expect(top_up).to_be_focused()


def test_try_view_supports_keyboard(mock, open_inspector):
    call_control_api(mock, "PUT", "scenarios/zebra", {"reply": "Stripes"})
    inspector = open_inspector(mock, "#try")
    expect(inspector.get_field("Scenario")).to_contain_text("zebra")
    inspector.focus_with_tab_key(inspector.get_field("Scenario"))
    inspector.press_keys("z", "Tab", "Tab", "Control+a", *"a/b", "Control+Enter")
    expect(inspector.status).to_have_text("200 Complete")
    assert [(request.scenario, request.prompt) for request in mock.requests] == [("zebra", "a/b")]


def test_every_control_has_accessible_name(inspector):
    for view in iter_views(inspector):
        assert not UNNAMED_CONTROL.search(inspector.page.locator("body").aria_snapshot()), view


@pytest.mark.parametrize(("scheme", "is_dark"), [("light", False), ("dark", True)])
def test_text_contrast_meets_wcag_in_both_schemes(inspector, scheme, is_dark):
    inspector.page.emulate_media(color_scheme=scheme)
    background = inspector.page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert all((int(value) < 128) == is_dark for value in re.findall(r"\d+", background))
    for view in iter_views(inspector):
        assert inspector.page.evaluate(GET_MIN_CONTRAST) >= 4.5, view


@pytest.mark.parametrize("width", [320, 850])
def test_narrow_viewport_has_no_horizontal_overflow(inspector, width):
    inspector.page.set_viewport_size({"width": width, "height": 640})
    scrollers = inspector.page.locator("html, main, .detail, .list-scroller, .timeline-scroller")
    count_overflowing = "nodes => nodes.filter((node) => node.scrollWidth > node.clientWidth).length"
    for tab in ("Frames", "Headers and body", "Conversation"):
        inspector.open_tab(tab)
        assert scrollers.evaluate_all(count_overflowing) == 0, tab
    for view in iter_views(inspector):
        assert scrollers.evaluate_all(count_overflowing) == 0, view
