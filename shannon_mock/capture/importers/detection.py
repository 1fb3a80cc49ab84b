"""Detection of a payload's API format, and the error for a file in no supported format."""

import re

from shannon_mock.capture.traffic import get_api_for_path
from shannon_mock.core.conversation import Api
from shannon_mock.core.exceptions import InvalidInput
from shannon_mock.core.json_values import JsonObject, coerce_dict, coerce_str, decode_json_or
from shannon_mock.formats.sse_parser import looks_like_stream, split_events

SUPPORTED_FORMATS = (
    "a HAR file, a VCR cassette, curl -i or -v output, server-sent events, JSON events, a JSON reply, "
    "a transcript or aimock fixtures"
)

_MESSAGES_TYPE_PREFIXES = ("message", "content_block", "ping")
#: Top-level keys that no reply has. A log record with one of them can contain a prompt or a credential.
_REQUEST_KEYS = frozenset(("messages", "headers", "request", "request_headers", "request_body", "api_key"))
_DEBUG_LOG_PATTERN = re.compile(
    rb"Request options: \{|HTTP (?:Request|Response): POST |\[log_\w{1,20}[^\]\n]{0,80}\] sending request"
    rb"|(?:OpenAI|Anthropic):DEBUG:|send_request_headers\.started"
)


def make_unrecognized_error(data: bytes, cause: str = "the format is not recognized") -> InvalidInput:
    if _DEBUG_LOG_PATTERN.search(data):
        cause = (
            "this is an SDK debug log, which holds no response bodies as they were sent; "
            "capture the traffic with `shannon-mock record`"
        )
    return InvalidInput(f"{cause}. The file must be {SUPPORTED_FORMATS}")


def make_no_route_error(subject: str, api_filter: Api | None) -> InvalidInput:
    routes = f"the {api_filter} route" if api_filter else "/chat/completions, /responses or /messages"
    return InvalidInput(f"none of the {subject} is a POST to {routes}")


def has_request_keys(payload: JsonObject) -> bool:
    return not _REQUEST_KEYS.isdisjoint(payload)


def detect_request_api(method: str, url: str, body: bytes) -> Api | None:
    """Return the API of a completion request, or None for any other request."""
    if method.upper() != "POST":
        return None
    api = get_api_for_path(url.partition("?")[0])
    # A web application can have an unrelated route named /messages. Azure has the model in its path.
    if api != "chat" and body.lstrip().startswith(b"{") and b'"model"' not in body:
        return None
    return api


def decode_payloads(body: bytes) -> list[JsonObject]:
    """Return the JSON object of each event in a stream, or the one object of any other body."""
    if looks_like_stream(body):
        return [coerce_dict(event.value) for event in split_events(body, [(0, body)])]
    return [coerce_dict(decode_json_or(body, None))]


def detect_response_api(payloads: list[JsonObject], error_api: Api | None) -> Api | None:
    """Return the API of `payloads`, or `error_api` for an error in the envelope that all routes share."""
    api = next(filter(None, map(detect_payload_api, payloads)), None)
    if api is None and any(payload.get("error") for payload in payloads):
        return error_api
    return api


def detect_payload_api(payload: JsonObject) -> Api | None:
    payload_type = get_payload_type(payload)
    if "choices" in payload or payload_type.startswith("chat.completion"):
        return "chat"
    if payload_type.partition(".")[0] == "response" or (payload_type and "sequence_number" in payload):
        return "responses"
    if payload_type.startswith(_MESSAGES_TYPE_PREFIXES) or (payload_type == "error" and "error" in payload):
        return "messages"
    return None


def get_payload_type(payload: JsonObject) -> str:
    return coerce_str(payload.get("type")) or coerce_str(payload.get("object"))
