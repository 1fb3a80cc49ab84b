"""The format-neutral steps: content, errors, usage and the finish reason."""

from base64 import b64encode
from collections.abc import Iterator, Mapping

from msgspec import json
from msgspec.structs import replace

from shannon_mock.capture.conversion.alignment import SLOT_BEFORE_OPENING
from shannon_mock.capture.conversion.patches import Step
from shannon_mock.capture.conversion.replay import ReplayRequest, references_stored_response
from shannon_mock.capture.conversion.response_parser import ParsedResponse
from shannon_mock.capture.traffic import Termination
from shannon_mock.core.conversation import DEFAULT_MAX_OUTPUT_TOKENS, Conversation
from shannon_mock.core.events import ApiError, Finish, count_block_chars, split_words
from shannon_mock.core.json_values import JsonObject, coerce_str, decode_json_or
from shannon_mock.core.tokens import count_input_tokens, estimate_tokens
from shannon_mock.formats.decoder import DecodedBlock
from shannon_mock.provider.errors import ERRORS

#: Shorter text is never written with `repeat`.
_MIN_REPEATED_TEXT_CHARS = 200
#: Arguments with more brackets remain a string, which the loader's depth limit does not affect.
_MAX_ARGUMENT_BRACKETS = 40


def build_content_steps(
    blocks: list[DecodedBlock], request: ReplayRequest, insertions: Mapping[int, list[Step]]
) -> list[Step]:
    """Return the steps for `blocks`, with the steps in `insertions` inserted at their slots."""
    steps = [*insertions.get(SLOT_BEFORE_OPENING, ())]
    if not blocks or 0 in insertions:
        steps += [{"say": ""}, *insertions.get(0, ())]
    slot = 0
    for block in blocks:
        start = 0
        for end in range(1, len(block.chunks) + 1):
            slot += 1
            if end == len(block.chunks) or slot in insertions:
                steps.append(build_block_step(block, start, end, request.conversation))
                steps.extend(insertions.get(slot, ()))
                start = end
    return steps


def merge_block_chunks(blocks: list[DecodedBlock]) -> list[DecodedBlock]:
    """Join the chunks of each block, so that the mock's default chunking applies. Drop empty text blocks."""
    merged = [replace(block, chunks=["".join(block.chunks)], event_indexes=[None]) for block in blocks]
    return [block for block in merged if block.kind == "call" or block.chunks[0]]


def build_block_step(block: DecodedBlock, start: int, end: int, conversation: Conversation) -> Step:
    chunks = block.chunks[start:end]
    if block.kind == "call":
        qualified_name = f"{block.namespace}.{block.name}"
        tool_name = qualified_name if conversation.find_tool(qualified_name) else block.name
        return {"call": tool_name, "args": _build_arguments(chunks)}
    text = "".join(chunks)
    has_custom_chunks = block.event_indexes[start] is not None and not _has_default_chunks(text, chunks)
    if not text or has_custom_chunks:
        return {block.kind: chunks}
    if len(text) >= _MIN_REPEATED_TEXT_CHARS:
        period = (text + text).find(text, 1)
        if period < len(text):
            return {block.kind: text[:period], "repeat": len(text) // period}
    return {block.kind: text}


def _has_default_chunks(text: str, chunks: list[str]) -> bool:
    # Counting words is several times faster than `split_words`, which can add one chunk of whitespace.
    return 0 <= len(chunks) - len(text.split()) <= 1 and chunks == split_words(text)


def _build_arguments(chunks: list[str]) -> list[str] | str | JsonObject:
    """Return the value of `args`: a mapping only if encoding it reproduces the captured text exactly."""
    if len(chunks) > 1:
        return chunks
    text = chunks[0]
    if text.count("[") + text.count("{") > _MAX_ARGUMENT_BRACKETS:
        return text
    value = decode_json_or(text, None)
    return value if type(value) is dict and json.encode(value).decode() == text else text


def build_response_metadata_steps(response: ParsedResponse, request: ReplayRequest) -> Iterator[Step]:
    decoded, conversation = response.decoded, request.conversation
    default_usage = {}
    if not request.is_placeholder and not references_stored_response(conversation):
        default_usage["input"] = count_input_tokens(conversation)
    is_interrupted = response.is_stream and decoded.finish is None
    if is_interrupted and response.capture.api == "messages" and "output" in decoded.usage:
        # An interrupted Messages stream reports only the initial output count.
        default_usage["output"] = decoded.usage["output"]
    return build_metadata_steps(decoded.blocks, decoded.usage, decoded.finish, conversation, default_usage)


def build_metadata_steps(
    blocks: list[DecodedBlock],
    usage: Mapping[str, int],
    finish: Finish | None,
    conversation: Conversation,
    default_usage: Mapping[str, int],
) -> Iterator[Step]:
    """Yield `usage` and `finish` steps for the values that differ from `default_usage` and the mock's defaults."""
    char_count = sum(count_block_chars("".join(block.chunks), block.name) for block in blocks)
    output_tokens = estimate_tokens(char_count)
    default_usage = {"output": output_tokens, **default_usage}
    explicit_usage = {key: count for key, count in usage.items() if count != default_usage.get(key)}
    if explicit_usage:
        yield {"usage": explicit_usage}

    default_finish = "tool_calls" if any(block.kind == "call" for block in blocks) else "stop"
    # An explicit `finish` prevents the mock from truncating output that its token estimate finds too long.
    exceeds_limit = output_tokens > min(conversation.max_output_tokens, DEFAULT_MAX_OUTPUT_TOKENS)
    if finish not in (None, default_finish) or exceeds_limit:
        yield {"finish": finish or default_finish}


def build_error_step(error: JsonObject, status: int | None, *, has_codes: bool) -> Step:
    """Return a step that names the most similar error in `ERRORS` and overrides the fields that differ.

    `status` is None for an error in a stream. `has_codes` is whether the format's errors have a `code` field.
    """
    error_type = coerce_str(error.get("type"))
    message = coerce_str(error.get("message"))
    code = coerce_str(error.get("code")) or None
    if code == error_type and status is None:
        code = None  # A Responses stream repeats the type if the error has no code.

    def score_similarity(candidate: ApiError) -> tuple[bool, ...]:
        has_same_code = code is not None and candidate.code == code
        has_same_status_class = candidate.status // 100 == (status or 500) // 100
        is_generic = candidate.name in ("server_error", "invalid_request")
        return (
            candidate.message == message,
            has_same_code,
            candidate.status == status,
            candidate.type == error_type,
            has_same_status_class,
            is_generic,
        )

    closest = max(ERRORS.values(), key=score_similarity)
    fields = {"status": status or closest.status, "type": error_type or closest.type, "message": message}
    if has_codes:
        fields["code"] = code
    overrides = {key: value for key, value in fields.items() if value != getattr(closest, key)}
    return {"error": closest.name, **overrides}


def build_termination_step(termination: Termination) -> Step:
    return {"wait": "forever"} if termination == "client_timeout" else {"drop": termination}


def serialize_bytes(data: bytes) -> str | Step:
    """Return `data` as a scenario value: a string if it is valid UTF-8, otherwise a `base64` mapping."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return {"base64": b64encode(data).decode()}


def shorten_reply(steps: list[Step]) -> str | Step | list[Step]:
    """Return `steps` in the shortest form that a scenario file accepts."""
    if len(steps) > 1:
        return steps
    text = steps[0].get("say")
    return text if isinstance(text, str) and len(steps[0]) == 1 else steps[0]
