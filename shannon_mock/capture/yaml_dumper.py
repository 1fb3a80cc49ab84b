"""Serialization of a scenario as YAML that is easy to edit and round-trips through the scenario loader.

PyYAML's Python emitter takes longer than all the rest of an import. Its C emitter escapes emoji, and neither
writes comments.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from msgspec import json

_MAX_FLOW_WIDTH = 100
#: A list of scalars is wrapped at the first item that starts past this column.
_WRAP_COLUMN = 110
#: YAML limits the length of a key that has no `?` indicator.
_MAX_IMPLICIT_KEY_CHARS = 200
#: Steps and replies are written one per line, however short they are.
_BLOCK_STYLE_KEYS = ("reply", "attempts", "sequence", "turns", "rules")
#: Each item of these lists is written in flow style if it fits on one line.
_FLOW_ITEM_KEYS = ("patch", "omit")

_FLOW_PLAIN_PATTERN = re.compile(r"\w[\w .!'()/°%+=;*-]*(?<! )")
_BLOCK_PLAIN_PATTERN = re.compile(r"\w[\w .,!?'\"()/°%+=;*-]*(?<! )")
#: Plain scalars that a YAML 1.1 or 1.2 parser resolves to a type other than string.
_NON_STRING_PATTERN = re.compile(r"true|false|null|yes|no|on|off|\d[\d.e+_-]*|0[xob]\w+", re.IGNORECASE)
_ESCAPE_CANDIDATE_PATTERN = re.compile(r'[^ -~]|["\\]')
_ESCAPES = {"\n": "\\n", "\r": "\\r", "\t": "\\t", '"': '\\"', "\\": "\\\\"}


class Comment(str):
    """A mapping key that is written as a one-line comment. Its value is ignored."""


def dump_yaml(document: dict[str, Any] | list[Any], indent: int = 0) -> str:
    """Serialize `document`, which contains only JSON values, preserving the order of its keys."""
    prefix = " " * indent
    return "".join(_iter_block_lines(document, prefix, prefix, parent_key=""))


def _iter_block_lines(
    collection: dict[str, Any] | list[Any], first_prefix: str, prefix: str, parent_key: str
) -> Iterator[str]:
    """Yield the lines of a non-empty `collection`. `first_prefix` can hold the dash of an enclosing list."""
    if isinstance(collection, list):
        for item in collection:
            yield from _iter_item_lines(item, first_prefix + "- ", prefix + "  ", parent_key)
            first_prefix = prefix
        return
    for key, value in collection.items():
        if isinstance(key, Comment):
            yield f"{first_prefix}# {key}\n"
        elif key == "patch":
            yield _format_patch_member(json.encode(value), first_prefix, prefix)
        else:
            yield from _iter_member_lines(key, value, first_prefix, prefix)
        first_prefix = prefix


@lru_cache(maxsize=32)  # Most replies of one provider have the same patches.
def _format_patch_member(encoded_value: bytes, first_prefix: str, prefix: str) -> str:
    return "".join(_iter_member_lines("patch", json.decode(encoded_value), first_prefix, prefix))


def _iter_item_lines(item: Any, head: str, prefix: str, parent_key: str) -> Iterator[str]:
    if not _has_children(item):
        yield head + _format_block_scalar(item, prefix)
    elif parent_key in _FLOW_ITEM_KEYS and len(head) + len(flow_text := _format_flow(item)) <= _WRAP_COLUMN:
        yield f"{head}{flow_text}\n"
    else:
        yield from _iter_block_lines(item, head, prefix, parent_key="")


def _iter_member_lines(key: str, value: Any, first_prefix: str, prefix: str) -> Iterator[str]:
    head = f"{first_prefix}{_format_scalar(key, _BLOCK_PLAIN_PATTERN)}:"
    if len(head) > _MAX_IMPLICIT_KEY_CHARS:
        yield f"{first_prefix}? {_quote_string(key)}\n"
        head = f"{prefix}:"
    child_prefix = prefix + "  "
    if not _has_children(value):
        yield f"{head} {_format_block_scalar(value, child_prefix)}"
        return
    if key not in _BLOCK_STYLE_KEYS:
        if _is_scalar_list(value):
            yield from _iter_wrapped_lines(_format_flow_items(value), f"{head} [", child_prefix)
            return
        flow_text = _format_flow(value)
        if len(head) + len(flow_text) <= _MAX_FLOW_WIDTH:
            yield f"{head} {flow_text}\n"
            return
    yield head + "\n"
    yield from _iter_block_lines(value, child_prefix, child_prefix, key)


def _iter_wrapped_lines(items: list[str], line: str, prefix: str) -> Iterator[str]:
    line += items[0]
    for item in items[1:]:
        if len(line) < _WRAP_COLUMN:
            line += ", " + item
        else:
            yield line + ",\n"
            line = prefix + item
    yield line + "]\n"


def _has_children(value: Any) -> bool:
    return isinstance(value, dict | list) and bool(value)


def _is_scalar_list(value: Any) -> bool:
    return isinstance(value, list) and {dict, list}.isdisjoint(map(type, value))


def _format_flow(value: Any) -> str:
    if isinstance(value, dict):
        members = [
            f"{_format_scalar(key, _FLOW_PLAIN_PATTERN)}: {_format_flow(member)}"
            for key, member in value.items()
        ]
        return "{" + ", ".join(members) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(_format_flow_items(value)) + "]"
    return _format_scalar(value, _FLOW_PLAIN_PATTERN)


def _format_flow_items(items: list[Any]) -> list[str]:
    """Quote all strings if any needs quotes, so that the whitespace around each chunk is visible."""
    if all(_is_plain_safe(item, _FLOW_PLAIN_PATTERN) for item in items if isinstance(item, str)):
        return list(map(_format_flow, items))
    quoted_strings = {text: _quote_string(text) for text in {item for item in items if type(item) is str}}
    return [quoted_strings[item] if type(item) is str else _format_flow(item) for item in items]


def _format_block_scalar(value: Any, prefix: str) -> str:
    """Return `value` with its final line break. `prefix` indents the lines of a literal block."""
    if not isinstance(value, str) or not _prefers_literal_style(value):
        return _format_scalar(value, _BLOCK_PLAIN_PATTERN) + "\n"
    chomping_indicator = "" if value.endswith("\n") else "-"
    if value.endswith("\n\n"):
        chomping_indicator = "+"
    lines = [f"{prefix}{line}\n" if line else "\n" for line in value.removesuffix("\n").split("\n")]
    return f"|{chomping_indicator}\n{''.join(lines)}"


def _format_scalar(value: Any, plain_pattern: re.Pattern[str]) -> str:
    if not isinstance(value, str):
        return json.encode(value).decode()
    return value if _is_plain_safe(value, plain_pattern) else _quote_string(value)


def _quote_string(text: str) -> str:
    if text.isprintable():
        if '"' in text:
            return "'" + text.replace("'", "''") + "'"
        if "\\" not in text:
            return f'"{text}"'
    return f'"{_ESCAPE_CANDIDATE_PATTERN.sub(_escape_character, text)}"'


def _escape_character(match: re.Match[str]) -> str:
    character = match[0]
    if character in _ESCAPES:
        return _ESCAPES[character]
    if character.isprintable():
        return character
    code_point = ord(character)
    return f"\\u{code_point:04x}" if code_point <= 0xFFFF else f"\\U{code_point:08x}"


def _is_plain_safe(text: str, plain_pattern: re.Pattern[str]) -> bool:
    return plain_pattern.fullmatch(text) is not None and not _NON_STRING_PATTERN.fullmatch(text)


def _prefers_literal_style(text: str) -> bool:
    if "\n" not in text:
        return False
    lines = text.rstrip("\n").split("\n")
    # Editors strip trailing spaces.
    if text.startswith((" ", "\n")) or any(line.endswith(" ") or not line.isprintable() for line in lines):
        return False
    if text.endswith("\n\n"):
        # Trailing blank lines are easy to overlook, so they are used only to avoid escaping an event's JSON.
        return '"' in text
    return len(lines) > 1
