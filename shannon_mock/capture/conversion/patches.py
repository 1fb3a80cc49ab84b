"""The `patch` and `omit` steps that make replayed events equal to the captured events."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from msgspec import Struct, json

from shannon_mock.capture.conversion.chunk_runs import ChunkRuns, RunExpansionError, count_events
from shannon_mock.capture.conversion.diff import (
    ABSENT,
    SEQUENCE_NUMBER_KEY,
    Edits,
    compute_edits,
    find_ids_in_bytes,
    is_id_path,
    iter_id_pairs,
    iter_ids,
)
from shannon_mock.core.json_paths import get_path_value, parse_path
from shannon_mock.core.json_values import coerce_dict
from shannon_mock.formats.sse_parser import SseEvent

#: A reply step as it appears in a scenario file.
type Step = dict[str, Any]


class _EventDiff(Struct):
    """The edits for one replayed event, and the JSON value that they must produce."""

    edits: Edits
    expected_value: Any


def build_patch_steps(
    captured: list[SseEvent], replayed: list[SseEvent], pairs: dict[int, int], runs: ChunkRuns
) -> list[Step]:
    """Return at most one `patch` step and one `omit` step.

    `pairs` maps captured indexes to replayed indexes. The caller emits each unpaired captured event as `raw`.
    """
    expected = {replayed_index: captured[captured_index] for captured_index, replayed_index in pairs.items()}
    raw_bytes = b"".join([event.raw for index, event in enumerate(captured) if index not in pairs])
    edits_by_index = _compute_event_edits(replayed, expected, pinned=set())
    pinned = {
        *find_ids_in_bytes(raw_bytes),
        *iter_ids(list(edits_by_index.values())),
        *_find_irregular_ids(replayed, expected),
    }
    if _has_irregular_sequence_numbers(captured, runs):
        pinned.add(SEQUENCE_NUMBER_KEY)
    if pinned:
        edits_by_index = _compute_event_edits(replayed, expected, pinned)

    # None marks a replayed event that has no captured counterpart.
    diffs_by_name: defaultdict[str, list[_EventDiff | None]] = defaultdict(list)
    for index, event in enumerate(replayed):
        diff = _EventDiff(edits_by_index[index], expected[index].value) if index in expected else None
        diffs_by_name[event.name].append(diff)
    patches = [patch for name, diffs in diffs_by_name.items() for patch in _build_patches(name, diffs)]
    omissions = [target for name, diffs in diffs_by_name.items() for target in _build_omissions(name, diffs)]

    steps: list[Step] = []
    if patches:
        steps.append({"patch": patches[0] if len(patches) == 1 else patches})
    if omissions:
        steps.append({"omit": omissions})
    return steps


def iter_targets(steps: list[Step]) -> Iterator[str | Step]:
    """Yield the entries of each `patch` and `omit` step in `steps`."""
    for step in steps:
        value = step.get("patch") or step.get("omit") or []
        yield from value if isinstance(value, list) else [value]


def renumber_targets(steps: list[Step], replayed: list[SseEvent], runs: ChunkRuns) -> None:
    """Change each `nth` in `steps` to count the events of `replayed` with its `runs` expanded."""
    offsets_by_name: defaultdict[str, list[int]] = defaultdict(lambda: [0])
    for index, event in enumerate(replayed):
        offsets = offsets_by_name[event.name]
        offsets.append(offsets[-1] + count_events(runs, index))
    for target in iter_targets(steps):
        if isinstance(target, dict) and "nth" in target:
            start, end = offsets_by_name[target["event"]][target["nth"] : target["nth"] + 2]
            if end - start > 1:
                raise RunExpansionError
            target["nth"] = start


def _compute_event_edits(
    replayed: list[SseEvent], expected: dict[int, SseEvent], pinned: set[str]
) -> dict[int, Edits]:
    return {
        index: compute_edits(replayed[index].value, event.value, pinned) or {}
        for index, event in expected.items()
    }


def _find_irregular_ids(replayed: list[SseEvent], expected: dict[int, SseEvent]) -> set[str]:
    """Return the captured ids that do not map one-to-one to replayed ids. They can be the captured bug."""
    id_pairs = {
        pair
        for index, event in expected.items()
        for pair in iter_id_pairs(replayed[index].value, event.value)
    }
    replayed_counts = Counter(replayed_id for replayed_id, _ in id_pairs)
    captured_counts = Counter(captured_id for _, captured_id in id_pairs)
    return {
        captured_id
        for replayed_id, captured_id in id_pairs
        if replayed_counts[replayed_id] > 1 or captured_counts[captured_id] > 1
    }


def _has_irregular_sequence_numbers(events: list[SseEvent], runs: ChunkRuns) -> bool:
    values = [coerce_dict(event.value).get(SEQUENCE_NUMBER_KEY) for event in events]
    numbers = [(value, count_events(runs, index)) for index, value in enumerate(values) if type(value) is int]
    return any(current != previous + step for (previous, step), (current, _) in pairwise(numbers))


def _build_patches(event_name: str, diffs: list[_EventDiff | None]) -> Iterator[Step]:
    """Yield one patch with the edits common to most events, then one patch for each event that differs."""
    common_edits = _find_common_edits([diff.edits for diff in diffs if diff])
    if common_edits:
        yield {"event": event_name, **_build_patch_operations(common_edits)}
    for index, diff in enumerate(diffs):
        if diff is None:
            continue
        reverting_edits = {
            path: get_path_value(diff.expected_value, parse_path(path), ABSENT)
            for path in common_edits
            if path not in diff.edits
        }
        specific_edits = {
            path: value
            for path, value in (reverting_edits | diff.edits).items()
            if path not in common_edits or _serialize_value(value) != _serialize_value(common_edits[path])
        }
        if specific_edits:
            yield {"event": event_name, "nth": index, **_build_patch_operations(specific_edits)}


def _find_common_edits(edits_per_event: list[Edits]) -> Edits:
    keyed_values = [
        ((path, _serialize_value(value)), value) for edits in edits_per_event for path, value in edits.items()
    ]
    values = dict(keyed_values)
    counts = Counter(key for key, _ in keyed_values)
    event_count = len(edits_per_event)
    # An edit of an id cannot be reverted, because the mock generates a new id for each response.
    return {
        path: values[path, serialized]
        for (path, serialized), count in counts.items()
        if count == event_count or (count > event_count / 2 and not is_id_path(path))
    }


def _serialize_value(value: Any) -> bytes:
    # Values are compared as JSON, because 1, 1.0 and True are equal in Python.
    return b"" if value is ABSENT else json.encode(value)


def _build_patch_operations(edits: Edits) -> Step:
    operations = {
        "set": {path: value for path, value in edits.items() if value is not ABSENT},
        "delete": [path for path, value in edits.items() if value is ABSENT],
    }
    return {name: operands for name, operands in operations.items() if operands}


def _build_omissions(event_name: str, diffs: list[_EventDiff | None]) -> list[str | Step]:
    if not any(diffs):
        return [event_name]
    return [{"event": event_name, "nth": index} for index, diff in enumerate(diffs) if diff is None]
