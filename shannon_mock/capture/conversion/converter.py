"""Conversion of one capture to the steps that reproduce it.

The format-neutral steps are replayed and compared with the capture. The differences become `patch`, `omit`
and `raw` steps, and the result is replayed and compared again. If it still differs, the captured bytes are
used verbatim.
"""

from collections import defaultdict
from contextlib import suppress
from itertools import groupby
from typing import Any

from msgspec import Struct

from shannon_mock.capture.conversion.alignment import SLOT_BEFORE_OPENING, EventAlignment, is_event_patchable
from shannon_mock.capture.conversion.chunk_runs import RunExpansionError, expand_blocks
from shannon_mock.capture.conversion.diff import compute_edits
from shannon_mock.capture.conversion.framing import build_http_steps, build_wire_steps
from shannon_mock.capture.conversion.patches import Step, build_patch_steps, iter_targets, renumber_targets
from shannon_mock.capture.conversion.replay import ReplayRequest, build_replay_request
from shannon_mock.capture.conversion.response_chain import list_output_items
from shannon_mock.capture.conversion.response_parser import ParsedResponse, parse_response
from shannon_mock.capture.conversion.steps import (
    build_content_steps,
    build_error_step,
    build_response_metadata_steps,
    build_termination_step,
    merge_block_chunks,
    serialize_bytes,
)
from shannon_mock.capture.conversion.timing import ResponseTiming, format_duration, has_stall, measure_timing
from shannon_mock.capture.redaction import SecretRedactor
from shannon_mock.capture.traffic import Capture
from shannon_mock.core.conversation import Conversation, Item
from shannon_mock.core.exceptions import InvalidInput
from shannon_mock.formats.decoder import DecodedBlock, ResponseDecoder
from shannon_mock.formats.sse_parser import SseEvent

REJECTED_REQUEST_WARNING = "the mock's own checks refuse this request, so no rule can identify it"

#: The event names that exist in every format.
_SHARED_EVENT_NAMES = ("body", "error")


class ConvertedCapture(Struct, eq=False, kw_only=True):
    conversation: Conversation
    steps: list[Step]
    decoded: ResponseDecoder
    timing: ResponseTiming
    #: The response was an error or was interrupted, so an identical request after it is a retry.
    is_failure: bool
    #: The capture includes a request, but the mock's validation rejects it before selecting a scenario.
    is_rejected: bool
    #: False if `conversation` is a placeholder.
    has_request: bool
    #: Knows the secrets of the exchange, so that its matcher quotes none of them.
    redactor: SecretRedactor
    #: The output of a Responses reply, by item id, to which a later request can refer.
    output_items: dict[str, Item]

    @property
    def notes(self) -> list[str]:
        """A description of each secret that was masked in `steps`."""
        return self.redactor.notes


def convert_capture(capture: Capture, *, neutral: bool = False) -> ConvertedCapture:
    """Convert `capture` to reply steps.

    With `neutral`, a decodable response retains its content, but not its chunk boundaries, framing or
    provider-specific fields.
    """
    # A run has no position at which to insert a pause.
    if not has_stall(capture.chunks):
        with suppress(RunExpansionError):
            return _convert_capture(capture, neutral=neutral, compact=True)
    return _convert_capture(capture, neutral=neutral, compact=False)


def _convert_capture(capture: Capture, *, neutral: bool, compact: bool) -> ConvertedCapture:
    redactor = SecretRedactor.from_capture(capture)
    response = parse_response(capture, redactor, compact=compact)
    request = build_replay_request(response)
    timing = measure_timing(response)
    steps = _StepBuilder(response, request, redactor, timing).build_steps(neutral=neutral)
    has_fault = any("error" in step or "drop" in step for step in steps)
    return ConvertedCapture(
        conversation=request.conversation,
        steps=steps,
        decoded=response.decoded,
        timing=timing,
        is_failure=capture.status != 200 or has_fault or response.termination == "client_timeout",
        is_rejected=bool(capture.request_body) and request.is_placeholder,
        has_request=not request.is_placeholder,
        redactor=redactor,
        output_items=list_output_items(response) if capture.api == "responses" else {},
    )


class _StepBuilder:
    def __init__(
        self,
        response: ParsedResponse,
        request: ReplayRequest,
        redactor: SecretRedactor,
        timing: ResponseTiming,
    ) -> None:
        self._response = response
        self._request = request
        self._redactor = redactor
        self._timing = timing

    def build_steps(self, *, neutral: bool) -> list[Step]:
        if self._response.capture.status is None:
            termination = self._response.termination
            return [build_termination_step("abort" if termination == "close" else termination)]
        # The loader limits the count and the depth of steps. Neither limit affects verbatim bytes.
        with suppress(InvalidInput, RecursionError):
            steps = self._build_neutral_steps() if neutral else self._build_exact_steps()
            if steps:
                return steps
        if self._response.runs:
            raise RunExpansionError
        return self._build_verbatim_steps()

    def _build_neutral_steps(self) -> list[Step] | None:
        expanded_blocks, _ = expand_blocks(self._response.decoded.blocks, self._response.runs)
        blocks = merge_block_chunks(expanded_blocks)
        steps = (
            self._build_stream_steps(blocks, {})
            if self._response.is_stream
            else self._build_body_steps(blocks)
        )
        return self._append_http_steps(steps) if steps else None

    def _build_exact_steps(self) -> list[Step] | None:
        """Return steps whose replay is equivalent to the capture, or None if there are none."""
        if self._response.is_stream:
            return self._build_exact_stream_steps()
        body_steps = self._build_body_steps(self._response.decoded.blocks)
        if not body_steps:
            return None
        steps = body_steps + build_wire_steps(self._response, self._request)
        replayed = self._request.replay_steps(steps)
        correction_steps = self._build_correction_steps(replayed, {0: 0})
        if correction_steps:
            replayed = self._request.replay_steps(steps + correction_steps)
        return steps + correction_steps if _are_responses_equivalent(self._response, replayed) else None

    def _build_exact_stream_steps(self) -> list[Step] | None:
        response = self._response
        blocks = response.decoded.blocks
        expanded_blocks, expanded_slots = expand_blocks(blocks, response.runs)
        wire_steps = build_wire_steps(response, self._request)
        draft_steps = self._build_stream_steps(blocks, {}) + wire_steps
        draft = replayed = self._request.replay_steps(draft_steps)
        alignment = EventAlignment(response, draft)
        if not response.runs.keys() <= alignment.pairs.keys():
            return None
        insertions = self._build_insertions(alignment)
        correction_steps = self._build_correction_steps(draft, alignment.pairs)
        if insertions or correction_steps:
            steps = self._build_stream_steps(blocks, insertions) + wire_steps if insertions else draft_steps
            replayed = self._request.replay_steps(steps + correction_steps)
        if not _are_responses_equivalent(response, replayed):
            return None
        expanded_insertions = {
            slot if slot == SLOT_BEFORE_OPENING else expanded_slots[slot]: steps
            for slot, steps in insertions.items()
        }
        replayed_runs = {alignment.pairs[index]: lengths for index, lengths in response.runs.items()}
        renumber_targets(correction_steps, draft.events, replayed_runs)
        return self._build_stream_steps(expanded_blocks, expanded_insertions) + wire_steps + correction_steps

    def _build_stream_steps(
        self, blocks: list[DecodedBlock], insertions: dict[int, list[Step]]
    ) -> list[Step]:
        return [
            *build_content_steps(blocks, self._request, insertions),
            *self._build_stream_end_steps(),
            *build_response_metadata_steps(self._response, self._request),
        ]

    def _build_body_steps(self, blocks: list[DecodedBlock]) -> list[Step] | None:
        response, decoded = self._response, self._response.decoded
        status = response.capture.status or 200
        if response.termination != "close" or type(response.events[0].value) is not dict:
            return None
        if decoded.error is not None:
            return [build_error_step(decoded.error, status, has_codes=response.capture.api != "messages")]
        if status < 400 and (decoded.blocks or decoded.usage or decoded.id):
            return [
                *build_content_steps(blocks, self._request, {}),
                *build_response_metadata_steps(response, self._request),
            ]
        return None

    def _build_verbatim_steps(self) -> list[Step]:
        response = self._response
        body = serialize_bytes(response.body)
        if response.is_stream or response.termination != "close":
            termination_step = build_termination_step(response.termination)
            return self._append_http_steps([{"raw": body}, termination_step, {"wire": {"stream": True}}])
        if not body and response.capture.status == 200:
            return self._append_http_steps([build_termination_step("close")])
        replayed = self._request.replay_steps([{"http": {"body": body}}])
        return build_http_steps(response, replayed, self._redactor, body=body)

    def _append_http_steps(self, steps: list[Step]) -> list[Step]:
        return steps + build_http_steps(self._response, self._request.replay_steps(steps), self._redactor)

    def _build_stream_end_steps(self) -> list[Step]:
        response, decoded = self._response, self._response.decoded
        if response.termination != "close":
            return [build_termination_step(response.termination)]
        if decoded.error is not None:
            return [
                build_error_step(decoded.error, status=None, has_codes=response.capture.api != "messages")
            ]
        if decoded.finish is not None or any(
            event.name in decoded.closing_events for event in response.events
        ):
            return []
        return [build_termination_step("close")]

    def _build_insertions(self, alignment: EventAlignment) -> dict[int, list[Step]]:
        """Return the `wait` and `raw` steps to insert at each slot."""
        insertions: defaultdict[int, list[Step | bytes]] = defaultdict(list)
        for index, event in enumerate(self._response.events):
            slot = alignment.slot_by_index[index]
            if index in self._timing.pauses:
                insertions[slot].append({"wait": format_duration(self._timing.pauses[index])})
            if index not in alignment.pairs:
                insertions[slot].append(event.raw)
        return {slot: _merge_raw_bytes(items) for slot, items in insertions.items()}

    def _build_correction_steps(self, replayed: ParsedResponse, pairs: dict[int, int]) -> list[Step]:
        """Return the `http`, `patch`, `omit` and `only_in` steps that make `replayed` match the capture."""
        response = self._response
        patch_steps = build_patch_steps(response.events, replayed.events, pairs, response.runs)
        steps = [*build_http_steps(response, replayed, self._redactor), *patch_steps]
        has_raw_data = any(
            b"data:" in event.raw for index, event in enumerate(response.events) if index not in pairs
        )
        if has_raw_data or _targets_shared_event(patch_steps):
            steps.append({"only_in": response.capture.api})
        return steps


def _merge_raw_bytes(items: list[Step | bytes]) -> list[Step]:
    """Replace each run of consecutive byte strings in `items` with one `raw` step."""
    steps: list[Step] = []
    for is_bytes, group in groupby(items, lambda item: isinstance(item, bytes)):
        run: list[Any] = list(group)
        if is_bytes:
            steps.append({"raw": serialize_bytes(b"".join(run))})
        else:
            steps.extend(run)
    return steps


def _targets_shared_event(patch_steps: list[Step]) -> bool:
    event_names = (
        target if isinstance(target, str) else target["event"] for target in iter_targets(patch_steps)
    )
    return any(name in _SHARED_EVENT_NAMES for name in event_names)


def _are_responses_equivalent(captured: ParsedResponse, replayed: ParsedResponse) -> bool:
    """Return whether the responses differ only in ids and timestamps."""
    return (
        captured.capture.status == replayed.capture.status
        and captured.termination == replayed.termination
        and len(captured.events) == len(replayed.events)
        and all(map(_are_events_equivalent, captured.events, replayed.events, strict=True))
    )


def _are_events_equivalent(captured: SseEvent, replayed: SseEvent) -> bool:
    return is_event_patchable(replayed, captured) and not compute_edits(replayed.value, captured.value)
