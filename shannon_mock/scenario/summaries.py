"""One-line descriptions of scripted replies, for listings and notes."""

from collections.abc import Sequence

from shannon_mock.core.events import Drop, Raw, ReasoningBlock, TextBlock, ToolCallBlock, Wait
from shannon_mock.core.text import quote_user_text
from shannon_mock.scenario.steps import (
    EchoStep,
    ErrorStep,
    FakeCallStep,
    FakeStep,
    ForwardStep,
    HoldStep,
    RepeatedStep,
    Reply,
    ReplyFunction,
    Step,
    get_static_reply,
)

_MAX_SUMMARIZED_STEPS = 3


def summarize_reply(reply: Reply | ReplyFunction) -> str:
    static_reply = get_static_reply(reply)
    if static_reply is None:
        return "a Python function"
    faults = [] if static_reply.fault is None else [static_reply.fault]
    return summarize_steps([*static_reply.steps, *faults]) or "no content"


def summarize_steps(steps: Sequence[Step | ErrorStep | Drop]) -> str:
    """Summarize the first few of `steps`, and the last."""
    if len(steps) <= _MAX_SUMMARIZED_STEPS + 1:
        return ", ".join(map(_summarize_step, steps))
    return f"{summarize_steps(steps[:_MAX_SUMMARIZED_STEPS])}, ..., {_summarize_step(steps[-1])}"


def _summarize_step(step: Step | ErrorStep | Drop) -> str:
    """Return the key of `step` and its main value, such as `call 'get_weather'`."""
    match step:
        case TextBlock():
            return f"say {quote_user_text(step.text)}"
        case ReasoningBlock():
            return f"think {quote_user_text(step.text)}"
        case ToolCallBlock() | FakeCallStep():
            return f"call {quote_user_text(step.name)}"
        case RepeatedStep():
            return f"{_summarize_step(step.step)} {step.count:,} times"
        case Wait():
            return f"wait {step.seconds:g} s".replace("inf s", "forever")
        case Raw():
            return "raw"
        case FakeStep():
            return "fake"
        case EchoStep():
            return f"echo {step.field}"
        case HoldStep():
            return f"hold {quote_user_text(step.name)}"
        case ForwardStep():
            return "forward"
        case ErrorStep():
            return f"error {step.name}"
        case _:
            return f"drop {step}"
