"""Separation of a pasted response from the text around it, which can contain prompts and credentials."""

import json
import re
from collections.abc import Callable

from shannon_mock.capture.importers.detection import has_request_keys, make_unrecognized_error
from shannon_mock.core.json_values import coerce_dict, decode_json_or
from shannon_mock.formats.sse_parser import looks_like_stream

REQUEST_DATA_CAUSE = "the format is not recognized, and request data would become part of a reply"

_TRAILING_TEXT_WARNING = "the text after the end of a response is ignored"
_REQUEST_LINE_PATTERN = re.compile(
    rb"(?:^(?:> )?|(?<=\}))(?:GET|POST|PUT|PATCH|DELETE|HEAD|OPTIONS) \S{1,2000} HTTP/[123]", re.MULTILINE
)
_NON_SSE_LINE_PATTERN = re.compile(rb"(?<![^\r\n])(?!(?:data|event|id|retry|):)[ \t]*+[^\r\n]+")
_CLOSING_EVENT_PATTERN = re.compile(
    rb'(?<![^\r\n])data: ?(?:\[DONE\]|\{\s*"type": ?"(?:message_stop|response\.completed)")[^\r\n]*\s*'
)
_CREDENTIAL_HEADER_PATTERN = re.compile(
    rb"\b(?:authorization|api[-_]key|cookie)[\"']?[ \t]*[:=]\s*+\S", re.IGNORECASE
)
_REQUEST_JSON_PATTERN = re.compile(
    rb"""["'](?:messages|input|prompt|headers|request|interactions|fixtures)["']\s*:"""
    rb"""|["']role["']\s*:\s*["'](?:user|system|developer)|^[ \t-]*(?:messages|prompt|headers|request):""",
    re.MULTILINE,
)
_REPLY_START_PATTERN = re.compile(rb'\s*\{\s*"(?:id|object|type|choices|error|created|created_at)"')


def split_next_request(text: bytes) -> tuple[bytes, bytes]:
    """Split `text`, which follows a status line, into that response and the next request."""
    # The pattern has no literal prefix, so it is much slower than this test.
    request_line = _REQUEST_LINE_PATTERN.search(text) if b" HTTP/" in text else None
    return (text[: request_line.start()], text[request_line.start() :]) if request_line else (text, b"")


def strip_trailing_text(body: bytes, on_warning: Callable[[str], None]) -> bytes:
    """Remove the lines after a complete JSON object, or after the closing event of a stream."""
    if looks_like_stream(body):
        closing_event = _CLOSING_EVENT_PATTERN.search(body)
        trailer = closing_event and _NON_SSE_LINE_PATTERN.search(body, closing_event.end())
        end = trailer.start() if trailer else len(body)
    else:
        end = _find_json_line_end(body)
    if body[end:].strip():
        on_warning(_TRAILING_TEXT_WARNING)
        if looks_like_stream(body) and re.search(rb"(?m)^data:", body[end:]):
            raise make_unrecognized_error(body, "the file has other text between several streams")
    return body[:end]


def extract_stream(text: bytes, offset: int, on_warning: Callable[[str], None]) -> bytes:
    """Return the stream at `offset`. No status line identifies it, so it must consist of SSE lines."""
    for line in _NON_SSE_LINE_PATTERN.finditer(text, offset):
        if coerce_dict(decode_json_or(line[0], None)).get("error"):
            continue  # Some servers write a bare JSON error into a stream.
        if re.search(rb"(?<![^\r\n])data:", text[line.start() :]):
            line_number = text.count(b"\n", 0, line.start()) + 1
            cause = f"line {line_number} is between server-sent events, but is not one"
            raise make_unrecognized_error(text, f"{cause}; if the server sent it, include the status line")
        on_warning(_TRAILING_TEXT_WARNING)
        return text[offset : line.start()]
    return text[offset:]


def check_no_request_data(body: bytes, file_text: bytes) -> None:
    """Raise `InvalidInput` if a part of `body` that would be replayed verbatim looks like a request."""
    if looks_like_stream(body):
        verbatim_text = b"\n".join(_NON_SSE_LINE_PATTERN.findall(body))
    elif (value := decode_json_or(body, None)) is not None:
        verbatim_text = b""
        if has_request_keys(coerce_dict(value)) and "error" not in value:
            raise make_unrecognized_error(file_text, REQUEST_DATA_CAUSE)
    elif looks_like_reply(body):
        # A malformed reply can have a field such as `input`, so only the unindented lines after it count.
        verbatim_text = b"\n".join(re.findall(rb"\n(\S[^\n]*)", body))
    else:
        verbatim_text = body
    if _CREDENTIAL_HEADER_PATTERN.search(verbatim_text) or contains_request_json(verbatim_text):
        raise make_unrecognized_error(file_text, REQUEST_DATA_CAUSE)


def looks_like_reply(text: bytes) -> bool:
    return _REPLY_START_PATTERN.match(text) is not None


def contains_request_json(text: bytes) -> bool:
    return _REQUEST_JSON_PATTERN.search(text) is not None


def _find_json_line_end(body: bytes) -> int:
    """Return the offset after the JSON object that `body` starts with if a line ends there, else its length."""
    if body.lstrip().startswith(b"{"):
        try:
            # Latin-1 keeps character offsets equal to byte offsets.
            _, end = json.JSONDecoder().raw_decode(body.decode("latin-1"), body.index(b"{"))
        except ValueError, RecursionError:
            return len(body)
        # More JSON is a response in JSON Lines, which is kept.
        if re.match(rb"[ \t]*[\r\n]\s*+[^{]", body[end:]):
            return end
    return len(body)
