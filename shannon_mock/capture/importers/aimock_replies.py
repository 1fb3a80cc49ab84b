"""Translation of an aimock fixture's response and options to scenario steps."""

from collections.abc import Callable, Iterator
from typing import Any

from shannon_mock.capture.conversion.patches import Step
from shannon_mock.capture.conversion.steps import build_error_step
from shannon_mock.capture.conversion.timing import format_duration
from shannon_mock.capture.importers.file_input import encode_json
from shannon_mock.core.exceptions import InvalidInput
from shannon_mock.core.json_values import JsonObject, coerce_dict, coerce_dict_list, coerce_str

_CONTENT_KEYS = ("content", "toolCalls", "customToolCalls", "blocks", "responsesBlocks")
_RESPONSE_KEYS = (*_CONTENT_KEYS, "reasoning", "thinkingBlocks", "finishReason", "usage")
_ERROR_KEYS = ("error", "status", "retryAfter")
_FIXTURE_KEYS = (
    "match",
    "response",
    "metadata",
    "chunkSize",
    "streamingProfile",
    "truncateAfterChunks",
    "interruptWith",
)
_FINISH_REASONS = ("stop", "length", "tool_calls", "content_filter")
_USAGE_KEYS = {
    "prompt_tokens": "input",
    "input_tokens": "input",
    "completion_tokens": "output",
    "output_tokens": "output",
}
_DEFAULT_CHUNK_CHARS = 20
_MAX_DELAY_MILLISECONDS = 3_600_000


def build_reply_steps(fixture: JsonObject, on_ignored: Callable[[str], None]) -> list[Step]:
    """Return the steps of `fixture`, and call `on_ignored` with the name of each field that has none."""
    response = coerce_dict(fixture.get("response"))
    known_keys: tuple[str, ...]
    if "error" in response:
        steps, known_keys = [_build_error(response)], _ERROR_KEYS
    elif any(key in response for key in _CONTENT_KEYS):
        steps, known_keys = _build_completion(fixture, response, on_ignored), _RESPONSE_KEYS
    else:
        raise InvalidInput("its response is not text, tool calls or an error")
    profile = coerce_dict(fixture.get("streamingProfile"))
    for prefix, fields, keys in (
        ("", fixture, _FIXTURE_KEYS),
        ("response.", response, known_keys),
        ("streamingProfile.", profile, ("ttft",)),
    ):
        for key in fields:
            if key not in keys and not key.startswith("_"):  # A key such as `_comment` is an annotation.
                on_ignored(prefix + key)
    delay = profile.get("ttft")
    if isinstance(delay, int | float) and 0 < delay <= _MAX_DELAY_MILLISECONDS:
        steps.insert(0, {"wait": format_duration(delay / 1000)})
    return steps


def _build_error(response: JsonObject) -> Step:
    status = response.get("status")
    status = status if type(status) is int else 500
    step = build_error_step(coerce_dict(response["error"]), status, has_codes=True)
    if type(response.get("retryAfter")) in (int, float):
        step["retry_after"] = f"{response['retryAfter']}s"
    return step


def _build_completion(
    fixture: JsonObject, response: JsonObject, on_ignored: Callable[[str], None]
) -> list[Step]:
    steps = list(_build_content_steps(response)) or [{"say": ""}]
    chunk_chars = fixture.get("chunkSize")
    chunk_limit = fixture.get("truncateAfterChunks")
    if type(chunk_chars) is int or type(chunk_limit) is int:
        chunk_chars = chunk_chars if type(chunk_chars) is int and chunk_chars > 0 else _DEFAULT_CHUNK_CHARS
        steps = [_split_step(step, chunk_chars) for step in steps]
    if type(chunk_limit) is int:
        drop = "reset" if fixture.get("interruptWith") == "reset" else "abort"
        # aimock's count includes the Chat chunk that carries the role.
        steps = _truncate_steps(steps, chunk_limit - 1, drop)
    finish = response.get("finishReason")
    if finish in _FINISH_REASONS:
        steps.append({"finish": finish})
    elif finish is not None:
        on_ignored("response.finishReason")
    usage = coerce_dict(response.get("usage"))
    token_counts = {name: usage[key] for key, name in _USAGE_KEYS.items() if key in usage}
    if token_counts:
        steps.append({"usage": token_counts})
    return steps


def _build_content_steps(response: JsonObject) -> Iterator[Step]:
    reasoning_texts = [block.get("thinking") for block in coerce_dict_list(response.get("thinkingBlocks"))]
    for text in reasoning_texts or [response.get("reasoning")]:
        if text:
            yield {"think": _convert_to_text(text)}
    blocks = coerce_dict_list(response.get("blocks") or response.get("responsesBlocks"))
    if not blocks:
        blocks = (
            [{"type": "text", "text": response["content"]}]
            if response.get("content") not in (None, "")
            else []
        )
        blocks += coerce_dict_list(response.get("toolCalls")) + coerce_dict_list(
            response.get("customToolCalls")
        )
    for block in blocks:
        yield (
            {"say": _convert_to_text(block.get("text"))}
            if block.get("type") == "text"
            else _build_call(block)
        )


def _build_call(call: JsonObject) -> Step:
    name = ".".join(filter(None, map(coerce_str, (call.get("namespace"), call.get("name")))))
    arguments = call.get("arguments", call.get("input", {}))
    step = {"call": name, "args": arguments if type(arguments) is dict else _convert_to_text(arguments)}
    if coerce_str(call.get("id")):
        step["id"] = call["id"]
    return step


def _convert_to_text(value: Any) -> str:
    return value if type(value) is str else encode_json(value).decode()


def _get_chunked_key(step: Step) -> str:
    return "args" if "call" in step else next(iter(step))


def _split_step(step: Step, chunk_chars: int) -> Step:
    key = _get_chunked_key(step)
    text = _convert_to_text(step[key])
    return {
        **step,
        key: [text[start : start + chunk_chars] for start in range(0, len(text), chunk_chars)] or [""],
    }


def _truncate_steps(steps: list[Step], chunk_count: int, drop: str) -> list[Step]:
    """Return the first `chunk_count` chunks and a `drop` step, or all of `steps` if they have fewer chunks."""
    truncated_steps = []
    for step in steps:
        key = _get_chunked_key(step)
        if chunk_count > 0:
            truncated_steps.append({**step, key: step[key][:chunk_count]})
        chunk_count -= len(step[key])
    if chunk_count > 1:  # The limit is past the chunk that carries the finish reason.
        return steps
    return [*(truncated_steps or [{"say": ""}]), {"drop": drop}]
