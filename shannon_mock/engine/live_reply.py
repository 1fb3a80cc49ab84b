"""Assembles the fragments of a live reply into one output, under one budget and one set of stop sequences."""

from collections.abc import Iterator

from shannon_mock.core.delivery import DEFAULT_DELIVERY
from shannon_mock.core.events import (
    ApiError,
    ContentBlock,
    Drop,
    Event,
    Finish,
    Output,
    TextBlock,
    ToolCallBlock,
    Wait,
    build_output,
    merge_blocks,
)
from shannon_mock.core.tokens import CHARS_PER_TOKEN, estimate_tokens
from shannon_mock.engine.live_source import Fragment
from shannon_mock.engine.response_builder import ResponseBuilder
from shannon_mock.scenario.steps import ErrorStep, Reply, Step
from shannon_mock.scenario.summaries import summarize_steps
from shannon_mock.scenario.truncation import TruncationReason, truncate_events

#: Yielded by `LiveReply.iter_events` when it has no more events until the next fragment.
PAUSE = Wait(0)


class LiveReply:
    """The output of a reply that is still growing.

    Attributes:
        unsent_events: The events that `iter_events` has not yielded.
        delivery: The reply's delivery options, or those of the latest fragment that has its own.
        is_finished: True once the last fragment, the budget or a stop sequence has ended the reply.
    """

    def __init__(self, builder: ResponseBuilder, reply: Reply) -> None:
        self._builder = builder
        self._location = reply.location
        self.unsent_events: list[Event] = []
        self.delivery = self._initial_delivery = builder.filter_format_specific_steps(reply).delivery
        self.is_finished = False
        self._sent_events: list[Event] = []
        #: Text that may be the start of a stop sequence, and so cannot be sent yet.
        self._buffered_text = ""
        self._char_count = 0
        self._scripted_char_count = 0
        #: The output tokens that the upstream reported.
        self._forwarded_tokens = 0
        self._has_unsent_waits = False
        # A scripted `finish` disables the token limit.
        self._has_token_limit = reply.finish is None
        self._usage = {"input": reply.usage["input"]} if "input" in reply.usage else {}
        self._finish: Finish | None = None
        self._fault: ApiError | Drop | None = None
        self._is_truncated = False

    def add_fragment(self, fragment: Fragment) -> None:
        reply = fragment.reply
        if reply.finish and not fragment.is_forwarded:
            self._has_token_limit = False
        output, delivery = self._builder.generate_unlimited_output(reply, self._get_remaining_chars())
        if delivery not in (self._initial_delivery, DEFAULT_DELIVERY):
            self.delivery = delivery
        self._usage |= reply.usage
        if fragment.is_forwarded and "output" in reply.usage:
            self._forwarded_tokens += self._usage.pop("output")
        self._finish = reply.finish or (None if output.content else self._finish)
        self._fault = output.fault
        self.is_finished = not fragment.later_parts or output.fault is not None

        events = output.events
        if self._buffered_text:
            events = [TextBlock(self._buffered_text), *events]
            self._buffered_text = ""
        if not fragment.is_forwarded:
            events = self._apply_limits(events, fragment)
            self._scripted_char_count += _count_chars(events)
        self._char_count += _count_chars(events)
        self._has_unsent_waits = self._has_unsent_waits or output.wait_seconds > 0
        self.unsent_events += events

    def replace_unsent_output(self, output: Output, *, keeps_usage: bool) -> None:
        """End the reply with `output` in place of `unsent_events`."""
        if keeps_usage:
            self._usage["output"] = self.build_output().output_tokens
        else:
            self._usage.pop("output", None)
            self._forwarded_tokens = 0
        self.unsent_events = list(output.events)
        self._finish = output.finish
        self._fault = output.fault
        self._is_truncated = output.is_truncated

    def remove_unsent_waits(self) -> float:
        """Remove the `Wait` events from `unsent_events`, and return their total in seconds."""
        if not self._has_unsent_waits:
            return 0
        self._has_unsent_waits = False
        seconds = sum(event.seconds for event in self.unsent_events if isinstance(event, Wait))
        self.unsent_events = [event for event in self.unsent_events if not isinstance(event, Wait)]
        return seconds

    def iter_events(self) -> Iterator[Event]:
        while True:
            events, self.unsent_events = self.unsent_events, []
            self._sent_events += events
            yield from events
            if self.is_finished:
                return
            yield PAUSE

    def can_end_block(self) -> bool:
        """Return False if `unsent_events` only extends the block that was sent last."""
        last_blocks = merge_blocks(self._sent_events[-1:])
        return not last_blocks or len(merge_blocks([*last_blocks, *self.unsent_events])) > 1

    def build_output(self) -> Output:
        """Return the whole output so far."""
        usage = self._usage
        if self._forwarded_tokens:
            usage = {"output": self._forwarded_tokens + estimate_tokens(self._scripted_char_count)} | usage
        return build_output(
            self._sent_events + self.unsent_events,
            usage=usage,
            finish=self._finish,
            fault=self._fault,
            is_truncated=self._is_truncated,
        )

    def build_unsent_output(self) -> Output:
        output = self.build_output()
        return build_output(
            self.unsent_events,
            usage={},
            finish=output.finish,
            fault=output.fault,
            is_truncated=output.is_truncated,
        )

    def _get_remaining_chars(self) -> int | None:
        if not self._has_token_limit:
            return None
        return max(0, self._builder.conversation.max_output_tokens * CHARS_PER_TOKEN - self._char_count)

    def _apply_limits(self, events: list[Event], fragment: Fragment) -> list[Event]:
        """Return the part of `events` that the budget and the stop sequences let through."""
        stop_sequences = self._builder.conversation.stop
        allowed_events, truncated_by = truncate_events(events, self._get_remaining_chars(), stop_sequences)
        if truncated_by is not None:
            self._add_dropped_steps_note(events[len(allowed_events) - 1 :], fragment, truncated_by)
            self.is_finished = True
            self._is_truncated = truncated_by == "max_tokens"
            self._fault = None
            if fragment.later_parts and isinstance(last_part := fragment.later_parts[-1], Reply):
                self._finish = last_part.finish
                self._usage |= last_part.usage
        if self.is_finished or not stop_sequences:
            return allowed_events
        return self._buffer_partial_stop_sequence(allowed_events)

    def _add_dropped_steps_note(
        self, cut_events: list[Event], fragment: Fragment, reason: TruncationReason
    ) -> None:
        steps: list[Step | ErrorStep | Drop] = [
            event for event in cut_events if isinstance(event, ToolCallBlock)
        ]
        steps += filter(None, [fragment.reply.fault])
        for part in fragment.later_parts:
            steps += filter(None, [*part.steps, part.fault] if isinstance(part, Reply) else [part])
        if not steps:
            return
        if reason == "stop_sequence":
            cause = (
                "the text reached a stop sequence of the request first. Remove that sequence from the text."
            )
        else:
            cause = (
                f"the reply used up the request's output budget of {self._builder.conversation.max_output_tokens:,} "
                "tokens. Raise the budget, or add a finish step to the reply, which lifts it."
            )
        self._builder.add_note(f"{self._location}: {summarize_steps(steps)} did not play, because {cause}")

    def _buffer_partial_stop_sequence(self, events: list[Event]) -> list[Event]:
        blocks = merge_blocks(events)
        if blocks and isinstance(blocks[-1], TextBlock):
            self._buffered_text = _find_stop_sequence_start(blocks[-1].text, self._builder.conversation.stop)
        if not self._buffered_text:
            return events
        allowed_events, _ = truncate_events(events, _count_chars(events) - len(self._buffered_text), [])
        return allowed_events + [
            event for event in events[len(allowed_events) :] if not isinstance(event, ContentBlock)
        ]


def _count_chars(events: list[Event]) -> int:
    return sum(event.char_count for event in events if isinstance(event, ContentBlock))


def _find_stop_sequence_start(text: str, stop_sequences: list[str]) -> str:
    """Return the longest suffix of `text` with which one of `stop_sequences` starts."""
    start = len(text)
    for stop_sequence in stop_sequences:
        offset = max(0, len(text) - len(stop_sequence))
        while (offset := text.find(stop_sequence[:1], offset, start)) >= 0:
            if stop_sequence.startswith(text[offset:]):
                start = offset
                break
            offset += 1
    return text[start:]
