"""Infers a schema for JSON mode, in which only the prompt says which keys the object must have."""

import re

from shannon_mock.core.conversation import Conversation
from shannon_mock.core.json_values import JsonObject
from shannon_mock.fake.json_schema.field_heuristics import is_numeric_name

_MAX_SCANNED_CHARS = 2000
_MAX_KEYS = 32

_KEY = r"""["'`]?\b[A-Za-z_]\w{0,40}\b["'`]?"""
_QUOTED_KEY = r"""["'`][A-Za-z_]\w{0,40}["'`]"""
_SEPARATOR = r"(?:,? and |, )"
_LABEL = r"(?:keys|fields|properties)"
#: In order of precedence. A single key, or a list before its label, counts only if it is quoted.
_KEY_LIST_PATTERNS = (
    re.compile(rf"\b(?:{_LABEL}|key|field):? ({_QUOTED_KEY}(?:{_SEPARATOR}{_QUOTED_KEY})*)"),
    re.compile(rf"({_QUOTED_KEY}(?:{_SEPARATOR}{_QUOTED_KEY})*) (?:{_LABEL}|key|field)\b"),
    re.compile(rf"\b{_LABEL}:? ({_KEY}(?:{_SEPARATOR}{_KEY})+)"),
)


def infer_object_schema(conversation: Conversation) -> JsonObject:
    """Return an object schema that requires the keys that the latest user text or the system text lists."""
    system_texts = [item.text for item in conversation.request_items if item.role == "system"]
    for text in (*conversation.get_latest_texts("user")[-2:], *system_texts[:2]):
        for pattern in _KEY_LIST_PATTERNS:
            match = pattern.search(text[:_MAX_SCANNED_CHARS]) or pattern.search(text[-_MAX_SCANNED_CHARS:])
            if match:
                keys = [key.strip("\"'`") for key in re.split(_SEPARATOR, match[1])[:_MAX_KEYS]]
                properties = {key: {"type": "integer" if is_numeric_name(key) else "string"} for key in keys}
                return {"type": "object", "properties": properties, "required": list(properties)}
    return {"type": "object"}
