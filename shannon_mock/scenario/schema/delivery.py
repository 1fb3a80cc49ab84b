"""Validators for the settings that control delivery: `http`, `wire`, `patch`, `omit` and `pace`."""

import math
import re
from typing import Any
lazy from base64 import b64decode

from msgspec import json

from shannon_mock.core.delivery import HttpOverrides, Pace, Patch, WireOptions
from shannon_mock.core.frames import EVENT_NAMES
from shannon_mock.core.json_paths import validate_path
from shannon_mock.core.text import quote_user_text
from shannon_mock.parsing.provider_fields import STATUS
from shannon_mock.parsing.scalars import (
    BOOLEAN,
    DURATION,
    JSON_VALUE,
    NAME,
    TEXT,
    choice_of,
    integer_in_range,
    number_in_range,
    parse_duration,
)
from shannon_mock.parsing.validators import (
    Validator,
    mapping_of,
    nullable,
    object_of,
    one_or_list_of,
    union_of,
)

_NEWLINES = {"lf": b"\n", "crlf": b"\r\n", "cr": b"\r"}


def _parse_header_name(name: str) -> str:
    if not re.fullmatch(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+", name):
        raise ValueError(f"{quote_user_text(name)} is not a valid header name")
    return name.lower()


def _parse_header_value(text: str) -> bytes:
    if re.search(r"[\x00-\x08\x0a-\x1f\x7f]", text):
        raise ValueError("a header cannot hold a line break or a control character")
    return text.strip(" \t").encode()


def _decode_base64(fields: dict[str, str]) -> bytes:
    try:
        return b64decode("".join(fields["base64"].split()), validate=True)
    except ValueError:
        raise ValueError("this is not valid base64") from None


def _encode_body(body: Any) -> bytes:
    if isinstance(body, str):
        return body.encode()
    if isinstance(body, dict) and list(body) == ["base64"] and isinstance(body["base64"], str):
        return _decode_base64(body)
    return json.encode(body)


def _build_http_overrides(fields: dict[str, Any]) -> HttpOverrides:
    headers = {name.encode(): value for name, value in fields.get("headers", {}).items()}
    if headers.get(b"content-length") or b"transfer-encoding" in headers:
        raise ValueError("the server sets content-length and transfer-encoding; to truncate a body, use drop")
    body = fields.get("body")
    return HttpOverrides(fields.get("status"), headers, None if body is None else _encode_body(body))


def _build_patch(fields: dict[str, Any]) -> Patch:
    if not (fields.get("set") or fields.get("delete")):
        raise ValueError("a patch needs set or delete; to remove an event, use omit")
    return Patch(**fields)


def _build_retry_headers(text: str) -> tuple[tuple[bytes, bytes], ...]:
    """Convert a duration to retry headers. Any other `text`, such as a date, is sent verbatim."""
    seconds = parse_duration(text)
    if seconds is None or seconds == math.inf:
        return ((b"retry-after", _parse_header_value(text)),)
    headers = [(b"retry-after", b"%d" % math.ceil(seconds))]
    if seconds % 1:
        headers.append((b"retry-after-ms", b"%d" % round(seconds * 1000)))
    return tuple(headers)


_BASE64 = object_of({"base64": NAME}, required=["base64"]).map(_decode_base64)
BYTES = union_of(TEXT.map(str.encode), dict=_BASE64)
RETRY_AFTER = TEXT.map(_build_retry_headers)

HTTP = object_of(
    {
        "status": STATUS,
        "headers": mapping_of(nullable(TEXT.map(_parse_header_value)), _parse_header_name),
        "body": union_of(TEXT, list=JSON_VALUE, dict=JSON_VALUE),
    }
).map(_build_http_overrides)

WIRE = object_of(
    {
        "newline": choice_of("line end", _NEWLINES).map(_NEWLINES.__getitem__),
        **dict.fromkeys(("space", "ids", "events", "ascii", "stream", "multiline"), BOOLEAN),
        "split": integer_in_range(1),
        "compress": choice_of("compression", ("gzip",)).with_description("Compresses the response body."),
        "close_after": DURATION.with_description("Closes the connection once it has been idle this long."),
    }
)

_EVENT_NAME = choice_of("event", EVENT_NAMES)
_TARGET_FIELDS: dict[str, Validator[Any]] = {"event": _EVENT_NAME, "nth": integer_in_range(0)}
_PATCH_FIELDS: dict[str, Validator[Any]] = {
    **_TARGET_FIELDS,
    "set": mapping_of(JSON_VALUE, validate_path),
    "delete": one_or_list_of(NAME.map(validate_path)),
}
PATCH = one_or_list_of(object_of(_PATCH_FIELDS, required=["event"]).map(_build_patch))

_OMIT_TARGET = union_of(
    _EVENT_NAME.map(lambda name: {"event": name}), dict=object_of(_TARGET_FIELDS, required=["event"])
)
OMIT = one_or_list_of(_OMIT_TARGET.map(lambda fields: Patch(**fields, omit=True)))

_RATE = number_in_range(0, 10**9).map(float)
_PACE_OBJECT = object_of({"first": DURATION, "rate": _RATE, "jitter": number_in_range(0, 1).map(float)})
PACE = union_of(_RATE.map(lambda rate: Pace(rate=rate)), dict=_PACE_OBJECT.map(lambda fields: Pace(**fields)))


def merge_http_overrides(overrides: list[HttpOverrides]) -> HttpOverrides:
    """Merge the `http` steps of a reply. Later values take precedence."""
    status = body = None
    headers: dict[bytes, bytes | None] = {}
    for override in overrides:
        if override.status is not None:
            status = override.status
        if override.body is not None:
            body = override.body
        headers |= override.headers
    return HttpOverrides(status, headers, body)


def merge_wire_options(options: list[dict[str, Any]]) -> WireOptions:
    """Merge the `wire` steps of a reply. Later values take precedence."""
    return WireOptions(**{key: value for fields in options for key, value in fields.items()})
