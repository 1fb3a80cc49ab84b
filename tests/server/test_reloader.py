"""Hot reload after an unexpected exception."""

from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace

import pytest

from shannon_mock.config.loader import ConfigLoader
from shannon_mock.engine.state import ServerState
from shannon_mock.server import reloader
from shannon_mock.server.factory import create_server
from shannon_mock.server.thread import ServerThread
from support.http import send_completion_request, wait_until


@pytest.fixture(autouse=True)
def short_poll_interval(monkeypatch):
    monkeypatch.setattr(reloader, "_MIN_INTERVAL_SECONDS", 0.01)


@pytest.fixture
def scenario_path(tmp_path):
    path = tmp_path / "a.yaml"
    path.write_text("reply: One")
    return path


@contextmanager
def start_reloading_server(scenario_path, log_message):
    loader = ConfigLoader([scenario_path], options={"no_limits": True})
    state = ServerState(loader.load())
    server = create_server(state, "127.0.0.1", 0)
    thread = ServerThread(server, partial(reloader.reload_on_change, state, loader, log_message))
    try:
        yield SimpleNamespace(url=server.url, api_key="sk-test")
    finally:
        thread.stop()


def get_content(server):
    return send_completion_request(server).json["choices"][0]["message"]["content"]


@pytest.mark.parametrize(("owner", "method_name"), [(ConfigLoader, "refresh"), (ServerState, "configure")])
def test_exception_is_logged_once_and_polling_continues(scenario_path, owner, method_name):
    messages = []
    failed_calls = []

    def raise_error(*args):
        failed_calls.append(args)
        raise RuntimeError("injected")

    with start_reloading_server(scenario_path, messages.append) as server:
        with pytest.MonkeyPatch.context() as monkeypatch:
            monkeypatch.setattr(owner, method_name, raise_error)
            wait_until(lambda: len(failed_calls) >= 3)
            assert get_content(server) == "One"
        assert messages == [
            "Reload failed with RuntimeError: injected",
            "Still serving the last valid version.",
        ]
        scenario_path.write_text("reply: Two")
        wait_until(lambda: get_content(server) == "Two")
        assert "Reloaded a" in messages


def test_polling_continues_when_the_log_is_a_closed_pipe(scenario_path):
    def raise_broken_pipe(message):
        raise BrokenPipeError

    with start_reloading_server(scenario_path, raise_broken_pipe) as server:
        for text in ("Two", "Three"):
            scenario_path.write_text(f"reply: {text}")
            wait_until(lambda expected=text: get_content(server) == expected)
