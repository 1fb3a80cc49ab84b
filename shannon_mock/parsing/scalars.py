"""Validators for scalars and for arbitrary JSON values."""

import math
import re
from collections.abc import Collection
from decimal import Decimal
from typing import Any

from msgspec import Raw

from shannon_mock.core.text import format_suggestion, quote_user_text
from shannon_mock.parsing.nodes import Node
from shannon_mock.parsing.validators import Validator, make_type_error, read_all

BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}

_NUMBER_PATTERN = r"[-+]?(?:\d[\d_]{0,30}(?<!_)\.?\d{0,30}|\.\d{1,30})(?:[eE][-+]?\d{1,2})?"
_JSON_NUMBER_PATTERN = re.compile(r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?", re.ASCII)
_JSON_LITERALS = {"true": True, "false": False, "null": None, "": None}
_SECONDS_PER_UNIT = {"": 1, "ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600}


def _read_name(node: Node) -> str:
    if not isinstance(node.value, str) or (node.is_plain and not node.value):
        raise make_type_error(node, "text")
    return node.value


def _read_text(node: Node) -> str:
    if node.trailing_comment:
        raise node.make_error(
            f"YAML parses {quote_user_text(node.trailing_comment)} and the rest of the line as a comment; "
            "put the text in quotes, or put a space after # if it is a comment"
        )
    return _read_name(node)


def _read_boolean(node: Node) -> bool:
    if not isinstance(node.value, str) or node.value.lower() not in BOOLEANS:
        raise make_type_error(node, "true or false")
    return BOOLEANS[node.value.lower()]


def parse_duration(text: str) -> float | None:
    """Return the seconds in `text`, such as `300ms` or `forever`, or None if it is not a duration."""
    if text.lower() == "forever":
        return math.inf
    match = re.fullmatch(rf"({_NUMBER_PATTERN}) ?(ms|s|m|min|h|)", text)
    if match is None or text.startswith("-"):
        return None
    return float(Decimal(match[1])) * _SECONDS_PER_UNIT[match[2]]


def _read_duration(node: Node) -> float:
    seconds = parse_duration(node.value) if isinstance(node.value, str) else None
    if seconds is None:
        raise make_type_error(node, "a duration such as 300ms, 2s, 5m or forever")
    return seconds


def json_value_of(text: Validator[Any]) -> Validator[Any]:
    """Return a validator for a JSON value, whose strings `text` reads.

    Only JSON's literals are numbers, booleans or null, and a number keeps its digits.
    """

    def read(node: Node) -> Any:
        if isinstance(node.value, list):
            return read_all([(read, item) for item in node.value])
        if isinstance(node.value, dict):
            values = read_all([(read, member) for member in node.value.values()])
            return dict(zip(node.value, values, strict=True))
        if node.is_plain and isinstance(node.value, str):
            if _JSON_NUMBER_PATTERN.fullmatch(node.value):
                return Raw(node.value)
            if node.value in _JSON_LITERALS and (node.value or not node.trailing_comment):
                return _JSON_LITERALS[node.value]
        return text.read(node)

    return Validator({}, read)


def number_in_range(
    minimum: float, maximum: float = math.inf, *, is_integer: bool = False, message_suffix: str = ""
) -> Validator[Decimal]:
    """Return a validator for a number within inclusive bounds. `message_suffix` extends the error message."""
    schema = {"type": "integer" if is_integer else "number", "minimum": minimum}
    type_name = "an integer" if is_integer else "a number"
    if maximum == math.inf:
        expected = f"{type_name} of at least {minimum:,}"
    else:
        expected = f"{type_name} from {minimum:,} to {maximum:,}"
        schema["maximum"] = maximum

    def read(node: Node) -> Decimal:
        if isinstance(node.value, str) and re.fullmatch(_NUMBER_PATTERN, node.value):
            value = Decimal(node.value)
            if minimum <= value <= maximum and (not is_integer or value == int(value)):
                return value
        raise make_type_error(node, expected + message_suffix)

    return Validator(schema, read)


def integer_in_range(minimum: int, maximum: float = math.inf) -> Validator[int]:
    return number_in_range(minimum, maximum, is_integer=True).map(int)


def choice_of(label: str, options: Collection[str]) -> Validator[str]:
    """Return a case-insensitive validator for one of `options`. `label` names the value in errors."""

    def read(node: Node) -> str:
        text = _read_name(node)
        option = text.lower()
        if option not in options:
            hint = format_suggestion(option, options)
            raise node.make_error(f"unknown {label} {quote_user_text(text)}; {hint}")
        return option

    return Validator({"enum": list(options)}, read)


# An editor's YAML parser reads `say: 1.10` as a number, so the schema must accept every scalar type.
_ANY_SCALAR_SCHEMA = {"type": ["string", "number", "boolean"]}

#: Text that is never sent to a client, so any trailing comment is allowed.
NAME = Validator(_ANY_SCALAR_SCHEMA, _read_name)
TEXT = Validator(_ANY_SCALAR_SCHEMA, _read_text)
BOOLEAN = Validator({"type": "boolean"}, _read_boolean)
DURATION = Validator({"type": ["string", "number"], "examples": ["300ms", "2s", "forever"]}, _read_duration)
JSON_VALUE = json_value_of(TEXT)
