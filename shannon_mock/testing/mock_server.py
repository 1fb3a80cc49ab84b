"""`MockServer`: the mock for Python tests and scripts."""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self, override

from msgspec.structs import replace

from shannon_mock.config.loader import LoadedConfig
from shannon_mock.config.settings import get_valid_key
from shannon_mock.core.conversation import Conversation
from shannon_mock.core.exceptions import InvalidInput, MockError
from shannon_mock.engine import account_control
from shannon_mock.engine.account_state import AccountState
from shannon_mock.engine.state import ServerState
from shannon_mock.journal.entry import JournalEntry
from shannon_mock.journal.records import Record, build_record
from shannon_mock.journal.request_log import MockErrorCollector, format_entry
from shannon_mock.parsing.nodes import convert_to_node
from shannon_mock.scenario.threads import CALLER_EVENT_LOOP, find_running_loop
from shannon_mock.server.environment import build_client_variables
from shannon_mock.server.factory import ApiServer, create_server
from shannon_mock.server.thread import ServerThread
from shannon_mock.testing.embedding import ScenarioLike, StrPath, load_config, set_default_scenario
from shannon_mock.testing.holds import Hold, Steps
from shannon_mock.testing.sdk_clients import SdkClientFactory
lazy from shannon_mock.capture.session import SessionRecorder

_DEFAULT_TIMEOUT_SECONDS = 5


class JournalOverflowError(RuntimeError):
    """The journal has evicted requests at its default limit, so a list of them would be incomplete."""


class MockClock:
    """The clock of the flood limit, the daily refill and timestamps. `wait` and `pace` use real time."""

    def __init__(self, mock: MockServer) -> None:
        self._mock = mock

    def advance(self, seconds: float) -> None:
        """Move the clock forward by `seconds`, without sleeping."""
        self._mock._call_with_state(lambda state: account_control.advance_clock(state, None, seconds))

    def now(self) -> float:
        """Return the clock's time as a Unix timestamp."""
        return self._mock._call_with_state(lambda state: state.clock.now())


class MockServer(SdkClientFactory):
    """The mock on a free loopback port, served from a background thread.

    Use it as a context manager, or call `start` and `stop`.

    Args:
        scenario: The default scenario: a name, a file path, or a dict with the keys of a scenario file.
        scenarios: Scenario files and directories to load.
        config: The path of a config file. No config file is read by default.
        **options: Keys of the config file, such as `seed=1`. They take precedence over `config`.

    Attributes:
        api_key: An API key that the server accepts.
        clock: The server's `MockClock`.
        mistakes: The message of each `mock_error` so far. Under the `shannon` fixture, the test fails
            unless this list is empty when it ends.

    Raises:
        InvalidInput: An argument, or a file that it names, is invalid.
    """

    def __init__(
        self,
        scenario: ScenarioLike | None = None,
        *,
        scenarios: StrPath | Sequence[StrPath] = (),
        config: StrPath | LoadedConfig | None = None,
        **options: Any,
    ) -> None:
        if not isinstance(config, LoadedConfig):
            config = load_config(scenarios, config, options)
        # In tests, `fast_retries` is on unless it was explicitly turned off.
        settings = replace(config.settings, fast_retries=config.settings.fast_retries is not False)
        self._state = ServerState(LoadedConfig(settings, config.scenarios))
        self._host = options.get("host", "127.0.0.1")
        self._port = options.get("port", 0)
        self._server: ApiServer | None = None
        self._thread: ServerThread | None = None
        self._sdk_clients = ExitStack()
        #: The latest recorder, which is kept after it closes so that its file is not parsed again.
        self._recorder: SessionRecorder | None = None
        self._recorder_key: tuple[Path, Path] | None = None
        error_collector = MockErrorCollector()
        self._state.listeners.append(error_collector)
        self.mistakes = error_collector.messages
        self.api_key = get_valid_key(settings)
        self.clock = MockClock(self)
        self.use(scenario)

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exc_info: object) -> None:
        self.stop()

    def start(self) -> Self:
        """Start serving, unless the server is already running, and return `self`."""
        if self._thread is None:
            server = create_server(self._state, self._host, self._port, intercept=True)
            server.on_error = self.mistakes.append
            self._thread = ServerThread(server)
            self._server = server
            if self._state.settings.record:
                self._start_recording(self._state.settings.record)
        return self

    def stop(self) -> None:
        """Close the synchronous SDK clients, abort open connections and stop serving."""
        self._sdk_clients.close()
        if self._thread is not None:
            self._thread.stop()
            self._thread = None
            self._server = None
        self._stop_recording()

    @property
    def env(self) -> dict[str, str]:
        """The environment variables that point SDKs and frameworks at this server."""
        return build_client_variables(self._get_running_server(), self.api_key)

    @property
    def requests(self) -> list[Record]:
        """The requests in the journal, oldest first.

        Raises:
            JournalOverflowError: The journal has evicted requests at its default limit.
        """
        return self._call_with_state(lambda state: list(map(build_record, _get_all_entries(state))))

    @property
    def unplayed(self) -> list[str]:
        """The `file:line` of each turn, and each entry of `attempts` or `sequence`, that has not played."""
        return self._call_with_state(lambda state: account_control.list_unplayed(state, None))

    @property
    def dropped(self) -> int:
        """The number of requests that the journal has evicted to stay within its limits."""
        return self._call_with_state(lambda state: state.journal.get_evicted_count())

    def log(self) -> list[str]:
        """Return one log line for each request in the journal, oldest first."""
        return self._call_with_state(lambda state: list(map(format_entry, _get_all_entries(state))))

    def use(self, scenario: ScenarioLike | None, *, partial: bool = False) -> None:
        """Set the default scenario.

        Args:
            scenario: A name, a file path, or a dict with the keys of a scenario file. None restores the
                configured default.
            partial: Under the `shannon` fixture, let the test pass although entries of `scenario` never play.

        Raises:
            InvalidInput: `scenario` is unknown or invalid.
        """
        # An async reply function runs on the caller's loop, so that it can share objects with the test.
        with CALLER_EVENT_LOOP.set(find_running_loop()):
            self._call_with_state(lambda state: set_default_scenario(state, scenario))

    def reply(self, reply: Steps | Callable[[Conversation], Steps | Awaitable[Steps]]) -> None:
        """Replace the default scenario with one that always answers with `reply`.

        Args:
            reply: Text, a step, a list of steps, or a function that takes the `Conversation` and returns
                one of those. The function may be `async`, and may block.

        Raises:
            InvalidInput: A step is invalid.
        """
        self.use({"reply": reply})

    def account(self, account: str | None = None, /, **changes: Any) -> AccountState:
        """Apply `changes` to an account, and return its state.

        Args:
            account: An account name or API key. By default the changes apply to every account, including
                those of keys that have not been used yet.
            **changes: The account fields to set, such as `quota=5` or `flood_limit=1`.

        Raises:
            InvalidInput: `account` is unknown, or `changes` is invalid.
        """
        changes_node = convert_to_node(changes, "account")

        def update_account(state: ServerState) -> AccountState:
            if account is None:
                return account_control.update_all_accounts(state, changes_node)
            return account_control.update_account(state, state.accounts.get_account(account), changes_node)

        return self._call_with_state(update_account)

    def inject_fault(
        self, name: str, *, request: int | None = None, times: int | None = 1, account: str | None = None
    ) -> None:
        """Apply a named fault to the reply that would have played.

        Args:
            name: A name from `shannon-mock list --faults`.
            request: The number of the request, counted from 1. The default is the next one.
            times: The number of consecutive requests to apply it to. None means all.
            account: An account name or API key. The default is any account.

        Raises:
            InvalidInput: An argument is invalid.
        """

        def inject_fault(state: ServerState) -> None:
            target_account = None if account is None else state.accounts.get_account(account)
            account_control.inject_fault(state, target_account, name, request, times)

        self._call_with_state(inject_fault)

    def wait_for_hold(self, name: str | None = None, timeout: float = _DEFAULT_TIMEOUT_SECONDS) -> Hold:
        """Return the oldest reply that is paused at `hold: name`, or at any hold if `name` is None.

        Raises:
            TimeoutError: There is none after `timeout` seconds.
        """
        return self._submit_coroutine(self._find_hold, name, timeout).result()

    async def async_wait_for_hold(
        self, name: str | None = None, timeout: float = _DEFAULT_TIMEOUT_SECONDS
    ) -> Hold:
        """`wait_for_hold`, without blocking the caller's event loop."""
        return await asyncio.wrap_future(self._submit_coroutine(self._find_hold, name, timeout))

    def wait_for_requests(self, count: int = 1, timeout: float = _DEFAULT_TIMEOUT_SECONDS) -> list[Record]:
        """Return `requests` once at least `count` have arrived. They may still be open.

        Raises:
            TimeoutError: Fewer have arrived after `timeout` seconds.
        """
        return self._submit_coroutine(self._collect_requests, count, timeout).result()

    async def async_wait_for_requests(
        self, count: int = 1, timeout: float = _DEFAULT_TIMEOUT_SECONDS
    ) -> list[Record]:
        """`wait_for_requests`, without blocking the caller's event loop."""
        return await asyncio.wrap_future(self._submit_coroutine(self._collect_requests, count, timeout))

    def reset(self, *, scenarios: bool = False) -> None:
        """End open requests, and reset balances, counters, injected faults, the clock and the journal.

        Args:
            scenarios: Also remove uploaded scenarios and scenario choices, including the constructor's.
        """

        def reset_state(state: ServerState) -> None:
            state.reset()
            if scenarios:
                state.reset_scenarios()

        self._call_with_state(reset_state)

    async def _find_hold(self, name: str | None, timeout: float) -> Hold:
        holds = self._state.holds
        try:
            held_request = await holds.wait(None, name, timeout)
        except TimeoutError:
            expected = "a hold" if name is None else f"the hold {name!r}"
            held_names = ", ".join(sorted({repr(held.name) for held in holds.list()})) or "none"
            raise TimeoutError(
                f"no reply reached {expected} within {timeout} s; held: {held_names}"
            ) from None
        return Hold(held_request, build_record(held_request.entry), self._call_with_state)

    async def _collect_requests(self, count: int, timeout: float) -> list[Record]:
        await account_control.wait_for_requests(self._state, None, count, timeout)
        return self.requests

    def _submit_coroutine[T](self, function: Callable[..., Coroutine[Any, Any, T]], *args: Any) -> Future[T]:
        self._get_running_server()
        loop = self._call_with_state(lambda _: asyncio.get_running_loop())
        return asyncio.run_coroutine_threadsafe(function(*args), loop)

    def _start_recording(self, path: Path) -> None:
        self._stop_recording()
        key = Path.cwd(), path
        if self._recorder is not None and key == self._recorder_key:
            self._recorder.start()
            return
        self._recorder = SessionRecorder(self._state, path, lambda message: print(message, file=sys.stderr))
        self._recorder_key = key

    def _stop_recording(self) -> None:
        if self._recorder is not None:
            self._recorder.close()

    @override
    def _get_running_server(self) -> ApiServer:
        if self._server is None:
            raise RuntimeError("this MockServer is not running; use it in a with block, or call start()")
        return self._server

    def _call_with_state[T](self, function: Callable[[ServerState], T]) -> T:
        """Call `function` with the server state, on the server's thread if it is running."""
        try:
            if self._thread is None:
                return function(self._state)
            return self._thread.call_function(lambda: function(self._state))
        except MockError as error:
            raise InvalidInput(str(error)) from None


def _get_all_entries(state: ServerState) -> list[JournalEntry]:
    loss_message = state.journal.describe_loss()
    if loss_message is not None:
        raise JournalOverflowError(loss_message)
    return state.journal.get_entries()
