"""Truncation of output at the token limit and at a stop sequence."""

import math
from typing import Literal

from shannon_mock.core.conversation import Conversation
from shannon_mock.core.events import ContentBlock, Drop, Event, Raw, ReasoningBlock, TextBlock, ToolCallBlock
from shannon_mock.core.exceptions import MockError
from shannon_mock.core.tokens import estimate_tokens
from shannon_mock.scenario.steps import ErrorStep, Reply
from shannon_mock.scenario.summaries import summarize_steps

MAX_STOP_SEQUENCES = 1000

type TruncationReason = Literal["max_tokens", "stop_sequence"]


def truncate_events(
    events: list[Event], max_chars: int | None, stop_sequences: list[str]
) -> tuple[list[Event], TruncationReason | None]:
    """Truncate `events` at `max_chars` or at the first of `stop_sequences`, whichever comes first.

    Return the remaining events, and the reason if they were truncated.
    """
    remaining_chars = math.inf if max_chars is None else max_chars
    stop_offset = _find_stop_offset(events, stop_sequences) if stop_sequences else math.inf
    for index, event in enumerate(events):
        if not isinstance(event, ContentBlock):
            continue
        char_count = event.char_count
        if isinstance(event, TextBlock):
            if stop_offset < char_count and stop_offset <= remaining_chars:
                return [*events[:index], _truncate_block(event, int(stop_offset))], "stop_sequence"
            stop_offset -= char_count
        if char_count > remaining_chars:
            if isinstance(event, ToolCallBlock):
                # A tool call that exceeds the limit is omitted entirely.
                return [*events[:index], TextBlock("")], "max_tokens"
            return [*events[:index], _truncate_block(event, int(remaining_chars))], "max_tokens"
        remaining_chars -= char_count
    return events, None


def describe_dropped_steps(
    reply: Reply,
    events: list[Event],
    retained_events: list[Event],
    reason: TruncationReason,
    conversation: Conversation,
) -> tuple[str, ...]:
    """Return a note if truncating `events` to `retained_events` removed a tool call or a fault of `reply`."""
    dropped_steps: list[Event | ErrorStep | Drop] = [
        event for event in events[len(retained_events) - 1 :] if isinstance(event, ToolCallBlock | Raw)
    ]
    if reply.fault is not None:
        dropped_steps.append(reply.fault)
    if not dropped_steps:
        return ()
    if reason == "stop_sequence":
        cause = "the text reached a stop sequence of the request first"
        remedy = "Remove that sequence from the scripted text."
    else:
        token_count = estimate_tokens(
            sum(event.char_count for event in events if isinstance(event, ContentBlock))
        )
        cause = (
            f"the reply has {token_count:,} tokens and the request's output budget is "
            f"{conversation.max_output_tokens:,}"
        )
        field_name = "max_output_tokens" if conversation.api == "responses" else "max_tokens"
        remedy = f"Raise {field_name}, or add a finish step to the reply, which lifts the budget."
    return (f"{reply.location}: {summarize_steps(dropped_steps)} did not play, because {cause}. {remedy}",)


def _find_stop_offset(events: list[Event], stop_sequences: list[str]) -> float:
    """Return the offset of the first stop sequence in the text of `events`, or infinity."""
    if len(stop_sequences) > MAX_STOP_SEQUENCES:
        raise MockError(
            f"the mock accepts up to {MAX_STOP_SEQUENCES:,} stop sequences, and got {len(stop_sequences):,}"
        )
    text = "".join([event.text for event in events if isinstance(event, TextBlock)])
    offsets = map(text.find, stop_sequences)
    return min((offset for offset in offsets if offset >= 0), default=math.inf)


def _truncate_block(block: TextBlock | ReasoningBlock, max_chars: int) -> TextBlock | ReasoningBlock:
    if block.explicit_chunks is None:
        return type(block)(block.text[:max_chars])
    chunks = []
    remaining_chars = max_chars
    for chunk in block.explicit_chunks:
        if remaining_chars <= 0:
            break
        chunks.append(chunk[:remaining_chars])
        remaining_chars -= len(chunk)
    return type(block)(block.text[:max_chars], chunks)
