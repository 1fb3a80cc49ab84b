"""Constraints that the Anthropic SDKs move out of a schema, to the end of its description.

They write `{maxItems: 2, pattern: ^a$}` there, and then check the reply against the original schema.
"""

import re
from ast import literal_eval
from contextlib import suppress
from typing import Any

from msgspec import DecodeError, json

_NUMERIC_KEYWORDS = """minimum maximum exclusiveMinimum exclusiveMaximum multipleOf
    minLength maxLength minItems maxItems minProperties maxProperties"""
_CONSTRAINT_KEYWORDS = (
    *_NUMERIC_KEYWORDS.split(),
    "pattern",
    "format",
    "uniqueItems",
    "prefixItems",
    "enum",
    "const",
)
_IGNORED_KEYWORDS = (
    "default",
    "examples",
    "deprecated",
    "readOnly",
    "writeOnly",
    "discriminator",
    "propertyNames",
)
_KEYWORD_ALTERNATION = "|".join((*_CONSTRAINT_KEYWORDS, *_IGNORED_KEYWORDS))
_KEYWORD_PATTERN = re.compile(rf"(?:^\{{|, )({_KEYWORD_ALTERNATION}|content\w+|[$]schema): ")
_MAX_CHARS = 10_000


def parse_description_constraints(description: Any) -> dict[str, Any]:
    """Return the constraints in the last paragraph of `description`, by keyword."""
    if type(description) is not str or not description.endswith("}"):
        return {}
    last_paragraph = description.rpartition("\n\n")[2]
    if not last_paragraph.startswith("{") or len(last_paragraph) > _MAX_CHARS:
        return {}
    _, *pairs = _KEYWORD_PATTERN.split(last_paragraph[:-1])
    return {
        key: _parse_value(key, text)
        for key, text in zip(pairs[::2], pairs[1::2], strict=True)
        if key in _CONSTRAINT_KEYWORDS
    }


def _parse_value(keyword: str, text: str) -> Any:
    """Parse `text` as JSON (the JavaScript SDK) or as the output of `str` (the Python SDK)."""
    if keyword in ("pattern", "format") and not text.startswith('"'):
        return text
    with suppress(DecodeError, RecursionError):
        return json.decode(text)
    with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return json.decode(json.encode(literal_eval(text)))
    return text
