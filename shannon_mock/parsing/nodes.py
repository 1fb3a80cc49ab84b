"""A document as a tree of nodes. A scalar remains a string until a validator converts it."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from shannon_mock.core.exceptions import InvalidInput
from shannon_mock.core.text import quote_user_text

MAX_DEPTH = 100
MAX_NODES = 500_000
MAX_DEPTH_MESSAGE = f"nested more than {MAX_DEPTH} levels deep"

_SURROGATE_PATTERN = re.compile(r"[\ud800-\udfff]")


class Node(Struct, gc=False):
    value: str | list[Node] | dict[str, Node] | Callable[..., Any]
    #: `file:line`, or a path into a Python value.
    location: str
    #: True for an unquoted scalar, which may be a number or a boolean. An empty one is null.
    is_plain: bool = False
    #: The `#word` after this scalar that YAML parsed as a comment.
    trailing_comment: str | None = None
    #: The location of this node's key, if it is a member of a mapping.
    key_location: str = ""
    #: True for a YAML block scalar, whose final newline is syntax rather than intended text.
    is_block: bool = False

    @property
    def is_null(self) -> bool:
        return self.is_plain and self.value in ("", "null", "~")

    def make_error(self, message: str) -> InvalidInput:
        """Return an exception that reports `message` at this node's location."""
        return InvalidInput(f"{self.location}: {message}")


def add_member(members: dict[str, Node], key: str, key_location: str, node: Node) -> None:
    """Store a copy of `node` as `members[key]`. Raise InvalidInput if `key` is a duplicate."""
    if key in members:
        first_location = members[key].key_location
        raise InvalidInput(
            f"{key_location}: duplicate key {quote_user_text(key)}, first defined at {first_location}"
        )
    members[key] = replace(node, key_location=key_location)


def check_limits(location: str, depth: int, node_count: int) -> None:
    if depth > MAX_DEPTH:
        raise InvalidInput(f"{location}: {MAX_DEPTH_MESSAGE}")
    if node_count > MAX_NODES:
        raise InvalidInput(f"{location}: more than {MAX_NODES:,} values, counting each use of an alias")


def convert_to_node(value: Any, location: str, depth: int = 0) -> Node:
    """Convert a Python value to nodes, whose locations are paths that start with `location`."""
    check_limits(location, depth, node_count=0)
    if isinstance(value, str):
        if not value.isascii() and _SURROGATE_PATTERN.search(value):
            raise InvalidInput(f"{location}: the text contains half of a surrogate pair")
        return Node(value, location)
    if value is None or isinstance(value, bool | int | float):
        return Node("" if value is None else str(value).lower(), location, is_plain=True)
    if isinstance(value, list | tuple):
        items = [convert_to_node(item, f"{location}[{index}]", depth + 1) for index, item in enumerate(value)]
        return Node(items, location)
    if isinstance(value, Mapping):
        members: dict[str, Node] = {}
        for key, member in value.items():
            add_member(members, str(key), location, convert_to_node(member, f"{location}.{key}", depth + 1))
        return Node(members, location)
    if callable(value):
        return Node(value, location)
    raise InvalidInput(
        f"{location}: {type(value).__name__} cannot be written in a scenario; use text or JSON types"
    )
