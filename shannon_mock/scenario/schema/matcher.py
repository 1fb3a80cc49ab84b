"""The validator for a matcher: the value of `when` or `expect`."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, get_args

from msgspec import Struct, json

from shannon_mock.core.conversation import Api
from shannon_mock.core.exceptions import InvalidInput, MockError
from shannon_mock.core.json_paths import validate_path
from shannon_mock.core.text import quote_user_text
from shannon_mock.parsing.nodes import Node
from shannon_mock.parsing.scalars import BOOLEAN, BOOLEANS, NAME, TEXT, choice_of
from shannon_mock.parsing.validators import (
    Validator,
    list_of,
    mapping_of,
    object_of,
    one_or_list_of,
    union_of,
)
from shannon_mock.scenario.conditions import (
    AnyCondition,
    BodyCondition,
    DigestCondition,
    NotCondition,
    OutputSchemaCondition,
    TemplateCondition,
    ValueCondition,
)
from shannon_mock.scenario.digests import DIGEST_PARTS, EMPTY_DIGEST
from shannon_mock.scenario.matchers import Condition, Matcher, TextCondition, TextOperator, ToolCondition
from shannon_mock.scenario.schema.variables import TEMPLATE_JSON, parse_template, read_comparison_text
from shannon_mock.scenario.variables import Template, TemplateRenderer, contains_template

_TEXT_OPERATORS: tuple[TextOperator, ...] = ("equals", "regex", "contains")


class _TextForm(Struct):
    operator: TextOperator
    operand: Template | str
    is_block: bool
    location: str

    def render_condition(self, key: str, renderer: TemplateRenderer) -> TextCondition:
        text = renderer.render_text(self.operand, re.escape if self.operator == "regex" else str)
        try:
            return TextCondition.from_operand(key, self.operator, text, is_block=self.is_block)
        except ValueError as error:
            raise MockError(f"{self.location}: {error}") from None


def _read_text_form(operator: TextOperator, node: Node) -> _TextForm:
    operand = parse_template(read_comparison_text(node), node.location)
    form = _TextForm(operator, operand, node.is_block, node.location)
    if operator == "regex":
        try:
            form.render_condition("", TemplateRenderer(None))
        except MockError as error:
            raise InvalidInput(str(error)) from None
    return form


def _require_single_operator(fields: dict[str, _TextForm]) -> _TextForm:
    if len(fields) != 1:
        raise ValueError("specify exactly one of equals, regex and contains")
    return next(iter(fields.values()))


def _read_name_or_boolean(node: Node) -> str | bool:
    name = NAME.read(node).rstrip("\n")
    return BOOLEANS.get(name.lower(), name) if node.is_plain else name


def _read_body_value(node: Node) -> Any:
    is_text_form = (
        isinstance(node.value, dict) and len(node.value) == 1 and next(iter(node.value)) in _TEXT_OPERATORS
    )
    if is_text_form:
        return _TEXT_FORM.read(node)
    return _read_text_form("equals", node) if node.is_block else TEMPLATE_JSON.read(node)


def _parse_digest(text: str) -> str:
    digest = text.lower()
    if digest != EMPTY_DIGEST and not re.fullmatch("[0-9a-f]+", digest):
        raise ValueError(f"{quote_user_text(text)} is not a digest, which is hexadecimal or {EMPTY_DIGEST}")
    return digest


def _require_single_value[T](values: list[T]) -> list[T]:
    if len(set(values)) > 1:
        raise ValueError("all entries of a list must hold, so this never matches; use any for alternatives")
    return values


def _require_conditions(matcher: Matcher) -> Matcher:
    if not matcher.conditions:
        raise ValueError("this matcher is empty, so it holds for every request")
    return matcher


def _build_condition(key: str, operand: Any, render: Callable[[TemplateRenderer], Condition]) -> Condition:
    """Call `render` now, or for each request if `operand` refers to a variable."""
    if contains_template(operand.operand if isinstance(operand, _TextForm) else operand):
        return TemplateCondition(key, render)
    return render(TemplateRenderer(None))


def _build_text_condition(key: str, form: _TextForm) -> Condition:
    return _build_condition(key, form, partial(form.render_condition, key))


def _build_body_condition(path: str, operand: Any) -> Condition:
    key = f"body {path}"

    def render_condition(renderer: TemplateRenderer) -> Condition:
        if isinstance(operand, _TextForm):
            return BodyCondition(key, path, operand.render_condition(key, renderer))
        # The round trip converts the numbers, which are `Raw` text.
        return BodyCondition(key, path, json.decode(json.encode(renderer.render_json(operand))))

    return _build_condition(key, operand, render_condition)


def _build_conditions(key: str, value: Any) -> Iterable[Condition]:
    """Return the conditions for one entry of the list under `key`."""
    match key:
        case "tool" | "result":
            return [ToolCondition(key, value)]
        case "api" | "stream":
            return [ValueCondition(key, value)]
        case "output_schema":
            return [OutputSchemaCondition(key, value)]
        case "header":
            return [_build_text_condition(f"header {name}", form) for name in value for form in value[name]]
        case "body":
            return [_build_body_condition(path, operand) for path, operand in value.items()]
        case "digest":
            return [DigestCondition(f"digest {part}", part, digest) for part, digest in value.items()]
        case "not":
            return [NotCondition(key, value)]
        case "any":
            return [AnyCondition(key, value)]
        case _:
            return [_build_text_condition(key, value)]


def _build_matcher(fields: dict[str, list[Any]], location: str) -> Matcher:
    conditions = [
        condition
        for key, values in fields.items()
        for value in values
        for condition in _build_conditions(key, value)
    ]
    # A variable with no value is an error, so the conditions that may read one come last.
    conditions.sort(
        key=lambda condition: isinstance(condition, TemplateCondition | NotCondition | AnyCondition)
    )
    return Matcher(conditions, location)


def _all_of[T](item: Validator[T]) -> Validator[list[T]]:
    return one_or_list_of(item, allow_empty=False)


_OPERANDS = {
    operator: Validator(TEXT.schema, partial(_read_text_form, operator)) for operator in _TEXT_OPERATORS
}
_TEXT_FORM = union_of(
    _OPERANDS["contains"],
    dict=object_of({str(operator): operand for operator, operand in _OPERANDS.items()}).map(
        _require_single_operator
    ),
)
_TEXT_FORMS = _all_of(_TEXT_FORM)
_NAMES = _all_of(Validator({"type": ["string", "boolean"]}, _read_name_or_boolean))
_NESTED_MATCHER: Validator[Matcher] = (
    Validator({}, lambda node: MATCHER.read(node)).map(_require_conditions).as_reference("matcher")
)
_MATCHER_FIELDS: dict[str, Validator[Any]] = {
    "user": _TEXT_FORMS.with_description("The user text since the last assistant turn."),
    "history": _TEXT_FORMS.with_description("Any user text."),
    "system": _TEXT_FORMS.with_description("The system, developer and instructions text."),
    "tool": _NAMES.with_description("A tool that is offered; true for any, false for none."),
    "result": _NAMES.with_description("A tool with a result since the last assistant turn."),
    "output": _TEXT_FORMS.with_description("The text of the tool results since the last assistant turn."),
    "model": _TEXT_FORMS,
    "api": _all_of(choice_of("api", get_args(Api))).map(_require_single_value),
    "stream": _all_of(BOOLEAN).map(_require_single_value),
    "header": _all_of(mapping_of(_TEXT_FORMS, str.lower)),
    "body": _all_of(mapping_of(Validator({}, _read_body_value), validate_path)).with_description(
        "Fields of the request body by dotted path: a JSON value, or equals, contains or regex."
    ),
    "output_schema": _NAMES.with_description(
        "The output schema's name or title; true for any, false for none."
    ),
    "digest": _all_of(object_of(dict.fromkeys(DIGEST_PARTS, NAME.map(_parse_digest)))).with_description(
        "Digests of parts of the request, as a recording writes them."
    ),
    "not": _all_of(_NESTED_MATCHER).with_description("A matcher that must not hold."),
    "any": list_of(_NESTED_MATCHER)
    .map(lambda alternatives: [alternatives])
    .with_description("Matchers of which at least one must hold."),
}
MATCHER: Validator[Matcher] = (
    object_of(_MATCHER_FIELDS).with_location().map(lambda located: _build_matcher(*located))
)
