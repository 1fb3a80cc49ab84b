"""The public views of a journal entry, for the Python API and the control API.

The class names are also OpenAPI schema names.
"""

from datetime import UTC, datetime
from typing import Any, Literal
from zlib import crc32

from msgspec import UNSET, Struct

from shannon_mock.core.conversation import Api, Conversation, Item, get_texts
from shannon_mock.core.events import Finish, ReasoningBlock, TextBlock, ToolCallBlock, Usage
from shannon_mock.core.json_values import coerce_dict, decode_json_or
from shannon_mock.core.secrets import mask_header_value
from shannon_mock.journal.entry import JournalEntry, JournalResponse, Outcome, ReplySource
from shannon_mock.journal.notes import build_notes, find_strict_notes
from shannon_mock.provider.errors import CHECKS

_MAX_PROMPT_CHARS = 120

End = Literal["finish", "truncated", "error", "close", "abort", "reset", "disconnect", "account_reset"]


class RecordedError(Struct):
    """An error response: the mock's `name` for the error, and the `type` and `message` that were sent."""

    name: str
    type: str
    message: str


class RecordedCall(Struct):
    """A tool call: the tool's `name`, and its `arguments` as the text that was sent."""

    name: str
    arguments: str


class RecordedReply(Struct):
    """The content of a response.

    Attributes:
        text: The concatenated text blocks.
        thinking: The concatenated reasoning blocks.
        calls: The tool calls, in order.
        finish: The finish reason, or None if a fault or a disconnect ended the response.
    """

    text: str
    thinking: str
    calls: list[RecordedCall]
    finish: Finish | None


class Write(Struct):
    """One write to the client: its `text`, sent `at` seconds after the request arrived."""

    at: float
    text: str


class Summary(Struct, kw_only=True):
    """The metadata of one request.

    Attributes:
        id: The value of the `x-request-id` response header.
        sequence_number: Increases in the order of arrival.
        time: The arrival time, on the account's clock.
        method: The HTTP method.
        path: The URL path, without any `/_s/NAME` prefix.
        api: The route's format; None for the model list and for an unknown path.
        account: The account's name, or None if the request was not authenticated.
        model: The `model` field as the client sent it.
        stream: Whether the client requested a stream.
        prompt: The first 120 characters of the last user text.
        body_checksum: The CRC-32 of the request body, which a retry shares.
        status: The HTTP status, or None if none was sent.
        outcome: How the request ended, or "open" if it is in progress.
        check: The name of the check that rejected the request, if any.
        error: The error that was sent, if any.
        scenario: The name of the scenario that served the request.
        line: The `file:line` of the selected reply.
        usage: The billed token counts.
        cost: The charge in USD.
        seconds: The duration, or None while the request is open.
        queue_seconds: The time spent waiting for a concurrency slot.
        first_byte_seconds: The time until the first byte of the response body, or None if none was sent.
        end: What ended the response, or None while the request is open.
        fault: The named fault that was applied, if any.
        source: Where the reply came from.
        note_count: The length of `notes`.
        can_export: Whether the exchange can be exported as a scenario file.
    """

    id: str
    sequence_number: int
    time: datetime
    method: str
    path: str
    api: Api | None
    account: str | None
    model: str | None
    stream: bool
    prompt: str
    body_checksum: int
    status: int | None
    outcome: Outcome
    check: str | None
    error: RecordedError | None
    scenario: str | None
    line: str | None
    usage: Usage
    cost: float
    seconds: float | None
    queue_seconds: float
    first_byte_seconds: float | None
    end: End | None
    fault: str | None
    source: ReplySource
    note_count: int
    can_export: bool


class Listed(Summary, kw_only=True):
    """One request with its body and its reply, in addition to the fields of `Summary`.

    Attributes:
        headers: The request headers, with secrets masked.
        request: The request body: decoded if it is JSON, text otherwise, and None if it is empty or unread.
        reply: The content of the response, or None if none was recorded.
        notes: Remarks on defects, on ignored fields and on behavior that the mock assumes.
        strict_notes: Those of `notes` that `strict` makes a `mock_error`.
    """

    headers: dict[str, str]
    request: Any
    reply: RecordedReply | None
    notes: list[str]
    strict_notes: list[str]


class Record(Listed, kw_only=True):
    """One request and its response, in full.

    From `Summary` it inherits `id`, `sequence_number`, `time`, `method`, `path`, `api`, `account`, `model`,
    `stream`, `prompt`, `body_checksum`, `status`, `outcome`, `check`, `error`, `scenario`, `line`, `usage`,
    `cost`, `seconds`, `queue_seconds`, `first_byte_seconds`, `end`, `fault`, `source`, `note_count` and
    `can_export`. From `Listed` it inherits `headers`, `request`, `reply`, `notes` and `strict_notes`.

    Attributes:
        query: The URL's query string, with secrets masked.
        body: The request body as the text that was sent, with secrets masked.
        checks: Each check that ran, in order, and whether it passed.
        conversation: The request's input as format-independent items.
        earlier_item_count: How many of the first items in `conversation` come from `previous_response_id`.
        response_headers: The response headers.
        writes: The response body, as the timed writes that were sent.
    """

    query: str
    body: str
    checks: dict[str, bool]
    conversation: list[Item]
    earlier_item_count: int
    response_headers: dict[str, str]
    writes: list[Write]


def build_summary(entry: JournalEntry) -> Summary:
    fields = _build_listed_fields(entry, entry.request.parse_conversation())
    return Summary(**{name: fields[name] for name in Summary.__struct_fields__})


def build_listed_record(entry: JournalEntry) -> Listed:
    return Listed(**_build_listed_fields(entry, entry.request.parse_conversation()))


def build_record(entry: JournalEntry) -> Record:
    request = entry.request
    response = entry.response
    conversation = request.parse_conversation()
    return Record(
        **_build_listed_fields(entry, conversation),
        query=_decode_text(request.query),
        body=_decode_text(request.body),
        checks=_get_check_results(entry),
        conversation=conversation.items if conversation else [],
        earlier_item_count=request.earlier_item_count,
        response_headers={_decode_text(name): _decode_text(value) for name, value in response.headers or ()},
        writes=[Write(round(seconds, 4), _decode_text(data)) for seconds, data in response.writes],
    )


def find_export_problem(entry: JournalEntry) -> str | None:
    """Return the reason why `entry` cannot be exported as a scenario file, or None if it can."""
    request = entry.request
    if request.route is None or request.route.operation != "reply":
        return f"{request.method} {request.path} is not a completion route"
    if entry.outcome == "open":
        return "it is still open; export it once it has ended"
    if entry.is_truncated:
        return "its journal entry is truncated; raise journal.mebibytes in the config"
    return None


def _build_listed_fields(entry: JournalEntry, conversation: Conversation | None) -> dict[str, Any]:
    request = entry.request
    response = entry.response
    error = response.error
    user_texts = get_texts(conversation.items, "user") if conversation else []
    body = decode_body(request.body)
    headers = {_decode_text(name): _decode_text(value) for name, value in request.headers.items()}
    strict_notes = find_strict_notes(entry, conversation)
    notes = strict_notes + build_notes(entry, coerce_dict(body))
    return {
        "id": entry.id,
        "sequence_number": entry.sequence_number,
        "time": datetime.fromtimestamp(request.timestamp, UTC),
        "method": request.method,
        "path": request.path,
        "api": request.route.api if request.route and request.route.operation != "models" else None,
        "account": entry.account,
        "model": request.model_id,
        "stream": request.is_streaming,
        "prompt": user_texts[-1][:_MAX_PROMPT_CHARS] if user_texts else "",
        "body_checksum": crc32(request.body),
        "status": response.status,
        "outcome": entry.outcome,
        "check": _get_failed_check(entry),
        "error": RecordedError(error.name, error.type, error.message) if error else None,
        "scenario": entry.scenario,
        "line": response.reply_location,
        "usage": entry.billing.usage,
        "cost": entry.billing.cost_usd,
        "seconds": None if entry.duration_seconds is None else round(entry.duration_seconds, 4),
        "queue_seconds": round(entry.billing.queue_seconds, 4),
        "first_byte_seconds": round(response.writes[0][0], 4) if response.writes else None,
        "end": _classify_end(entry),
        "fault": response.fault_name,
        "source": response.source,
        "note_count": len(notes),
        "can_export": find_export_problem(entry) is None,
        "headers": {name: mask_header_value(name, value) for name, value in headers.items()},
        "request": body,
        "reply": _build_reply(response),
        "notes": notes,
        "strict_notes": strict_notes,
    }


def _classify_end(entry: JournalEntry) -> End | None:
    match entry.outcome:
        case "open":
            return None
        case "reset":
            return "account_reset"
        case "abandoned":
            return "disconnect"
        case "dropped":
            return entry.response.drop
        case "complete":
            return "truncated" if entry.response.finish == "length" else "finish"
        case _:
            return "error"


def _build_reply(response: JournalResponse) -> RecordedReply | None:
    blocks = response.content
    if blocks is None:
        return None
    return RecordedReply(
        text="".join(block.text for block in blocks if isinstance(block, TextBlock)),
        thinking="".join(block.text for block in blocks if isinstance(block, ReasoningBlock)),
        calls=[RecordedCall(block.name, block.text) for block in blocks if isinstance(block, ToolCallBlock)],
        finish=response.finish,
    )


def _get_failed_check(entry: JournalEntry) -> str | None:
    error = entry.response.error
    if error is None or entry.outcome != "refused":
        return None
    return next(check for check, error_names in CHECKS.items() if error.name in error_names)


def _get_last_passed_check(entry: JournalEntry) -> str:
    if entry.billing.is_admitted:
        return "balance"
    if entry.request.model:
        return "model"
    return "key" if entry.account else "route"


def _get_check_results(entry: JournalEntry) -> dict[str, bool]:
    check_names = list(CHECKS)
    failed_check = _get_failed_check(entry)
    last_index = check_names.index(failed_check or _get_last_passed_check(entry))
    return {name: name != failed_check for name in check_names[: last_index + 1]}


def decode_body(body: bytes) -> Any:
    """Return `body` as a JSON value, as text if it is not valid JSON, or None if it is empty."""
    if not body:
        return None
    value = decode_json_or(body, UNSET)
    return _decode_text(body) if value is UNSET else value


def _decode_text(data: bytes) -> str:
    return data.decode(errors="replace")
