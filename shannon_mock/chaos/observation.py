"""What one run of a client did: its requests as the server saw them, and how it ended."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Literal, NamedTuple

from msgspec import Struct, json

from shannon_mock.core.conversation import Conversation, Item
from shannon_mock.core.events import Block, TextBlock, ToolCallBlock
from shannon_mock.core.json_values import decode_json_or
from shannon_mock.journal.entry import JournalEntry

#: Values that differ between two runs of the same client: the mock's ids and port, clock times and durations.
_VOLATILE_PATTERN = re.compile(
    r"(?<=[_-])[0-9a-f]{24}\b|(?<=127\.0\.0\.1:)\d+|\b\d\d:\d\d:\d\d(?:[.,]\d+)?"
    r"|(?<![\w.])\d+(?:\.\d+)? ?(?:[mµn]?s|secs?|seconds?|tok(?:ens)?/s(?:ec(?:ond)?)?)\b"
)

#: Why the client was stopped before it had finished.
type Interruption = Literal["timeout", "request_limit"]


class ComparableItem(NamedTuple):
    """A conversation item without the parts that differ between equivalent requests."""

    role: str
    name: str
    #: The index of the item's call id among those of the request, or None if it has none.
    call_index: int | None
    text: str


class ObservedRequest(Struct, eq=False):
    """An admitted completion request."""

    #: Counted from 1 within the account, as `inject` counts.
    number: int
    entry: JournalEntry
    conversation: Conversation
    items: tuple[ComparableItem, ...]

    @property
    def start_time(self) -> float:
        return self.entry.request.timestamp

    @property
    def end_time(self) -> float:
        return self.start_time + (self.entry.duration_seconds or 0)

    @property
    def reply_blocks(self) -> list[Block]:
        return self.entry.response.content or []

    @property
    def reply_text(self) -> str:
        return "".join(block.text for block in self.reply_blocks if isinstance(block, TextBlock))

    @property
    def call_count(self) -> int:
        return sum(isinstance(block, ToolCallBlock) for block in self.reply_blocks)


class RunObservation(Struct, kw_only=True):
    requests: list[ObservedRequest]
    duration_seconds: float
    interruption: Interruption | None = None
    #: How the client failed visibly, such as "exit code 1", or None if it did not.
    failure: str | None = None
    #: The output, with volatile values masked.
    stdout: str = ""
    stderr: str = ""

    @property
    def faulted_requests(self) -> list[ObservedRequest]:
        return [request for request in self.requests if request.entry.response.fault_name is not None]

    def get_requests_after(self, earlier_request: ObservedRequest) -> list[ObservedRequest]:
        return self.requests[self.requests.index(earlier_request) + 1 :]

    def find_follow_up(self, request: ObservedRequest) -> ObservedRequest | None:
        """Return the first later request that extends the conversation of `request`."""
        item_count = len(request.items)
        for later_request in self.get_requests_after(request):
            if len(later_request.items) > item_count and later_request.items[:item_count] == request.items:
                return later_request
        return None

    def count_requests_like(self, request: ObservedRequest) -> int:
        """Return the number of requests with the same conversation as `request`."""
        return sum(other.items == request.items for other in self.requests)


def mask_volatile_values(text: str) -> str:
    return _VOLATILE_PATTERN.sub("#", text)


def observe_requests(entries: Iterable[JournalEntry]) -> list[ObservedRequest]:
    """Return the admitted completion requests among the journal's `entries`, which are oldest first."""
    request_counts: Counter[str | None] = Counter()
    requests = []
    for entry in entries:
        if not entry.billing.is_admitted:
            continue
        request_counts[entry.account] += 1
        conversation = entry.request.parse_conversation()
        if conversation is not None:
            items = _make_comparable(conversation.items)
            requests.append(ObservedRequest(request_counts[entry.account], entry, conversation, items))
    return requests


def _make_comparable(items: list[Item]) -> tuple[ComparableItem, ...]:
    call_indexes: dict[str, int] = {}
    comparable_items = []
    for item in items:
        # A client may or may not send reasoning back, and reasoning leaves an empty assistant item.
        if item.role in ("thinking", "reference") or (item.role == "assistant" and not item.text):
            continue
        call_index = None
        if item.role in ("call", "result"):
            call_index = call_indexes.setdefault(item.id, len(call_indexes))
        text = _normalize_arguments(item.text) if item.role == "call" else item.text
        comparable_items.append(ComparableItem(item.role, item.name, call_index, mask_volatile_values(text)))
    return tuple(comparable_items)


def _normalize_arguments(text: str) -> str:
    arguments = decode_json_or(text or "{}", None)
    return text if arguments is None else json.encode(arguments, order="sorted").decode()
