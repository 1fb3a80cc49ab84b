"""Produces the fragments of a reply that has `hold` or `forward` steps, as they become available."""

from collections import deque
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing

from msgspec import Struct
from msgspec.structs import replace

from shannon_mock.core.events import build_output
from shannon_mock.engine.holds import Release
from shannon_mock.engine.reply_selection import find_recorded_selector, is_builtin, run_matchers
from shannon_mock.engine.response_builder import ResponseBuilder
from shannon_mock.faults.model import Fault
from shannon_mock.scenario.matchers import MatchContext
from shannon_mock.scenario.reply_functions import call_reply_function
from shannon_mock.scenario.steps import HoldStep, LiveStep, Reply, ReplyFunction, Step


class Fragment(Struct):
    #: Has no live steps.
    reply: Reply
    #: What remains of the script. It is empty for the last fragment.
    later_parts: Sequence[Reply | LiveStep]
    #: The upstream has applied the output budget and the stop sequences to it, with its own tokenizer.
    is_forwarded: bool = False


class LiveSource:
    """The fragments of one live reply.

    Attributes:
        release_fault: The fault that a release named, if any.
        is_force_released: True once `release_all` has ended a hold.
    """

    def __init__(self, builder: ResponseBuilder, reply: Reply) -> None:
        self._builder = builder
        self._parts = deque(reply.split_at_live_steps())
        self._location = reply.location
        self.release_fault: Fault | None = None
        self.is_force_released = False

    async def iter_fragments(self) -> AsyncGenerator[Fragment]:
        """Yield each fragment. Closing the generator ends its hold and cancels its upstream request."""
        while self._parts:
            part = self._parts.popleft()
            if isinstance(part, Reply):
                yield Fragment(part, self._parts)
                continue
            fragments = self._hold(part.name) if isinstance(part, HoldStep) else self._forward()
            async with aclosing(fragments):
                async for fragment in fragments:
                    yield fragment

    async def _hold(self, name: str) -> AsyncGenerator[Fragment]:
        if self.is_force_released:
            return
        entry = self._builder.entry
        holds = self._builder.state.holds
        entry.response.source = "held"
        held = holds.add(name, entry)
        try:
            while not isinstance(command := await held.commands.get(), Release):
                yield Fragment(command, self._parts)
        finally:
            holds.remove(held)
        self.is_force_released = command.is_forced
        self.release_fault = command.fault or self.release_fault
        if command.reply is not None:
            self._parts = deque(command.reply.split_at_live_steps())

    async def _forward(self) -> AsyncGenerator[Fragment]:
        builder = self._builder
        recorded_reply = await self._find_recorded_reply()
        if recorded_reply is not None:
            builder.entry.response.source = "recording"
            yield Fragment(recorded_reply, self._parts)
            return
        replies = builder.state.forward_request(builder.conversation, builder.headers, self._location)
        builder.entry.response.source = "forwarded"
        steps: list[Step] = []
        async with aclosing(replies):
            async for reply in replies:
                steps += reply.steps
                yield Fragment(reply, self._parts, is_forwarded=True)
        # For `interactive`, the listeners get the whole typed reply instead.
        if builder.state.live_reply_listeners and not is_builtin(builder.scenario, "interactive"):
            evaluated, _ = builder.generate_unlimited_output(replace(reply, steps=steps))
            output = build_output(evaluated.events, usage=reply.usage, finish=reply.finish, fault=None)
            builder.notify_live_reply_listeners(output)

    async def _find_recorded_reply(self) -> Reply | None:
        builder = self._builder
        conversation = builder.conversation
        context = MatchContext(conversation, builder.headers)
        selector = await run_matchers(find_recorded_selector, builder.state, context)
        if selector is None:
            return None
        reply = builder.select_reply(selector)
        if isinstance(reply, ReplyFunction):
            reply = await call_reply_function(reply, conversation)
        return None if reply.is_live else reply
