"""The bounded in-memory store of requests and responses.

A finalized entry is stored as one MessagePack byte string. Retaining thousands of small objects would fragment the
heap, which reduces the server's throughput by a fifth.
"""

import time
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Iterator
from itertools import takewhile
from operator import attrgetter
from typing import Any, Literal

from msgspec import Struct, msgpack
from msgspec.structs import replace

from shannon_mock.config.settings import JournalLimits
from shannon_mock.core.conversation import Conversation, Item
from shannon_mock.journal.account_history import AccountHistory
from shannon_mock.journal.entry import JournalEntry

DEFAULT_MAX_ENTRIES = 20_000
DEFAULT_MAX_MEBIBYTES = 256
MAX_MOCK_ERRORS = 100
_MAX_DETACHED_ENTRIES = 100
# Smaller writes are packed with their entry.
_LARGE_WRITE_BYTES = 4096

#: Takes an account's name and a conversation, as `AccountRegistry.load_history` does.
type HistoryLoader = Callable[[str, Conversation], list[Item] | None]

_encode_entry = msgpack.Encoder().encode
_decode_entry = msgpack.Decoder(JournalEntry).decode


class StoredEntry(Struct, gc=False):
    """An entry in the journal, with the fields by which it is filtered and ordered without being decoded."""

    sequence_number: int
    id: str
    account: str | None
    scenario: str | None
    #: The journal's revision when the entry was finalized, or the current one if it is open.
    revision: int
    data: bytes | JournalEntry
    byte_count: int = 0
    #: These parts of a finalized entry are not in `data`, which spares a copy.
    body: bytes = b""
    large_writes: list[tuple[float, bytes]] | None = None
    #: A reader's summary of a finalized entry.
    cached_summary: Any = None

    def decode_entry(self) -> JournalEntry:
        if not isinstance(self.data, bytes):
            return self.data
        entry = _decode_entry(self.data)
        entry.request.body = self.body
        if self.large_writes:
            entry.response.writes = self.large_writes.copy()
        return entry


class Journal:
    """Stores entries up to its limits. An open entry is never evicted, and does not count toward them."""

    def __init__(self, limits: JournalLimits, load_history: HistoryLoader = lambda *_: None) -> None:
        self._load_history = load_history
        self._open_entries: dict[str, JournalEntry] = {}
        #: In order of finalization.
        self._finalized_entries: OrderedDict[str, StoredEntry] = OrderedDict()
        #: Entries that were open when they were cleared. They can be read by id, to show how they ended.
        self._detached_entries: deque[JournalEntry] = deque(maxlen=_MAX_DETACHED_ENTRIES)
        self._histories: dict[str | None, AccountHistory] = {}
        #: The histories that have exceeded a third of a limit. They lose entries before any other.
        self._large_histories: set[AccountHistory] = set()
        self._byte_count = 0
        self.evicted_count = 0
        #: Increases with every change. It starts above every revision of an earlier server.
        self.revision = time.time_ns() // 1000
        self.last_clear_revision = self.revision
        self.configure(limits)

    def configure(self, limits: JournalLimits) -> None:
        self._limits = limits
        self._max_entries = limits.entries or DEFAULT_MAX_ENTRIES
        self._max_bytes = (limits.mebibytes or DEFAULT_MAX_MEBIBYTES) << 20
        #: The limit for one request body or one response, so that a single entry cannot evict all others.
        self.max_recorded_bytes = self._max_bytes // 4

    def add_entry(self, entry: JournalEntry) -> None:
        """Add an open `entry`. Changes to it are visible to readers until `finalize_entry`."""
        entry.sequence_number = self.revision = self.revision + 1
        self._open_entries[entry.id] = entry

    def finalize_entry(self, entry: JournalEntry, response_byte_count: int) -> None:
        """Store `entry` in its encoded form, unless it was cleared, and enforce the limits."""
        if response_byte_count > self.max_recorded_bytes:
            entry.is_truncated = True
            entry.response.content = None
        if self._open_entries.pop(entry.id, None) is None:
            return
        request = entry.request
        response = entry.response
        body, writes = request.body, response.writes
        request.body = b""
        byte_count = len(body)
        large_writes = None
        if response_byte_count > _LARGE_WRITE_BYTES * len(writes):
            large_writes, response.writes = writes, []
            byte_count += min(response_byte_count, self.max_recorded_bytes)
        data = _encode_entry(entry)
        # The content can be much larger than the response, as when `http.body` replaces it.
        if byte_count + len(data) > 3 * self.max_recorded_bytes:
            entry.is_truncated = True
            data = _encode_entry(replace(entry, response=replace(response, content=None)))
        request.body, response.writes = body, writes
        byte_count += len(data)
        self.revision += 1
        self._finalized_entries[entry.id] = StoredEntry(
            entry.sequence_number,
            entry.id,
            entry.account,
            entry.scenario,
            self.revision,
            data,
            byte_count,
            body,
            large_writes,
        )
        self._byte_count += byte_count

        history = self._histories.get(entry.account)
        if history is None:
            history = self._histories[entry.account] = AccountHistory()
        history.entry_ids.append(entry.id)
        history.byte_count += byte_count
        if (
            entry.outcome == "mock_error"
            and entry.response.error
            and len(history.mock_errors) < MAX_MOCK_ERRORS
        ):
            history.mock_errors.append(entry.response.error.message)
        if entry.is_truncated and self._limits.mebibytes is None:
            history.exceeded_default = "mebibytes"
        if self._is_large(history):
            self._large_histories.add(history)

        while len(self._finalized_entries) > self._max_entries:
            self._evict_entry("entries")
        while self._byte_count > self._max_bytes:
            self._evict_entry("mebibytes")

    def find_entry(self, request_id: str) -> JournalEntry | None:
        stored_entry = self._finalized_entries.get(request_id)
        if stored_entry is not None:
            return self.load_entry(stored_entry)
        detached_entries = (entry for entry in self._detached_entries if entry.id == request_id)
        entry = self._open_entries.get(request_id) or next(detached_entries, None)
        return None if entry is None else self._resolve_references(entry)

    def load_entry(self, stored_entry: StoredEntry) -> JournalEntry:
        return self._resolve_references(stored_entry.decode_entry())

    def list_stored_entries(self, account_name: str | None = None, since: int = 0) -> list[StoredEntry]:
        """Return the entries that are open or were finalized after the revision `since`, in order of arrival.

        If `account_name` is None, the entries of all accounts are returned.
        """
        stored_entries = [
            StoredEntry(entry.sequence_number, entry.id, entry.account, entry.scenario, self.revision, entry)
            for entry in self._list_open_entries(account_name)
        ]
        newest_first: Iterator[StoredEntry] = reversed(self._finalized_entries.values())
        if account_name is not None:
            entry_ids = self._get_history(account_name).entry_ids
            newest_first = map(self._finalized_entries.__getitem__, reversed(entry_ids))
        stored_entries += takewhile(lambda stored_entry: stored_entry.revision > since, newest_first)
        return sorted(stored_entries, key=attrgetter("sequence_number"))

    def get_entries(self, account_name: str | None = None) -> list[JournalEntry]:
        """Return the entries of one account, or of all if `account_name` is None, in order of arrival."""
        return list(map(self.load_entry, self.list_stored_entries(account_name)))

    def count_requests(self, account_name: str | None = None) -> int:
        """Return the number of requests that have been admitted or have ended, including evicted ones."""
        open_count = sum(entry.billing.is_admitted for entry in self._list_open_entries(account_name))
        histories = self._list_histories(account_name)
        return open_count + sum(len(history.entry_ids) + history.evicted_count for history in histories)

    def get_evicted_count(self, account_name: str | None = None) -> int:
        if account_name is None:
            return self.evicted_count
        return self._get_history(account_name).evicted_count

    def get_mock_errors(self, account_name: str) -> list[str]:
        """Return the messages of the account's first MAX_MOCK_ERRORS `mock_error` responses, even evicted ones."""
        return list(self._get_history(account_name).mock_errors)

    def clear_mock_errors(self, account_name: str) -> None:
        self._get_history(account_name).mock_errors.clear()

    def describe_loss(self, account_name: str | None = None) -> str | None:
        """Return a message if entries were evicted or truncated at a limit that the user has not set."""
        histories = self._list_histories(account_name)
        limit_name = next(
            (history.exceeded_default for history in histories if history.exceeded_default), None
        )
        if limit_name is None:
            return None
        default = (
            f"{DEFAULT_MAX_ENTRIES:,} entries" if limit_name == "entries" else f"{DEFAULT_MAX_MEBIBYTES} MiB"
        )
        evicted_count = self.get_evicted_count(account_name)
        loss = f"{evicted_count:,} requests were evicted" if evicted_count else "an entry was truncated"
        return (
            f"the journal is incomplete: {loss} at the default limit of {default}. "
            f"Set journal: {{{limit_name}: N}} in the config, or reset the mock more often"
        )

    def clear(self, account_name: str | None = None) -> None:
        """Remove the entries of one account, or all entries if `account_name` is None."""
        self.last_clear_revision = self.revision = self.revision + 1
        for entry in self._list_open_entries(account_name):
            self._detached_entries.append(self._open_entries.pop(entry.id))
        for name in list(self._histories) if account_name is None else [account_name]:
            history = self._histories.pop(name, None)
            if history is None:
                continue
            self._large_histories.discard(history)
            self._byte_count -= history.byte_count
            self.evicted_count -= history.evicted_count
            for entry_id in history.entry_ids:
                del self._finalized_entries[entry_id]

    def _resolve_references(self, entry: JournalEntry) -> JournalEntry:
        """Return `entry`, or a copy with `resolved_items`. Storing those would make a chain's size quadratic."""
        request = entry.request
        if entry.account is None or request.route is None or request.route.api != "responses":
            return entry
        conversation = request.parse_conversation()
        if conversation is None:
            return entry
        has_item_references = any(item.role == "reference" for item in conversation.request_items)
        if conversation.previous_response_id is None and not has_item_references:
            return entry
        items = self._load_history(entry.account, conversation)
        if items is None:
            return entry
        earlier_item_count = len(items) - len(conversation.request_items)
        return replace(
            entry, request=replace(request, resolved_items=items, earlier_item_count=earlier_item_count)
        )

    def _list_open_entries(self, account_name: str | None) -> list[JournalEntry]:
        return [entry for entry in self._open_entries.values() if account_name in (None, entry.account)]

    def _get_history(self, account_name: str) -> AccountHistory:
        return self._histories.get(account_name) or AccountHistory()

    def _list_histories(self, account_name: str | None) -> Iterable[AccountHistory]:
        return self._histories.values() if account_name is None else [self._get_history(account_name)]

    def _evict_entry(self, limit_name: Literal["entries", "mebibytes"]) -> None:
        history = self._select_history_to_evict(limit_name)
        byte_count = self._finalized_entries.pop(history.entry_ids.popleft()).byte_count
        self._byte_count -= byte_count
        history.byte_count -= byte_count
        self.evicted_count += 1
        history.evicted_count += 1
        if getattr(self._limits, limit_name) is None:
            history.exceeded_default = limit_name
        if history in self._large_histories and not self._is_large(history):
            self._large_histories.remove(history)

    def _is_large(self, history: AccountHistory) -> bool:
        return 3 * len(history.entry_ids) > self._max_entries or 3 * history.byte_count > self._max_bytes

    def _select_history_to_evict(self, limit_name: str) -> AccountHistory:
        """Return a history that holds over a third of the limit, or else the one with the oldest entry."""
        for history in self._large_histories:
            if limit_name == "entries":
                is_large = 3 * len(history.entry_ids) > self._max_entries
            else:
                is_large = 3 * history.byte_count > self._max_bytes
            # An account's only entry may be the one that was just added.
            if is_large and len(history.entry_ids) > 1:
                return history
        oldest_entry = next(iter(self._finalized_entries.values()))
        return self._histories[oldest_entry.account]
