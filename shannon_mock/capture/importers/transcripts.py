"""Parsing of transcripts: message lists and request bodies, whose assistant turns become the replies."""

from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any, TypeGuard

from msgspec import Struct

from shannon_mock.capture.conversion.request_matcher import MatcherSpec
from shannon_mock.capture.importers.file_input import encode_json
from shannon_mock.capture.traffic import Capture
from shannon_mock.core.conversation import DEFAULT_MAX_OUTPUT_TOKENS, Api
from shannon_mock.core.exceptions import InvalidInput
from shannon_mock.core.json_values import JsonObject, coerce_dict, coerce_dict_list, coerce_str
from shannon_mock.core.text import quote_user_text
from shannon_mock.scenario.digests import EMPTY_DIGEST

_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
_MESSAGES_BLOCK_TYPES = ("text", "thinking", "tool_use")
_MESSAGES_ONLY_BLOCK_TYPES = ("thinking", "redacted_thinking", "tool_use", "tool_result")
_RESPONSES_ONLY_BLOCK_TYPES = ("input_text", "output_text")
_RESPONSES_OUTPUT_TYPES = ("message", "reasoning", "function_call", "custom_tool_call")
#: The fields of a request body that apply only to the reply that follows the transcript.
_IGNORED_FIELDS = (
    "messages",
    "input",
    "stream",
    "stream_options",
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
)
_UNKNOWN_MODEL = "unknown"


class Transcript(Struct):
    messages: list[JsonObject]
    #: The request body that contained `messages`; empty for a bare list.
    request: JsonObject = {}


def find_transcripts(values: list[Any]) -> list[Transcript]:
    """Return the transcripts in the JSON `values` of a file, or an empty list if it has another format."""
    if _is_message_list(values):
        return [Transcript(values)]
    transcripts = []
    for value in values:
        request = coerce_dict(value)
        messages = request.get("messages", request.get("input")) if request else value
        if type(messages) is str and "model" in request:
            messages = [{"role": "user", "content": messages}]
        if not _is_message_list(messages) or "output" in request or "choices" in request:
            return []
        transcripts.append(Transcript(messages, request))
    return transcripts


def parse_transcripts(
    transcripts: list[Transcript], on_warning: Callable[[str], None]
) -> Iterator[tuple[str, Capture]]:
    """Yield the location and a reconstructed capture of each assistant turn."""
    if not any(_is_assistant_item(message) for transcript in transcripts for message in transcript.messages):
        raise InvalidInput(
            "this is a request with no assistant message; a scenario is built from the replies, "
            "so import the response or a later request of the conversation"
        )
    for number, transcript in enumerate(transcripts, 1):
        prefix = f"transcript {number}, " if len(transcripts) > 1 else ""
        yield from _parse_transcript(transcript, prefix, on_warning, needs_history=len(transcripts) > 1)


def remove_unstated_conditions(matcher: MatcherSpec) -> None:
    """Edit `matcher` to accept any value for the parts of a request that its transcript does not state."""
    if matcher.get("model") == {"equals": _UNKNOWN_MODEL}:
        del matcher["model"]
    digests = matcher.get("digest", {})
    for part in ("system", "tools", "options"):
        if digests.get(part) == EMPTY_DIGEST:
            del digests[part]


def _parse_transcript(
    transcript: Transcript, location_prefix: str, on_warning: Callable[[str], None], *, needs_history: bool
) -> Iterator[tuple[str, Capture]]:
    """Without `needs_history`, each request starts at the previous assistant turn, which keeps time linear."""
    messages = transcript.messages
    api = _detect_dialect(transcript)
    fields = {key: value for key, value in transcript.request.items() if key not in _IGNORED_FIELDS}
    fields["model"] = coerce_str(transcript.request.get("model")) or _UNKNOWN_MODEL
    if api == "messages":
        fields["max_tokens"] = DEFAULT_MAX_OUTPUT_TOKENS
    history_start = turn_start = 0
    for is_assistant_turn, group in groupby(messages, _is_assistant_item):
        items = list(group)
        location = f"{location_prefix}message {turn_start + 1}"
        if not is_assistant_turn:
            _check_roles(items, location)
        elif turn_start or not needs_history:
            history = messages[history_start:turn_start]
            request = {**fields, "input" if api == "responses" else "messages": history}
            reply, ignored_types = _REPLY_BUILDERS[api](items)
            for content_type in dict.fromkeys(ignored_types):
                on_warning(
                    f"{location}: content of type {quote_user_text(content_type)} has no step and is ignored"
                )
            capture = Capture(
                api=api,
                request_body=encode_json(request) if history else b"",
                status=200,
                chunks=[(0, encode_json({"id": "transcript", **reply}))],
                is_reconstructed=True,
            )
            yield location, capture
            history_start = 0 if needs_history else turn_start
        turn_start += len(items)


def _is_message_list(value: Any) -> TypeGuard[list[JsonObject]]:
    """Return whether `value` has only messages and Responses items, and is not a list of logged replies."""
    if type(value) is not list or not all(type(item) is dict for item in value):
        return False
    messages = [item for item in value if type(item.get("role")) is str]
    has_only_items = all("role" in item or type(item.get("type")) is str for item in value)
    return has_only_items and any("stop_reason" not in message for message in messages)


def _check_roles(messages: list[JsonObject], location: str) -> None:
    for message in messages:
        if "role" in message and message["role"] not in _ROLES:
            role = quote_user_text(coerce_str(message["role"]))
            raise InvalidInput(f"at or after {location}: the role {role} is not one of {', '.join(_ROLES)}")


def _is_assistant_item(item: JsonObject) -> bool:
    if "role" in item:
        return bool(item["role"] == "assistant")
    item_type = coerce_str(item.get("type"))
    return item_type == "reasoning" or item_type.endswith("_call")


def _detect_dialect(transcript: Transcript) -> Api:
    messages = transcript.messages
    block_types = [block.get("type") for message in messages for block in _list_blocks(message)]
    has_responses_content = any(block_type in _RESPONSES_ONLY_BLOCK_TYPES for block_type in block_types)
    if "input" in transcript.request or has_responses_content or any("role" not in item for item in messages):
        return "responses"
    if "system" in transcript.request or any(kind in _MESSAGES_ONLY_BLOCK_TYPES for kind in block_types):
        return "messages"
    return "chat"


def _list_blocks(message: JsonObject) -> list[JsonObject]:
    content = message.get("content", message.get("parts"))
    if type(content) is str:
        return [{"type": "text", "text": content}]
    return coerce_dict_list([content] if type(content) is dict else content)


def _build_chat_reply(messages: list[JsonObject]) -> tuple[JsonObject, list[str]]:
    """Return the response body for one assistant turn, and the content types that it omits."""
    texts, reasoning_texts, calls, ignored_types = [], [], [], []
    for message in messages:
        for block in _list_blocks(message):
            text = block.get("refusal") if block.get("type") == "refusal" else block.get("text")
            if type(text) is not str:
                ignored_types.append(coerce_str(block.get("type")))
            elif block.get("type") == "reasoning":
                reasoning_texts.append(text)
            else:
                texts.append(text)
        texts.append(coerce_str(message.get("refusal")))
        reasoning_texts.append(coerce_str(message.get("reasoning_content") or message.get("reasoning")))
        calls += [_parse_chat_call(call) for call in coerce_dict_list(message.get("tool_calls"))]
        if message.get("function_call"):
            calls.append(_parse_chat_call(coerce_dict(message["function_call"])))
    reply = {"content": "".join(texts), "reasoning_content": "".join(reasoning_texts), "tool_calls": calls}
    return {"choices": [{"message": reply}]}, ignored_types


def _parse_chat_call(call: JsonObject) -> JsonObject:
    function = coerce_dict(call.get("function") or call.get("custom")) or call
    arguments = function.get("arguments", function.get("input", function.get("args", {})))
    # Ollama and chat templates store the arguments as an object.
    text = arguments if type(arguments) is str else encode_json(arguments).decode()
    return {"function": {"name": function.get("name"), "arguments": text}}


def _build_messages_reply(messages: list[JsonObject]) -> tuple[JsonObject, list[str]]:
    blocks = [block for message in messages for block in _list_blocks(message)]
    return {"content": blocks}, _list_other_types(blocks, _MESSAGES_BLOCK_TYPES)


def _build_responses_reply(items: list[JsonObject]) -> tuple[JsonObject, list[str]]:
    output = [
        {"type": "message", "content": _list_blocks(item)} if "role" in item else item for item in items
    ]
    return {"output": output}, _list_other_types(output, _RESPONSES_OUTPUT_TYPES)


def _list_other_types(items: list[JsonObject], known_types: tuple[str, ...]) -> list[str]:
    return [coerce_str(item.get("type")) for item in items if item.get("type") not in known_types]


_REPLY_BUILDERS = {
    "chat": _build_chat_reply,
    "messages": _build_messages_reply,
    "responses": _build_responses_reply,
}
