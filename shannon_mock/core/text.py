"""Text normalization, and formatting of user input for messages."""

import re
from collections.abc import Iterable
from unicodedata import normalize
lazy from difflib import get_close_matches

lazy from msgspec import json

_MAX_QUOTED_CHARS = 120
_MAX_LISTED_CANDIDATES = 24


def normalize_newlines(text: str) -> str:
    """Replace CRLF and CR with LF."""
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def normalize_text(text: str) -> str:
    """Return `text` in NFC, case-folded and with LF newlines, for comparison."""
    if text.isascii() and "\r" not in text:
        return text.lower()
    return normalize("NFC", normalize_newlines(text)).casefold()


def quote_user_text(text: str) -> str:
    """Return `text` truncated, quoted and with API keys masked, for use in a message."""
    return repr(_abbreviate_text(text))


def format_json_value(value: object) -> str:
    """Return `value` as JSON, truncated and with API keys masked, for use in a message."""
    return escape_control_characters(_abbreviate_text(json.encode(value).decode()))


def _abbreviate_text(text: str) -> str:
    if len(text) > _MAX_QUOTED_CHARS:
        text = text[:_MAX_QUOTED_CHARS] + "..."
    # A key entered in the wrong field must not appear in the resulting error message.
    return re.sub(r"\bsk-[\w-]{4,}", "sk-...", text)


def escape_control_characters(text: str) -> str:
    """Escape non-printable characters, so that `text` cannot move the cursor, set colours or break a line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def replace_surrogates(text: str) -> str:
    """Replace each lone surrogate, such as an undecodable byte of a file name, with a question mark."""
    return text.encode(errors="replace").decode()


def find_closest_match(word: str, candidates: Iterable[str], cutoff: float = 0.6) -> str | None:
    """Return the candidate most similar to `word`, or None if no similarity reaches `cutoff`."""
    matches = get_close_matches(word[:_MAX_QUOTED_CHARS].lower(), list(candidates), n=1, cutoff=cutoff)
    return matches[0] if matches else None


def format_suggestion(word: str, candidates: Iterable[str]) -> str:
    """Return a hint for the unknown `word`: its closest match, or else a list of the `candidates`."""
    choices = list(candidates)
    closest_match = find_closest_match(word, choices)
    if closest_match:
        return f"did you mean {quote_user_text(closest_match)}?"
    ellipsis = ", ..." if len(choices) > _MAX_LISTED_CANDIDATES else ""
    return f"use one of: {', '.join(choices[:_MAX_LISTED_CANDIDATES])}{ellipsis}"
