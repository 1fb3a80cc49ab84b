"""Notes on a request: fields that the real service silently ignores, and behavior that the mock assumes."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qsl

from shannon_mock.core.conversation import Api, Conversation
from shannon_mock.core.json_values import coerce_dict_list
from shannon_mock.core.text import find_closest_match, quote_user_text
from shannon_mock.formats import ENCODERS
from shannon_mock.journal.entry import JournalEntry
from shannon_mock.provider.models import Model
lazy from shannon_mock.formats.history import find_history_problems
lazy from shannon_mock.scenario.call_checks import find_call_problems

_MAX_UNKNOWN_FIELD_NOTES = 20
_MAX_FIELD_NAME_CHARS = 200
_REASONING_FIELDS = ("reasoning_effort", "reasoning", "thinking")
_IGNORED_CHAT_FIELD_NOTES = {
    "n": "n has no effect: a reply always has one choice.",
    "stream_options": "stream_options has no effect: the last chunk always carries usage.",
}
_ASSUMED_ERROR_NOTES = {
    "quota_exceeded": "Assumed: the status of an empty balance. Handle both 402 and 429.",
    "too_large": "Assumed: the status of a body above 32 MiB.",
    "method_not_allowed": "Assumed: the status for a wrong method.",
}
_TRUNCATION_NOTE = "The journal keeps only the start of this request or its reply; see journal in the config."


def build_notes(entry: JournalEntry, body: dict[str, Any]) -> list[str]:
    """Return the notes on `entry`, except the strict ones.

    `body` is the decoded request body, or empty if it is not a JSON object.
    """
    request = entry.request
    fields = {name: value for name, value in body.items() if value is not None}
    notes = list(entry.response.notes)
    notes += _iter_query_notes(request.query, fields)
    if request.route:
        notes += _iter_unknown_field_notes(request.route.api, fields)
    if request.model:
        notes += _iter_model_field_notes(request.model, fields)
    notes += _iter_assumption_notes(entry, fields)
    if entry.is_truncated:
        notes.append(_TRUNCATION_NOTE)
    return notes


def get_strict_notes(entry: JournalEntry) -> list[str]:
    """Return the notes on `entry` that `strict` makes a `mock_error`."""
    return find_strict_notes(entry, entry.request.parse_conversation())


def find_strict_notes(entry: JournalEntry, conversation: Conversation | None) -> list[str]:
    """Return the problems in the history of `conversation`, and in the scripted calls that answered it."""
    if conversation is None:
        return []
    notes = find_history_problems(conversation)
    response = entry.response
    # A fault, a cut or a real model may produce an invalid call without any error in the script.
    is_scripted = response.source in ("script", "held") and response.fault_name is None
    if is_scripted and response.content and response.finish not in (None, "length"):
        notes += find_call_problems(response.content, conversation)
    return notes


def _iter_query_notes(query: bytes, fields: dict[str, Any]) -> Iterator[str]:
    if not query or fields.get("stream") is True:
        return
    parameters = dict(parse_qsl(query.decode(errors="replace")))
    if parameters.get("stream", "").lower() in ("true", "1"):
        yield '?stream=true in the URL has no effect; to get a stream, put "stream": true in the body.'


def _iter_unknown_field_notes(api: Api, fields: dict[str, Any]) -> Iterator[str]:
    known_names = ENCODERS[api].request_type.__struct_fields__
    unknown_names = [name for name in fields if name not in known_names]
    for name in unknown_names[:_MAX_UNKNOWN_FIELD_NOTES]:
        if api != "chat" or name not in _IGNORED_CHAT_FIELD_NOTES:
            yield _describe_unknown_field(name[:_MAX_FIELD_NAME_CHARS], known_names)
        elif (name, fields[name]) != ("n", 1):
            yield _IGNORED_CHAT_FIELD_NOTES[name]


# A client sends the same fields in every request, and the search for a suggestion is slow.
@lru_cache(maxsize=256)
def _describe_unknown_field(name: str, known_names: tuple[str, ...]) -> str:
    quoted_name = quote_user_text(name)
    closest_name = find_closest_match(name, known_names, cutoff=0.7)
    if closest_name:
        return f"{quoted_name} is not a known field and has no effect; did you mean {quote_user_text(closest_name)}?"
    return f"{quoted_name} is not a field that the mock knows, so it has no effect here."


def _iter_model_field_notes(model: Model, fields: dict[str, Any]) -> Iterator[str]:
    for name in fields:
        if name in model.ignores:
            yield f"{name} has no effect on {model.id}."
        elif name in _REASONING_FIELDS and not model.reasoning:
            yield f"Assumed: {name} has no effect on {model.id}, which does not reason."


def _iter_assumption_notes(entry: JournalEntry, fields: dict[str, Any]) -> Iterator[str]:
    request = entry.request
    route = request.route
    if route and route.operation != "reply":
        yield f"Assumed: that the service has {request.path}. It may answer 404."
    if request.body and request.headers.get(b"content-encoding", b"identity").lower() != b"identity":
        yield "Assumed: that the service accepts a compressed request body."
    if route and route.api == "responses":
        if "previous_response_id" in fields:
            yield "Assumed: that the service honours previous_response_id."
        if any(item.get("type") == "item_reference" for item in coerce_dict_list(fields.get("input"))):
            yield "Assumed: that the service honours item_reference."

    error = entry.response.error
    if error and entry.outcome == "refused" and error.name in _ASSUMED_ERROR_NOTES:
        yield _ASSUMED_ERROR_NOTES[error.name]

    model = request.model
    if model is None:
        return
    if request.model_id and request.model_id.lower() != model.id:
        yield f"The service would refuse the model {quote_user_text(request.model_id)}; it is served as {model.id}."
    if model.placeholder_price and entry.billing.cost_usd:
        yield f"Assumed: the price of {model.id}, which is a placeholder."
