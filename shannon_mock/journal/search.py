"""Text search in journal entries."""

import re
from collections.abc import Iterator
from typing import Any

from shannon_mock.core.text import normalize_text
from shannon_mock.journal.entry import JournalEntry
from shannon_mock.journal.records import decode_body

# A shorter text would match ids by chance.
_MIN_ID_SEARCH_CHARS = 8
_BASE64_FIELDS = ("data", "file_data", "signature", "encrypted_content")
#: Printable ASCII without the characters that JSON has a short escape for.
_UNESCAPED_TEXT = re.compile(r'[^"\\/\x00-\x1f\x7f-\U0010ffff]+')
_BASE64_MARKER = ";base64,"


def matches_search_text(entry: JournalEntry, text: str) -> bool:
    """Return whether `text` is in the request id or in a value of the request body, in any letter case."""
    expected = normalize_text(text)
    if len(expected) >= _MIN_ID_SEARCH_CHARS and expected.strip() in entry.id.lower():
        return True
    if _is_absent_from_raw_body(entry.request.body, expected):
        return False
    return any(expected in normalize_text(value) for value in _iter_values(decode_body(entry.request.body)))


def _is_absent_from_raw_body(body: bytes, expected: str) -> bool:
    """Return True if `expected` cannot be in a value of `body`. It spares most bodies from being decoded."""
    if not _UNESCAPED_TEXT.fullmatch(expected) or not body.isascii() or b"\\u" in body:
        return False
    return expected.encode() not in body.lower()


def _iter_values(body: Any) -> Iterator[str]:
    """Yield each string and number in `body` as text, except base64 data."""
    pending_values = [body]
    while pending_values:
        value = pending_values.pop()
        if isinstance(value, str):
            yield value.partition(_BASE64_MARKER)[0] if value.startswith("data:") else value
        elif isinstance(value, list):
            pending_values += value
        elif isinstance(value, dict):
            pending_values += (member for name, member in value.items() if not _is_base64(value, name))
        elif type(value) in (int, float):
            yield str(value)


def _is_base64(parent: dict[str, Any], name: str) -> bool:
    # A document whose source has the type "text" keeps plain text in `data`.
    return name in _BASE64_FIELDS and isinstance(parent[name], str) and parent.get("type") != "text"
