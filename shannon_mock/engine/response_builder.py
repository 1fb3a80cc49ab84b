"""Builds the response to an admitted completion request. It performs no I/O and no billing."""

from msgspec import Struct
from msgspec.structs import replace

from shannon_mock.accounts.registry import Account
from shannon_mock.core.conversation import Conversation
from shannon_mock.core.delivery import Delivery
from shannon_mock.core.events import Output, Usage
from shannon_mock.core.tokens import count_input_tokens, estimate_tokens
from shannon_mock.engine import validation
from shannon_mock.engine.state import ServerState
from shannon_mock.faults.model import Fault
from shannon_mock.formats import ENCODERS
from shannon_mock.formats.encoder import ResponseEncoder
from shannon_mock.journal.entry import JournalEntry
from shannon_mock.provider.models import Model
from shannon_mock.scenario.evaluation import evaluate_reply
from shannon_mock.scenario.model import ReplySelector, Scenario
from shannon_mock.scenario.steps import Reply, ReplyFunction
lazy from shannon_mock.faults import overlay


class ResponseBuilder(Struct, gc=False):
    """The stages from a selector to an encoder: `select_reply`, `generate_output`, `apply_fault`, `create_encoder`.

    `create_encoder` accepts any `Output`, so it does not depend on where the events came from or on how they were
    transformed.
    """

    state: ServerState
    account: Account
    scenario: Scenario
    conversation: Conversation
    model: Model
    #: The request headers as sent. Those in `entry` are masked.
    headers: dict[bytes, bytes]
    entry: JournalEntry
    #: Shared by the request id and every id in the response.
    id_suffix: str
    #: Each selected reply with its selector. A fault that breaks the reply empties this.
    _selections: list[tuple[ReplySelector, Reply | ReplyFunction]] = []

    def select_reply(self, selector: ReplySelector) -> Reply | ReplyFunction:
        """Return the account's next reply of `selector`, and advance its counter."""
        reply = self.account.progress.select_next_reply(selector, self.conversation, self.state.settings.seed)
        self._selections.append((selector, reply))
        return reply

    def mark_played(self) -> None:
        """Record that the selected replies have played, unless a fault has broken them."""
        for _, reply in self._selections:
            self.account.progress.mark_played(reply)

    def generate_output(self, reply: Reply, conversation: Conversation) -> tuple[Output, Delivery]:
        """Evaluate `reply` to format-independent events and the options for delivering them."""
        settings = self.state.settings
        if reply.only_in is not None:
            reply = self.filter_format_specific_steps(reply)
        output = evaluate_reply(reply, conversation, self.model, settings.seed, settings.errors)
        if output.notes:
            self.entry.response.notes += output.notes
        if (settings.strict or self.scenario.strict) and self.entry.response.source in ("script", "held"):
            validation.validate_calls(output.content, conversation, reply.location)
        return output, reply.delivery

    def generate_unlimited_output(
        self, reply: Reply, remaining_chars: int | None = None
    ) -> tuple[Output, Delivery]:
        """Evaluate a fragment with no budget or stop sequences. A `fake` step is sized for `remaining_chars`."""
        conversation = replace(self.conversation, stop=[])
        if remaining_chars is not None:
            conversation.max_output_tokens = max(1, estimate_tokens(remaining_chars))
        # An explicit `finish` lifts the budget.
        return self.generate_output(replace(reply, finish="stop", cached_output=None), conversation)

    def filter_format_specific_steps(self, reply: Reply) -> Reply:
        if reply.only_in in (None, self.conversation.api):
            return reply
        return reply.without_format_specific_steps()

    def apply_fault(self, fault: Fault, original: tuple[Output, Delivery]) -> tuple[Output, Delivery]:
        """Return `original` with `fault` applied, or `original` itself if the fault cannot apply."""
        return self.try_fault(fault, original) or original

    def try_fault(
        self, fault: Fault, original: tuple[Output, Delivery] | None
    ) -> tuple[Output, Delivery] | None:
        """Apply `fault` and record it. If it breaks the reply, rewind so that a retry gets the same one."""
        settings = self.state.settings
        result = overlay.apply_fault(
            fault, original, self.conversation, self.model, settings.seed, settings.errors
        )
        if result is None:
            self.add_note(overlay.describe_skipped_fault(fault))
            return None
        self.entry.response.fault_name = fault.name
        while fault.breaks_reply and self._selections:
            selector, _ = self._selections.pop()
            self.account.progress.rewind(selector, self.conversation)
        return result

    def notify_live_reply_listeners(self, output: Output) -> None:
        if output.fault is None:  # A recorded failure would answer every retry too.
            for listener in self.state.live_reply_listeners:
                listener(self.conversation, output, self.headers)

    def add_note(self, note: str) -> None:
        self.entry.response.notes += (note,)

    def create_encoder(self, output: Output) -> ResponseEncoder:
        """Return the encoder of `output` in the request's format."""
        conversation = self.conversation
        created_at = int(self.entry.request.timestamp)
        return ENCODERS[conversation.api](
            conversation, self.model, output, self.count_usage(output), self.id_suffix, created_at
        )

    def count_usage(self, output: Output) -> Usage:
        input_tokens = output.input_tokens
        if input_tokens is None:
            input_tokens = count_input_tokens(self.conversation)
        return Usage(input_tokens, output.output_tokens, output.reasoning_tokens)

    def store_response(self, output: Output) -> None:
        """Store `output` so that `previous_response_id` can refer to it, if the format has that field."""
        if self.conversation.api == "responses":
            self.account.responses.store_response(self.id_suffix, self.conversation, output.content)
