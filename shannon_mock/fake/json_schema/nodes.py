"""Parses a JSON Schema of any draft into validated 2020-12 nodes, with references resolved."""

import sys
from collections.abc import Callable, Hashable
from math import inf
from typing import Any, NamedTuple

from shannon_mock.core.text import quote_user_text
from shannon_mock.fake.json_schema.description_constraints import parse_description_constraints
from shannon_mock.fake.json_schema.limits import MAX_SUBSCHEMAS, SchemaError
from shannon_mock.fake.json_schema.patterns import InvalidPatternError, Pattern
from shannon_mock.fake.json_schema.references import ReferenceResolver, RemoteReferenceError

TYPES = ("string", "integer", "number", "boolean", "object", "array", "null")

#: Numbers of this magnitude can be chosen to share one hash, which makes building a set quadratic.
_HASH_COLLISION_THRESHOLD = 2**60
_COST_PASSES = 8
_SCALAR_COSTS = {"null": 1, "boolean": 2, "integer": 2, "number": 2, "string": 3}


class SchemaNode:
    """One subschema. It is not modified after parsing, so threads may share it."""

    def __init__(self, path: str) -> None:
        self.path = path
        #: The keywords that constrain a value, with nodes in place of subschemas.
        self.constraints: dict[str, Any] = {}
        #: The raw subschema, for annotations such as `title` and `examples`.
        self.annotations: dict[str, Any] = {}
        #: The estimated size of its smallest value. Low-cost branches terminate a recursion.
        self.cost = inf

    def get_conjuncts(self) -> list[SchemaNode]:
        """Return the `$ref` and `allOf` nodes, which every value of this node must also satisfy."""
        ref_targets = [self.constraints["$ref"]] if "$ref" in self.constraints else []
        return [*ref_targets, *self.constraints.get("allOf", ())]

    @property
    def keyword(self) -> str:
        """The keyword to report for an error that concerns the whole node."""
        return next(reversed(self.constraints), "type")

    @property
    def is_nullable(self) -> bool:
        return self.annotations.get("nullable") is True


def get_constraint_values(nodes: list[SchemaNode], keyword: str) -> list[Any]:
    """Return the value of `keyword` in each of `nodes` that has it."""
    return [node.constraints[keyword] for node in nodes if keyword in node.constraints]


def make_hashable_key(value: Any) -> Hashable:
    """Return a key with JSON Schema's equality: 1 equals 1.0, but does not equal true."""
    if isinstance(value, list):
        return tuple(map(make_hashable_key, value))
    if isinstance(value, dict):
        return frozenset((key, make_hashable_key(item)) for key, item in value.items())
    if isinstance(value, int | float) and _HASH_COLLISION_THRESHOLD <= abs(value) < inf:
        return (int, hex(int(value)))
    return (bool, value) if isinstance(value, bool) else value


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= sys.float_info.max


def _is_string_list(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _is_valid_type(value: Any) -> bool:
    return value in TYPES or (isinstance(value, list) and all(item in TYPES for item in value))


class _KeywordSpec(NamedTuple):
    #: The space-separated keywords that take the same kind of value.
    group: str
    expected: str
    is_valid: Callable[[Any], bool]


_COUNT_KEYWORDS = "minLength maxLength minItems maxItems minProperties maxProperties minContains maxContains"
_SCHEMA_KEYWORDS = """items additionalProperties propertyNames contains not if then else contentSchema
    unevaluatedProperties unevaluatedItems"""
_SCHEMA_LIST_KEYWORDS = "allOf anyOf oneOf prefixItems"
_SCHEMA_MAP_KEYWORDS = "properties patternProperties dependentSchemas"
_KEYWORD_GROUPS: list[tuple[str, str, Callable[[Any], bool]]] = [
    ("type", "one or more of " + ", ".join(TYPES), _is_valid_type),
    ("minimum maximum exclusiveMinimum exclusiveMaximum", "a number", _is_number),
    ("multipleOf", "a number above 0", lambda value: _is_number(value) and value > 0),
    (
        _COUNT_KEYWORDS,
        "a non-negative integer",
        lambda value: _is_number(value) and value >= 0 and value % 1 == 0,
    ),
    ("pattern format $ref", "a string", lambda value: isinstance(value, str)),
    ("$dynamicRef $recursiveRef", "replaced by `$ref`: it is not supported", lambda value: False),
    ("uniqueItems", "true or false", lambda value: isinstance(value, bool)),
    ("required", "a list of strings", _is_string_list),
    ("const", "a value", lambda value: True),
    (f"enum {_SCHEMA_LIST_KEYWORDS}", "a list", lambda value: isinstance(value, list)),
    (_SCHEMA_KEYWORDS, "a schema", lambda value: isinstance(value, dict | bool)),
    (f"dependencies {_SCHEMA_MAP_KEYWORDS}", "an object", lambda value: isinstance(value, dict)),
    (
        "dependentRequired",
        "an object of lists of strings",
        lambda value: isinstance(value, dict) and all(map(_is_string_list, value.values())),
    ),
]
_KEYWORD_SPECS = {
    keyword: _KeywordSpec(group, expected, is_valid)
    for group, expected, is_valid in _KEYWORD_GROUPS
    for keyword in group.split()
}


def parse_schema(document: Any) -> SchemaNode:
    """Return the root node of `document`. Raises SchemaError if it is malformed."""
    return _SchemaParser(document).parse()


def _upgrade_keywords(raw_schema: dict[str, Any]) -> dict[str, Any]:
    """Return a copy of `raw_schema` with the keywords of older drafts converted to 2020-12."""
    raw_schema = dict(raw_schema)
    for exclusive_keyword, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if (
            isinstance(raw_schema.get(exclusive_keyword), bool)
            and raw_schema.pop(exclusive_keyword)
            and bound in raw_schema
        ):
            raw_schema[exclusive_keyword] = raw_schema.pop(bound)
    if isinstance(raw_schema.get("items"), list):
        raw_schema["prefixItems"] = raw_schema.pop("items")
        if "additionalItems" in raw_schema:
            raw_schema["items"] = raw_schema["additionalItems"]
    if isinstance(raw_schema.get("dependencies"), dict):
        for name, dependency in raw_schema.pop("dependencies").items():
            new_keyword = "dependentRequired" if isinstance(dependency, list) else "dependentSchemas"
            if isinstance(raw_schema.setdefault(new_keyword, {}), dict):
                raw_schema[new_keyword][name] = dependency
    return raw_schema


class _SchemaParser:
    def __init__(self, document: Any) -> None:
        self.document = document
        self.resolver = ReferenceResolver(document)
        self.nodes: list[SchemaNode] = []
        self.nodes_by_id: dict[int, SchemaNode] = {}
        self.pending: list[tuple[SchemaNode, Any]] = []
        self.patterns: dict[str, Pattern] = {}
        self.total_pattern_size = 0

    def parse(self) -> SchemaNode:
        root = self._get_node(self.document, "schema", "#")
        while self.pending:
            self._populate_node(*self.pending.pop())
        for _ in range(_COST_PASSES):
            if not sum(map(_update_cost, reversed(self.nodes))):
                break
        return root

    def _get_node(self, raw_schema: Any, keyword: str, path: str) -> SchemaNode:
        """Return the node for `raw_schema`. A new node is queued in `pending` to be populated."""
        if not isinstance(raw_schema, dict | bool):
            raise SchemaError(keyword, path, "must be a schema: an object, true or false")
        if isinstance(raw_schema, dict) and id(raw_schema) in self.nodes_by_id:
            return self.nodes_by_id[id(raw_schema)]
        if len(self.nodes) >= MAX_SUBSCHEMAS:
            raise SchemaError(keyword, path, f"exceeds the limit of {MAX_SUBSCHEMAS:,} subschemas")
        # Only the end of a path is displayed, and long names would make paths quadratic.
        node = self.nodes_by_id[id(raw_schema)] = SchemaNode(path[-300:])
        self.nodes.append(node)
        self.pending.append((node, raw_schema))
        return node

    def _populate_node(self, node: SchemaNode, raw_schema: dict[str, Any] | bool) -> None:
        if isinstance(raw_schema, bool):
            node.constraints = {} if raw_schema else {"false": True}
            return
        node.annotations = raw_schema
        # A description is free text, so only its well-formed constraints are used.
        hints = {
            key: value
            for key, value in parse_description_constraints(raw_schema.get("description")).items()
            if _KEYWORD_SPECS[key].is_valid(value)
        }
        for keyword, value in _upgrade_keywords(
            hints | self.resolver.get_effective_keywords(raw_schema)
        ).items():
            if keyword in _KEYWORD_SPECS:
                spec = _KEYWORD_SPECS[keyword]
                if not spec.is_valid(value):
                    raise SchemaError(keyword, node.path, f"must be {spec.expected}")
                node.constraints[keyword] = self._parse_constraint(keyword, value, node)

    def _parse_constraint(self, keyword: str, value: Any, node: SchemaNode) -> Any:
        path = node.path
        group = _KEYWORD_SPECS[keyword].group
        keyword_path = f"{path}/{keyword}"
        if group == _SCHEMA_KEYWORDS:
            return self._get_node(value, keyword, keyword_path)
        if keyword in ("enum", "const"):
            return {make_hashable_key(item): item for item in (value if keyword == "enum" else [value])}
        if group.endswith(_SCHEMA_LIST_KEYWORDS):
            return [
                self._get_node(item, keyword, f"{keyword_path}/{index}") for index, item in enumerate(value)
            ]
        if group.endswith(_SCHEMA_MAP_KEYWORDS):
            nodes = {
                name: self._get_node(item, keyword, f"{keyword_path}/{name}") for name, item in value.items()
            }
            if keyword == "patternProperties":
                return {
                    self._compile_pattern(source, keyword, path): child for source, child in nodes.items()
                }
            return nodes
        if keyword == "type":
            return tuple(dict.fromkeys(value)) if isinstance(value, list) else (value,)
        if keyword == "pattern":
            return self._compile_pattern(value, keyword, path)
        if keyword == "$ref":
            return self._resolve_ref(value, node)
        return int(value) if group == _COUNT_KEYWORDS else value

    def _compile_pattern(self, source: str, keyword: str, path: str) -> Pattern:
        if source not in self.patterns:
            try:
                self.patterns[source] = Pattern(source, self.total_pattern_size)
            except InvalidPatternError as error:
                raise SchemaError(keyword, path, f"cannot be used: {error}") from None
            self.total_pattern_size += self.patterns[source].expanded_size
        return self.patterns[source]

    def _resolve_ref(self, ref: str, node: SchemaNode) -> SchemaNode:
        try:
            raw_schema = self.resolver.resolve_reference(ref, node.annotations)
        except RemoteReferenceError:
            cause = "is a remote reference, which is not supported"
        except LookupError:
            cause = "cannot be resolved"
        else:
            return self._get_node(raw_schema, "$ref", ref if "#" in ref else ref + "#")
        raise SchemaError("$ref", node.path, f"{cause}: {quote_user_text(ref)}")


def _update_cost(node: SchemaNode) -> bool:
    """Recompute `node.cost` from its subschemas, and return whether it decreased."""
    constraints = node.constraints
    cost = min(
        [estimate_cost(node, type_name) for type_name in constraints.get("type", ("object",))], default=inf
    )
    cost += sum([child.cost for child in node.get_conjuncts()])
    for keyword in ("anyOf", "oneOf"):
        if keyword in constraints:
            cost += min([branch.cost for branch in constraints[keyword]], default=inf)
    previous_cost, node.cost = node.cost, min(node.cost, cost)
    return node.cost < previous_cost


def estimate_cost(node: SchemaNode, type_name: str) -> float:
    """Estimate the size of the smallest value of type `type_name` that satisfies `node`."""
    constraints = node.constraints
    children: list[SchemaNode] = []
    if type_name == "object" and "properties" in constraints:
        children = [
            constraints["properties"][name]
            for name in constraints.get("required", ())
            if name in constraints["properties"]
        ]
    elif type_name == "array" and constraints.get("minItems"):
        children = constraints.get("prefixItems", [])[: constraints["minItems"]] or [
            constraints.get("items", node)
        ]
    return _SCALAR_COSTS.get(type_name, 2) + sum([4 + child.cost for child in children if child is not node])
