"""The journal's bookkeeping for one account."""

from collections import deque


class AccountHistory:
    """The finalized entries of one account, and what is retained of those that were evicted."""

    __slots__ = ("byte_count", "entry_ids", "evicted_count", "exceeded_default", "mock_errors")

    def __init__(self) -> None:
        self.entry_ids: deque[str] = deque()
        self.byte_count = 0
        self.evicted_count = 0
        #: The name of a default limit at which an entry was evicted or truncated.
        self.exceeded_default: str | None = None
        self.mock_errors: list[str] = []
