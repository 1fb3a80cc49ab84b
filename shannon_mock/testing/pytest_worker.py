"""The server of one pytest process, and what happens to it before and after each test.

One server serves every test, so that a client that the app caches keeps working.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

import pytest

from shannon_mock.config.loader import ConfigLoader, LoadedConfig
from shannon_mock.core.exceptions import InvalidInput
from shannon_mock.scenario.files import find_config_file
from shannon_mock.testing.connection_guard import ConnectionGuard
from shannon_mock.testing.fixture_server import FixtureServer

_MAX_REPORTED_REQUESTS = 50
_BLOCKED_REMEDY = (
    "The client ignores the proxy variables, or was built before the test began: at import time, or in a "
    "module or session fixture. Build it in the test or in a function-scoped fixture, or set "
    "`shannon_always_on = true` in pytest's configuration file."
)
_UNPLAYED_REMEDY = "If the test is meant to stop early, pass partial=True to use() or to the marker."


class PytestWorker:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._exit_stack = ExitStack()
        self._blocked_hosts: list[str] = []
        config.add_cleanup(self._exit_stack.close)

    @cached_property
    def loaded_config(self) -> LoadedConfig:
        with _convert_to_usage_error():
            return self._load_config()

    @cached_property
    def mock(self) -> FixtureServer:
        with _convert_to_usage_error():
            mock = FixtureServer(self.loaded_config, is_recording=self._get_option("shannon_record"))
            return self._exit_stack.enter_context(mock)

    def set_variables_for_session(self) -> None:
        self._exit_stack.enter_context(self._set_variables())

    @contextmanager
    def guard_wider_fixture(self) -> Iterator[None]:
        """Block the providers' hosts while a class, module or session fixture is set up."""
        try:
            self.mock.start()
            with self._block_hosts():
                yield
        finally:
            _raise_failures(self._take_blocked_failures())

    @contextmanager
    def serve_test(self, marker: pytest.Mark | None) -> Iterator[None]:
        """Reset the server and point the environment at it. Afterwards, fail on what the teardown caused."""
        mock = self.mock
        mock.start_test()
        try:
            with self._block_hosts(), self._set_variables():
                if marker:
                    mock.use(*marker.args, **marker.kwargs)
                yield
        finally:
            failures = self._take_failures()
            mock.end_test()
        _raise_failures(failures)

    def check_passed_test(self) -> None:
        """Fail the test on errors that the app swallowed, or else on entries that never played."""
        _raise_failures(self._take_failures() or self._list_unplayed_failures())

    def explain_exception(self, error: BaseException) -> None:
        """Add the remedy for a blocked connection to `error`, with which the test has already failed."""
        self.mock.mistakes.clear()  # The report lists them among the requests.
        for message in self._take_blocked_failures():
            error.add_note(message)

    def annotate_report(self, report: pytest.TestReport) -> None:
        if report.failed:
            requests = "\n".join(self.mock.format_latest_requests(_MAX_REPORTED_REQUESTS))
            report.sections.append(("shannon-mock requests", requests or "none"))
        if report.when == "call":
            vars(report)["shannon_notes"] = self.mock.list_notes()

    def _take_failures(self) -> list[str]:
        failures = self._take_blocked_failures()
        if self.mock.mistakes:
            messages = "\n".join(dict.fromkeys(self.mock.mistakes))
            self.mock.mistakes.clear()
            failures.append(
                f"shannon-mock returned a mock_error, but the test raised no exception:\n{messages}"
            )
        return failures

    def _take_blocked_failures(self) -> list[str]:
        hosts = ", ".join(dict.fromkeys(self._blocked_hosts))
        self._blocked_hosts.clear()
        return [f"shannon-mock blocked a connection to {hosts}. {_BLOCKED_REMEDY}"] if hosts else []

    def _list_unplayed_failures(self) -> list[str]:
        locations = "\n".join(self.mock.list_required_unplayed())
        message = f"these entries of the shannon-mock script never played:\n{locations}\n{_UNPLAYED_REMEDY}"
        return [message] if locations else []

    def _block_hosts(self) -> ConnectionGuard:
        """Block the intercepted hosts, and those of the base URLs that an earlier client may have read."""
        hosts = [_get_remote_host(os.environ.get(name, "")) for name in self._url_variables]
        return self.mock.create_guard(list(filter(None, hosts)), self._blocked_hosts.append)

    @cached_property
    def _url_variables(self) -> list[str]:
        return [
            name for name, value in self.mock.env.items() if value in (self.mock.url, self.mock.openai_url)
        ]

    @contextmanager
    def _set_variables(self) -> Iterator[None]:
        variables = self.mock.env
        with pytest.MonkeyPatch.context() as monkeypatch, self.mock.defer_trust(variables):
            for name, value in variables.items():
                monkeypatch.setenv(name, value)
            yield

    def _get_option(self, name: str) -> Any:
        # Under `shannon_always_on` the server starts before `config.option` is filled.
        return getattr(self._config.known_args_namespace, name)

    def _load_config(self) -> LoadedConfig:
        config_paths = self._config.getini("shannon_config")
        config_path = config_paths[0] if config_paths else find_config_file(self._config.rootpath)
        options = {name: self._get_option(f"shannon_{name}") for name in ("upstream", "upstream_model")}
        options = {name: value for name, value in options.items() if value is not None}
        return ConfigLoader(self._config.getini("shannon_scenarios"), config_path, options).load()


@contextmanager
def _convert_to_usage_error() -> Iterator[None]:
    try:
        yield
    except InvalidInput as error:
        raise pytest.UsageError(f"shannon-mock: {error}") from None


def _raise_failures(failures: list[str]) -> None:
    if failures:
        pytest.fail("\n\n".join(failures), pytrace=False)


def _get_remote_host(url: str) -> str | None:
    """Return the host name of `url`, unless it is invalid or names this machine."""
    try:
        host = urlsplit(url).hostname
    except ValueError:
        return None
    try:
        return None if ip_address(host or "").is_loopback else host
    except ValueError:
        return None if host == "localhost" else host
