"""Replaces faked tool arguments with values from the prompt, wherever the schema accepts them."""

import re
from contextlib import suppress
from copy import deepcopy
from typing import Any

from msgspec import json

from shannon_mock.core.conversation import Tool
from shannon_mock.core.json_values import JsonObject, decode_json_or
from shannon_mock.fake.json_schema.document import load_schema
from shannon_mock.fake.json_schema.limits import SchemaError, StepBudget
from shannon_mock.fake.json_schema.nodes import SchemaNode
from shannon_mock.fake.json_schema.validation import Validator
from shannon_mock.fake.tool_use.parameters import Parameter, list_parameters
from shannon_mock.fake.tool_use.spans import Span, find_spans
from shannon_mock.fake.tool_use.terms import extract_terms, get_word_stem, split_name

_MAX_OPTIONS = 500
_MAX_SPANS = 200
#: Text that introduces a free-text value, in order of precedence.
_TEXT_INTRODUCERS = (
    re.compile(
        r"(?i)(?::\s|\b(?:saying(?: that)?|that says|because|remind me to|(?:tell \w+|remember|note) that) )"
    ),
    re.compile(r"(?i)\b(?:(?:search|look)\b[\w ]{0,30}? for|about|regarding|look up|search|find) "),
)
_NEGATION = re.compile(r"(?i)(?:\b(?:no|not|non|without|disable|never)|n't)[ -](?:\w+ )?\Z")
_OMITTED = object()


def fill_arguments(tool: Tool, faked_arguments: str, prompt: str) -> str:
    """Return `faked_arguments` with the values that `prompt` gives, and without the other optional ones."""
    arguments = json.decode(faked_arguments)
    if not isinstance(arguments, dict):
        return faked_arguments
    root = load_schema(json.encode(tool.schema))
    validator = Validator(StepBudget())
    parameters = list_parameters(root)
    # The step budget may run out. The arguments are valid after every change, so they are kept as they are.
    with suppress(SchemaError):
        values = _PromptReader(tool, prompt, validator).read_values(parameters)
        for parameter in parameters:
            default = parameter.node.annotations.get("default", _OMITTED)
            value = values.get(parameter, default if parameter.is_required else _OMITTED)
            if value is not _OMITTED or not parameter.is_required:
                arguments = _set_if_valid(arguments, parameter.path, value, root, validator)
    return json.encode(arguments).decode()


def _set_if_valid(
    arguments: JsonObject, path: tuple[str, ...], value: Any, root: SchemaNode, validator: Validator
) -> JsonObject:
    updated_arguments = container = deepcopy(arguments)
    for key in path[:-1]:
        if not isinstance(container.get(key), dict):
            return arguments
        container = container[key]
    if value is _OMITTED:
        container.pop(path[-1], None)
    else:
        container[path[-1]] = value
    return updated_arguments if validator.is_valid(root, updated_arguments) else arguments


class _PromptReader:
    """Assigns parts of one prompt to parameters. Each part goes to one parameter at most."""

    def __init__(self, tool: Tool, prompt: str, validator: Validator) -> None:
        self._tool = tool
        self._prompt = prompt
        self._validator = validator
        self._values: dict[Parameter, Any] = {}
        self._used_offsets: set[int] = set()
        self._spans = find_spans(prompt)

    def read_values(self, parameters: list[Parameter]) -> dict[Parameter, Any]:
        self._read_call_expression(parameters)
        self._read_options([parameter for parameter in parameters if parameter.options])
        open_parameters = [parameter for parameter in parameters if not parameter.options]
        self._read_spans(open_parameters)
        for parameter in open_parameters:
            if parameter in self._values:
                continue
            if parameter.types == {"boolean"}:
                self._read_flag(parameter)
            elif parameter.is_free_text and parameter.is_required:
                self._read_free_text(parameter)
        return self._values

    def _assign_value(self, parameter: Parameter, value: Any, start: int = 0, end: int = 0) -> None:
        """Give `value`, which is `prompt[start:end]`, to `parameter` if both are free and the schema allows it."""
        is_taken = parameter in self._values and not parameter.is_array
        if is_taken or not self._used_offsets.isdisjoint(range(start, end)):
            return
        if not self._validator.is_valid(parameter.node, value):
            return
        self._used_offsets.update(range(start, end))
        self._values[parameter] = [*self._values.get(parameter, ()), value] if parameter.is_array else value

    def _read_call_expression(self, parameters: list[Parameter]) -> None:
        """Read the positional arguments of a call such as `add(2, 3)`."""
        call = re.search(rf"{re.escape(self._tool.name[:200])}(\([^()]+\))", self._prompt)
        values = decode_json_or(f"[{call[1][1:-1]}]", None) if call else None
        if call and values:
            for parameter, value in zip(parameters, values, strict=False):
                for item in value if parameter.is_array and isinstance(value, list) else [value]:
                    self._assign_value(parameter, item)
            self._used_offsets.update(range(*call.span()))

    def _read_options(self, parameters: list[Parameter]) -> None:
        words = list(re.finditer(r"[^\W_]+", self._prompt))
        stems = [get_word_stem(word[0]) for word in words]
        candidates = []
        for parameter in parameters:
            for option in parameter.options[:_MAX_OPTIONS]:
                option_stems = list(map(get_word_stem, re.findall(r"[^\W_]+", str(option)[:100])))
                for index in _find_sublist(stems, option_stems):
                    start, end = words[index].start(), words[index + len(option_stems) - 1].end()
                    # A short option such as "in" or "a" must not match an ordinary word.
                    if (
                        extract_terms(self._prompt[start:end])
                        or self._prompt[start:end] == str(option).upper()
                    ):
                        score = parameter.score_cues(start, end, self._prompt) + len(option_stems)
                        candidates.append((-score, start, end, parameter, option))
        for _, start, end, parameter, option in sorted(candidates, key=lambda candidate: candidate[:2]):
            self._assign_value(parameter, option, start, end)

    def _read_spans(self, parameters: list[Parameter]) -> None:
        # The words that name the tool and its parameters are not values.
        labels = " ".join([self._tool.name, *(parameter.name for parameter in parameters)])
        label_terms = set(extract_terms(labels[:2000]))
        spans = [
            span
            for span in self._spans
            if span.kind not in ("word", "name") or not label_terms.issuperset(extract_terms(span.text))
        ]
        candidates = []
        for parameter in parameters:
            for span in spans[:_MAX_SPANS]:
                score = parameter.score_span(span, self._prompt)
                if score > 0:
                    candidates.append((score, parameter, span))
        # The sort is stable, so equal scores pair parameters and spans in their order.
        candidates.sort(key=lambda candidate: -candidate[0])
        first_kinds: dict[Parameter, str] = {}
        for _, parameter, span in candidates:
            if parameter in self._values and first_kinds.get(parameter) != span.kind:
                continue
            self._assign_value(parameter, self._convert_span(span, parameter), span.start, span.end)
            if parameter in self._values:
                first_kinds.setdefault(parameter, span.kind)

    def _convert_span(self, span: Span, parameter: Parameter) -> Any:
        if span.kind == "number" and parameter.is_numeric:
            return decode_json_or(span.text, span.text)
        if span.kind == "date" and "T" not in span.text and parameter.format == "date-time":
            times = [other.text for other in self._spans if other.kind == "time"]
            return f"{span.text}T{times[0] if times else '00:00'}:00Z"
        if span.kind == "time" and parameter.format == "time":
            return span.text + ":00Z"
        return span.text

    def _read_flag(self, parameter: Parameter) -> None:
        name_words = [word for word in split_name(parameter.name[:100]) if extract_terms(word)]
        if not name_words:
            return
        name = r"\w*[ _-]".join(re.escape(get_word_stem(word)) for word in name_words)
        match = re.search(rf"(?i)\b{name}\w*(\W{{1,3}}(?:false|off)\b)?", self._prompt)
        if match:
            is_negated = match[1] or _NEGATION.search(self._prompt[: match.start()][-40:])
            self._assign_value(parameter, not is_negated)

    def _read_free_text(self, parameter: Parameter) -> None:
        """Assign the text after an introducer, or else the whole prompt."""
        for introducer in _TEXT_INTRODUCERS:
            for match in introducer.finditer(self._prompt):
                text = self._prompt[match.end() :].strip().rstrip(".?")
                if text and text not in self._values.values():
                    self._assign_value(parameter, text)
                    return
        if self._prompt:
            self._assign_value(parameter, self._prompt)


def _find_sublist(items: list[str], sublist: list[str]) -> list[int]:
    """Return the first few indexes at which `sublist` occurs in `items`."""
    if not sublist or sublist[0] not in items:
        return []
    return [index for index in range(len(items)) if items[index : index + len(sublist)] == sublist][:3]
