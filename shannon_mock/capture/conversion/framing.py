"""The `wire` and `http` steps that reproduce a response's framing, status and headers."""

import re
from collections import Counter
from typing import Any

from shannon_mock.capture.conversion.patches import Step
from shannon_mock.capture.conversion.replay import ReplayRequest
from shannon_mock.capture.conversion.response_parser import ParsedResponse
from shannon_mock.capture.redaction import SecretRedactor
from shannon_mock.formats import ENCODERS

_NON_ASCII_ESCAPE_PATTERN = re.compile(rb"\\u(?<!\\\\u)(?!00[0-7])[0-9a-f]{4}")
_CONTROL_CHARACTER_PATTERN = re.compile(r"[\x00-\x1f\x7f]")
#: Only headers that affect client behavior are written to a scenario.
_RETRY_HEADER_PATTERN = re.compile(r"retry-after(-ms)?|x-should-retry")
_RATE_LIMIT_HEADER_PATTERN = re.compile(r"(x-|anthropic-)?ratelimit[a-z-]*")
_EVENT_TERMINATORS = (b"\n\n", b"\n\r\n", b"\r\r")
_MAX_SPLIT_BYTES = 1024


def build_wire_steps(response: ParsedResponse, request: ReplayRequest) -> list[Step]:
    options = _detect_sse_options(response) if response.is_stream else {}
    body = response.body
    if body.isascii() and _NON_ASCII_ESCAPE_PATTERN.search(body):
        options["ascii"] = True
    split_size = _detect_split_size(response)
    if split_size:
        options["split"] = split_size
    is_http_error = not response.is_stream and response.decoded.error is not None
    if response.is_stream != request.conversation.stream and not is_http_error:
        options["stream"] = response.is_stream
    return [{"wire": options}] if options else []


def _detect_sse_options(response: ParsedResponse) -> dict[str, Any]:
    """Return the non-default `wire` options of the most common event framing."""
    framing_counts = Counter(event.framing for event in response.events if event.data is not None)
    if not framing_counts:
        return {}
    [(framing, _)] = framing_counts.most_common(1)
    defaults = {
        "newline": "lf",
        "space": True,
        "ids": False,
        "events": ENCODERS[response.capture.api].has_event_names,
    }
    detected = {
        "newline": _detect_newline(framing),
        "space": b"data: " in framing,
        "ids": framing.startswith(b"id:"),
        "events": b"event:" in framing,
    }
    return {key: value for key, value in detected.items() if value != defaults[key]}


def _detect_newline(framing: bytes) -> str:
    if framing.endswith(b"\r\n"):
        return "crlf"
    return "cr" if framing.endswith(b"\r") else "lf"


def _detect_split_size(response: ParsedResponse) -> int | None:
    """Return the chunk size if the server wrote fixed-size chunks regardless of event boundaries."""
    chunks = [data for _, data in response.capture.chunks if data]
    size = max(map(len, chunks), default=0)
    split_count = sum(len(data) == size and not data.endswith(_EVENT_TERMINATORS) for data in chunks)
    return size if split_count > max(2, len(chunks) / 2) and size <= _MAX_SPLIT_BYTES else None


def build_http_steps(
    captured: ParsedResponse,
    replayed: ParsedResponse,
    redactor: SecretRedactor,
    *,
    body: str | Step | None = None,
) -> list[Step]:
    """Return an `http` step with `body` and with the status and headers that `replayed` lacks, if any."""
    capture = captured.capture
    is_error = (capture.status or 0) >= 400
    headers: dict[str, str | None] = {
        name: _sanitize_header_value(value, redactor)
        for name, value in capture.headers or ()
        if _RETRY_HEADER_PATTERN.fullmatch(name) or (is_error and _RATE_LIMIT_HEADER_PATTERN.fullmatch(name))
    }
    if capture.headers is not None:
        content_type = capture.get_header("content-type")
        if _parse_media_type(content_type) != _parse_media_type(replayed.capture.get_header("content-type")):
            headers["content-type"] = content_type and _sanitize_header_value(content_type, redactor)
        # A gateway's error page has no request id, because the request never reached the service.
        if is_error and body is not None and capture.get_header("x-request-id") is None:
            headers["x-request-id"] = None
    overrides: dict[str, Any] = {}
    if capture.status != replayed.capture.status:
        overrides["status"] = capture.status
    if headers:
        overrides["headers"] = headers
    if body is not None:
        overrides["body"] = body
    return [{"http": overrides}] if overrides else []


def _sanitize_header_value(value: str, redactor: SecretRedactor) -> str:
    return _CONTROL_CHARACTER_PATTERN.sub(" ", redactor.redact_text(value))


def _parse_media_type(content_type: str | None) -> str | None:
    return content_type and content_type.partition(";")[0].strip().lower()
