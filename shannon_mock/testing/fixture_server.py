"""The `MockServer` behind the `shannon` fixture, which is reused from one test to the next."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache
from pathlib import Path
from typing import Self, override
from urllib.parse import urlsplit

from shannon_mock.config.loader import LoadedConfig
from shannon_mock.config.settings import get_valid_key
from shannon_mock.core.exceptions import InvalidInput
from shannon_mock.engine import account_control
from shannon_mock.engine.state import ServerState
from shannon_mock.journal.notes import get_strict_notes
from shannon_mock.journal.records import build_summary
from shannon_mock.journal.request_log import format_entry
from shannon_mock.parsing.documents import read_file
from shannon_mock.scenario.files import load_scenario
from shannon_mock.scenario.model import Scenario
from shannon_mock.scenario.registry import BUILT_IN
from shannon_mock.server.environment import CA_BUNDLE_SOURCES
from shannon_mock.testing.connection_guard import ConnectionGuard
from shannon_mock.testing.deferred_trust import DeferredTrust
from shannon_mock.testing.embedding import ScenarioLike, is_scenario_path
from shannon_mock.testing.mock_server import MockServer


class FixtureServer(MockServer):
    """Adds the scripts that a test must play to their end, and recording into the file that a test names."""

    def __init__(self, config: LoadedConfig, *, is_recording: bool) -> None:
        if is_recording and not config.settings.upstream:
            raise InvalidInput(
                "--shannon-record needs --shannon-upstream URL, or upstream in the config file"
            )
        self._is_recording = is_recording
        self._required_scenarios: list[Scenario] = []
        #: The files that the current test has chosen.
        self._used_paths: set[Path] = set()
        super().__init__(config=config)

    @override
    def start(self) -> Self:
        if self._server is not None:
            return self
        super().start()
        self._deferred_trust: DeferredTrust | None = None
        # A test may stop the server to simulate an outage, and a cached client must find it again.
        self._port = self._get_running_server().listener.port
        self._server_thread = self._call_with_state(lambda _: threading.current_thread())
        return self

    @override
    def use(self, scenario: ScenarioLike | None, *, partial: bool = False) -> None:
        loaded = self._record_into_scenario(scenario) if self._is_recording else None
        if loaded is None and is_scenario_path(scenario):
            loaded = self._load_scenario_file(Path(scenario))
        if loaded is None:
            super().use(scenario)
        else:
            self._call_with_state(lambda state: account_control.set_scenario_override(state, None, loaded))
        chosen = self._call_with_state(_get_default_scenario)
        self._required_scenarios = [other for other in self._required_scenarios if other is not chosen]
        if scenario is not None and not partial and chosen.source != BUILT_IN:
            self._required_scenarios.append(chosen)

    @override
    def reset(self, *, scenarios: bool = False) -> None:
        # A reset forgets what has played, which must not turn a finished script into an unplayed one.
        self._required_scenarios = list(filter(self._list_unplayed, self._required_scenarios))
        super().reset(scenarios=scenarios)

    def start_test(self) -> None:
        self.start()  # The previous test may have stopped the server.
        self._server_at_test_start = self._server
        self._clear_test_state()

    def end_test(self) -> None:
        if self._server is not self._server_at_test_start:
            # Restarted during the test, it took the previous server's proxy variables for the user's own.
            self.stop()
        self._sdk_clients.close()
        if self._is_recording:
            self._stop_recording()
        self._clear_test_state()

    def list_required_unplayed(self) -> list[str]:
        return [
            location for scenario in self._required_scenarios for location in self._list_unplayed(scenario)
        ]

    def list_notes(self) -> list[str]:
        entries = self._call_with_state(lambda state: state.journal.get_entries())
        return list(
            dict.fromkeys(
                note for entry in entries for note in (*entry.response.notes, *get_strict_notes(entry))
            )
        )

    def format_latest_requests(self, count: int) -> list[str]:
        entries = self._call_with_state(
            lambda state: [
                state.journal.load_entry(stored) for stored in state.journal.list_stored_entries()[-count:]
            ]
        )
        return [f"{format_entry(entry)}\n    {build_summary(entry).prompt!r}" for entry in entries]

    def create_guard(self, other_hosts: list[str], on_block: Callable[[str], None]) -> ConnectionGuard:
        """Return a guard for the intercepted hosts and `other_hosts`, or for none if interception is off."""
        server = self._get_running_server()
        hosts = [*server.intercepted_hosts, *other_hosts] if server.proxy else []
        proxy_port = urlsplit(server.proxy.url).port if server.proxy else None
        return ConnectionGuard(hosts, on_block, proxy_port=proxy_port, exempt_thread=self._server_thread)

    def defer_trust(self, variables: dict[str, str]) -> AbstractContextManager[None]:
        """Return a context in which clients load the CA bundles that `variables` name only when they use TLS."""
        server = self._get_running_server()
        if server.proxy is None:
            return nullcontext()
        if self._deferred_trust is None:
            bundle_paths = {variables[name] for name in CA_BUNDLE_SOURCES}
            authority_path = server.certificate_authority.certificate_path
            self._deferred_trust = DeferredTrust(bundle_paths, authority_path, server.intercepted_hosts)
        return self._deferred_trust.patch_ssl()

    def _clear_test_state(self) -> None:
        self._required_scenarios = []
        self._used_paths.clear()
        self.reset(scenarios=True)
        self.mistakes.clear()
        self.api_key = get_valid_key(self._state.settings)

    def _list_unplayed(self, scenario: Scenario) -> list[str]:
        return self._call_with_state(lambda state: account_control.list_unplayed(state, None, scenario))

    def _load_scenario_file(self, path: Path) -> Scenario:
        if path in self._used_paths:
            return load_scenario(path)  # A new copy has new counters.
        self._used_paths.add(path)
        return _load_shared_scenario(path, read_file(path))

    def _record_into_scenario(self, scenario: ScenarioLike | None) -> Scenario | None:
        """Record into the file of `scenario`, and return its content. Return None if it has no file."""
        self._stop_recording()
        if is_scenario_path(scenario):
            path = Path(scenario)
        elif isinstance(scenario, str) and Path(self._find_source(scenario)).is_file():
            path = Path(self._find_source(scenario))
        else:
            return None
        self._start_recording(path)
        return self._state.recording

    def _find_source(self, name: str) -> str:
        return self._call_with_state(lambda state: state.scenarios.get_scenario(name).source)


@lru_cache(maxsize=8)
def _load_shared_scenario(path: Path, _content: bytes) -> Scenario:
    """Load a file once for all the tests that share it. `_content` is only part of the cache key."""
    return load_scenario(path)


def _get_default_scenario(state: ServerState) -> Scenario:
    choice = state.get_default_scenario()
    return state.scenarios.get_scenario(choice) if isinstance(choice, str) else choice
