"""Dotted paths into JSON values, with list indexes and the wildcard `*`."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from msgspec import Struct

from shannon_mock.core.text import quote_user_text

_MAX_SEPARATOR_COUNT = 100


class JsonPath(Struct):
    """A linked list of path segments."""

    key: str
    #: `key` as a list index, if it is an integer.
    index: int | None
    rest: JsonPath | None
    #: True if no later segment is an index or a wildcard.
    only_keys_follow: bool


def validate_path(text: str) -> str:
    """Return `text`. Raise ValueError if it has an empty segment, bracket syntax or too many segments."""
    if "" in text.split(".") or "[" in text or text.count(".") > _MAX_SEPARATOR_COUNT:
        raise ValueError(f"{quote_user_text(text)} is not a dotted path such as choices.0.delta")
    return text


def is_literal_path_segment(key: str) -> bool:
    """Return whether a path segment can address the object key `key`, and no other key."""
    return key not in ("", "*") and "." not in key and "[" not in key


@lru_cache(1024)
def parse_path(text: str) -> JsonPath:
    path = None
    only_keys_follow = True
    for key in reversed(text.split(".")):
        index = int(key) if key.removeprefix("-").isdecimal() and len(key) < 10 else None
        path = JsonPath(key, index, path, only_keys_follow)
        only_keys_follow = only_keys_follow and index is None and key != "*"
    assert path is not None
    return path


def get_path_value(container: Any, path: JsonPath, default: Any = None) -> Any:
    """Return the value at `path`, or `default` if there is none. A wildcard selects its first member."""
    segment: JsonPath | None = path
    while segment is not None:
        keys = _match_keys(container, segment)
        if not keys:
            return default
        container = container[keys[0]]
        segment = segment.rest
    return container


def find_path_values(container: Any, path: JsonPath) -> list[Any]:
    """Return each value that `path` matches, in document order."""
    members = [container[key] for key in _match_keys(container, path)]
    if path.rest is None:
        return members
    return [value for member in members for value in find_path_values(member, path.rest)]


def set_path_value(container: Any, path: JsonPath, value: Any) -> None:
    """Store a copy of `value` at each location that `path` matches, creating missing objects."""
    for key in _match_keys(container, path) or _insert_missing_key(container, path):
        if path.rest is None:
            # Copied so that a later patch cannot mutate the scenario's value.
            container[key] = _copy_json_value(value)
            continue
        if container[key] is None:
            container[key] = {}
        set_path_value(container[key], path.rest, value)


def delete_path_value(container: Any, path: JsonPath) -> None:
    """Delete each value that `path` matches."""
    for key in reversed(_match_keys(container, path)):
        if path.rest is None:
            del container[key]
        else:
            delete_path_value(container[key], path.rest)


def _match_keys(container: Any, path: JsonPath) -> Sequence[Any]:
    """Return the keys or indexes of `container` that the first segment of `path` matches."""
    if type(container) is dict:
        if path.key == "*":
            return list(container)
        return (path.key,) if path.key in container else ()
    if type(container) is not list:
        return ()
    if path.index is None:
        return range(len(container)) if path.key == "*" else ()
    return (path.index,) if -len(container) <= path.index < len(container) else ()


def _insert_missing_key(container: Any, path: JsonPath) -> Sequence[Any]:
    """Insert None for the first segment of `path`, and return the inserted keys.

    Nothing is inserted if `path` would need a new list: a path meant for another format must have no effect.
    """
    if path.key == "*" or not path.only_keys_follow:
        return ()
    if type(container) is dict:
        container[path.key] = None
        return (path.key,)
    if type(container) is list and path.index == len(container):
        container.append(None)
        return (-1,)
    return ()


def _copy_json_value(value: Any) -> Any:
    if type(value) is dict:
        return {key: _copy_json_value(member) for key, member in value.items()}
    return list(map(_copy_json_value, value)) if type(value) is list else value
