"""Removal of the request fields that the Responses API echoes, so that no prompt is written to a scenario."""

import re
from json import JSONDecoder

from msgspec import json

from shannon_mock.core.json_values import JsonObject, coerce_dict, decode_json_or
from shannon_mock.formats.responses.echo import ECHO_DEFAULTS

#: The echoed fields, and the value that replaces each.
ECHOED_FIELD_DEFAULTS: dict[str, object] = {
    **json.decode(json.encode(ECHO_DEFAULTS)),
    **dict.fromkeys(("input", "prompt", "user")),
}
_PROMPT_FIELD_PATTERN = re.compile(r'"(instructions|tools)": ?')


def strip_echoed_fields(data: bytes) -> bytes:
    """Reset each echoed field in `data`, a Responses body or event payload, to its default."""
    payload = decode_json_or(data, None)
    if payload is None:
        return strip_echoed_fields_from_invalid_json(data)
    response = get_response_object(payload)
    replacements = {
        key: default
        for key, default in ECHOED_FIELD_DEFAULTS.items()
        if response.get(key) not in (None, default)
    }
    response.update(replacements)
    return json.encode(payload) if replacements else data


def strip_echoed_fields_from_invalid_json(data: bytes) -> bytes:
    """Reset `instructions` and `tools` in `data`, and preserve all other bytes."""
    text = data.decode("latin-1")
    segments = []
    offset = 0
    while match := _PROMPT_FIELD_PATTERN.search(text, offset):
        segments.append(text[offset : match.end()])
        try:
            _, offset = JSONDecoder(strict=False).raw_decode(text, match.end())
        except ValueError, RecursionError:
            # The syntax error is inside this value, so truncating before the value is equivalent.
            offset = len(text.rstrip("\r\n"))
            break
        segments.append(json.encode(ECHOED_FIELD_DEFAULTS[match[1]]).decode())
    segments.append(text[offset:])
    return "".join(segments).encode("latin-1")


def get_response_object(payload: object) -> JsonObject:
    """Return the response object of a Responses body or event payload, or an empty dict."""
    root = coerce_dict(payload)
    return coerce_dict(root.get("response")) or (root if "output" in root else {})
