"""Loading of a cassette's YAML as plain values. No tag constructs an object, and aliases are bounded."""

import re
from base64 import b64decode
from typing import Any

import yaml

from shannon_mock.core.exceptions import InvalidInput
from shannon_mock.core.json_values import decode_json_or

MAX_YAML_DEPTH = 200
#: The total size of the values that aliases repeat, as one for each value and one for each character.
MAX_ALIAS_EXPANSION = 32 * 1024 * 1024

#: Ruby writes `!binary`.
_BINARY_TAGS = ("tag:yaml.org,2002:binary", "!binary")
#: YAML writers quote a string that looks like one of these, so other plain scalars can remain strings.
_JSON_LITERAL_PATTERN = re.compile(r"true|false|-?\d{1,30}(?:\.\d+(?:e[+-]\d+)?)?")
_NULL_LITERALS = ("", "~", "null")


def load_yaml_value(data: bytes) -> Any:
    """Return the first document in `data` as dicts, lists, strings, bytes, numbers, booleans and None."""
    try:
        return _ValueBuilder(data).build_document()
    except yaml.MarkedYAMLError as error:
        line_number = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InvalidInput(f"not valid YAML: {error.problem} at line {line_number}") from None
    except yaml.reader.ReaderError as error:
        raise InvalidInput(f"not valid YAML: {error.reason} at byte {error.position}") from None


class _ValueBuilder:
    def __init__(self, data: bytes) -> None:
        self._get_event = yaml.CBaseLoader(data).get_event
        #: The value and the size of each anchor. An anchor is added once complete, so no value has a cycle.
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._total_size = 0
        self._alias_size = 0

    def build_document(self) -> Any:
        while not isinstance(event := self._get_event(), yaml.StreamEndEvent):
            if isinstance(event, yaml.NodeEvent):
                return self._build_node(event, depth=1)
        return None

    def _build_node(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._resolve_alias(event)
        if depth > MAX_YAML_DEPTH:
            raise _make_error(event, f"the YAML is nested more than {MAX_YAML_DEPTH} levels deep")
        initial_size = self._total_size
        self._total_size += 1
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            self._total_size += len(event.value)
            value = _convert_scalar(event)
        elif isinstance(event, yaml.MappingStartEvent):
            value = self._build_mapping(depth + 1)
        else:
            value = []
            while not isinstance(item_event := self._get_event(), yaml.SequenceEndEvent):
                value.append(self._build_node(item_event, depth + 1))
        if event.anchor is not None:
            self._anchors[event.anchor] = value, self._total_size - initial_size
        return value

    def _build_mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        defaults: dict[str, Any] = {}
        while not isinstance(event := self._get_event(), yaml.MappingEndEvent):
            key = self._build_node(event, depth)
            value = self._build_node(self._get_event(), depth)
            if isinstance(key, dict | list):
                raise _make_error(event, "a YAML key is not a scalar")
            if key == "<<" and isinstance(value, dict):
                defaults.update(value)
            else:
                mapping[key.decode(errors="replace") if isinstance(key, bytes) else str(key)] = value
        return defaults | mapping if defaults else mapping

    def _resolve_alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise _make_error(event, "a YAML alias is undefined or refers to its own parent")
        value, size = self._anchors[event.anchor]
        self._total_size += size
        self._alias_size += size
        if self._alias_size > MAX_ALIAS_EXPANSION:
            raise _make_error(event, f"YAML aliases expand to more than {MAX_ALIAS_EXPANSION >> 20} MiB")
        return value


def _convert_scalar(event: yaml.ScalarEvent) -> Any:
    text = event.value
    if event.tag in _BINARY_TAGS:
        try:
            return b64decode(text)
        except ValueError:
            raise _make_error(event, "a binary value is not valid base64") from None
    if event.style or event.tag is not None:
        return text
    if text in _NULL_LITERALS:
        return None
    return decode_json_or(text, text) if _JSON_LITERAL_PATTERN.fullmatch(text) else text


def _make_error(event: Any, cause: str) -> InvalidInput:
    return InvalidInput(f"line {event.start_mark.line + 1}: {cause}")
