"""Replies that a `hold` step has paused, until a test or a person releases them."""

import asyncio
from collections.abc import Callable

from msgspec import Struct

from shannon_mock.core.exceptions import InvalidInput, MockError
from shannon_mock.faults.model import Fault
from shannon_mock.journal.entry import JournalEntry
from shannon_mock.scenario.steps import Reply


class HoldEndedError(InvalidInput):
    """The hold was released, or its request has ended."""


class Release(Struct):
    """The last command of a hold."""

    #: Replaces the rest of the reply. None plays the rest.
    reply: Reply | None = None
    #: The fault to apply to whatever has not been sent.
    fault: Fault | None = None
    #: True if `release_all` ended the hold, in which case the reply's later holds are skipped.
    is_forced: bool = False


class HeldRequest:
    """One request that is paused at the step `hold: NAME`.

    Attributes:
        id: Identifies this hold. A later hold of the same request has another id.
        name: The name in the `hold` step.
        entry: The request's open journal entry.
        commands: The replies passed to `send`, then one `Release`, for the request's handler to consume.
    """

    def __init__(self, registry: HoldRegistry, id: str, name: str, entry: JournalEntry) -> None:
        self._registry = registry
        self.id = id
        self.name = name
        self.entry = entry
        self.commands: asyncio.Queue[Reply | Release] = asyncio.Queue()

    def send(self, reply: Reply) -> None:
        """Play `reply` and keep holding. A `finish`, `error` or `drop` step in it ends the response."""
        if reply.is_live:
            raise InvalidInput("send: a hold or forward step is not allowed here; pass it to release")
        if reply.fault is not None or reply.finish is not None:
            self.release(reply)
            return
        self._check_is_held()
        self.commands.put_nowait(reply)

    def release(self, reply: Reply | None = None, fault: str | None = None) -> None:
        """Play the rest of the reply, or `reply` in its place, with the named `fault` applied to it."""
        self._check_is_held()
        try:
            release = Release(reply, None if fault is None else self._registry.get_fault(fault))
        except MockError as error:
            raise InvalidInput(str(error)) from None
        self._registry.release(self, release)

    def _check_is_held(self) -> None:
        if self._registry.get(self.id) is None:
            raise HoldEndedError(f"{self.id} is no longer held: it was released, or its request has ended")


class HoldRegistry:
    """The held requests of one server, oldest first. In a filter, None matches every account or name."""

    def __init__(self, get_fault: Callable[[str], Fault]) -> None:
        self.get_fault = get_fault
        self._holds: dict[str, HeldRequest] = {}
        #: The `account_name` and `name` of each pending `wait`.
        self._waiters: dict[asyncio.Future[HeldRequest], tuple[str | None, str | None]] = {}
        self._created_count = 0

    def get(self, id: str) -> HeldRequest | None:
        return self._holds.get(id)

    def list(self, account_name: str | None = None, name: str | None = None) -> list[HeldRequest]:
        return [held for held in self._holds.values() if _matches_filter(held, account_name, name)]

    async def wait(self, account_name: str | None, name: str | None, timeout: float | None) -> HeldRequest:
        """Return the oldest matching hold, waiting for one if necessary. Raise TimeoutError after `timeout`."""
        holds = self.list(account_name, name)
        if holds:
            return holds[0]
        waiter: asyncio.Future[HeldRequest] = asyncio.get_running_loop().create_future()
        self._waiters[waiter] = (account_name, name)
        try:
            return await asyncio.wait_for(waiter, timeout)
        finally:
            del self._waiters[waiter]

    def release_all(self, account_name: str | None = None) -> None:
        """Play each held reply to its end, without pausing at its later holds."""
        for held in self.list(account_name):
            self.release(held, Release(is_forced=True))

    def add(self, name: str, entry: JournalEntry) -> HeldRequest:
        self._created_count += 1
        held = HeldRequest(self, f"hold_{self._created_count}_{entry.id[-8:]}", name, entry)
        self._holds[held.id] = held
        for waiter, (account_filter, name_filter) in self._waiters.items():
            if not waiter.done() and _matches_filter(held, account_filter, name_filter):
                waiter.set_result(held)
        return held

    def release(self, held: HeldRequest, release: Release) -> None:
        self.remove(held)
        held.commands.put_nowait(release)

    def remove(self, held: HeldRequest) -> None:
        self._holds.pop(held.id, None)


def _matches_filter(held: HeldRequest, account_name: str | None, name: str | None) -> bool:
    return account_name in (None, held.entry.account) and name in (None, held.name)
