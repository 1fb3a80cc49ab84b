"""Parsing of events or replies that were logged as JSON values, without their SSE framing."""

from collections.abc import Callable, Iterator
from typing import Any

from shannon_mock.capture.importers.detection import (
    detect_payload_api,
    detect_response_api,
    get_payload_type,
    has_request_keys,
)
from shannon_mock.capture.importers.file_input import encode_json
from shannon_mock.capture.traffic import Capture
from shannon_mock.core.conversation import Api
from shannon_mock.core.json_values import JsonObject, coerce_dict, coerce_dict_list
from shannon_mock.formats.sse_parser import DONE

_OPENING_EVENT_TYPES = ("message_start", "response.created")
_REPLY_TYPES = ("chat.completion", "message", "response")


def is_event_log(values: list[Any]) -> bool:
    """Return whether the JSON `values` of a file are a sequence or one list that has events or replies."""
    is_one_object = len(values) == 1 and type(values[0]) is dict
    return not is_one_object and any(map(_is_event_or_reply, _list_records(values)))


def _list_records(values: list[Any]) -> list[JsonObject]:
    return coerce_dict_list(values[0] if len(values) == 1 else values)


def _is_event_or_reply(record: JsonObject) -> bool:
    if has_request_keys(record) or record.get("role") not in (None, "assistant"):
        return False
    return detect_payload_api(record) is not None or (record.keys() == {"error"} and bool(record["error"]))


def parse_json_events(
    values: list[Any], api: Api | None, on_warning: Callable[[str], None]
) -> Iterator[tuple[str, Capture]]:
    """Yield the location and the capture of each stream or complete reply in `values`."""
    records = _list_records(values)
    payloads = list(filter(_is_event_or_reply, records))
    if len(payloads) < len(records):
        on_warning(
            f"{len(records) - len(payloads):,} of {len(records):,} JSON values are not events and are ignored"
        )
    for number, events in enumerate(_group_by_response(payloads), 1):
        response_api = api or detect_response_api(events, "chat") or "chat"
        body = encode_json(events[0]) if _is_reply(events[0]) else _encode_stream(events, response_api)
        yield f"response {number}", Capture(api=response_api, status=200, chunks=[(0, body)])


def encode_sse_event(data: bytes, name: str = "") -> bytes:
    # An event without a name is dispatched as "message".
    name_line = f"event: {name}\n" if name not in ("", "message") and name.isprintable() else ""
    return name_line.encode() + b"data: " + data.replace(b"\n", b"\ndata: ") + b"\n\n"


def _group_by_response(payloads: list[JsonObject]) -> Iterator[list[JsonObject]]:
    events: list[JsonObject] = []
    is_finished = False
    for payload in payloads:
        # A Chat stream has no opening event, and its usage can follow the finish reason.
        is_next_chat_stream = is_finished and _starts_chat_content(payload)
        is_opening = _is_reply(payload) or get_payload_type(payload) in _OPENING_EVENT_TYPES
        if events and (is_opening or is_next_chat_stream or _is_reply(events[0])):
            yield events
            events, is_finished = [], False
        events.append(payload)
        is_finished = is_finished or _has_finish_reason(payload)
    if events:
        yield events


def _starts_chat_content(chunk: JsonObject) -> bool:
    if chunk.get("usage"):
        return False
    deltas = [coerce_dict(choice.get("delta")) for choice in _list_first_choices(chunk)]
    return any(delta.get(key) for delta in deltas for key in ("role", "content", "tool_calls"))


def _has_finish_reason(chunk: JsonObject) -> bool:
    return any(choice.get("finish_reason") for choice in _list_first_choices(chunk))


def _list_first_choices(chunk: JsonObject) -> list[JsonObject]:
    return [choice for choice in coerce_dict_list(chunk.get("choices")) if not choice.get("index")]


def _is_reply(payload: JsonObject) -> bool:
    choices = _list_first_choices(payload)
    if choices:
        return "message" in choices[0] and "delta" not in choices[0]
    return get_payload_type(payload) in _REPLY_TYPES


def _encode_stream(events: list[JsonObject], api: Api) -> bytes:
    if api != "chat":
        return b"".join([encode_sse_event(encode_json(event), get_payload_type(event)) for event in events])
    lines = list(map(encode_json, events))
    if any(map(_has_finish_reason, events)):
        lines.append(DONE)  # An SDK consumes this event, so its absence from a log is not a fault.
    return b"".join(map(encode_sse_event, lines))
