"""One Chromium per session, and per test a page that must log no error and make no cross-origin request."""

import shutil
from contextlib import ExitStack

import pytest

from shannon_mock import MockServer
from support.inspector import Inspector

OFFLINE_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
    "--no-first-run",
    "--no-proxy-server",
]
TIMEOUT_MS = 60_000


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import expect, sync_playwright

    path = shutil.which("chromium")
    if path is None:
        pytest.fail("no chromium on PATH; scripts/test-browser installs it", pytrace=False)
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path, args=OFFLINE_FLAGS)
        yield chromium
        chromium.close()


@pytest.fixture
def start_mock():
    """Return a function that starts a MockServer, which is stopped when the test ends."""
    with ExitStack() as servers:
        yield lambda **options: servers.enter_context(MockServer(**options))


@pytest.fixture
def context_options():
    return {"viewport": {"width": 1280, "height": 800}}


@pytest.fixture
def context(browser, context_options, mock, start_mock):
    """Depends on the server fixtures, so that it is closed first and no poll reaches a closed port."""
    with browser.new_context(**context_options) as browser_context:
        browser_context.set_default_timeout(TIMEOUT_MS)
        yield browser_context


@pytest.fixture
def open_inspector(context):
    """Return a function that opens a server's inspector, with a `url_suffix` such as "#accounts"."""
    inspectors = []

    def open_page(server, url_suffix=""):
        inspectors.append(Inspector(context.new_page(), server.url))
        inspectors[-1].page.goto(f"{server.url}/_mock/{url_suffix}")
        return inspectors[-1]

    yield open_page
    for inspector in inspectors:
        assert inspector.get_errors() == []
