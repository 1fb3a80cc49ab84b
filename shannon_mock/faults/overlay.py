"""Lays a fault over the reply that would have played."""

from msgspec.structs import asdict, replace

from shannon_mock.core.conversation import Conversation
from shannon_mock.core.delivery import Delivery, WireOptions
from shannon_mock.core.events import Event, Output, TextBlock, ToolCallBlock
from shannon_mock.core.json_values import decode_json_or
from shannon_mock.faults.model import Fault
from shannon_mock.faults.original import evaluate_original_step
from shannon_mock.provider.errors import ErrorOverrides
from shannon_mock.provider.models import Model
from shannon_mock.scenario.evaluation import evaluate_reply
from shannon_mock.scenario.schema.delivery import merge_http_overrides
from shannon_mock.scenario.steps import Step

#: A fault's `split` is raised to keep a response to about this many writes, each of which takes time.
MAX_SPLIT_WRITES = 10_000

_EVENT_OVERHEAD_BYTES = 200
_DEFAULT_WIRE_OPTIONS = asdict(WireOptions())


def apply_fault(
    fault: Fault,
    original: tuple[Output, Delivery] | None,
    conversation: Conversation,
    model: Model,
    seed: int,
    error_overrides: ErrorOverrides,
) -> tuple[Output, Delivery] | None:
    """Return the reply that replaces `original`, or None if `fault` cannot apply to it or to `conversation`.

    `original` may be None unless `fault.uses_original`.
    """
    if not fault.condition.matches_request(conversation):
        return None
    if not fault.uses_original:
        original = None
    elif original is None or not _is_applicable(fault, *original):
        return None
    steps = _build_steps(fault, original[0].events if original else [], conversation)
    if steps is None:
        return None
    reply = replace(fault.reply, steps=steps, cached_output=None)
    if original is None:
        return evaluate_reply(reply, conversation, model, seed, error_overrides), reply.delivery

    original_output, original_delivery = original
    # An explicit `finish` also lifts the output limit, to which the original has already been truncated.
    reply.finish = reply.finish or original_output.finish
    output = replace(
        evaluate_reply(reply, conversation, model, seed, error_overrides),
        input_tokens=reply.usage.get("input", original_output.input_tokens),
        is_truncated=original_output.is_truncated and fault.reply.finish is None,
        notes=original_output.notes,
    )
    if not fault.breaks_reply and "output" not in reply.usage:
        # A client that prints the usage must see the same figures with and without the fault.
        output.output_tokens = original_output.output_tokens
        output.reasoning_tokens = original_output.reasoning_tokens
    delivery = reply.delivery
    if delivery.wire.split:
        split = max(delivery.wire.split, _estimate_response_bytes(output, conversation) // MAX_SPLIT_WRITES)
        delivery = replace(delivery, wire=replace(delivery.wire, split=split))
    return output, _merge_deliveries(original_delivery, delivery)


def describe_skipped_fault(fault: Fault) -> str:
    """Return the journal note for a request to which `fault` could not be applied."""
    return f"The fault {fault.name} was skipped, since it does not apply to this request or its reply."


def _is_applicable(fault: Fault, output: Output, delivery: Delivery) -> bool:
    if output.fault is not None or delivery.http.body is not None:
        return False  # The script already breaks this reply.
    if fault.condition.content is None:
        return True
    block_type = TextBlock if fault.condition.content == "text" else ToolCallBlock
    return any(isinstance(block, block_type) for block in output.content)


def _build_steps(fault: Fault, original_events: list[Event], conversation: Conversation) -> list[Step] | None:
    """Return the steps of `fault` with each `original` step replaced by its events, or None if one has none."""
    steps: list[Step] = []
    start_index = 0
    for original_step in fault.original_steps:
        events = evaluate_original_step(original_step, original_events, conversation)
        if events is None:
            return None
        if fault.reply.fault is None and not _can_encode_calls(events, conversation):
            return None
        steps += fault.reply.steps[start_index : original_step.step_index]
        steps += events
        start_index = original_step.step_index
    return steps + fault.reply.steps[start_index:]


def _can_encode_calls(events: list[Event], conversation: Conversation) -> bool:
    """Return False for arguments that are no JSON object in a non-streaming Messages reply, which needs one."""
    if conversation.stream or conversation.api != "messages":
        return True
    calls = [event for event in events if isinstance(event, ToolCallBlock)]
    return all(isinstance(decode_json_or(call.text, None), dict) for call in calls)


def _estimate_response_bytes(output: Output, conversation: Conversation) -> int:
    size = output.char_count
    if conversation.api == "responses":
        # A stream repeats the content, the instructions and the tools in several events.
        echoed_size = len(conversation.system) + sum(tool.schema_size for tool in conversation.tools)
        size = (size + echoed_size) * (4 if conversation.stream else 1)
    if conversation.stream:
        size += _EVENT_OVERHEAD_BYTES * sum(len(block.chunks) for block in output.content)
    return size


def _merge_deliveries(original: Delivery, overlay: Delivery) -> Delivery:
    wire_changes = {
        name: value for name, value in asdict(overlay.wire).items() if value != _DEFAULT_WIRE_OPTIONS[name]
    }
    return Delivery(
        http=merge_http_overrides([original.http, overlay.http]),
        wire=replace(original.wire, **wire_changes),
        patches=original.patches + overlay.patches,
    )
