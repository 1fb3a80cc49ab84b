"""`Hold`: a test's handle on a reply that a `hold` step has paused."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from shannon_mock.core.exceptions import InvalidInput
from shannon_mock.engine.holds import HeldRequest
from shannon_mock.journal.records import Record
from shannon_mock.parsing.nodes import convert_to_node
from shannon_mock.scenario.schema.reply import REPLY
from shannon_mock.scenario.steps import Reply

type Steps = str | Mapping[str, Any] | Sequence[str | Mapping[str, Any]]


class Hold:
    """A paused reply, as `MockServer.wait_for_hold` returns it.

    Attributes:
        name: The name in the `hold` step.
        request: The request's `Record`, as it was when the hold was found.
    """

    def __init__(
        self,
        held_request: HeldRequest,
        request: Record,
        call_on_server: Callable[[Callable[[Any], None]], None],
    ) -> None:
        self._held_request = held_request
        self._call_on_server = call_on_server
        self.name = held_request.name
        self.request = request

    def send(self, reply: Steps) -> None:
        """Play `reply`, which is text, a step or a list of steps, and keep holding.

        Raises:
            InvalidInput: A step is invalid, or the request has ended.
        """
        parsed_reply = _parse_reply(reply, "send")
        self._call_on_server(lambda _: self._held_request.send(parsed_reply))

    def release(self, reply: Steps | None = None, *, fault: str | None = None) -> None:
        """Play the rest of the scripted reply.

        Args:
            reply: Text or steps to play in place of the rest.
            fault: The name of a fault to apply to what is still to play.

        Raises:
            InvalidInput: A step or `fault` is invalid.
        """
        parsed_reply = None if reply is None else _parse_reply(reply, "release")
        self._call_on_server(lambda _: self._held_request.release(parsed_reply, fault))


def _parse_reply(steps: Steps, location: str) -> Reply:
    reply = REPLY.read(convert_to_node(steps, location))
    if not isinstance(reply, Reply):
        raise InvalidInput(f"{location}: expected text or steps, but got a function")
    return reply
