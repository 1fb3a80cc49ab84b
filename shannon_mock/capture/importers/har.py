"""Parsing of HAR files, as saved by browsers, mitmproxy and Polly."""

from base64 import b64decode
from codecs import utf_8_decode
from collections.abc import Callable, Iterator
from typing import Any

from msgspec.structs import replace

from shannon_mock.capture.importers.detection import detect_request_api, make_no_route_error
from shannon_mock.capture.importers.json_events import encode_sse_event
from shannon_mock.capture.traffic import Capture, HeaderPairs, Termination, decode_headers
from shannon_mock.core.conversation import Api
from shannon_mock.core.exceptions import InvalidInput
from shannon_mock.core.json_values import (
    JsonObject,
    coerce_dict,
    coerce_dict_list,
    coerce_str,
    decode_json_or,
)
from shannon_mock.formats.sse_parser import DONE, looks_like_stream

_MAX_TIMING_MILLISECONDS = 24 * 3600 * 1000
_WINDOWS_1252_TO_LATIN_1 = {
    ord(character): byte
    for byte in range(0x80, 0xA0)
    for character in bytes([byte]).decode("cp1252", "ignore")
}
#: The size at which Firefox was observed to truncate a body, with its default limit of 1 MiB.
_FIREFOX_MIN_TRUNCATED_BYTES = 768 * 1024
_FIREFOX_LIMIT_WARNING = "Firefox cut the body at its limit (devtools.netmonitor.responseBodyLimit)"
_CLOSING_EVENT_DATA = {
    "chat": DONE,
    "messages": b'{"type":"message_stop"}',
    "responses": b'{"type":"response.completed"}',
}


def parse_har(
    har: JsonObject, api_filter: Api | None, on_warning: Callable[[str], None]
) -> Iterator[tuple[str, Capture]]:
    """Yield the location and the capture of each completion request in `har`, oldest first."""
    log = coerce_dict(har.get("log"))
    entries = coerce_dict_list(log.get("entries"))
    is_from_firefox = coerce_dict(log.get("creator")).get("name") == "Firefox"
    completion_entries = []
    for number, entry in enumerate(entries, 1):
        api = _detect_api(entry)
        if api is not None and api_filter in (None, api):
            completion_entries.append((f"entry {number}", entry, api))
    if not completion_entries:
        raise make_no_route_error(f"{len(entries)} entries of this HAR file", api_filter)
    completion_entries.sort(key=lambda item: coerce_str(item[1].get("startedDateTime")))
    for location, entry, api in completion_entries:
        try:
            capture = _parse_entry(entry, api)
            if is_from_firefox and _is_truncated_by_firefox(entry, capture.body):
                capture = _complete_truncated_stream(capture)
                on_warning(f"{location}: {_FIREFOX_LIMIT_WARNING}; the reply is the part that was saved")
        except InvalidInput as error:
            on_warning(f"{location} is skipped: {error}")
            continue
        if capture.status == 200 and not capture.body:
            on_warning(f"{location} has an empty body; the tool may have discarded an interrupted stream")
        yield location, capture


def _detect_api(entry: JsonObject) -> Api | None:
    request = coerce_dict(entry.get("request"))
    body = _encode_text(coerce_dict(request.get("postData")).get("text"))
    return detect_request_api(coerce_str(request.get("method")), coerce_str(request.get("url")), body)


def _parse_entry(entry: JsonObject, api: Api) -> Capture:
    request = coerce_dict(entry.get("request"))
    response = coerce_dict(entry.get("response"))
    content = coerce_dict(response.get("content"))
    status = response.get("status")
    if type(status) is not int or not (status <= 0 or 200 <= status <= 599):
        raise InvalidInput("response.status is not a valid HTTP status")
    termination = _parse_termination(coerce_str(response.get("_error") or response.get("_failureText")))
    expects_body = status > 0 and termination == "close" and (content.get("size") != 0 or status < 300)
    body = _decode_body(content) or _join_event_source_messages(entry)
    if expects_body and not body and "text" not in content:
        raise InvalidInput(
            "the response body was not saved; export the HAR with content once the response has ended"
        )
    cookies = [*coerce_dict_list(request.get("cookies")), *coerce_dict_list(response.get("cookies"))]
    cookie_headers = [("cookie", "=" + _encode_text(cookie.get("value")).decode()) for cookie in cookies]
    timings = coerce_dict(entry.get("timings"))
    return Capture(
        api=api,
        request_body=_decode_body(coerce_dict(request.get("postData"))),
        url=_encode_text(request.get("url")).decode(),
        request_headers=_parse_headers(request) + cookie_headers,
        status=status if status > 0 else None,
        headers=_parse_headers(response) or None,
        chunks=[(_parse_seconds(timings.get("wait")), body)],
        transfer_seconds=_parse_seconds(timings.get("receive")),
        termination=termination,
    )


def _parse_termination(network_error: str) -> Termination:
    """Map a Chromium network error name, as saved by DevTools or Playwright, to a termination."""
    if "RESET" in network_error:
        return "reset"
    if "ABORTED" in network_error or "TIMED_OUT" in network_error:
        return "client_timeout"
    return "abort" if network_error else "close"


def _parse_headers(message: JsonObject) -> HeaderPairs:
    headers = [
        (_encode_text(header.get("name")), _encode_text(header.get("value")))
        for header in coerce_dict_list(message.get("headers"))
    ]
    return decode_headers(headers)


def _encode_text(value: Any) -> bytes:
    return coerce_str(value).encode(errors="replace")


def _decode_body(content: JsonObject) -> bytes:
    text = coerce_str(content.get("text"))
    # Polly 5 marks hexadecimal chunks with `_isBinary`.
    if content.get("encoding") != "base64" and content.get("_isBinary") is not True:
        return _undo_single_byte_decoding(text, content) or _encode_text(text)
    # Polly saves a JSON list of separately encoded chunks.
    chunks = decode_json_or(text, [text], type=list[str])
    try:
        if content.get("encoding") != "base64":
            return b"".join(map(bytes.fromhex, chunks))
        return b"".join([b64decode("".join(chunk.split()), validate=True) for chunk in chunks])
    except ValueError:
        raise InvalidInput("a binary body is not valid base64 or hexadecimal") from None


def _undo_single_byte_decoding(text: str, content: JsonObject) -> bytes | None:
    """Return the UTF-8 bytes that the tool decoded one to a character, or None if it did not.

    Without a charset, Chrome decodes a stream as Windows-1252, and mitmproxy as Latin-1.
    """
    size, saved_bytes = content.get("size"), content.get("compression")
    # mitmproxy's `size` is that of the compressed body.
    sizes = (size, size + saved_bytes) if type(size) is int and type(saved_bytes) is int else (size,)
    if text.isascii() or len(text) not in sizes:
        return None
    try:
        body = text.translate(_WINDOWS_1252_TO_LATIN_1).encode("latin-1")
        utf_8_decode(body, "strict", False)  # An interrupted stream can end inside a character.
    except UnicodeError:
        return None
    return body


def _join_event_source_messages(entry: JsonObject) -> bytes:
    """Rebuild a stream from the events that Chrome saves even if it discards the body."""
    return b"".join(
        encode_sse_event(_encode_text(message.get("data")), coerce_str(message.get("eventName")))
        for message in coerce_dict_list(entry.get("_eventSourceMessages"))
    )


def _is_truncated_by_firefox(entry: JsonObject, body: bytes) -> bool:
    """Firefox either pads a truncated body to its full size with NULs, or reports the full size."""
    size = coerce_dict(entry["response"].get("content")).get("size")
    return body.endswith(b"\0") or (type(size) is int and _FIREFOX_MIN_TRUNCATED_BYTES <= len(body) < size)


def _complete_truncated_stream(capture: Capture) -> Capture:
    """Replace the incomplete last event with a closing event, because the server did not break the stream."""
    if not looks_like_stream(capture.body):
        raise InvalidInput(_FIREFOX_LIMIT_WARNING)
    [(wait_seconds, body)] = capture.chunks
    complete_events = body[: max(body.rfind(b"\n\n"), body.rfind(b"\r\n\r\n"), 0)]
    body = complete_events + b"\n\n" + encode_sse_event(_CLOSING_EVENT_DATA[capture.api])
    # The saved events arrived in an unknown part of the receive time, so no rate is derived from it.
    return replace(capture, chunks=[(wait_seconds, body)], transfer_seconds=0, is_reconstructed=True)


def _parse_seconds(milliseconds: Any) -> float:
    is_valid = type(milliseconds) in (int, float) and 0 <= milliseconds <= _MAX_TIMING_MILLISECONDS
    return float(milliseconds) / 1000 if is_valid else 0
