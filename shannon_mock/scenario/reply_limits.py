"""The limits on the size of a reply."""

from shannon_mock.core.events import ContentBlock, Raw, ReasoningBlock, TextBlock
from shannon_mock.core.exceptions import InvalidInput
from shannon_mock.scenario.steps import FakeStep, RepeatedStep, Reply, Step

MAX_STEPS = 50_000
MAX_REPLY_CHARS = 16 * 1024 * 1024
# A stream uses about 250 bytes of memory per chunk, regardless of the chunk's length.
MAX_CHUNKS = 1_000_000
MAX_FAKED_WORDS = 1_000_000

_CHARS_PER_FAKED_WORD = 8


def check_size_limits(reply: Reply) -> None:
    """Raise InvalidInput if `reply` would expand past a limit."""
    steps = reply.steps
    step_count = sum(step.count if isinstance(step, RepeatedStep) and step.interval else 1 for step in steps)
    if step_count > MAX_STEPS:
        raise InvalidInput(
            f"{reply.location}: a reply may have up to {MAX_STEPS:,} steps, counting each repeat that has an interval"
        )
    char_count = sum(map(_estimate_char_count, steps))
    if char_count > MAX_REPLY_CHARS:
        raise InvalidInput(
            f"{reply.location}: a reply may hold up to {MAX_REPLY_CHARS:,} characters, with repeats and faked words"
        )
    if char_count > MAX_CHUNKS and sum(map(_count_chunks, steps)) > MAX_CHUNKS:
        raise InvalidInput(
            f"{reply.location}: a reply may hold up to {MAX_CHUNKS:,} words or chunks, with repeats"
        )


def _estimate_char_count(step: Step) -> int:
    """Return the expanded size of `step`. An empty chunk counts as one character."""
    if isinstance(step, RepeatedStep):
        return _estimate_char_count(step.step) * step.count
    if isinstance(step, ContentBlock):
        return len(step.text) + (step.explicit_chunks or []).count("")
    if isinstance(step, FakeStep):
        return (step.word_count or 0) * _CHARS_PER_FAKED_WORD
    return len(step.data) if isinstance(step, Raw) else 0


def _count_chunks(step: Step) -> int:
    repeat_count = 1
    if isinstance(step, RepeatedStep):
        repeat_count = step.count
        step = step.step
    if isinstance(step, ContentBlock) and step.explicit_chunks is not None:
        return len(step.explicit_chunks) * repeat_count
    if not isinstance(step, TextBlock | ReasoningBlock):
        return 0
    text = step.text
    word_count = len(text.split()) * repeat_count
    if text and not (text[0].isspace() or text[-1].isspace()):
        # The first word of each copy merges with the last word of the previous copy.
        word_count -= repeat_count - 1
    return word_count
