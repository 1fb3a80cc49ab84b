"""Admission control: the rate limit, the balance and the concurrency limit, checked in that order."""

from shannon_mock.accounts.concurrency import ConcurrencyLimiter, Waiter
from shannon_mock.accounts.ledger import Ledger
from shannon_mock.accounts.rate_limiter import SlidingWindowRateLimiter
from shannon_mock.provider.errors import RequestRejectedError
from shannon_mock.provider.limits import AccountLimits


class AdmissionController:
    __slots__ = ("concurrency", "last_reservation", "ledger", "rate_limiter")

    def __init__(self, limits: AccountLimits, now: float) -> None:
        self.ledger = Ledger()
        self.rate_limiter = SlidingWindowRateLimiter()
        self.concurrency = ConcurrencyLimiter()
        #: The amount that the last request had to reserve, whether or not it was admitted.
        self.last_reservation: int | None = None
        self.apply_limits(limits, now)

    def apply_limits(self, limits: AccountLimits, now: float) -> None:
        """Apply each field of `limits` that is not None."""
        self.ledger.refill(now)
        if limits.quota is not None:
            self.ledger.quota = self.ledger.daily_quota = limits.quota
        if limits.credit is not None:
            self.ledger.credit = limits.credit
        if limits.flood_limit is not None:
            self.rate_limiter.limit = limits.flood_limit
        if limits.parallel is not None:
            self.concurrency.limit = limits.parallel

    def get_limits(self, now: float) -> AccountLimits:
        """Return the current limits, with the quota and credit that remain at `now`."""
        self.ledger.refill(now)
        return AccountLimits(
            quota=self.ledger.quota,
            credit=self.ledger.credit,
            flood_limit=self.rate_limiter.limit,
            parallel=self.concurrency.limit,
        )

    def admit(self, reservation: int, now: float) -> Waiter | None:
        """Reserve the amount `reservation` and acquire a slot. Return a waiter if the request is queued.

        Unless this raises RequestRejectedError, the caller must call `release`.
        """
        self.last_reservation = reservation
        retry_after_seconds = self.rate_limiter.try_acquire(now)
        if retry_after_seconds:
            raise RequestRejectedError(
                "flood_limit",
                message=f"Too many requests: the limit is {self.rate_limiter.limit} a minute for each account",
                headers=((b"retry-after", b"%d" % retry_after_seconds),),
            )
        if not self.ledger.reserve(reservation, now):
            raise RequestRejectedError("quota_exceeded")
        return self.concurrency.acquire_slot()

    def release(self, waiter: Waiter | None, reservation: int, cost: int, now: float) -> int:
        """Release the slot and `reservation`, charge `cost`, and return the amount charged."""
        self.concurrency.release_slot(waiter)
        return self.ledger.settle(reservation, cost, now)
