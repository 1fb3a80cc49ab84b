"""A scripted reply and its steps. A step is an event, or is evaluated to events for each request."""

from asyncio import AbstractEventLoop
from collections.abc import Callable
from functools import cached_property
from itertools import count
from typing import Any, Literal, Self

from msgspec import Struct, field
from msgspec.structs import replace

from shannon_mock.core.conversation import Api, Conversation
from shannon_mock.core.delivery import DEFAULT_DELIVERY, Delivery
from shannon_mock.core.events import Drop, Event, Finish, Output, Raw, ReasoningBlock, TextBlock, Wait

_generate_entry_id = count().__next__


class RepeatedStep(Struct, dict=True):
    """A step with `repeat`. It is expanded on first use, so loading a file is linear in its size."""

    step: TextBlock | ReasoningBlock | Raw
    count: int
    #: The delay between two copies of a `raw` step, in seconds.
    interval: float = 0

    @cached_property
    def events(self) -> list[Event]:
        if self.interval:
            return [self.step, *[Wait(self.interval), self.step] * (self.count - 1)]
        if isinstance(self.step, Raw):
            return [Raw(self.step.data * self.count)]
        chunks = self.step.explicit_chunks
        return [type(self.step)(self.step.text * self.count, chunks and chunks * self.count)]


class FakeCallStep(Struct):
    """A `call` without `args`. The arguments are generated from the tool's schema."""

    name: str
    id: str | None = None


class FakeStep(Struct):
    kind: Literal["text", "json", "call"] | None = None
    word_count: int | None = None
    locale: str | None = None
    #: The tools that may be called without being forced.
    tools: Literal["all"] | list[str] | None = None


class EchoStep(Struct):
    #: The property of `Conversation` to send back.
    field: Literal["user", "system", "output"]


class ErrorStep(Struct):
    name: str
    #: Overrides for the fields of the named `ApiError`.
    fields: dict[str, Any]


class HoldStep(Struct):
    """Pauses the reply until a test releases the hold `name`."""

    name: str


class ForwardStep(Struct):
    """Plays the reply of the upstream server."""


LiveStep = HoldStep | ForwardStep
type Step = Event | RepeatedStep | FakeCallStep | FakeStep | EchoStep | LiveStep


class Reply(Struct):
    steps: list[Step]
    location: str
    fault: ErrorStep | Drop | None = None
    finish: Finish | None = None
    usage: dict[str, int] = {}
    delivery: Delivery = DEFAULT_DELIVERY
    #: The only format to which the `raw`, `patch` and `omit` steps apply.
    only_in: Api | None = None
    #: The untruncated output, cached on first use if it does not depend on the request.
    cached_output: Output | None = None
    #: True if `steps` has a `LiveStep`.
    is_live: bool = False
    #: Identifies the scenario entry in `ScenarioProgress`. Copies share it.
    entry_id: int = field(default_factory=_generate_entry_id)

    def split_at_live_steps(self) -> list[Reply | LiveStep]:
        """Return the live steps and the replies between them.

        The last element is always a reply, and only it has `finish`, `usage` and `fault`.
        """
        parts: list[Reply | LiveStep] = []
        steps: list[Step] = []
        for step in self.steps:
            if not isinstance(step, LiveStep):
                steps.append(step)
                continue
            if steps:
                parts.append(Reply(steps, self.location, delivery=self.delivery, only_in=self.only_in))
                steps = []
            parts.append(step)
        return [*parts, replace(self, steps=steps, is_live=False, cached_output=None)]

    def without_format_specific_steps(self) -> Self:
        """Return a copy without the `raw`, `patch` and `omit` steps."""
        steps = [step for step in self.steps if not _is_raw_step(step)]
        return replace(self, steps=steps, delivery=replace(self.delivery, patches=()), cached_output=None)


class ReplyFunction(Struct):
    """A reply computed for each request. Files and uploads can contain only the subclass `ReplyTemplate`."""

    function: Callable[[Conversation], Any]
    location: str
    #: The loop on which to await the result of `function`; None for a new one.
    event_loop: AbstractEventLoop | None = None
    entry_id: int = field(default_factory=_generate_entry_id)


class ReplyTemplate(ReplyFunction, kw_only=True):
    """A reply that refers to variables. Its `function` substitutes them and returns a `Reply`."""

    #: The reply as written.
    source_reply: Reply


def get_static_reply(reply: Reply | ReplyFunction) -> Reply | None:
    """Return `reply` as written, or None if it is a Python function."""
    if isinstance(reply, ReplyTemplate):
        return reply.source_reply
    return reply if isinstance(reply, Reply) else None


def _is_raw_step(step: Step) -> bool:
    if isinstance(step, RepeatedStep):
        step = step.step
    return isinstance(step, Raw)
