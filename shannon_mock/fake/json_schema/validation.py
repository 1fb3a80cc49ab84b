"""Validates a value against a schema node.

A validator library cannot be interrupted, and a short schema can make one run for hours.
This validator shares the generator's step budget.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Sized
from fractions import Fraction
from typing import Any

from shannon_mock.fake.json_schema.limits import (
    MATCH_TIMEOUT_SECONDS,
    SchemaError,
    StepBudget,
    UnsatisfiedConstraintError,
)
from shannon_mock.fake.json_schema.nodes import SchemaNode, make_hashable_key
from shannon_mock.fake.json_schema.patterns import Pattern
from shannon_mock.fake.json_schema.string_formats import matches_format

_MAX_APPLICATOR_DEPTH = 100
_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", dict: "object", list: "array"}
_BOUND_OPERATORS = {
    "minimum": operator.ge,
    "maximum": operator.le,
    "exclusiveMinimum": operator.gt,
    "exclusiveMaximum": operator.lt,
}
_SIZE_CHECKS: dict[str, tuple[type[Sized], Callable[[int, int], bool]]] = {
    prefix + suffix: (sized_type, compare)
    for prefix, compare in (("min", operator.ge), ("max", operator.le))
    for suffix, sized_type in (("Length", str), ("Items", list), ("Properties", dict))
}
_IN_PLACE_APPLICATORS = frozenset(("$ref", "allOf", "anyOf", "oneOf", "not", "if", "dependentSchemas"))


def to_fraction(number: float) -> Fraction:
    """Return the exact value of `number` as written in JSON, rather than that of the nearest float."""
    return Fraction(repr(number))


class Validator:
    def __init__(self, step_budget: StepBudget) -> None:
        self.step_budget = step_budget

    def is_valid(self, node: SchemaNode, value: Any, depth: int = 0) -> bool:
        return self.find_error(node, value, depth) is None

    def find_first_error(
        self, nodes: Iterable[SchemaNode], value: Any, depth: int = 0
    ) -> UnsatisfiedConstraintError | None:
        for node in nodes:
            error = self.find_error(node, value, depth)
            if error:
                return error
        return None

    def find_error(self, node: SchemaNode, value: Any, depth: int = 0) -> UnsatisfiedConstraintError | None:
        """Return the first constraint of `node` that `value` violates, or None.

        `depth` is the number of nested in-place applicators already entered for this value.
        """
        self.step_budget.consume_steps(1, node.keyword, node.path)
        if value is None and node.is_nullable:
            return None
        if depth > _MAX_APPLICATOR_DEPTH:
            raise SchemaError(
                "$ref", node.path, f"loops, or chains more than {_MAX_APPLICATOR_DEPTH} subschemas"
            )
        for keyword, constraint in node.constraints.items():
            if keyword in _IN_PLACE_APPLICATORS:
                error = self._find_applicator_error(node, keyword, value, depth + 1)
                if error:
                    return error
            elif not self._satisfies_constraint(node, keyword, constraint, value):
                return UnsatisfiedConstraintError(keyword, node.path)
        if isinstance(value, dict | list):
            for subschema, child in self._iter_children(node, value):
                error = self.find_error(subschema, child)
                if error:
                    return error
        return None

    def matches_pattern(self, pattern: Pattern, text: str, keyword: str, path: str) -> bool:
        try:
            is_match, steps = pattern.search(text)
        except TimeoutError:
            raise SchemaError(keyword, path, f"takes more than {MATCH_TIMEOUT_SECONDS} s to match") from None
        self.step_budget.consume_steps(steps, keyword, path)
        return is_match

    def get_property_schemas(self, node: SchemaNode, key: str) -> list[SchemaNode]:
        """Return the subschemas that `node` applies to the property `key`."""
        constraints = node.constraints
        subschemas = [constraints["properties"][key]] if key in constraints.get("properties", ()) else []
        for pattern, subschema in constraints.get("patternProperties", {}).items():
            if self.matches_pattern(pattern, key, "patternProperties", node.path):
                subschemas.append(subschema)
        if not subschemas and "additionalProperties" in constraints:
            return [constraints["additionalProperties"]]
        return subschemas

    def get_item_schemas(self, node: SchemaNode, index: int) -> list[SchemaNode]:
        prefix = node.constraints.get("prefixItems", ())
        if index < len(prefix):
            return [prefix[index]]
        return [node.constraints["items"]] if "items" in node.constraints else []

    def _satisfies_constraint(self, node: SchemaNode, keyword: str, constraint: Any, value: Any) -> bool:
        type_name = _JSON_TYPES.get(type(value), "null")
        if keyword == "type":
            is_integer = type_name == "integer" or (type_name == "number" and value.is_integer())
            return type_name in constraint or (
                is_integer and ("number" in constraint or "integer" in constraint)
            )
        if keyword in _SIZE_CHECKS:
            sized_type, compare = _SIZE_CHECKS[keyword]
            return not isinstance(value, sized_type) or compare(len(value), constraint)
        if keyword in ("enum", "const"):
            return self._make_metered_key(node, keyword, value) in constraint
        if keyword == "false":
            return False
        if type_name in ("integer", "number"):
            if keyword == "multipleOf":
                self.step_budget.consume_steps(3, keyword, node.path)
                return to_fraction(value) % to_fraction(constraint) == 0
            return keyword not in _BOUND_OPERATORS or bool(_BOUND_OPERATORS[keyword](value, constraint))
        if type_name == "string":
            if keyword == "pattern":
                return self.matches_pattern(constraint, value, keyword, node.path)
            return keyword != "format" or matches_format(constraint, value)
        if type_name == "array":
            return self._satisfies_array_constraint(node, keyword, constraint, value)
        return type_name != "object" or self._satisfies_object_constraint(node, keyword, constraint, value)

    def _make_metered_key(self, node: SchemaNode, keyword: str, value: Any) -> Any:
        if isinstance(value, dict | list):
            self.step_budget.consume_steps(len(repr(value)) // 16, keyword, node.path)
        return make_hashable_key(value)

    def _satisfies_array_constraint(
        self, node: SchemaNode, keyword: str, constraint: Any, value: list[Any]
    ) -> bool:
        if keyword == "uniqueItems" and constraint:
            return len(set(self._make_metered_key(node, keyword, value))) == len(value)
        if keyword == "contains":
            match_count = sum(self.is_valid(constraint, item) for item in value)
            return bool(
                node.constraints.get("minContains", 1)
                <= match_count
                <= node.constraints.get("maxContains", match_count)
            )
        return True

    def _satisfies_object_constraint(
        self, node: SchemaNode, keyword: str, constraint: Any, value: dict[str, Any]
    ) -> bool:
        if keyword == "dependentRequired":
            constraint = [name for key in value for name in constraint.get(key, ())]
        elif keyword != "required":
            return True
        self.step_budget.consume_steps(len(constraint) // 16, keyword, node.path)
        return all(name in value for name in constraint)

    def _find_applicator_error(
        self, node: SchemaNode, keyword: str, value: Any, depth: int
    ) -> UnsatisfiedConstraintError | None:
        constraint = node.constraints[keyword]
        if keyword == "anyOf":
            is_satisfied = any(self.is_valid(branch, value, depth) for branch in constraint)
        elif keyword == "oneOf":
            is_satisfied = sum(self.is_valid(branch, value, depth) for branch in constraint) == 1
        elif keyword == "not":
            is_satisfied = not self.is_valid(constraint, value, depth)
        else:
            return self.find_first_error(self._get_applied_schemas(node, keyword, value, depth), value, depth)
        return None if is_satisfied else UnsatisfiedConstraintError(keyword, node.path)

    def _get_applied_schemas(
        self, node: SchemaNode, keyword: str, value: Any, depth: int
    ) -> list[SchemaNode]:
        """Return the subschemas that the in-place applicator `keyword` applies to `value`."""
        constraint = node.constraints[keyword]
        if keyword == "$ref":
            return [constraint]
        if keyword == "if":
            outcome = "then" if self.is_valid(constraint, value, depth) else "else"
            return [node.constraints[outcome]] if outcome in node.constraints else []
        if keyword == "dependentSchemas":
            return [constraint[key] for key in value if key in constraint] if isinstance(value, dict) else []
        return [] if keyword == "not" else list(constraint)

    def _iter_children(
        self, node: SchemaNode, value: dict[str, Any] | list[Any]
    ) -> Iterator[tuple[SchemaNode, Any]]:
        """Yield `(subschema, child)` for each item, property value or property name that `node` constrains."""
        self.step_budget.consume_steps(
            len(value) // 4, "items" if isinstance(value, list) else "properties", node.path
        )
        unevaluated_schema = node.constraints.get(_get_unevaluated_keyword(value))
        children = value.items() if isinstance(value, dict) else enumerate(value)
        for key_or_index, child in children:
            for subschema in self._get_child_schemas(node, key_or_index):
                yield subschema, child
            if isinstance(key_or_index, str) and "propertyNames" in node.constraints:
                yield node.constraints["propertyNames"], key_or_index
            if unevaluated_schema and not self._is_evaluated(node, value, key_or_index):
                yield unevaluated_schema, child

    def _get_child_schemas(self, node: SchemaNode, key_or_index: Any) -> list[SchemaNode]:
        if isinstance(key_or_index, str):
            return self.get_property_schemas(node, key_or_index)
        return self.get_item_schemas(node, key_or_index)

    def _is_evaluated(self, node: SchemaNode, value: Any, key_or_index: Any) -> bool:
        constraints = node.constraints
        if self._get_child_schemas(node, key_or_index):
            return True
        if (
            isinstance(value, list)
            and "contains" in constraints
            and self.is_valid(constraints["contains"], value[key_or_index])
        ):
            return True
        applied = [constraints["if"]] if "if" in constraints else []
        applied += [
            subschema
            for key in constraints
            if key in _IN_PLACE_APPLICATORS
            for subschema in self._get_applied_schemas(node, key, value, 0)
        ]
        return any(
            self.is_valid(subschema, value)
            and (
                _get_unevaluated_keyword(value) in subschema.constraints
                or self._is_evaluated(subschema, value, key_or_index)
            )
            for subschema in applied
        )


def _get_unevaluated_keyword(value: Any) -> str:
    return "unevaluatedItems" if isinstance(value, list) else "unevaluatedProperties"
