"""Parsing of VCR cassettes: those of vcrpy, Ruby's VCR and go-vcr, and custom serializations of vcrpy's."""

import re
from base64 import b64decode
from collections.abc import Callable, Iterator
from itertools import zip_longest
from typing import Any

from msgspec.structs import replace

from shannon_mock.capture.importers.detection import (
    decode_payloads,
    detect_request_api,
    detect_response_api,
    make_no_route_error,
)
from shannon_mock.capture.importers.file_input import encode_json
from shannon_mock.capture.traffic import Capture, HeaderPairs, decode_headers, decompress_capture
from shannon_mock.core.conversation import Api
from shannon_mock.core.exceptions import InvalidInput
from shannon_mock.core.json_values import JsonObject, coerce_dict, coerce_dict_list, coerce_str
from shannon_mock.formats.sse_parser import looks_like_stream

_TOP_LEVEL_KEY_PATTERN = re.compile(
    rb"(?:\A\s*|[\r\n])(?:interactions|http_interactions|requests|responses):(?:\s|\Z)"
)
#: The values that recording hooks substitute for every header.
_PLACEHOLDER_PATTERN = re.compile(r"\W*(?:redacted|placeholder|filtered|scrubbed|dummy)\W*", re.IGNORECASE)


def looks_like_yaml_cassette(data: bytes) -> bool:
    return _TOP_LEVEL_KEY_PATTERN.search(data) is not None


def list_interactions(document: JsonObject) -> list[JsonObject] | None:
    """Return each interaction as `{request, response}`, or None if `document` is not a cassette."""
    for key in ("interactions", "http_interactions"):
        if type(document.get(key)) is list:
            return coerce_dict_list(document[key])
    requests, responses = document.get("requests"), document.get("responses")
    if type(requests) is not list or type(responses) is not list:
        return None
    return [
        {"request": request, "response": response} for request, response in zip_longest(requests, responses)
    ]


def parse_cassette(
    interactions: list[JsonObject], api_filter: Api | None, on_warning: Callable[[str], None]
) -> Iterator[tuple[str, Capture]]:
    """Yield the location and the capture of each completion request in `interactions`."""
    has_completion_request = False
    for number, interaction in enumerate(interactions, 1):
        location = f"interaction {number}"
        try:
            capture = _parse_interaction(interaction)
        except InvalidInput as error:
            has_completion_request = True
            on_warning(f"{location} is skipped: {error}")
            continue
        if capture is not None and api_filter in (None, capture.api):
            has_completion_request = True
            yield location, capture
    if not has_completion_request:
        raise make_no_route_error(f"{len(interactions)} interactions of this cassette", api_filter)


def _parse_interaction(interaction: JsonObject) -> Capture | None:
    request, response = coerce_dict(interaction.get("request")), coerce_dict(interaction.get("response"))
    method = coerce_str(request.get("method"))
    url = coerce_str(request.get("uri") or request.get("url"))
    request_body = _parse_body(request) or b""
    api = detect_request_api(method, url, request_body)
    is_url_redacted = method.upper() == "POST" and "/" not in url
    if api is None and not is_url_redacted:
        return None
    body = _parse_body(response)
    if body is None:
        raise InvalidInput("the response body was not saved")
    status = _parse_status(response)
    if 300 <= status < 400:
        return None  # The client followed the redirect in the next interaction.
    capture = Capture(
        api=api or "chat",
        request_body=request_body,
        url=_encode_scalar(url).decode(),
        request_headers=_parse_headers(request),
        status=status,
        headers=_parse_response_headers(response),
        chunks=[(0, body)],
    )
    capture = decompress_capture(capture)
    body = capture.body
    if api is None:
        error_api: Api = "chat" if b'"messages"' in request_body else "responses"
        api = detect_response_api(decode_payloads(body), error_api)
    headers = capture.headers or []
    if capture.get_header("content-type") is None:
        # A recording hook removed the header, so its absence is not part of the response.
        headers.append(
            ("content-type", "text/event-stream" if looks_like_stream(body) else "application/json")
        )
    return api and replace(capture, api=api, headers=headers)


def _parse_response_headers(response: JsonObject) -> HeaderPairs:
    headers = []
    for name, value in _parse_headers(response):
        if not _PLACEHOLDER_PATTERN.fullmatch(value):
            headers.append((name, value))
        elif name == "content-encoding":
            headers.append((name, "br"))  # The other encodings are detected by their magic bytes.
    return headers


def _parse_status(response: JsonObject) -> int:
    status = response.get("status", response.get("status_code"))
    # go-vcr has the number in `code`, and text in `status`.
    status = response.get("code", coerce_dict(status).get("code", status))
    digits = _encode_scalar(status)
    if not re.fullmatch(rb"[2-5]\d\d", digits):
        raise InvalidInput("response.status is not a valid HTTP status")
    return int(digits)


def _parse_headers(message: JsonObject) -> HeaderPairs:
    headers = [
        (_encode_scalar(name), _encode_scalar(value))
        for name, values in coerce_dict(message.get("headers")).items()
        for value in (values if type(values) is list else [values])
    ]
    return decode_headers(headers)


def _parse_body(message: JsonObject) -> bytes | None:
    """Return the body of a request or a response, or None if `message` has no field for it."""
    if message.get("parsed_body") is not None:
        return encode_json(message["parsed_body"])
    # vcrpy before version 6 stored an httpx response in `content`.
    body = message.get("body", message.get("content"))
    if type(body) is dict and "base64_string" in body:
        try:
            return b64decode(_encode_scalar(body["base64_string"]))
        except ValueError:
            raise InvalidInput("base64_string is not valid base64") from None
    if type(body) is dict and "string" in body:
        body = body["string"]
    if type(body) is list and all(isinstance(chunk, str | bytes) for chunk in body):
        return b"".join(map(_encode_scalar, body))
    if isinstance(body, dict | list):
        return encode_json(body)
    return None if body is None else _encode_scalar(body)


def _encode_scalar(value: Any) -> bytes:
    if isinstance(value, bytes):
        return value
    return str(value).encode(errors="replace") if isinstance(value, str | int | float) else b""
