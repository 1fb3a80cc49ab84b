"""Validators for `vars`, and for the text that may refer to them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from shannon_mock.core.exceptions import InvalidInput
from shannon_mock.core.json_paths import validate_path
from shannon_mock.core.text import format_suggestion, quote_user_text
from shannon_mock.parsing.nodes import Node
from shannon_mock.parsing.scalars import NAME, TEXT, choice_of, json_value_of
from shannon_mock.parsing.validators import Validator, mapping_of, object_of
from shannon_mock.scenario.regex_matcher import RegexMatcher
from shannon_mock.scenario.variables import TEXT_SOURCES, Template, Variable

_REFERENCE_PATTERN = re.compile(r"\$\$\{|\$\{(?P<name>[^{}]*+)(?P<closing_brace>\})?")

#: The variables of the document being read; None if it has no `vars`.
_declared_variables: ContextVar[dict[str, Variable] | None] = ContextVar("declared_variables", default=None)


def read_comparison_text(node: Node) -> str:
    """Read text that is compared with a request, without the final newline that YAML adds to a block scalar."""
    text = TEXT.read(node)
    return text.rstrip("\n") if node.is_block else text


def _validate_name(name: str) -> str:
    if not re.fullmatch(r"[\w-]+", name):
        raise ValueError(f"{quote_user_text(name)} is not a variable name; use letters, digits, _ and -")
    return name


def _require_single_source(fields: dict[str, Any]) -> dict[str, Any]:
    if ("from" in fields) == ("result" in fields):
        raise ValueError("specify exactly one of from and result")
    return fields


def _build_variables(definitions: dict[str, dict[str, Any]]) -> dict[str, Variable]:
    return {
        name: Variable(
            name,
            source=fields.get("from", ""),
            tool_name=fields.get("result"),
            path=fields.get("path"),
            regex=fields.get("regex"),
        )
        for name, fields in definitions.items()
    }


_REGEX = Validator(TEXT.schema, read_comparison_text).map(RegexMatcher)
_VARIABLE_FIELDS: dict[str, Validator[Any]] = {
    "from": choice_of("source", TEXT_SOURCES).with_description("The request text, as matchers define it."),
    "result": NAME.with_description("The tool whose newest result is read."),
    "path": NAME.map(validate_path).with_description("A dotted path into the text, parsed as JSON."),
    "regex": _REGEX.with_description("Gives its first group, or else the whole match."),
}
_VARIABLE = object_of(_VARIABLE_FIELDS).map(_require_single_source)
VARIABLES = mapping_of(_VARIABLE, _validate_name).map(_build_variables)


@contextmanager
def declare_variables(document: Node) -> Iterator[None]:
    """Make the `vars` of `document` known to the validators that run inside the block."""
    node = document.value.get("vars") if isinstance(document.value, dict) else None
    variables = None
    if node is not None:
        try:
            variables = VARIABLES.read(node)
        except InvalidInput:
            # The document's validator reports these errors. Each use of a name must not add another.
            if isinstance(node.value, dict):
                variables = {name: Variable(name) for name in node.value}
    with _declared_variables.set(variables):
        yield


def has_variables() -> bool:
    return _declared_variables.get() is not None


def parse_template(text: str, location: str) -> Template | str:
    """Return a template if `text` refers to a variable, and else the text that it stands for."""
    variables = _declared_variables.get()
    if variables is None or "${" not in text:
        return text
    parts: list[str | Variable] = []
    offset = 0
    for match in _REFERENCE_PATTERN.finditer(text):
        parts.append(text[offset : match.start()])
        offset = match.end()
        if match["name"] is None:
            parts.append("${")
        elif match["closing_brace"] and match["name"] in variables:
            parts.append(variables[match["name"]])
        else:
            cause = _describe_invalid_reference(match, variables)
            raise InvalidInput(f"{location}: {cause} (write $${{ for a literal ${{)")
    parts.append(text[offset:])
    literals = [part for part in parts if isinstance(part, str)]
    if len(literals) == len(parts):
        return "".join(literals)
    return Template([part for part in parts if part != ""], location)


def _describe_invalid_reference(match: re.Match[str], variables: dict[str, Variable]) -> str:
    if not match["closing_brace"]:
        return f"{quote_user_text(match[0])} has no closing brace"
    hint = format_suggestion(match["name"], variables) if variables else "declare it under vars"
    return f"unknown variable {quote_user_text(match['name'])}; {hint}"


def _read_template_json(node: Node) -> Any:
    value = _JSON_WITH_TEMPLATE_VALUES.read(node)
    return _parse_template_keys(value, node.location) if has_variables() else value


def _parse_template_keys(value: Any, location: str) -> Any:
    if isinstance(value, dict):
        return {
            parse_template(key, location): _parse_template_keys(member, location)
            for key, member in value.items()
        }
    return [_parse_template_keys(item, location) for item in value] if isinstance(value, list) else value


TEMPLATE_TEXT = Validator(TEXT.schema, lambda node: parse_template(TEXT.read(node), node.location))
_JSON_WITH_TEMPLATE_VALUES = json_value_of(TEMPLATE_TEXT)
TEMPLATE_JSON: Validator[Any] = Validator({}, _read_template_json)
