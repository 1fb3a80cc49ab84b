"""One account's position in each `attempts`, `sequence` and `random` selector, and the entries it has played."""

from random import Random

from shannon_mock.core.conversation import Conversation
from shannon_mock.core.exceptions import MockError
from shannon_mock.scenario.model import ReplySelector
from shannon_mock.scenario.steps import Reply, ReplyFunction

MAX_COUNTERS = 500_000

# The `entry_id` of a selector's first reply, and the hash of the messages if it is `attempts`. A key holds no
# reference to the selector, so a replaced scenario is freed.
type _CounterKey = tuple[int, int]


class ScenarioProgress:
    __slots__ = ("_counts", "played_entry_ids", "selected_entry_ids")

    def __init__(self) -> None:
        #: The number of selections so far. A counter at 0 is not stored.
        self._counts: dict[_CounterKey, int] = {}
        self.selected_entry_ids: set[int] = set()
        self.played_entry_ids: set[int] = set()

    def select_next_reply(
        self, selector: ReplySelector, conversation: Conversation, seed: int
    ) -> Reply | ReplyFunction:
        """Return the next reply of `selector`, and advance its counter."""
        if selector.kind == "reply":
            reply = selector.replies[0]
        else:
            reply = self._select_counted_reply(selector, conversation, seed)
        self.selected_entry_ids.add(reply.entry_id)
        return reply

    def rewind(self, selector: ReplySelector, conversation: Conversation) -> None:
        """Undo the last `select_next_reply`, so that a retry gets the same reply."""
        if selector.kind != "reply":
            key = _get_counter_key(selector, conversation)
            self._set_count(selector, key, self._counts.get(key, 0) - 1)

    def mark_played(self, reply: Reply | ReplyFunction) -> None:
        """Record that `reply` has played to its end."""
        self.played_entry_ids.add(reply.entry_id)

    def _select_counted_reply(
        self, selector: ReplySelector, conversation: Conversation, seed: int
    ) -> Reply | ReplyFunction:
        replies = selector.replies
        key = _get_counter_key(selector, conversation)
        count = self._counts.get(key, 0)
        if count >= len(replies) and selector.then == "error":
            raise MockError(
                f"{selector.location}: all {count} entries of {selector.kind} have played, and then is error"
            )
        if not count and len(self._counts) >= MAX_COUNTERS:
            raise MockError(
                f"{selector.location}: an account may have up to {MAX_COUNTERS:,} counters, and attempts "
                "keeps one for each distinct request; reset the account"
            )
        self._set_count(selector, key, count + 1)
        if selector.kind == "random":
            return Random(f"{seed} {selector.weights} {count}").choices(replies, selector.weights)[0]
        return replies[min(count, len(replies) - 1)]

    def _set_count(self, selector: ReplySelector, key: _CounterKey, count: int) -> None:
        if selector.kind != "random" and selector.then == "restart":
            count %= len(selector.replies)
        if count > 0:
            self._counts[key] = count
        else:
            self._counts.pop(key, None)


def _get_counter_key(selector: ReplySelector, conversation: Conversation) -> _CounterKey:
    messages_hash = 0
    if selector.kind == "attempts":
        items = [item for item in conversation.request_items if item.role != "system"]
        messages_hash = hash((conversation.previous_response_id, *items))
    return selector.replies[0].entry_id, messages_hash
