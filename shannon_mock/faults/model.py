"""A named fault, as loaded from the catalogue or from the config file."""

from typing import Literal

from msgspec import Struct

from shannon_mock.core.conversation import Api, Conversation
from shannon_mock.scenario.steps import Reply

# Not `type` statements, for which `get_args()` returns nothing.
FaultClass = Literal["valid", "transient", "permanent", "incomplete", "nonstandard", "model"]
OriginalPart = Literal["all", "first-half", "second-half", "answer", "text", "calls", "previous-call"]
Chunking = Literal["characters", "whole"]
ArgumentsEdit = Literal[
    "trailing-comma",
    "single-quotes",
    "missing-required",
    "wrong-type",
    "extra-property",
    "enum-mismatch",
    "not-object",
    "empty",
]
ContentKind = Literal["text", "call"]


class OriginalStep(Struct, frozen=True):
    """An `original` step: a part of the reply that would have played, with optional edits."""

    part: OriginalPart
    #: The number of the fault's own steps that precede this one.
    step_index: int = 0
    chunking: Chunking | None = None
    #: These three edit tool calls.
    arguments_edit: ArgumentsEdit | None = None
    call_name: str | None = None
    call_id: str | None = None


class FaultCondition(Struct, frozen=True):
    """The `when` key of a fault. None and an empty tuple accept anything."""

    apis: tuple[Api, ...] = ()
    stream: bool | None = None
    offers_tools: bool | None = None
    #: A kind of block that the original reply must contain.
    content: ContentKind | None = None

    def matches_request(self, conversation: Conversation) -> bool:
        return (
            (not self.apis or conversation.api in self.apis)
            and self.stream in (None, conversation.stream)
            and self.offers_tools in (None, bool(conversation.tools))
        )


class ChaosOptions(Struct, frozen=True):
    """How `chaos` uses a fault. Field names are YAML keys."""

    #: Whether the fault is injected into one request, into it and all later ones, or in one run of each kind.
    times: Literal["once", "always", "both"] = "once"
    #: "one" is one request for each format and streaming mode. "none" runs only if `--only` names the fault.
    requests: Literal["each", "one", "none"] = "each"
    #: "text" compares only the reply text in the output, for a fault that changes other data, such as usage.
    compare: Literal["output", "text"] = "output"


class Fault(Struct, frozen=True, kw_only=True):
    name: str
    fault_class: FaultClass
    #: What happens, and what a correct client does.
    about: str
    #: The fault's own steps and modifiers.
    reply: Reply
    original_steps: tuple[OriginalStep, ...] = ()
    condition: FaultCondition = FaultCondition()
    #: True if the client does not get the original reply, so that its retry must be answered with the same one.
    breaks_reply: bool = True
    chaos: ChaosOptions = ChaosOptions()

    @property
    def uses_original(self) -> bool:
        """False if the fault replaces the reply, so that none has to be selected."""
        return any(step.part != "previous-call" for step in self.original_steps)
