"""The items of a conversation, and the earlier items that a chained request inherits."""

from collections.abc import Iterable, Iterator
from typing import Literal, Self, override
from zlib import crc32

from msgspec import Struct

# Not a `type` statement, for which `get_args()` returns nothing.
Role = Literal["system", "user", "image", "file", "assistant", "thinking", "call", "result", "reference"]

_TEXT_DATA_URL_PREFIXES = ("data:text/", "data:application/json")


class Item(Struct, frozen=True, gc=False):
    """A message part, tool call or tool result. A call's `text` is its arguments, and its result shares its `id`.

    A `file` is a document, a search result, audio or a block of an unknown type; `text` is its readable content.
    A `thinking` item is always accompanied by an `assistant` item, which may be empty.
    """

    role: Role
    text: str = ""
    name: str = ""
    id: str = ""
    namespace: str = ""
    #: The URL, file id or base64 data of an image or file, or the signature of a thinking block.
    source: str = ""
    #: True for a tool result that reports a failure.
    is_error: bool = False


class History(Struct, frozen=True, eq=False):
    """An immutable linked list of stored exchanges, with totals that spare a request from traversing it."""

    previous: History | None
    #: The newest exchange: a request's items, followed by those of its response.
    items: list[Item]
    #: The items since the last assistant turn. Empty unless the response had no content.
    trailing_items: list[Item]
    char_count: int
    media_count: int
    assistant_turn_count: int
    ends_in_assistant_turn: bool
    #: The CRC-32 and the length of `encode_content` of all items.
    checksum: int
    checksum_length: int

    @override
    def __repr__(self) -> str:
        # The default one would recurse through the whole chain.
        return f"<History of {self.assistant_turn_count} assistant turns>"

    def append_exchange(self, items: list[Item]) -> Self:
        """Return a history that continues this one with `items`."""
        char_count, media_count = measure_items(items)
        turn_count, ends_in_assistant_turn = count_assistant_turns(items, self.ends_in_assistant_turn)
        content = encode_content(items)
        return type(self)(
            previous=self,
            items=items,
            trailing_items=self.get_trailing_items(items),
            char_count=self.char_count + char_count,
            media_count=self.media_count + media_count,
            assistant_turn_count=self.assistant_turn_count + turn_count,
            ends_in_assistant_turn=ends_in_assistant_turn,
            checksum=crc32(content, self.checksum),
            checksum_length=self.checksum_length + len(content),
        )

    def get_trailing_items(self, new_items: list[Item]) -> list[Item]:
        """Return the items since the last assistant turn of this history followed by `new_items`."""
        for index in range(len(new_items) - 1, -1, -1):
            role = new_items[index].role
            if role == "assistant" or role == "call":
                return new_items[index + 1 :]
        return self.trailing_items + new_items

    def iter_newest_first(self) -> Iterator[Item]:
        history: History | None = self
        while history is not None:
            yield from reversed(history.items)
            history = history.previous

    def load_items(self) -> list[Item]:
        """Return all items, oldest first."""
        return list(self.iter_newest_first())[::-1]


EMPTY_HISTORY = History(None, [], [], 0, 0, 0, False, 0, 0)


def get_texts(items: list[Item], role: Role) -> list[str]:
    return [item.text for item in items if item.role == role]


def measure_items(items: list[Item]) -> tuple[int, int]:
    """Return the number of billed characters in `items`, and the number of images and binary files."""
    char_count = media_count = 0
    for item in items:
        role = item.role
        if role == "user" or role == "assistant" or role == "result" or role == "system":
            char_count += len(item.text)
        elif role == "call":
            char_count += len(item.text) + len(item.name)
        elif role == "image" or role == "file":
            char_count += len(item.text)
            if item.source.startswith(_TEXT_DATA_URL_PREFIXES):
                char_count += len(item.source) * 3 // 4
            elif item.source or not item.text:
                media_count += 1
    return char_count, media_count


def count_assistant_turns(items: list[Item], in_assistant_turn: bool) -> tuple[int, bool]:
    """Return the number of assistant turns that start in `items`, and whether one is open at the end."""
    turn_count = 0
    for item in items:
        role = item.role
        if role == "assistant" or role == "call":
            turn_count += not in_assistant_turn
            in_assistant_turn = True
        elif role == "user" or role == "result" or role == "reference":
            in_assistant_turn = False
    return turn_count, in_assistant_turn


def encode_content(items: Iterable[Item]) -> bytes:
    """Return the roles and texts of `items`, without thinking, which not every format sends back."""
    parts = [""]
    for item in items:
        if item.role != "thinking":
            parts += (item.role, item.text)
    return "\0".join(parts).encode("utf-8", "surrogatepass")
