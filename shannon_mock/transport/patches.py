"""Applies the `patch` and `omit` steps to encoded events and bodies."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import UNSET, json

from shannon_mock.core.delivery import Patch
from shannon_mock.core.frames import SseEventBatch, StreamItem
from shannon_mock.core.json_paths import delete_path_value, parse_path, set_path_value
from shannon_mock.core.json_values import decode_json_or

#: The patches for one event name by `nth` (None for every occurrence), each with its index in the reply.
type _PatchesByOccurrence = defaultdict[int | None, list[tuple[int, Patch]]]


def patch_stream(items: Iterable[StreamItem], patches: tuple[Patch, ...]) -> Iterator[StreamItem]:
    """Yield `items` with `patches` applied. `Patch.nth` counts an event name's occurrences across batches."""
    patches_by_event: defaultdict[str, _PatchesByOccurrence] = defaultdict(lambda: defaultdict(list))
    for index, patch in enumerate(patches):
        patches_by_event[patch.event][patch.nth].append((index, patch))
    event_counts: Counter[str] = Counter()
    for item in items:
        if isinstance(item, SseEventBatch) and item.name in patches_by_event:
            yield from _patch_batch(item, patches_by_event[item.name], event_counts[item.name])
            event_counts[item.name] += len(item.parts)
        else:
            yield item


def patch_body(body: bytes, patches: tuple[Patch, ...]) -> bytes:
    """Return a non-streaming `body` with the patches for the event name "body" applied."""
    body_patches = [patch for patch in patches if patch.event == "body" and not patch.nth]
    _, patched_body = _patch_event("body", body, body_patches)
    return patched_body or b""


def _patch_batch(
    batch: SseEventBatch, patches: _PatchesByOccurrence, first_occurrence: int
) -> Iterator[SseEventBatch]:
    """Yield the patched events of `batch`, starting a new batch wherever the event name changes."""
    common_patches = [patch for _, patch in patches[None]]
    output_batch = SseEventBatch(batch.name, [], chunks=[])
    for index, part in enumerate(batch.parts):
        event_patches = common_patches
        occurrence_patches = patches.get(first_occurrence + index)
        if occurrence_patches:
            event_patches = [patch for _, patch in sorted(patches[None] + occurrence_patches)]
        name, data = _patch_event(batch.name, batch.head + part + batch.tail, event_patches)
        if data is None:
            continue
        if name != output_batch.name:
            yield output_batch
            output_batch = SseEventBatch(name, [], chunks=[])
        output_batch.parts.append(data)
        output_batch.chunks += batch.chunks[index : index + 1]
    yield output_batch


def _patch_event(name: str, data: bytes, patches: list[Patch]) -> tuple[str, bytes | None]:
    """Return the event's name and data after `patches`; the data is None if the event is omitted.

    If the data's `type` field equals `name`, patching that field also renames the event.
    """
    if not patches:
        return name, data
    for patch in patches:
        if patch.omit:
            return name, None
    value: Any = decode_json_or(data, UNSET)
    if value is UNSET:
        return name, data
    is_named_by_type = type(value) is dict and value.get("type") == name
    for patch in patches:
        for path, new_value in patch.set.items():
            set_path_value(value, parse_path(path), new_value)
        for path in patch.delete:
            delete_path_value(value, parse_path(path))
    if is_named_by_type:
        new_name = value.get("type")
        if type(new_name) is str and new_name.isprintable():
            name = new_name
    return name, json.encode(value)
