"""Evaluates the `original` step: selects a part of the reply that would have played, and edits it."""

from msgspec.structs import replace

from shannon_mock.core.conversation import Conversation
from shannon_mock.core.events import Block, ContentBlock, Event, ReasoningBlock, TextBlock, ToolCallBlock
from shannon_mock.faults.arguments import edit_arguments
from shannon_mock.faults.model import Chunking, OriginalPart, OriginalStep

# A longer block gets chunks of several characters, which bounds the size of the stream.
_MAX_CHARACTER_CHUNKS = 2000


def evaluate_original_step(
    step: OriginalStep, original_events: list[Event], conversation: Conversation
) -> list[Event] | None:
    """Return the events that `step` stands for, or None if `original_events` has nothing that it applies to."""
    events = _select_part(step.part, original_events, conversation)
    if events and (step.arguments_edit or step.call_name or step.call_id):
        events = _edit_calls(step, events, conversation)
    if events and step.chunking:
        events = [
            _rechunk_block(event, step.chunking) if isinstance(event, ContentBlock) else event
            for event in events
        ]
    return events


def _select_part(part: OriginalPart, events: list[Event], conversation: Conversation) -> list[Event] | None:
    match part:
        case "all":
            return events
        case "answer":
            return [event for event in events if not isinstance(event, ReasoningBlock)]
        case "text" | "calls":
            block_type = TextBlock if part == "text" else ToolCallBlock
            return [event for event in events if isinstance(event, block_type)] or None
        case "first-half" | "second-half":
            halves = _split_events(events)
            return halves[part == "second-half"] if halves else None
        case "previous-call":
            call = next((item for item in reversed(conversation.items) if item.role == "call"), None)
            return [ToolCallBlock(call.text, name=call.name)] if call else None


def _split_events(events: list[Event]) -> tuple[list[Event], list[Event] | None] | None:
    """Split `events` in the middle of the last text or call that has at least two characters.

    A call cannot be resumed in another step, so it has no second half.
    """
    for index in reversed(range(len(events))):
        block = events[index]
        if isinstance(block, TextBlock | ToolCallBlock) and len(block.text) > 1:
            first_block, second_block = _split_block(block)
            if isinstance(block, ToolCallBlock):
                return [*events[:index], first_block], None
            return [*events[:index], first_block], [second_block, *events[index + 1 :]]
    return None


def _split_block(block: Block) -> tuple[Block, Block]:
    chunks = [chunk for chunk in block.chunks if chunk]
    if len(chunks) == 1:
        middle_offset = len(block.text) // 2
        chunks = [block.text[:middle_offset], block.text[middle_offset:]]
    middle_index = len(chunks) // 2
    return _replace_chunks(block, chunks[:middle_index]), _replace_chunks(block, chunks[middle_index:])


def _rechunk_block(block: Block, chunking: Chunking) -> Block:
    text = block.text
    if not text:
        return block
    if chunking == "whole":
        return _replace_chunks(block, [text])
    chunk_size = len(text) // _MAX_CHARACTER_CHUNKS + 1
    chunks = [text[offset : offset + chunk_size] for offset in range(0, len(text), chunk_size)]
    # A call that is streamed in parts opens with its name and no arguments.
    return _replace_chunks(block, ["", *chunks] if isinstance(block, ToolCallBlock) else chunks)


def _replace_chunks(block: Block, chunks: list[str]) -> Block:
    return replace(block, text="".join(chunks), explicit_chunks=chunks)


def _edit_calls(step: OriginalStep, events: list[Event], conversation: Conversation) -> list[Event] | None:
    """Edit the first call in `events` to which the edits of `step` apply."""
    for index, call in enumerate(events):
        if not isinstance(call, ToolCallBlock):
            continue
        arguments: str | None = call.text
        if step.arguments_edit:
            tool = conversation.find_tool(call.name)
            arguments = edit_arguments(call.text, step.arguments_edit, tool.schema if tool else None)
        if arguments is not None:
            edited_call = replace(
                call,
                text=arguments,
                explicit_chunks=None,
                name=step.call_name or call.name,
                id=step.call_id or call.id,
            )
            return [*events[:index], edited_call, *events[index + 1 :]]
    return None
