"""A finding, and the wording of its evidence."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from shannon_mock.core.text import quote_user_text

_CONTEXT_CHARS = 12
_MAX_EXCERPT_CHARS = 60


class Finding(Struct, frozen=True):
    severity: Literal["error", "warning"]
    evidence: str


def describe_difference(actual: str, expected: str) -> str:
    """Return excerpts of `actual` and `expected` around their first difference."""
    prefix_length = count_shared_items(actual, expected)
    suffix_length = count_shared_items(actual[prefix_length:][::-1], expected[prefix_length:][::-1])
    start = max(0, prefix_length - _CONTEXT_CHARS)
    excerpts = []
    for text in (actual, expected):
        end = min(len(text) - suffix_length + _CONTEXT_CHARS, start + _MAX_EXCERPT_CHARS)
        excerpt = ("..." if start else "") + text[start:end] + ("..." if end < len(text) else "")
        excerpts.append(quote_user_text(excerpt))
    return " for ".join(excerpts)


def count_shared_items(first: Sequence[object], second: Sequence[object]) -> int:
    """Return the length of the common prefix of `first` and `second`."""
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (left, right) in pairs if left != right), min(len(first), len(second)))


def format_count(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
