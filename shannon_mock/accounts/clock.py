"""A clock that tests can advance."""

import math
import time
from collections.abc import Callable

from shannon_mock.core.exceptions import InvalidInput

_MAX_OFFSET_SECONDS = 100 * 365 * 86400


class Clock:
    """The time from `get_time`, plus an offset. An account's clock also adds the offset of the server's."""

    __slots__ = ("_get_time", "_parent", "offset")

    def __init__(self, get_time: Callable[[], float] = time.time, parent: Clock | None = None) -> None:
        self._get_time = get_time
        self._parent = parent
        self.offset = 0.0

    def create_child(self) -> Clock:
        return Clock(self._get_time, self)

    def now(self) -> float:
        if self._parent is None:
            return self._get_time() + self.offset
        return self._get_time() + self._parent.offset + self.offset

    def advance(self, seconds: float) -> None:
        if not (math.isfinite(seconds) and 0 <= seconds <= _MAX_OFFSET_SECONDS - self.offset):
            raise InvalidInput(
                f"advance: expected seconds of at least 0, for a total offset of up to 100 years; found {seconds}"
            )
        self.offset += seconds
