"""The validator for a reply: a string, one step, or a list of steps."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, get_args

from msgspec import json

from shannon_mock.core.conversation import Api, Conversation
from shannon_mock.core.delivery import Delivery
from shannon_mock.core.events import (
    Drop,
    Finish,
    Raw,
    ReasoningBlock,
    TextBlock,
    ToolCallBlock,
    Wait,
)
from shannon_mock.core.exceptions import InvalidInput, MockError
from shannon_mock.core.text import format_suggestion, quote_user_text
from shannon_mock.parsing.nodes import Node
from shannon_mock.parsing.provider_fields import ERROR_FIELDS
from shannon_mock.parsing.scalars import DURATION, NAME, TEXT, choice_of, integer_in_range
from shannon_mock.parsing.validators import Validator, list_of, nullable, object_of, one_or_list_of, union_of
from shannon_mock.provider.errors import ERRORS
from shannon_mock.scenario.reply_limits import MAX_FAKED_WORDS, MAX_REPLY_CHARS, check_size_limits
from shannon_mock.scenario.schema import delivery
from shannon_mock.scenario.schema.variables import TEMPLATE_JSON, TEMPLATE_TEXT, has_variables
from shannon_mock.scenario.steps import (
    EchoStep,
    ErrorStep,
    FakeCallStep,
    FakeStep,
    ForwardStep,
    HoldStep,
    LiveStep,
    RepeatedStep,
    Reply,
    ReplyFunction,
    ReplyTemplate,
    Step,
)
from shannon_mock.scenario.threads import CALLER_EVENT_LOOP
from shannon_mock.scenario.variables import TemplateRenderer, contains_template
lazy from shannon_mock.fake import get_supported_locales

#: The validated fields of each step, with its location.
type _LocatedSteps = list[tuple[dict[str, Any], str]]


class _Action(NamedTuple):
    """A step key that produces output. A step has at most one."""

    validator: Validator[Any]
    #: Takes all the validated fields of the step.
    build: Callable[[dict[str, Any]], Step | ErrorStep | Drop]


class _Option(NamedTuple):
    """A step key that modifies an action."""

    validator: Validator[Any]
    action_keys: tuple[str, ...]


def _parse_locale(name: str) -> str:
    locales = {locale.lower(): locale for locale in get_supported_locales()}
    locale = locales.get(name.lower().replace("-", "_"))
    if locale is None:
        raise ValueError(
            f"unknown locale {quote_user_text(name)}; {format_suggestion(name, locales.values())}"
        )
    return locale


def _build_fake_step(fields: dict[str, Any]) -> FakeStep:
    return FakeStep(
        kind=fields.get("as"),
        word_count=fields.get("words"),
        locale=fields.get("locale"),
        tools=fields.get("tools"),
    )


def _read_no_options(node: Node) -> None:
    if node.value != {} and not node.is_null:
        raise node.make_error("write `forward: {}`; the URL comes from --upstream or the config file")


def _build_call_step(fields: dict[str, Any]) -> Step:
    if "args" not in fields:
        return FakeCallStep(fields["call"], fields.get("id"))
    return ToolCallBlock(*_get_text_and_chunks(fields["args"]), name=fields["call"], id=fields.get("id"))


def _build_error_step(fields: dict[str, Any]) -> ErrorStep:
    error_fields = {key: fields[key] for key in ERROR_FIELDS if key in fields}
    if "retry_after" in fields:
        error_fields["headers"] = fields["retry_after"]
    return ErrorStep(fields["error"], error_fields)


def _get_text_and_chunks(content: str | list[str] | dict[str, Any]) -> tuple[str, list[str] | None]:
    """Return the first two arguments of a `ContentBlock`."""
    if isinstance(content, list):
        return "".join(content), content
    return content if isinstance(content, str) else json.encode(content).decode(), None


_CONTENT = union_of(TEMPLATE_TEXT, list=list_of(TEMPLATE_TEXT))
_ARGUMENTS = union_of(TEMPLATE_TEXT, list=list_of(TEMPLATE_TEXT), dict=TEMPLATE_JSON)
_FAKE = object_of(
    {
        "as": choice_of("kind", ("text", "json", "call")),
        "words": integer_in_range(1, MAX_FAKED_WORDS),
        "locale": NAME.map(_parse_locale),
        "tools": union_of(
            NAME.map(lambda name: "all" if name.lower() == "all" else [name]), list=list_of(NAME)
        ).with_description("The offered tools that may be called: all, or a list of names."),
    }
).map(_build_fake_step)

_ACTIONS = {
    "say": _Action(
        _CONTENT.with_description("Text, or its exact chunks."),
        lambda fields: TextBlock(*_get_text_and_chunks(fields["say"])),
    ),
    "think": _Action(
        _CONTENT.with_description("Reasoning."),
        lambda fields: ReasoningBlock(*_get_text_and_chunks(fields["think"])),
    ),
    "call": _Action(NAME.with_description("Calls this tool, with args."), _build_call_step),
    "json": _Action(
        TEMPLATE_JSON.with_description("Sends this value as JSON text."),
        lambda fields: TextBlock(json.encode(fields["json"]).decode()),
    ),
    "fake": _Action(
        nullable(_FAKE).with_description("Generated content that conforms to the request."),
        lambda fields: fields["fake"] or FakeStep(),
    ),
    "echo": _Action(choice_of("part", ("user", "system", "output")), lambda fields: EchoStep(fields["echo"])),
    "wait": _Action(DURATION, lambda fields: Wait(fields["wait"])),
    "hold": _Action(
        NAME.with_description("Pauses until the test releases this name."),
        lambda fields: HoldStep(fields["hold"]),
    ),
    "forward": _Action(
        Validator({"type": ["object", "null"], "maxProperties": 0}, _read_no_options).with_description(
            "Plays the reply of the upstream server."
        ),
        lambda _: ForwardStep(),
    ),
    "raw": _Action(
        delivery.BYTES.with_description("Bytes inserted into the stream."), lambda fields: Raw(fields["raw"])
    ),
    "error": _Action(choice_of("error", ERRORS), _build_error_step),
    "drop": _Action(choice_of("drop", get_args(Drop)), lambda fields: fields["drop"]),
}
_OPTIONS = {
    "repeat": _Option(integer_in_range(1, MAX_REPLY_CHARS), ("say", "think", "raw")),
    "interval": _Option(DURATION.with_description("The delay between the repeats."), ("raw",)),
    "args": _Option(_ARGUMENTS, ("call",)),
    "id": _Option(NAME, ("call",)),
    "retry_after": _Option(delivery.RETRY_AFTER, ("error",)),
    **{key: _Option(validator, ("error",)) for key, validator in ERROR_FIELDS.items()},
}
#: Step keys that apply to the whole reply, regardless of their position in it.
_SETTINGS: dict[str, Validator[Any]] = {
    "finish": choice_of("finish", get_args(Finish)),
    "usage": object_of({"input": integer_in_range(0, 10**12), "output": integer_in_range(0, 10**12)}),
    "http": delivery.HTTP,
    "wire": delivery.WIRE,
    "patch": delivery.PATCH,
    "omit": delivery.OMIT,
    "only_in": choice_of("api", get_args(Api)).with_description("Other formats skip raw, patch and omit."),
}
_STEP_KEYS = {
    **{key: action.validator for key, action in _ACTIONS.items()},
    **{key: option.validator for key, option in _OPTIONS.items()},
    **_SETTINGS,
}
# In format version 1, `hold:x` and `forward:x` are valid text.
_STEP_WITHOUT_SPACE = re.compile(rf"(?!hold|forward)(?:{'|'.join([*_ACTIONS, *_SETTINGS])}):[^ ]")
#: Error hints for a step key that is written outside `reply`.
STEP_HINTS = dict.fromkeys([*_ACTIONS, *_SETTINGS, "steps"], "steps go under reply")


def _validate_step_keys(fields: dict[str, Any]) -> dict[str, Any]:
    if not fields:
        raise ValueError("this step is empty")
    action_keys = [key for key in fields if key in _ACTIONS]
    if len(action_keys) > 1:
        raise ValueError(
            f"{action_keys[0]} and {action_keys[1]} are two steps; make them two entries of a list"
        )
    action_key = action_keys[0] if action_keys else None
    for key in fields:
        option = _OPTIONS.get(key)
        if option is not None and action_key not in option.action_keys:
            raise ValueError(f"{key} belongs in the same step as {' or '.join(option.action_keys)}")
    if "interval" in fields and "repeat" not in fields:
        raise ValueError("interval is the delay between repeats, so the step needs repeat")
    return fields


def _read_text_step(node: Node) -> dict[str, Any]:
    text = TEXT.read(node)
    if node.is_plain and _STEP_WITHOUT_SPACE.match(text):
        raise node.make_error(
            f"put an ordinary space after the colon to make {quote_user_text(text)} a step, "
            "or quote it to send it as text"
        )
    return {"say": TEMPLATE_TEXT.read(node)}


_STEP_OBJECT = object_of(_STEP_KEYS, hints={"pace": "it belongs at the top level of the file"})
STEP = union_of(Validator(TEXT.schema, _read_text_step), dict=_STEP_OBJECT.map(_validate_step_keys))
_STEPS = one_or_list_of(STEP.as_reference("step").with_location())


def _read_reply(node: Node) -> Reply | ReplyFunction:
    if callable(node.value):
        return ReplyFunction(node.value, node.location, CALLER_EVENT_LOOP.get())
    steps = _STEPS.read(node)
    if not (has_variables() and any(contains_template(fields) for fields, _ in steps)):
        return _build_reply(steps, node.location)
    source_reply = _build_reply(_render_steps(steps, TemplateRenderer(None)), node.location)
    return ReplyTemplate(
        partial(_render_reply, steps, node.location), node.location, source_reply=source_reply
    )


def _render_reply(steps: _LocatedSteps, location: str, conversation: Conversation) -> Reply:
    try:
        return _build_reply(_render_steps(steps, TemplateRenderer(conversation)), location)
    except InvalidInput as error:
        raise MockError(str(error)) from None


def _render_steps(steps: _LocatedSteps, renderer: TemplateRenderer) -> _LocatedSteps:
    rendered_steps = []
    for fields, location in steps:
        rendered_fields = dict(fields)
        for key in fields.keys() & ("say", "think", "json", "args"):
            value = fields[key]
            if key == "json" or isinstance(value, dict):
                rendered_fields[key] = renderer.render_json(value)
            elif isinstance(value, list):
                rendered_fields[key] = list(map(renderer.render_text, value))
            else:
                rendered_fields[key] = renderer.render_text(value)
        rendered_steps.append((rendered_fields, location))
    return rendered_steps


def _build_reply(steps: _LocatedSteps, reply_location: str) -> Reply:
    reply = Reply([], reply_location)
    settings: dict[str, list[Any]] = {}
    for fields, location in steps:
        for key, value in fields.items():
            if key in _SETTINGS:
                settings.setdefault("patch" if key == "omit" else key, []).append(value)
            elif key in _ACTIONS:
                _add_action(reply, _ACTIONS[key].build(fields), fields, location)
    if settings:
        _apply_settings(reply, settings)
    check_size_limits(reply)
    return reply


def _add_action(reply: Reply, action: Step | ErrorStep | Drop, fields: dict[str, Any], location: str) -> None:
    if reply.fault is not None:
        raise InvalidInput(f"{location}: this step can never play, since error and drop end the reply")
    if isinstance(action, ErrorStep | str):
        reply.fault = action
    elif "repeat" in fields and isinstance(action, TextBlock | ReasoningBlock | Raw):
        reply.steps.append(RepeatedStep(action, fields["repeat"], fields.get("interval", 0)))
    else:
        reply.steps.append(action)
        reply.is_live |= isinstance(action, LiveStep)


def _apply_settings(reply: Reply, settings: dict[str, list[Any]]) -> None:
    reply.finish = settings.get("finish", [None])[-1]
    reply.only_in = settings.get("only_in", [None])[-1]
    reply.usage = {key: count for usage in settings.get("usage", ()) for key, count in usage.items()}
    reply.delivery = Delivery(
        http=delivery.merge_http_overrides(settings.get("http", [])),
        wire=delivery.merge_wire_options(settings.get("wire", [])),
        patches=tuple(patch for patches in settings.get("patch", ()) for patch in patches),
    )


REPLY = Validator(_STEPS.schema, _read_reply)
