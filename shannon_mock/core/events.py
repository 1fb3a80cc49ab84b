"""The format-independent representation of a reply, for both streaming and non-streaming responses."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal, override

from msgspec import Struct, json

from shannon_mock.core.tokens import estimate_tokens

# Not `type` statements, for which `get_args()` returns nothing.
Finish = Literal["stop", "length", "tool_calls", "content_filter"]
Drop = Literal["close", "abort", "reset"]

_WORD_PATTERN = re.compile(r"\s*\S+|\s+")


def split_words(text: str) -> list[str]:
    """Split `text` into stream chunks: each word with its leading whitespace."""
    return _WORD_PATTERN.findall(text)


def count_block_chars(text: str, name: str = "") -> int:
    """Return the size that a block adds to the output: its `text`, plus the tool `name` if it is a call."""
    return len(text) + len(name)


class ContentBlock(Struct, dict=True, tag=True, array_like=True):
    text: str
    #: Chunks that replace the default ones in a stream. Their concatenation equals `text`.
    explicit_chunks: list[str] | None = None

    @property
    def char_count(self) -> int:
        """The size that counts towards the output tokens."""
        return len(self.text)

    @cached_property
    def chunks(self) -> list[str]:
        return self.get_default_chunks() if self.explicit_chunks is None else self.explicit_chunks

    @cached_property
    def encoded_chunks(self) -> list[bytes]:
        """Each chunk as a JSON string."""
        return list(map(json.encode, self.chunks))

    @cached_property
    def render_cache(self) -> dict[int, list[bytes]]:
        """A cache for an encoder's rendering of the chunks, because a scripted block is sent many times."""
        return {}

    def get_default_chunks(self) -> list[str]:
        return split_words(self.text)


class TextBlock(ContentBlock):
    pass


class ReasoningBlock(ContentBlock):
    pass


class ToolCallBlock(ContentBlock, kw_only=True):
    """A tool call, whose `text` is its arguments."""

    name: str
    id: str | None = None
    namespace: str | None = None
    custom: bool = False

    @property
    @override
    def char_count(self) -> int:
        return count_block_chars(self.text, self.name)

    @override
    def get_default_chunks(self) -> list[str]:
        return [self.text]


class Wait(Struct):
    seconds: float


class Raw(Struct):
    data: bytes


Block = TextBlock | ReasoningBlock | ToolCallBlock
Event = Block | Wait | Raw


class ApiError(Struct, frozen=True, array_like=True):
    """An error response, before an encoder wraps it in its format's envelope."""

    name: str
    status: int
    type: str
    message: str
    code: str | None = None
    headers: tuple[tuple[bytes, bytes], ...] = ()


class Usage(Struct, frozen=True, gc=False):
    input: int = 0
    output: int = 0
    #: The part of `output` that was reasoning.
    reasoning: int = 0


class Output(Struct, dict=True):
    """An evaluated reply. It is never mutated, so it can be cached and sent again."""

    events: list[Event]
    #: `merge_blocks(events)`
    content: list[Block]
    #: The size of `content`, which `max_output_tokens` limits.
    char_count: int
    #: The reported token counts. `input_tokens` is None unless the scenario sets it.
    input_tokens: int | None
    output_tokens: int
    reasoning_tokens: int
    #: The sum of the `Wait` events.
    wait_seconds: float
    finish: Finish
    #: True if `finish` is "length" because of `max_output_tokens`, rather than a `finish` step.
    is_truncated: bool
    #: The error or connection drop that follows the events, instead of a normal end.
    fault: ApiError | Drop | None
    #: Remarks for the journal entry, such as a step that the output budget removed.
    notes: tuple[str, ...] = ()

    @cached_property
    def templates(self) -> dict[Any, Any]:
        """A cache for the encoded forms of this output. A copy starts with an empty one."""
        return {}


def is_continuation(block: Block, next_block: Block) -> bool:
    """Return whether `next_block` extends `block`: both are text, or both are reasoning."""
    return type(block) is type(next_block) and type(next_block) is not ToolCallBlock


def build_output(
    events: list[Event],
    *,
    usage: Mapping[str, int],
    finish: Finish | None,
    fault: ApiError | Drop | None,
    is_truncated: bool = False,
    notes: tuple[str, ...] = (),
) -> Output:
    """Return the output of `events`. `usage` and `finish` replace the values that the content implies."""
    content = merge_blocks(events)
    default_finish: Finish = "stop"
    char_count = reasoning_char_count = 0
    for block in content:
        char_count += block.char_count
        if type(block) is ReasoningBlock:
            reasoning_char_count += len(block.text)
        elif type(block) is ToolCallBlock:
            default_finish = "tool_calls"
    output_tokens = usage.get("output", estimate_tokens(char_count))
    return Output(
        events=events,
        content=content,
        char_count=char_count,
        input_tokens=usage.get("input"),
        output_tokens=output_tokens,
        reasoning_tokens=min(output_tokens, estimate_tokens(reasoning_char_count)),
        wait_seconds=sum([event.seconds for event in events if type(event) is Wait]),
        finish="length" if is_truncated else (finish or default_finish),
        is_truncated=is_truncated,
        fault=fault,
        notes=notes,
    )


def merge_blocks(events: list[Event]) -> list[Block]:
    """Return the content blocks of `events`, with consecutive text or reasoning blocks concatenated."""
    groups: list[list[Block]] = []
    for event in events:
        if isinstance(event, ContentBlock) and (event.text or event.chunks):
            if groups and is_continuation(groups[-1][0], event):
                groups[-1].append(event)
            else:
                groups.append([event])
    return [group[0] if len(group) == 1 else _concatenate_blocks(group) for group in groups]


def _concatenate_blocks(blocks: list[Block]) -> Block:
    text = "".join([block.text for block in blocks])
    return ReasoningBlock(text) if isinstance(blocks[0], ReasoningBlock) else TextBlock(text)
