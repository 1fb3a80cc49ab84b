"""Measurement of a response's initial delay, token rate and pauses."""

from itertools import pairwise
from statistics import median

from msgspec import Struct

from shannon_mock.capture.conversion.response_parser import MIN_DELAY_SECONDS, ParsedResponse
from shannon_mock.core.tokens import CHARS_PER_TOKEN
from shannon_mock.formats.sse_parser import TimedChunks

#: A gap between consecutive chunks is a pause if it reaches both this duration and this multiple of the median.
_MIN_STALL_SECONDS = 1.0
_MIN_STALL_TO_MEDIAN_RATIO = 5


class ResponseTiming(Struct):
    #: Seconds before the first event, or before a non-streaming body.
    initial_delay: float = 0
    #: 0 if the chunks arrived with no significant delay.
    tokens_per_second: float = 0
    #: The duration in seconds of each pause, by the index of the event that follows it.
    pauses: dict[int, float] = {}


def has_stall(chunks: TimedChunks) -> bool:
    """Return whether a gap between `chunks` is long enough to be a pause between two chunks of text."""
    return any(later - earlier >= _MIN_STALL_SECONDS for (earlier, _), (later, _) in pairwise(chunks))


def measure_timing(response: ParsedResponse) -> ResponseTiming:
    events = response.events
    token_counts = {
        event_index: len(chunk) / CHARS_PER_TOKEN
        for block in response.decoded.blocks
        for chunk, event_index in zip(block.chunks, block.event_indexes, strict=True)
        if event_index is not None
    }
    gaps = {
        index: events[index].elapsed_seconds - events[index - 1].elapsed_seconds
        for index in range(1, len(events))
    }
    chunk_gaps = {
        index: gap for index, gap in gaps.items() if index in token_counts and index - 1 in token_counts
    }
    stall_threshold = max(_MIN_STALL_SECONDS, _MIN_STALL_TO_MEDIAN_RATIO * median(chunk_gaps.values() or [0]))
    pauses = {
        index: gap
        for index, gap in gaps.items()
        if gap >= (stall_threshold if index in chunk_gaps else MIN_DELAY_SECONDS)
        and index not in response.runs
    }
    steady_indexes = chunk_gaps.keys() - pauses.keys()
    steady_seconds = sum(chunk_gaps[index] for index in steady_indexes)
    steady_tokens = sum(token_counts[index] for index in steady_indexes)
    rate = steady_tokens / steady_seconds if steady_seconds >= MIN_DELAY_SECONDS else 0
    if rate:
        # The rate already accounts for part of the gap before a chunk.
        pauses = {index: gap - token_counts.get(index, 0) / rate for index, gap in pauses.items()}
    return ResponseTiming(
        initial_delay=events[0].elapsed_seconds,
        tokens_per_second=rate,
        pauses={index: gap for index, gap in pauses.items() if gap >= MIN_DELAY_SECONDS},
    )


def format_duration(seconds: float) -> str:
    """Format `seconds` as a scenario duration, rounded to 10 ms, or to 0.1 s from one second up."""
    if seconds < 1:
        return f"{round(seconds * 100) * 10}ms"
    return f"{seconds:.1f}".removesuffix(".0") + "s"
