"""Pairing of captured events with replayed events, and the slots at which the others are inserted as `raw`."""

from bisect import bisect_right
from collections import defaultdict, deque
from itertools import pairwise, takewhile

from shannon_mock.capture.conversion.diff import is_patchable
from shannon_mock.capture.conversion.response_parser import ParsedResponse
from shannon_mock.formats.sse_parser import SseEvent

#: The slot before a stream's opening events. Slot N is immediately before chunk N of the reply.
SLOT_BEFORE_OPENING = -1


class EventAlignment:
    """Aligns two streams in linear time: chunks are paired in order, and the events between them by name."""

    def __init__(self, captured: ParsedResponse, replayed: ParsedResponse) -> None:
        self._captured_events = captured.events
        self._replayed_events = replayed.events
        captured_indexes = _list_chunk_event_indexes(captured)
        replayed_indexes = [index for index in _list_chunk_event_indexes(replayed) if index is not None]
        self._slot_offsets, self._slots = _find_slots(captured, replayed, replayed_indexes)
        #: Maps the index of each paired captured event to the index of its replayed event.
        self.pairs = self._pair_events(_find_anchors(captured_indexes, replayed_indexes))
        #: Maps the index of each captured event to the slot for its `raw` step, or for a pause before it.
        self.slot_by_index: dict[int, int] = {}
        self._assign_slots()

    def _pair_events(self, anchors: list[tuple[int, int]]) -> dict[int, int]:
        pairs = {captured: replayed for captured, replayed in anchors if self._can_pair(captured, replayed)}
        bounds = [(-1, -1), *anchors, (len(self._captured_events), len(self._replayed_events))]
        for (captured_start, replayed_start), (captured_end, replayed_end) in pairwise(bounds):
            captured_indexes = range(captured_start + 1, captured_end)
            if captured_indexes:
                pairs.update(self._pair_by_name(captured_indexes, range(replayed_start + 1, replayed_end)))
        return pairs

    def _pair_by_name(self, captured_indexes: range, replayed_indexes: range) -> dict[int, int]:
        candidates_by_name: defaultdict[str, deque[int]] = defaultdict(deque)
        for replayed_index in replayed_indexes:
            candidates_by_name[self._replayed_events[replayed_index].name].append(replayed_index)
        pairs = {}
        last_replayed_index = -1
        for captured_index in captured_indexes:
            candidates = candidates_by_name[self._captured_events[captured_index].name]
            while candidates and candidates[0] < last_replayed_index:
                candidates.popleft()
            if candidates and self._can_pair(captured_index, candidates[0]):
                last_replayed_index = candidates.popleft()
                pairs[captured_index] = last_replayed_index
        return pairs

    def _can_pair(self, captured_index: int, replayed_index: int) -> bool:
        return is_event_patchable(
            self._replayed_events[replayed_index], self._captured_events[captured_index]
        )

    def _assign_slots(self) -> None:
        """Assign slots in reverse order, unpairing each event that lies between a `raw` event and its slot."""
        next_replayed_index = len(self._replayed_events)
        pending_indexes: list[int] = []
        for captured_index in reversed(range(len(self._captured_events))):
            replayed_index = self.pairs.get(captured_index)
            slot_index = self._find_preceding_slot_index(next_replayed_index)
            if replayed_index is None or (
                pending_indexes and self._slot_offsets[slot_index] <= replayed_index
            ):
                self.pairs.pop(captured_index, None)
                pending_indexes.append(captured_index)
                continue
            self.slot_by_index.update(dict.fromkeys(pending_indexes, self._slots[slot_index]))
            self.slot_by_index[captured_index] = self._slots[self._find_preceding_slot_index(replayed_index)]
            next_replayed_index = replayed_index
            pending_indexes = []
        self.slot_by_index.update(dict.fromkeys(pending_indexes, SLOT_BEFORE_OPENING))

    def _find_preceding_slot_index(self, replayed_index: int) -> int:
        return bisect_right(self._slot_offsets, replayed_index) - 1


def is_event_patchable(replayed: SseEvent, captured: SseEvent) -> bool:
    """Return whether `replayed` equals `captured`, or a `patch` step can make it equal."""
    if replayed.framing != captured.framing:
        return False
    return replayed.data == captured.data or is_patchable(replayed.value, captured.value)


def _list_chunk_event_indexes(response: ParsedResponse) -> list[int | None]:
    return [index for block in response.decoded.blocks for index in block.event_indexes]


def _find_anchors(captured_indexes: list[int | None], replayed_indexes: list[int]) -> list[tuple[int, int]]:
    """Return the pair of event indexes of each chunk that has its own event and arrived in order."""
    anchors = []
    last_captured_index = last_replayed_index = -1
    for captured_index, replayed_index in zip(captured_indexes, replayed_indexes, strict=False):
        if captured_index is None:
            continue
        if captured_index > last_captured_index and replayed_index > last_replayed_index:
            anchors.append((captured_index, replayed_index))
            last_captured_index, last_replayed_index = captured_index, replayed_index
    return anchors


def _find_slots(
    captured: ParsedResponse, replayed: ParsedResponse, chunk_event_indexes: list[int]
) -> tuple[list[int], list[int]]:
    """Return two parallel lists: the count of replayed events before each usable slot, and the slots."""
    opening_events = takewhile(lambda event: event.name in replayed.decoded.opening_events, replayed.events)
    offsets = [0, len(list(opening_events))]
    slots = [SLOT_BEFORE_OPENING, 0]
    # A tool call is a single step, so no step can be inserted between its chunks.
    usable_flags = [
        block.kind != "call" or chunk_number == len(block.chunks)
        for block in captured.decoded.blocks
        for chunk_number in range(1, len(block.chunks) + 1)
    ]
    for slot, (event_index, is_usable) in enumerate(zip(chunk_event_indexes, usable_flags, strict=False), 1):
        if is_usable:
            offsets.append(event_index + 1)
            slots.append(slot)
    return offsets, slots
