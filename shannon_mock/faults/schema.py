"""Validators for fault definitions and fault rates."""

import re
from typing import Any, get_args

from msgspec.structs import replace

from shannon_mock.core.conversation import Api
from shannon_mock.core.delivery import Patch
from shannon_mock.core.exceptions import InvalidInput
from shannon_mock.core.text import quote_user_text
from shannon_mock.faults.model import (
    ArgumentsEdit,
    ChaosOptions,
    Chunking,
    ContentKind,
    Fault,
    FaultClass,
    FaultCondition,
    OriginalPart,
    OriginalStep,
)
from shannon_mock.parsing.nodes import Node
from shannon_mock.parsing.scalars import BOOLEAN, NAME, TEXT, choice_of, integer_in_range, number_in_range
from shannon_mock.parsing.validators import Validator, mapping_of, object_of, one_or_list_of
from shannon_mock.scenario.schema.reply import REPLY, STEP
from shannon_mock.scenario.steps import Reply

MAX_EXTRA_FIELD_CHARS = 1024 * 1024

# A name is used in a header value, in a file name and in a pytest id.
_NAME_PATTERN = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")
#: The events from which a client may take the content, in each format.
_CONTENT_EVENT_NAMES = (
    *("body", "text", "tool_call", "content_block_delta"),
    *("response.output_text.delta", "response.function_call_arguments.delta"),
    *("response.output_item.done", "response.completed"),
)


def _parse_fault_name(name: str) -> str:
    if not _NAME_PATTERN.fullmatch(name):
        raise ValueError(
            f"the fault name {quote_user_text(name)} must be up to 64 lowercase letters, digits, - and _"
        )
    if name in get_args(FaultClass):
        raise ValueError(f"{quote_user_text(name)} is the name of a fault class")
    return name


def _build_original_step(fields: dict[str, Any]) -> OriginalStep:
    return OriginalStep(
        part=fields["original"],
        chunking=fields.get("chunks"),
        arguments_edit=fields.get("args"),
        call_name=fields.get("name"),
        call_id=fields.get("id"),
    )


_ORIGINAL_STEP = object_of(
    {
        "original": choice_of("part", get_args(OriginalPart)),
        "chunks": choice_of("chunking", get_args(Chunking)),
        "args": choice_of("edit", get_args(ArgumentsEdit)),
        "name": NAME,
        "id": NAME,
    },
    required=["original"],
).map(_build_original_step)


def _read_plain_reply(step_nodes: list[Node], location: str) -> Reply:
    reply = REPLY.read(Node(step_nodes, location))
    if not isinstance(reply, Reply) or reply.is_live:
        raise InvalidInput(f"{location}: a fault cannot hold or forward a reply, or compute it")
    return reply


def _read_fault_reply(node: Node) -> tuple[Reply, tuple[OriginalStep, ...]]:
    """Separate the `original` steps of a fault's `reply` from its ordinary steps."""
    step_nodes: list[Node] = []
    original_steps = []
    step_count = counted_node_count = 0
    for step_node in node.value if isinstance(node.value, list) else [node]:
        if not (isinstance(step_node.value, dict) and "original" in step_node.value):
            step_nodes.append(step_node)
            continue
        preceding_reply = _read_plain_reply(step_nodes[counted_node_count:], node.location)
        if preceding_reply.fault is not None:
            raise step_node.make_error("this step can never play, since error and drop end the reply")
        step_count += len(preceding_reply.steps)
        counted_node_count = len(step_nodes)
        original_steps.append(replace(_ORIGINAL_STEP.read(step_node), step_index=step_count))
    return _read_plain_reply(step_nodes, node.location), tuple(original_steps)


def _build_condition(fields: dict[str, Any]) -> FaultCondition:
    return FaultCondition(
        apis=tuple(fields.get("api", ())),
        stream=fields.get("stream"),
        offers_tools=fields.get("tool"),
        content=fields.get("content"),
    )


def _build_extra_field_patches(fields: dict[str, Any]) -> tuple[Patch, ...]:
    repeat_count = fields.get("repeat", 1)
    if len(fields["text"]) * repeat_count > MAX_EXTRA_FIELD_CHARS:
        raise ValueError(f"extra_field may hold up to {MAX_EXTRA_FIELD_CHARS:,} characters, with repeats")
    values = {"extra_field": fields["text"] * repeat_count}
    return tuple(Patch(event_name, nth=0, set=values) for event_name in _CONTENT_EVENT_NAMES)


_CONDITION = object_of(
    {
        "api": one_or_list_of(choice_of("api", get_args(Api))),
        "stream": BOOLEAN,
        "tool": BOOLEAN.with_description("Whether the request offers a tool."),
        "content": choice_of("content", get_args(ContentKind)),
    }
).map(_build_condition)
_CHAOS_OPTIONS = object_of(
    {
        "times": choice_of("value", ("once", "always", "both")),
        "requests": choice_of("value", ("each", "one", "none")),
        "compare": choice_of("value", ("output", "text")),
    }
).map(lambda fields: ChaosOptions(**fields))
_EXTRA_FIELD = object_of({"text": TEXT, "repeat": integer_in_range(1)}, required=["text"]).map(
    _build_extra_field_patches
)
_FAULT_STEP_SCHEMA = {"anyOf": [_ORIGINAL_STEP.schema, STEP.schema]}
_FAULT_REPLY_SCHEMA = {"anyOf": [_FAULT_STEP_SCHEMA, {"type": "array", "items": _FAULT_STEP_SCHEMA}]}

FAULT_FIELDS: dict[str, Validator[Any]] = {
    "class": choice_of("class", get_args(FaultClass)).with_description("Decides how chaos judges a client."),
    "about": NAME.with_description("One line: what happens, and what a correct client does."),
    "reply": Validator(_FAULT_REPLY_SCHEMA, _read_fault_reply).with_description(
        "Steps. The step original stands for the reply that would have played."
    ),
    "when": _CONDITION.with_description("The fault is skipped unless all of these hold."),
    "extra_field": _EXTRA_FIELD.with_description("Adds an unknown field to the first content events."),
    "breaks_reply": BOOLEAN.with_description("Whether the script repeats the reply for the next request."),
    "chaos": _CHAOS_OPTIONS,
}


def build_fault(name: str, fields: dict[str, Any]) -> Fault:
    """Return the fault `name` for `fields`, which were validated with `FAULT_FIELDS`."""
    reply, original_steps = fields["reply"]
    delivery = reply.delivery
    if not (original_steps or reply.steps or reply.fault or delivery.http.body is not None):
        original_steps = (OriginalStep("all"),)  # Modifiers alone apply to the whole reply.
    if "extra_field" in fields:
        reply = replace(reply, delivery=replace(delivery, patches=delivery.patches + fields["extra_field"]))
    condition = fields.get("when", FaultCondition())
    if reply.only_in is not None:
        condition = replace(condition, apis=(reply.only_in,))
    delivers_reply = fields["class"] in ("valid", "nonstandard") and original_steps and reply.fault is None
    return Fault(
        name=name,
        fault_class=fields["class"],
        about=fields.get("about", ""),
        reply=reply,
        original_steps=original_steps,
        condition=condition,
        breaks_reply=fields.get("breaks_reply", not delivers_reply),
        chaos=fields.get("chaos", ChaosOptions()),
    )


FAULTS = mapping_of(object_of(FAULT_FIELDS, required=["class", "reply"]), _parse_fault_name).map(
    lambda entries: {name: build_fault(name, fields) for name, fields in entries.items()}
)
FAULT_RATES = mapping_of(number_in_range(0, 1).map(float))
