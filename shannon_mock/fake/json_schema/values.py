"""Searches for a value that satisfies a schema: generates a candidate, validates it, and retries."""

from collections.abc import Iterable, Iterator
from itertools import chain
from math import inf
from typing import Any

from msgspec import json
from msgspec.structs import replace

from shannon_mock.fake.json_schema.branches import get_allowed_types, iter_alternatives
from shannon_mock.fake.json_schema.containers import generate_array, generate_object
from shannon_mock.fake.json_schema.context import DetailLevel, GenerationContext
from shannon_mock.fake.json_schema.limits import (
    MAX_CHARS,
    MAX_DEPTH,
    SchemaError,
    StepBudget,
    UnsatisfiedConstraintError,
)
from shannon_mock.fake.json_schema.nodes import SchemaNode, get_constraint_values
from shannon_mock.fake.json_schema.numbers import iter_number_candidates
from shannon_mock.fake.json_schema.string_formats import is_usable_example
from shannon_mock.fake.json_schema.strings import iter_string_candidates
from shannon_mock.fake.json_schema.validation import Validator

_MAX_ATTEMPTS = 24
_MAX_EXAMPLE_CHARS = 1000
#: Above these limits, optional parts are omitted, to keep the value of a wide or recursive schema readable.
_MAX_DETAILED_VALUES = 600
_MAX_DETAILED_DEPTH = 8
_DETAIL_BY_RECURSION_DEPTH = (DetailLevel.FULL, DetailLevel.COMPACT, DetailLevel.REQUIRED_ONLY)
#: Keywords that generation does not satisfy by construction, so values are validated and retried.
_RETRY_KEYWORDS = frozenset(
    ("oneOf", "not", "if", "dependentSchemas", "maxContains", "unevaluatedProperties", "unevaluatedItems")
)


class ValueGenerator:
    """Generates the values of one document, within shared limits on steps and characters."""

    def __init__(self) -> None:
        self.step_budget = StepBudget()
        self.validator = Validator(self.step_budget)
        self.value_count = 0
        self.char_count = 0

    def generate_value(self, nodes: list[SchemaNode], context: GenerationContext) -> Any:
        """Return a value that satisfies all of `nodes`, or raise UnsatisfiedConstraintError."""
        nodes = nodes or [SchemaNode("#")]
        path = nodes[0].path
        self.step_budget.consume_steps(2, nodes[0].keyword, path)
        if context.depth > MAX_DEPTH:
            keyword = "$ref" if context.enclosing_refs else "required"
            raise UnsatisfiedConstraintError(
                keyword, path, f"needs more than the limit of {MAX_DEPTH} levels of nesting"
            )
        self.value_count += 1
        is_large = self.value_count > _MAX_DETAILED_VALUES or context.depth > _MAX_DETAILED_DEPTH
        if is_large and context.detail > DetailLevel.REQUIRED_ONLY:
            context = replace(context, detail=DetailLevel.REQUIRED_ONLY)
        # Under OpenAPI's `nullable` null is the last resort, since other validators ignore the keyword.
        is_nullable = all(node.is_nullable for node in nodes)
        if is_nullable and context.detail <= DetailLevel.REQUIRED_ONLY and nodes[0].cost == inf:
            return None
        failure = None
        for alternative in iter_alternatives(nodes, context, self.step_budget):
            try:
                return self._generate_for_alternative(alternative, _enter_refs(alternative, context))
            except UnsatisfiedConstraintError as error:
                failure = failure or error
                self.step_budget.record_failure(failure)
        if is_nullable:
            return None
        raise failure or UnsatisfiedConstraintError("anyOf", path)

    def _generate_for_alternative(self, nodes: list[SchemaNode], context: GenerationContext) -> Any:
        for node in nodes:
            allowed_values = node.constraints.get("const", node.constraints.get("enum"))
            if allowed_values:
                self.step_budget.consume_steps(len(allowed_values) // 256, "enum", node.path)
                return self._select_valid_candidate(
                    nodes, _iter_options(list(allowed_values.values()), context)
                )
            if allowed_values is not None:
                raise UnsatisfiedConstraintError("enum", node.path, "allows no value")
            if "false" in node.constraints:
                raise UnsatisfiedConstraintError("false", node.path, "allows no value")
        failure = None
        for type_name in get_allowed_types(nodes, context):
            try:
                if all(_RETRY_KEYWORDS.isdisjoint(node.constraints) for node in nodes):
                    return self._generate_for_type(type_name, nodes, context)
                return self._generate_with_retries(type_name, nodes, context)
            except UnsatisfiedConstraintError as error:
                failure = failure or error
        raise failure or UnsatisfiedConstraintError(
            "type", nodes[-1].path, "conflicts with the `type` of another subschema"
        )

    def _generate_with_retries(
        self, type_name: str, nodes: list[SchemaNode], context: GenerationContext
    ) -> Any:
        is_container = type_name in ("object", "array")
        failure = None
        for attempt in range(_MAX_ATTEMPTS):
            detail = min(context.detail, DetailLevel.REQUIRED_ONLY) if attempt % 3 == 1 else context.detail
            attempt_context = replace(context, detail=detail, retry_count=context.retry_count + attempt)
            try:
                value = self._generate_for_type(type_name, nodes, attempt_context)
            except UnsatisfiedConstraintError as error:
                if is_container or error.keyword == "pattern":
                    raise
                failure = failure or error
                self.step_budget.record_failure(failure)
                continue
            validation_error = self.validator.find_first_error(nodes, value) if is_container else None
            if not validation_error:
                return value
            failure = failure or validation_error
            self.step_budget.record_failure(failure)
        raise failure or UnsatisfiedConstraintError("type", nodes[0].path)

    def _generate_for_type(self, type_name: str, nodes: list[SchemaNode], context: GenerationContext) -> Any:
        candidates: Iterable[Any]
        match type_name:
            case "object":
                return generate_object(self, nodes, context)
            case "array":
                return generate_array(self, nodes, context)
            case "null":
                candidates = [None]
            case "boolean":
                candidates = _iter_options([True, False], context)
            case "string":
                candidates = chain(
                    self._generate_embedded_json(nodes, context),
                    _iter_string_examples(nodes, context),
                    iter_string_candidates(nodes, context, self.step_budget),
                )
            case _:
                candidates = chain(
                    _iter_examples(nodes, context, (int, float)),
                    iter_number_candidates(nodes, context, is_integer=type_name == "integer"),
                )
        return self._select_valid_candidate(nodes, candidates)

    def _generate_embedded_json(self, nodes: list[SchemaNode], context: GenerationContext) -> list[str]:
        """Return one string candidate for `contentSchema`, or none if no node has that keyword."""
        content_schemas = get_constraint_values(nodes, "contentSchema")
        if not content_schemas:
            return []
        value = self.generate_value(content_schemas, replace(context, depth=context.depth + 8))
        return [json.encode(value).decode()]

    def _select_valid_candidate(self, nodes: list[SchemaNode], candidates: Iterable[Any]) -> Any:
        failure = None
        for candidate in candidates:
            if isinstance(candidate, str | list | dict):
                char_count = len(candidate if isinstance(candidate, str) else repr(candidate))
                self.step_budget.consume_steps(1 + char_count // 16, nodes[0].keyword, nodes[0].path)
            else:
                char_count = 0
            error = self.validator.find_first_error(nodes, candidate)
            if not error:
                self.count_chars(char_count, nodes[0].keyword, nodes[0].path)
                return candidate
            # Report the first error, except `pattern`: early candidates are not sampled from the pattern.
            if not failure or failure.keyword == "pattern":
                failure = error
        raise failure or UnsatisfiedConstraintError("type", nodes[0].path)

    def count_chars(self, char_count: int, keyword: str, path: str) -> None:
        """Add `char_count` to the total, and raise SchemaError if that exceeds `MAX_CHARS`."""
        self.char_count += char_count
        if self.char_count > MAX_CHARS:
            raise SchemaError(keyword, path, f"exceeds the limit of {MAX_CHARS:,} faked characters")


def _enter_refs(nodes: list[SchemaNode], context: GenerationContext) -> GenerationContext:
    """Return `context` with the `$ref` targets of `nodes` added. Each recursion lowers the detail level."""
    targets = [node.constraints["$ref"] for node in nodes if "$ref" in node.constraints]
    if not targets:
        return context
    recursion_depth = max(map(context.enclosing_refs.count, targets[:8]))
    detail = min(context.detail, _DETAIL_BY_RECURSION_DEPTH[min(recursion_depth, 2)])
    return replace(context, detail=detail, enclosing_refs=(*context.enclosing_refs, *targets[:8]))


def _iter_options(options: list[Any], context: GenerationContext) -> Iterator[Any]:
    if context.detail is DetailLevel.MINIMAL and not context.retry_count:
        yield min(options[:100], key=lambda option: len(option) if isinstance(option, str | list) else 4)
    start = context.choose_index(len(options))
    for index in range(len(options)):
        yield options[start - index]


def _iter_string_examples(nodes: list[SchemaNode], context: GenerationContext) -> Iterator[str]:
    for example in _iter_examples(nodes, context, (str,)):
        if all(is_usable_example(name, example) for name in get_constraint_values(nodes, "format")):
            yield example


def _iter_examples(
    nodes: list[SchemaNode], context: GenerationContext, value_types: tuple[type, ...]
) -> Iterator[Any]:
    """Yield the schema's examples and defaults, which take precedence over the field name heuristics."""
    if context.retry_count or context.detail is DetailLevel.MINIMAL:
        return
    for node in nodes:
        examples = node.annotations.get("examples")
        example = context.rng.choice(examples) if examples and isinstance(examples, list) else None
        for value in (example, node.annotations.get("example"), node.annotations.get("default")):
            is_too_long = isinstance(value, str) and len(value) > _MAX_EXAMPLE_CHARS
            if value and type(value) in value_types and not is_too_long:
                yield value
