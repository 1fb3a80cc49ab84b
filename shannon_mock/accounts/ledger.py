"""An account's balance: the daily quota is spent before the credit. Amounts are integer units, or UNLIMITED."""

_SECONDS_PER_DAY = 86400


class Ledger:
    __slots__ = ("_next_refill_time", "credit", "daily_quota", "quota", "reserved", "spent")

    def __init__(self) -> None:
        self.daily_quota: float = 0
        self.quota: float = 0
        self.credit: float = 0
        self.reserved = 0
        self.spent = 0
        self._next_refill_time = 0.0

    def refill(self, now: float) -> None:
        """Reset the quota if 00:00 UTC has passed since the last refill."""
        if now >= self._next_refill_time:
            self._next_refill_time = (now // _SECONDS_PER_DAY + 1) * _SECONDS_PER_DAY
            self.quota = self.daily_quota

    def reserve(self, amount: int, now: float) -> bool:
        """Reserve `amount`, or return False if the unreserved balance is too low."""
        self.refill(now)
        if self.reserved + amount > self.quota + self.credit:
            return False
        self.reserved += amount
        return True

    def settle(self, reservation: int, cost: int, now: float) -> int:
        """Release `reservation`, charge `cost` up to the remaining balance, and return the amount charged."""
        self.refill(now)
        self.reserved -= reservation
        if cost <= self.quota:
            self.quota -= cost
        else:
            cost = int(min(cost, self.quota + self.credit))
            self.credit -= cost - self.quota
            self.quota = 0
        self.spent += cost
        return cost
