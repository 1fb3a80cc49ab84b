"""Digests of the parts of a request, by which a recorded rule identifies it without quoting it.

Scenario files store these values, so the output for an existing part must never change. It is independent of the
API format, and of ids, which differ in every run.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from hashlib import blake2b
from itertools import groupby
from typing import Any

from msgspec import defstruct, json

from shannon_mock.core.conversation import Conversation, Item, get_texts
from shannon_mock.core.json_values import decode_json_or

#: The digest of a part that the request does not have.
EMPTY_DIGEST = "none"

_DIGEST_BYTES = 6
_ASSISTANT_ROLES = ("assistant", "call")
_CLIENT_ROLES = ("user", "result", "image", "file")
_SAMPLING_FIELDS = (
    *("temperature", "top_p", "top_k", "seed", "n", "frequency_penalty", "presence_penalty", "logit_bias"),
    *("reasoning_effort", "reasoning", "thinking", "verbosity"),
)
_SamplingOptions = defstruct(
    "_SamplingOptions", [(name, Any, None) for name in _SAMPLING_FIELDS], omit_defaults=True
)

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_WEEKDAY = r"(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?\b"
_DAY = r"\d\d?(?:st|nd|rd|th)?\b"
_ZONE = r"(?:z|(?: ?(?-i:UTC|[A-Z]{2,3}T)\b)?(?: ?[+-]\d\d:?\d\d\b)?)"
_TIME = rf"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s?[ap]\.?m\b\.?)?{_ZONE}"
_DATE = "|".join(
    (
        r"\d{4}[-/.]\d\d?[-/.]\d\d?",
        r"\d\d?[-/.]\d\d?[-/.]\d{4}\b",
        r"\d\d?/\d\d?/\d\d\b",
        r"\d{4}年\d\d?月\d\d?日",
        rf"{_MONTH}  ?{_DAY}(?:,? \d{{4}}\b)?",
        rf"{_DAY}(?: of | |-){_MONTH}(?:,?[ -]\d{{4}}\b)?",
        rf"{_MONTH} \d{{4}}\b",
    )
)
_UNIX_TIME = r"[12]\d{9}(?:\d{3}){0,3}(?:\.\d+)?\b"
_TIMESTAMP_FIELD = (
    rf"(?:{_WEEKDAY},? )?(?:{_DATE})(?:t{_TIME})?|{_TIME}(?: \d{{4}}\b)?|{_UNIX_TIME}"
    rf"|(?=[a-z]+day){_WEEKDAY}"
)
# The lookahead rejects most words before any alternative is tried.
_TIMESTAMP_PATTERN = re.compile(
    rf"\b(?=\d|[adfjmnostw][a-z]{{2}})(?:{_TIMESTAMP_FIELD})", re.IGNORECASE | re.ASCII
)
_MAX_CACHED_TEXT_CHARS = 100_000


def compute_digest(conversation: Conversation, part: str) -> str:
    """Return the digest of `part`, one of `DIGEST_PARTS`. It is cached on `conversation`."""
    cache: dict[str, str] = vars(conversation).setdefault("_digests", {})
    if part not in cache:
        cache[part] = _hash_value(_PART_GETTERS[part](conversation))
    return cache[part]


def _hash_value(value: Any) -> str:
    if not value:
        return EMPTY_DIGEST
    return blake2b(json.encode(value, order="sorted"), digest_size=_DIGEST_BYTES).hexdigest()


def list_client_turns(conversation: Conversation) -> list[list[tuple[str, ...]]]:
    """Return the content that the client added in each turn, without ids or empty texts."""
    call_indexes = {item.id: index for index, item in enumerate(conversation.items) if item.role == "call"}
    return [_describe_client_turn(turn, call_indexes) for turn in conversation.turns]


def _describe_client_turn(turn: list[Item], call_indexes: dict[str, int]) -> list[tuple[str, ...]]:
    # Parallel tools finish in any order, so their results are sorted in the order of the calls.
    results = sorted(
        (item for item in turn if item.role == "result"), key=lambda item: call_indexes.get(item.id, 0)
    )
    content: list[tuple[str, ...]] = [("error" if item.is_error else "result", item.text) for item in results]
    for item in turn:
        if item.role == "user" and item.text:
            content.append((item.role, item.text))
        elif item.role in ("image", "file"):
            content.append((item.role, item.text, _strip_data_url_prefix(item.source)))
    return content


def _strip_data_url_prefix(source: str) -> str:
    return source.partition(",")[2] if source.startswith("data:") else source


def _list_assistant_turns(conversation: Conversation) -> list[Any]:
    """Return the text and the tool calls of each assistant turn. Clients split, join and trim that text."""
    items = [item for item in conversation.items if item.role in (*_ASSISTANT_ROLES, *_CLIENT_ROLES)]
    turns = []
    for is_assistant, group in groupby(items, lambda item: item.role in _ASSISTANT_ROLES):
        if is_assistant:
            turn = list(group)
            text = "".join("".join(get_texts(turn, "assistant")).split())
            calls = [
                (item.name, decode_json_or(item.text, item.text)) for item in turn if item.role == "call"
            ]
            turns.append((text, calls))
    return turns


def _remove_timestamps(text: str) -> str:
    if len(text) > _MAX_CACHED_TEXT_CHARS:
        return _remove_timestamps_cached.__wrapped__(text)
    return _remove_timestamps_cached(text)


@lru_cache(maxsize=256)  # An agent sends the same system prompt and tool descriptions in every request.
def _remove_timestamps_cached(text: str) -> str:
    return _TIMESTAMP_PATTERN.sub("<time>", text)


def _list_tools(conversation: Conversation) -> list[Any]:
    tools = sorted(conversation.tools, key=lambda tool: tool.name)
    return [(tool.name, _remove_timestamps(tool.description), tool.schema) for tool in tools]


def _get_options(conversation: Conversation) -> dict[str, Any]:
    sampling = decode_json_or(conversation.body, _SamplingOptions(), type=_SamplingOptions)
    options = {
        **{name: getattr(sampling, name) for name in _SAMPLING_FIELDS},
        "output_schema": conversation.output_schema,
        "output_schema_name": conversation.output_schema_name,
        "forced_tool": conversation.forced_tool or None,
        "allowed_tools": conversation.allowed_tools,
        "stop": conversation.stop or None,
    }
    return {name: value for name, value in options.items() if value is not None}


_PART_GETTERS: dict[str, Callable[[Conversation], Any]] = {
    "messages": list_client_turns,
    "last_turn": lambda conversation: list_client_turns(conversation)[-1],
    "replies": _list_assistant_turns,
    "system": lambda conversation: _remove_timestamps(conversation.system),
    "timestamps": lambda conversation: _TIMESTAMP_PATTERN.findall(conversation.system),
    "tools": _list_tools,
    "options": _get_options,
    "budget": lambda conversation: conversation.max_output_tokens,
}
DIGEST_PARTS = tuple(_PART_GETTERS)
