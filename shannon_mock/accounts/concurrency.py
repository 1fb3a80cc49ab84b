"""The concurrency limit: requests over it wait in a first-in, first-out queue."""

import asyncio

from shannon_mock.provider.limits import UNLIMITED

#: Completes when a queued request has acquired its slot.
Waiter = asyncio.Future[None]


class ConcurrencyLimiter:
    __slots__ = ("_limit", "running_count", "waiters")

    def __init__(self) -> None:
        self._limit: float = UNLIMITED
        self.running_count = 0
        #: An ordered set.
        self.waiters: dict[Waiter, None] = {}

    @property
    def limit(self) -> float:
        return self._limit

    @limit.setter
    def limit(self, limit: float) -> None:
        self._limit = limit
        self._wake_waiters()

    def acquire_slot(self) -> Waiter | None:
        """Acquire a slot, or return a waiter if none is free. In both cases, `release_slot` must follow."""
        if self.running_count < self._limit:
            self.running_count += 1
            return None
        waiter = asyncio.get_running_loop().create_future()
        self.waiters[waiter] = None
        return waiter

    def release_slot(self, waiter: Waiter | None) -> None:
        """Remove `waiter` from the queue if it is still there, else release its slot."""
        if waiter in self.waiters:
            del self.waiters[waiter]
            return
        self.running_count -= 1
        if self.waiters:
            self._wake_waiters()

    def _wake_waiters(self) -> None:
        while self.waiters and self.running_count < self._limit:
            waiter = next(iter(self.waiters))
            del self.waiters[waiter]
            self.running_count += 1
            if not waiter.done():
                waiter.set_result(None)
