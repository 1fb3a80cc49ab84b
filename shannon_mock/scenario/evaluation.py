"""Evaluation of a scripted reply for one request: steps become events, truncated as the request specifies."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from shannon_mock.core.conversation import Conversation
from shannon_mock.core.events import (
    Event,
    Output,
    Raw,
    ReasoningBlock,
    TextBlock,
    ToolCallBlock,
    Wait,
    build_output,
    merge_blocks,
)
from shannon_mock.core.exceptions import MockError
from shannon_mock.core.tokens import CHARS_PER_TOKEN, estimate_tokens
from shannon_mock.provider.errors import ErrorOverrides, build_api_error
from shannon_mock.provider.models import Model
from shannon_mock.scenario.steps import (
    EchoStep,
    ErrorStep,
    FakeCallStep,
    FakeStep,
    LiveStep,
    RepeatedStep,
    Reply,
    Step,
)
from shannon_mock.scenario.truncation import describe_dropped_steps, truncate_events
lazy from shannon_mock.fake import generate_reply, generate_tool_arguments

#: The step types whose output does not depend on the request.
_CONSTANT_STEP_TYPES = frozenset((TextBlock, ReasoningBlock, Wait, Raw, RepeatedStep))
#: For each request field that a model may ignore, the `Conversation` attributes to reset for a `fake` step.
_IGNORED_FIELD_DEFAULTS: dict[str, dict[str, Any]] = {
    **{name: {"stop": []} for name in ("stop", "stop_sequences")},
    **{name: {"output_schema": None} for name in ("response_format", "text", "output_config")},
    **{name: {"thinking": True} for name in ("reasoning_effort", "reasoning", "thinking")},
    "tool_choice": {"forced_tool": False},
    "tools": {"forced_tool": False, "tools": []},
}


def evaluate_reply(
    reply: Reply, conversation: Conversation, model: Model, seed: int, error_overrides: ErrorOverrides
) -> Output:
    """Return the output of `reply` for `conversation`."""
    max_chars = conversation.max_output_tokens * CHARS_PER_TOKEN
    output = reply.cached_output
    if output is not None and output.char_count <= max_chars and not conversation.stop:
        return output
    if model.ignores and any(isinstance(step, FakeStep) for step in reply.steps):
        for field in model.ignores:
            conversation = replace(conversation, **_IGNORED_FIELD_DEFAULTS.get(field, {}))
    try:
        events = _evaluate_steps(reply.steps, conversation, model, seed)
        # A scripted `finish` disables the token limit.
        retained_events, truncated_by = truncate_events(
            events, None if reply.finish else max_chars, conversation.stop
        )
    except MockError as error:
        raise MockError(f"{reply.location}: {error}") from None
    if truncated_by is not None:
        notes = describe_dropped_steps(reply, events, retained_events, truncated_by, conversation)
        is_truncated = truncated_by == "max_tokens"
        return build_output(
            retained_events,
            usage=reply.usage,
            finish=reply.finish,
            fault=None,
            is_truncated=is_truncated,
            notes=notes,
        )
    if isinstance(reply.fault, ErrorStep):
        api_error = replace(build_api_error(reply.fault.name, error_overrides), **reply.fault.fields)
        return build_output(events, usage=reply.usage, finish=reply.finish, fault=api_error)
    output = build_output(events, usage=reply.usage, finish=reply.finish, fault=reply.fault)
    if reply.cached_output is None and _CONSTANT_STEP_TYPES.issuperset(map(type, reply.steps)):
        reply.cached_output = output
    return output


def _evaluate_steps(
    steps: Sequence[Step], conversation: Conversation, model: Model, seed: int
) -> list[Event]:
    events: list[Event] = []
    for step in steps:
        if isinstance(step, (TextBlock, ReasoningBlock)):
            events.append(step)
        elif isinstance(step, (ToolCallBlock, FakeCallStep)):
            events.append(_evaluate_call_step(step, conversation, seed, call_index=len(events)))
        elif isinstance(step, FakeStep):
            events += _evaluate_fake_step(step, conversation, model, seed, previous_events=events)
        elif isinstance(step, EchoStep):
            events.append(TextBlock(getattr(conversation, step.field)))
        elif isinstance(step, RepeatedStep):
            events += step.events
        else:
            assert not isinstance(step, LiveStep), "split_at_live_steps() removes these"
            events.append(step)
    return events


def _evaluate_call_step(
    step: ToolCallBlock | FakeCallStep, conversation: Conversation, seed: int, *, call_index: int
) -> ToolCallBlock:
    tool = conversation.find_tool(step.name)
    if isinstance(step, FakeCallStep):
        arguments = "{}"
        if tool is not None:
            arguments = generate_tool_arguments(conversation, tool, seed, call_index=call_index)
        step = ToolCallBlock(arguments, name=step.name, id=step.id)
    if tool is None and "." in step.name and conversation.find_tool("tool_search"):
        # A client that offers `tool_search` also runs deferred tools, which the request does not list.
        namespace, _, name = step.name.rpartition(".")
        return replace(step, name=name, namespace=namespace)
    if tool is not None and (tool.namespace or tool.custom):
        return replace(step, name=tool.name, namespace=tool.namespace, custom=tool.custom)
    return step


def _evaluate_fake_step(
    step: FakeStep, conversation: Conversation, model: Model, seed: int, *, previous_events: list[Event]
) -> Sequence[Event]:
    previous_blocks = merge_blocks(previous_events)
    if previous_blocks:
        used_tokens = estimate_tokens(sum(block.char_count for block in previous_blocks))
        remaining_tokens = max(1, conversation.max_output_tokens - used_tokens)
        conversation = replace(conversation, max_output_tokens=remaining_tokens)
        seed += len(previous_events)  # Two `fake` steps must not generate the same content.
    return generate_reply(
        conversation,
        seed,
        kind=step.kind,
        word_count=step.word_count,
        locale=step.locale,
        tools=step.tools,
        include_reasoning=model.reasoning and conversation.thinking and not previous_blocks,
    )
