"""Compaction of a stream, so that the time to convert it depends on its irregular events, not on its length.

A run is a series of events that differ only in their chunk of text. It is replaced by one event that has the
concatenated text, and expanded again in the final steps.
"""

import re
from functools import lru_cache
from itertools import accumulate, pairwise, takewhile
from operator import attrgetter

from msgspec.structs import replace

from shannon_mock.core.json_values import decode_json_or
from shannon_mock.formats.decoder import DecodedBlock
from shannon_mock.formats.sse_parser import find_event_end

#: The length of each original chunk of a run, by the index of the event that replaces it.
type ChunkRuns = dict[int, list[int]]

#: A run starts after this many events of the same shape, which remain as samples for the patches.
_SAMPLE_EVENT_COUNT = 2
_STRING = rb'"(?:[^"\\\r\n]++|\\.)++"'
#: The fields that can vary in a run or between streams. Splitting gives literal, key, value, literal, and so on.
_VARIABLE_FIELD_PATTERN = re.compile(
    rb'("(?:content|reasoning_content|arguments|text|thinking|partial_json|delta|id|item_id|obfuscation'
    rb'|created|sequence_number)": ?)(' + _STRING + rb'|\d{1,15}\b|(?:(?<=ation":)|(?<=ation": ))"")'
)
_GROUP_PATTERNS = {
    b"obfuscation": rb'"[^"\\\r\n]*+"',
    b"created": rb"[1-9]\d*+",
    b"sequence_number": rb"(?P<number>0|[1-9]\d{0,14})",
    b"id": rb'(?P<id>"[^"]++")',
    b"item_id": rb'(?P<id>"[^"]++")',
}


class RunExpansionError(Exception):
    """The steps for a compacted stream cannot be expanded, so the full stream must be converted."""


def compact_stream(body: bytes) -> tuple[list[bytes], list[int], ChunkRuns]:
    """Return the raw events of `body` with each run replaced, the offset at which each ends, and the runs."""
    raw_events: list[bytes] = []
    end_offsets: list[int] = []
    runs: ChunkRuns = {}
    offset = repeat_count = 0
    previous_shape = None
    while offset < len(body):
        end = find_event_end(body, offset) or len(body)
        raw_events.append(body[offset:end])
        end_offsets.append(end)
        offset = end
        shape = _get_shape(raw_events[-1])
        repeat_count = repeat_count + 1 if shape == previous_shape else 1
        previous_shape = shape
        run = _read_run(body, offset, shape) if repeat_count == _SAMPLE_EVENT_COUNT else None
        if run:
            merged_event, offset, runs[len(raw_events)] = run
            raw_events.append(merged_event)
            end_offsets.append(offset)
            repeat_count = 0
    return raw_events, end_offsets, runs


def _get_shape(raw_event: bytes) -> tuple[bytes, ...]:
    """Return the literals and the keys of `raw_event`, without the values of its variable fields."""
    parts = _VARIABLE_FIELD_PATTERN.split(raw_event)
    del parts[2::3]
    return tuple(parts)


@lru_cache(maxsize=64)
def _compile_event_pattern(shape: tuple[bytes, ...]) -> re.Pattern[bytes] | None:
    """Return a pattern for an event of `shape`, or None unless it has exactly one chunk and at most one id."""
    parts = list(map(re.escape, shape))
    for index in range(1, len(shape), 2):
        parts[index] += _GROUP_PATTERNS.get(shape[index].strip(b'": '), b"(?P<chunk>" + _STRING + b")")
    try:
        # The alternative consumes the rest of the body, which ends the iteration at the first other event.
        pattern = re.compile(b"".join(parts) + rb"|(?s:.+)")
    except re.PatternError:  # A group name is repeated.
        return None
    return pattern if "chunk" in pattern.groupindex else None


def _read_run(body: bytes, offset: int, shape: tuple[bytes, ...]) -> tuple[bytes, int, list[int]] | None:
    """Return the merged event, the end offset and the chunk lengths of the run at `offset`, if there is one."""
    pattern = _compile_event_pattern(shape)
    if pattern is None:
        return None
    matches = list(takewhile(attrgetter("lastindex"), pattern.finditer(body, offset)))
    if len(matches) < 2:
        return None
    columns = dict(zip(pattern.groupindex, zip(*map(re.Match.groups, matches), strict=True), strict=True))
    numbers = list(map(int, columns.get("number", ())))
    has_regular_numbers = not numbers or numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    chunk_list = b",".join(columns["chunk"])
    chunks = decode_json_or(b"[" + chunk_list + b"]", None, type=list[str])
    if chunks is None or not has_regular_numbers or len(set(columns.get("id", ()))) > 1:
        return None
    first = matches[0]
    merged_text = b"".join([chunk[1:-1] for chunk in columns["chunk"]])
    head, tail = body[offset : first.start("chunk") + 1], body[first.end("chunk") - 1 : first.end()]
    return head + merged_text + tail, matches[-1].end(), list(map(len, chunks))


def expand_blocks(blocks: list[DecodedBlock], runs: ChunkRuns) -> tuple[list[DecodedBlock], list[int]]:
    """Return `blocks` with the original chunks of each run, and the new number of each slot."""
    expanded_blocks = []
    chunk_counts = []
    expanded_run_count = 0
    for block in blocks:
        chunks: list[str] = []
        event_indexes: list[int | None] = []
        for chunk, event_index in zip(block.chunks, block.event_indexes, strict=True):
            parts = [chunk]
            if event_index in runs:
                lengths = runs[event_index]
                # The decoder must have read the run's text as a continuation of this block.
                if len(chunk) != sum(lengths) or not chunks:
                    raise RunExpansionError
                parts = [chunk[start:end] for start, end in pairwise(accumulate(lengths, initial=0))]
                expanded_run_count += 1
            chunks += parts
            event_indexes += [event_index] * len(parts)
            chunk_counts.append(len(parts))
        expanded_blocks.append(replace(block, chunks=chunks, event_indexes=event_indexes))
    if expanded_run_count != len(runs):
        raise RunExpansionError
    return expanded_blocks, list(accumulate(chunk_counts, initial=0))


def count_events(runs: ChunkRuns, event_index: int) -> int:
    """Return the number of original events that the event at `event_index` stands for."""
    return len(runs[event_index]) if event_index in runs else 1
