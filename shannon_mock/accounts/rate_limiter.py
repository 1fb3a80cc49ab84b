"""The flood limit: a sliding window of the accepted requests."""

import math
from bisect import bisect_right

from shannon_mock.provider.limits import UNLIMITED

WINDOW_SECONDS = 60


class SlidingWindowRateLimiter:
    __slots__ = ("_timestamps", "limit")

    def __init__(self) -> None:
        self.limit: float = UNLIMITED
        self._timestamps: list[float] = []

    def count_requests(self, now: float) -> int:
        """Return the number of accepted requests in the window that ends at `now`."""
        del self._timestamps[: bisect_right(self._timestamps, now - WINDOW_SECONDS)]
        return len(self._timestamps)

    def try_acquire(self, now: float) -> int:
        """Count a request and return 0. If the window is full, return the seconds to wait instead."""
        if self.limit == UNLIMITED:
            return 0
        if self.count_requests(now) < self.limit:
            self._timestamps.append(now)
            return 0
        if self.limit == 0:
            return WINDOW_SECONDS
        return max(1, math.ceil(self._timestamps[-int(self.limit)] - now + WINDOW_SECONDS))
