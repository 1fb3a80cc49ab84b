"""The mutable state of one server."""

import time
from collections.abc import AsyncGenerator, Callable
from random import Random

from shannon_mock.accounts.clock import Clock
from shannon_mock.accounts.registry import Account, AccountRegistry
from shannon_mock.config.loader import LoadedConfig
from shannon_mock.core.conversation import Conversation
from shannon_mock.core.events import Output
from shannon_mock.core.exceptions import MockError
from shannon_mock.engine.holds import HoldRegistry
from shannon_mock.faults.injection import FaultInjector
from shannon_mock.journal.entry import JournalEntry
from shannon_mock.journal.store import Journal
from shannon_mock.provider.errors import RequestRejectedError
from shannon_mock.provider.models import DEFAULT_MODEL, MODELS, Model
from shannon_mock.scenario.model import Scenario
from shannon_mock.scenario.registry import ScenarioRegistry
from shannon_mock.scenario.steps import Reply
from shannon_mock.transport.channel import RequestInterruptedError, ResponseChannel
from shannon_mock.transport.chunk_scheduler import ChunkScheduler
lazy from shannon_mock.engine.forwarding import Forwarder
lazy from shannon_mock.faults.catalogue import get_fault


class AccountResetError(RequestInterruptedError):
    """The request's account was reset before the response was complete."""


class ServerState:
    def __init__(self, loaded_config: LoadedConfig, get_time: Callable[[], float] = time.time) -> None:
        self.settings = loaded_config.settings
        self.scenarios = ScenarioRegistry(loaded_config.scenarios)
        self.clock = Clock(get_time)
        self.accounts = AccountRegistry(self.settings, self.clock)
        self.journal = Journal(self.settings.journal, self.accounts.load_history)
        self.chunk_scheduler = ChunkScheduler()
        self.fault_injector = FaultInjector()
        #: The account name and the channel of each admitted request that has not been settled, by request id.
        self.open_requests: dict[str, tuple[str, ResponseChannel]] = {}
        #: The errors of the last attempt to reload the files.
        self.load_errors: list[str] = []
        #: Generates ids. It ignores the `seed` setting, because ids must never repeat.
        self.random = Random()
        #: Scenarios selected at run time, by account name; the key None sets the default for all accounts.
        #: Each takes precedence over the corresponding setting.
        self.scenario_overrides: dict[str | None, str | Scenario] = {}
        #: Called with each finalized journal entry.
        self.listeners: list[Callable[[JournalEntry], None]] = []
        self.holds = HoldRegistry(lambda name: get_fault(name, self.settings.faults))
        #: Answers a request before it is forwarded or held by `interactive`, and in place of `auto`.
        self.recording: Scenario | None = None
        #: Called with each forwarded or typed reply that has completed, before any fault is applied, and
        #: with the request's unmasked headers.
        self.live_reply_listeners: list[Callable[[Conversation, Output, dict[bytes, bytes]], None]] = []
        #: The last is the current one. Earlier ones may still serve requests from before a reload.
        self._forwarders = [Forwarder(self.settings)] if self.settings.upstream else []

    def configure(self, loaded_config: LoadedConfig) -> None:
        """Apply reloaded settings and scenario files."""
        settings = loaded_config.settings
        previous_upstream = self.settings.upstream, self.settings.upstream_model
        if settings.upstream and (settings.upstream, settings.upstream_model) != previous_upstream:
            self._forwarders.append(Forwarder(settings))
        self.scenarios.file_scenarios = loaded_config.scenarios
        if settings != self.settings:
            self.settings = settings
            self.accounts.configure(self.settings)
            self.journal.configure(self.settings.journal)

    async def aclose(self) -> None:
        """Close the connections to the upstream. A server that starts again opens new ones."""
        while self._forwarders:
            await self._forwarders.pop().aclose()

    def forward_request(
        self, conversation: Conversation, headers: dict[bytes, bytes], location: str
    ) -> AsyncGenerator[Reply]:
        """Return the fragments of the upstream's reply, for the `forward` step of the reply at `location`."""
        if not self.settings.upstream:
            raise MockError(
                f"{location}: forward needs an upstream; pass --upstream URL, or set it in the config"
            )
        if not self._forwarders:
            self._forwarders.append(Forwarder(self.settings))
        return self._forwarders[-1].forward(conversation, headers)

    def get_account_scenario(self, account: Account) -> str | Scenario | None:
        """Return the scenario override for `account`, or else the scenario that the config declares for it."""
        override = self.scenario_overrides.get(account.name)
        if override:
            return override
        if not self.settings.accounts:
            return None
        declared_account = self.settings.accounts.get(account.name)
        return declared_account.scenario if declared_account else None

    def get_default_scenario(self) -> str | Scenario:
        return self.scenario_overrides.get(None) or self.settings.scenario or "auto"

    def resolve_scenario(self, account: Account, requested_scenario: str | None) -> Scenario:
        """Return the first that is set of `requested_scenario`, the account's scenario and the default.

        Raises `MockError` if no scenario has the resulting name.
        """
        choice = requested_scenario or self.get_account_scenario(account) or self.get_default_scenario()
        return self.scenarios.get_scenario(choice) if isinstance(choice, str) else choice

    def get_fallback_model(self, model_id: str, account: Account, requested_scenario: str | None) -> Model:
        """Return the model that serves an unknown `model_id`. Reject the request unless `any_model` is set."""
        try:
            allows_any_model = (
                self.settings.any_model or self.resolve_scenario(account, requested_scenario).any_model
            )
        except MockError:
            allows_any_model = False
        if not allows_any_model:
            raise RequestRejectedError("unknown_model", message=f"unknown model: {model_id}")
        return self.settings.models.get(DEFAULT_MODEL, MODELS[DEFAULT_MODEL])

    def reset(self, account_name: str | None = None, *, keep_journal: bool = False) -> None:
        """End the open requests and clear the state of one account, or of all if `account_name` is None.

        Scenarios and overrides remain.
        """
        for owner_name, channel in self.open_requests.values():
            if account_name in (None, owner_name):
                channel.interrupt(AccountResetError)
        for held in self.holds.list(account_name):
            self.holds.remove(held)
        if account_name is None:
            self.clock.offset = 0
        self.fault_injector.reset(account_name)
        self.accounts.reset(account_name)
        if not keep_journal:
            self.journal.clear(account_name)

    def reset_scenarios(self) -> None:
        """Remove all uploaded scenarios and scenario overrides."""
        self.scenario_overrides.clear()
        self.scenarios = ScenarioRegistry(self.scenarios.file_scenarios)
