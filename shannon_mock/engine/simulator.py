"""Runs a request without a socket and on a virtual clock, to record what a client would receive."""

import math
from collections.abc import AsyncGenerator, Awaitable, Mapping
from contextlib import suppress
from typing import override

from msgspec.structs import replace
lazy from starlette.types import Message

from shannon_mock.config.loader import LoadedConfig
from shannon_mock.config.settings import JournalLimits, Settings, get_valid_key
from shannon_mock.core.conversation import Api, Conversation
from shannon_mock.core.events import TextBlock
from shannon_mock.core.text import quote_user_text
from shannon_mock.engine.handler import RequestHandler
from shannon_mock.engine.holds import HeldRequest, HoldRegistry
from shannon_mock.engine.state import ServerState
from shannon_mock.journal.entry import JournalEntry
from shannon_mock.provider.routes import REPLY_PATHS
from shannon_mock.scenario.model import Scenario
from shannon_mock.scenario.steps import Reply
from shannon_mock.transport.channel import ClientDisconnectedError, ResponseChannel
from shannon_mock.transport.transcript import Transcript


class _VirtualClockChannel(ResponseChannel):
    """Sleeps by advancing a virtual clock, and treats an infinite sleep as a client disconnect."""

    split_delay_seconds = 0

    _virtual_time: float = 0.0

    @override
    def get_time(self) -> float:
        return self._virtual_time

    @override
    async def sleep(self, seconds: float) -> None:
        if seconds == math.inf:
            raise ClientDisconnectedError
        self._virtual_time += seconds

    @override
    async def run_until_interrupted[T](self, awaitable: Awaitable[T]) -> T:
        return await awaitable


class _SelfReleasingHoldRegistry(HoldRegistry):
    @override
    def add(self, name: str, entry: JournalEntry) -> HeldRequest:
        held = super().add(name, entry)
        held.release()
        entry.response.notes += (f"The hold {quote_user_text(name)} was released immediately.",)
        return held


class _SimulatedState(ServerState):
    """Releases each hold immediately, and answers a `forward` step with a placeholder."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(LoadedConfig(settings, {}))
        self.holds = _SelfReleasingHoldRegistry(self.holds.get_fault)

    @override
    async def forward_request(
        self, conversation: Conversation, headers: dict[bytes, bytes], location: str
    ) -> AsyncGenerator[Reply]:
        yield Reply([TextBlock("[the upstream's reply]")], location)


class RequestSimulator:
    """An isolated server state for one scenario. Reply counters and the balance persist between requests."""

    def __init__(self, scenario: Scenario, settings: Settings | None = None) -> None:
        journal_limits = JournalLimits(entries=1, mebibytes=4096)
        settings = replace(settings or Settings(), journal=journal_limits, upstream=None, fault_rates={})
        self._state = _SimulatedState(settings)
        self._api_key = get_valid_key(settings).encode()
        account = self._state.accounts.authenticate(self._api_key)
        self._state.scenario_overrides[account.name] = scenario

    def simulate_request(
        self, api: Api, body: bytes, headers: Mapping[bytes, bytes] | None = None
    ) -> JournalEntry:
        """Post `body` to the completion route of `api`, and return the finalized journal entry.

        The entry's `response.writes` holds each write with its time on the virtual clock.
        """

        async def receive() -> Message:
            return {"type": "http.request", "body": body}

        async def send(message: Message) -> None:
            pass

        request_headers = {**(headers or {}), b"authorization": b"Bearer " + self._api_key}
        scope = {
            "method": "POST",
            "path": REPLY_PATHS[api],
            "query_string": b"",
            "headers": list(request_headers.items()),
        }
        channel = _VirtualClockChannel(scope, receive, send, Transcript(), arrival_time=0)
        handler = RequestHandler(self._state, channel, scope)
        # The coroutine never suspends, so one step completes it, with or without a running event loop.
        with suppress(StopIteration):
            handler.run().send(None)
        return handler.entry
