"""Generates arrays and objects: their size, and the subschemas that apply to each item or property."""

from collections.abc import Hashable
from contextlib import suppress
from itertools import count
from typing import Any, Protocol

from msgspec.structs import replace

from shannon_mock.core.text import quote_user_text
from shannon_mock.fake.json_schema.context import DetailLevel, GenerationContext
from shannon_mock.fake.json_schema.limits import StepBudget, UnsatisfiedConstraintError
from shannon_mock.fake.json_schema.nodes import SchemaNode, get_constraint_values, make_hashable_key
from shannon_mock.fake.json_schema.validation import Validator

_MAX_CONTAINER_SIZE = 20_000
_BASE_RETRY_LIMIT = 30
_FREE_FORM_KEYS = ("title", "summary", "category", "status")
_STRING_SCHEMA = SchemaNode("#")
_STRING_SCHEMA.constraints["type"] = ("string",)


class NestedValueGenerator(Protocol):
    """Generates the items and the property values of a container."""

    step_budget: StepBudget
    validator: Validator

    def generate_value(self, nodes: list[SchemaNode], context: GenerationContext) -> Any: ...

    def count_chars(self, char_count: int, keyword: str, path: str) -> None: ...


def generate_array(
    generator: NestedValueGenerator, nodes: list[SchemaNode], context: GenerationContext
) -> list[Any]:
    minimum, maximum = _get_size_bounds(nodes, "minItems", "maxItems")
    contains_schemas = _expand_contains(nodes)
    prefix_length = max(len(node.constraints.get("prefixItems", ())) for node in nodes)
    if prefix_length and context.detail > DetailLevel.REQUIRED_ONLY:
        preferred_count = prefix_length
    else:
        preferred_count = _choose_default_size(context)
    target_count = min(maximum, max(minimum, preferred_count))
    item_generator = _ItemGenerator(generator, nodes, context.retry_count)
    items: list[Any] = []
    while len(items) < target_count or (contains_schemas and len(items) < maximum):
        subschemas = [
            subschema
            for node in nodes
            for subschema in generator.validator.get_item_schemas(node, len(items))
        ]
        if not subschemas and not contains_schemas:
            subschemas = get_constraint_values(nodes, "unevaluatedItems")[:1]
        item_context = _make_child_context(
            context, context.field_name, context.parent_name, context.rng.getrandbits(20)
        )
        if items and context.topic:
            item_context = replace(item_context, topic="")
        try:
            try:
                item = item_generator.generate_item(subschemas + contains_schemas[-1:], item_context)
                del contains_schemas[-1:]
            except UnsatisfiedConstraintError:
                # `prefixItems` may conflict with `contains` at this index, but not at a later one.
                if not contains_schemas or len(items) >= prefix_length:
                    raise
                item = item_generator.generate_item(subschemas, item_context)
        except UnsatisfiedConstraintError:
            if len(items) < minimum or contains_schemas:
                raise
            break
        items.append(item)
    if contains_schemas:
        raise UnsatisfiedConstraintError(
            "contains", contains_schemas[-1].path, "needs more items than `maxItems` allows"
        )
    return items


def _expand_contains(nodes: list[SchemaNode]) -> list[SchemaNode]:
    """Return one subschema for each item that `contains` and `minContains` require."""
    contains_schemas: list[SchemaNode] = []
    for node in nodes:
        if "contains" in node.constraints:
            minimum = node.constraints.get("minContains", 1)
            if len(contains_schemas) + minimum > _MAX_CONTAINER_SIZE:
                raise UnsatisfiedConstraintError(
                    "minContains", node.path, f"exceeds the limit of {_MAX_CONTAINER_SIZE:,} items"
                )
            contains_schemas += [node.constraints["contains"]] * minimum
    return contains_schemas


class _ItemGenerator:
    """Generates the items of one array, and tracks them to avoid duplicates."""

    def __init__(self, generator: NestedValueGenerator, nodes: list[SchemaNode], retry_count: int) -> None:
        self.generator = generator
        self.unique_node = next((node for node in nodes if node.constraints.get("uniqueItems")), None)
        self.seen: set[Hashable] = set()
        self.retry_count = retry_count

    def generate_item(self, subschemas: list[SchemaNode], context: GenerationContext) -> Any:
        generator, seen = self.generator, self.seen
        item = generator.generate_value(subschemas, context)
        if self.unique_node is None:
            # Duplicates are valid, but a short array of strings is more realistic without them.
            if len(seen) < 3 and context.detail > DetailLevel.REQUIRED_ONLY:
                for _ in range(3):
                    if isinstance(item, str) and item in seen:
                        item = generator.generate_value(subschemas, context)
            if isinstance(item, str):
                seen.add(item)
            return item
        path = self.unique_node.path
        for _ in range(_BASE_RETRY_LIMIT + 2 * len(seen)):
            key = make_hashable_key(item)
            if key not in seen:
                seen.add(key)
                return item
            generator.step_budget.last_failure = UnsatisfiedConstraintError("uniqueItems", path)
            self.retry_count += 1
            person_seed = context.rng.getrandbits(20)
            retry_context = replace(context, retry_count=self.retry_count, person_seed=person_seed)
            item = generator.generate_value(subschemas, retry_context)
        raise UnsatisfiedConstraintError("uniqueItems", path, "needs more distinct items than were found")


def generate_object(
    generator: NestedValueGenerator, nodes: list[SchemaNode], context: GenerationContext
) -> dict[str, Any]:
    return _ObjectBuilder(generator, nodes, context).build()


class _ObjectBuilder:
    def __init__(
        self, generator: NestedValueGenerator, nodes: list[SchemaNode], context: GenerationContext
    ) -> None:
        self.generator, self.nodes, self.context = generator, nodes, context
        self.minimum, self.maximum = _get_size_bounds(nodes, "minProperties", "maxProperties")
        self.declared_keys = dict.fromkeys(
            key for names in get_constraint_values(nodes, "properties") for key in names
        )
        self.name_schemas = get_constraint_values(nodes, "propertyNames")
        self.dependencies = get_constraint_values(nodes, "dependentRequired")
        titles = [
            node.annotations["title"] for node in nodes if isinstance(node.annotations.get("title"), str)
        ]
        self.parent_name = " ".join([context.field_name[:40], *titles[-1:]])
        self.person_seed = context.rng.getrandbits(20)
        self.fields: dict[str, Any] = {}
        generator.step_budget.consume_steps(len(self.declared_keys) // 8, "properties", nodes[0].path)

    def build(self) -> dict[str, Any]:
        context = self.context
        self._add_properties(self._get_required_keys())
        for key in self.declared_keys:
            is_included = context.detail > DetailLevel.REQUIRED_ONLY
            if is_included and context.retry_count:
                # A retry omits random optional properties, in case one of them caused the failure.
                is_included = context.rng.random() >= 0.5
            if is_included or len(self.fields) < self.minimum:
                self._add_optional_property(key)
        self._add_undeclared_properties()
        if len(self.fields) < self.minimum:
            raise UnsatisfiedConstraintError(
                "minProperties", _find_node_with_keyword(self.nodes, "minProperties").path
            )
        return {key: self.fields[key] for key in self.declared_keys if key in self.fields} | self.fields

    def _get_required_keys(self) -> list[str]:
        keys = [key for names in get_constraint_values(self.nodes, "required") for key in names]
        for node in self.nodes:
            # pydantic needs the tag of a union even where a default keeps it out of `required`.
            discriminator = node.annotations.get("discriminator")
            tag = discriminator.get("propertyName") if isinstance(discriminator, dict) else None
            if isinstance(tag, str) and tag in self.declared_keys:
                keys.append(tag)
        return keys

    def _add_properties(self, keys: list[str]) -> None:
        """Add `keys` and their `dependentRequired` properties atomically."""
        added: dict[str, Any] = {}
        self.generator.step_budget.consume_steps(len(keys) // 8, "required", self.nodes[0].path)
        for key in keys:
            if key not in self.fields and key not in added:
                added[key] = self._generate_property_value(key)
                keys += [name for dependency_map in self.dependencies for name in dependency_map.get(key, ())]
                if len(self.fields) + len(added) > self.maximum:
                    raise UnsatisfiedConstraintError(
                        "maxProperties", _find_node_with_keyword(self.nodes, "maxProperties").path
                    )
        self.fields.update(added)

    def _add_optional_property(self, key: str) -> None:
        if key not in self.fields and len(self.fields) < self.maximum:
            with suppress(UnsatisfiedConstraintError):
                self._add_properties([key])

    def _generate_property_value(self, key: str) -> Any:
        generator, context = self.generator, self.context
        error = generator.validator.find_first_error(self.name_schemas, key)
        if error:
            raise UnsatisfiedConstraintError(
                "propertyNames", error.path, f"rejects the property {quote_user_text(key)}"
            )
        generator.count_chars(len(key), "required", self.nodes[0].path)
        generator.step_budget.consume_steps(len(self.nodes) // 4, "allOf", self.nodes[0].path)
        subschemas = [
            subschema
            for node in self.nodes
            for subschema in generator.validator.get_property_schemas(node, key)
        ]
        subschemas = subschemas or get_constraint_values(self.nodes, "unevaluatedProperties")
        return generator.generate_value(
            subschemas, _make_child_context(context, key, self.parent_name, self.person_seed)
        )

    def _add_undeclared_properties(self) -> None:
        """Add generated keys to populate a map, or to reach `minProperties`."""
        is_map = not self.fields and not get_constraint_values(self.nodes, "properties")
        preferred_count = _choose_default_size(self.context) if is_map else 0
        target_count = min(self.maximum, max(self.minimum, preferred_count))
        failure_count = 0
        for attempt in count():
            field_count = len(self.fields)
            max_failures = _BASE_RETRY_LIMIT + 2 * field_count if field_count < self.minimum else 2
            if field_count >= target_count or failure_count > max_failures:
                return
            with suppress(UnsatisfiedConstraintError):
                self._add_optional_property(self._generate_key(attempt, failure_count))
            failure_count = failure_count + 1 if len(self.fields) == field_count else 0

    def _generate_key(self, attempt: int, failure_count: int) -> str:
        key_schemas = [_STRING_SCHEMA, *self.name_schemas]
        pattern_maps = get_constraint_values(self.nodes, "patternProperties")
        patterns = [pattern for pattern_map in pattern_maps for pattern in pattern_map]
        if patterns and failure_count % 4 < 3:
            pattern_node = SchemaNode(self.nodes[0].path)
            pattern_node.constraints["pattern"] = self.context.rng.choice(patterns)
            key_schemas.append(pattern_node)
        value_schemas = get_constraint_values(self.nodes, "additionalProperties")
        is_typed = any(node.constraints for node in value_schemas)
        if len(key_schemas) == 1 and not is_typed and attempt < len(_FREE_FORM_KEYS):
            return _FREE_FORM_KEYS[attempt]
        context = replace(
            _make_child_context(self.context, "", "", self.person_seed),
            retry_count=attempt if failure_count or attempt > 8 else 0,
            detail=max(self.context.detail, DetailLevel.REQUIRED_ONLY),
        )
        return str(self.generator.generate_value(key_schemas, context))


def _find_node_with_keyword(nodes: list[SchemaNode], keyword: str) -> SchemaNode:
    return next((node for node in nodes if keyword in node.constraints), nodes[0])


def _get_size_bounds(nodes: list[SchemaNode], min_keyword: str, max_keyword: str) -> tuple[int, int]:
    minimum = max([0, *get_constraint_values(nodes, min_keyword)])
    maximum = min([_MAX_CONTAINER_SIZE, *get_constraint_values(nodes, max_keyword)])
    if minimum > maximum:
        if minimum > _MAX_CONTAINER_SIZE:
            cause = f"exceeds the limit of {_MAX_CONTAINER_SIZE:,}"
        else:
            cause = f"is greater than `{max_keyword}`"
        raise UnsatisfiedConstraintError(min_keyword, _find_node_with_keyword(nodes, min_keyword).path, cause)
    return minimum, maximum


def _choose_default_size(context: GenerationContext) -> int:
    if context.retry_count:
        return context.rng.randint(0, 4 if context.depth < 3 else 1)
    if context.detail is DetailLevel.FULL:
        return context.rng.randint(2, 3) if context.depth < 4 else 2
    return int(context.detail is DetailLevel.COMPACT)


def _make_child_context(
    context: GenerationContext, field_name: str, parent_name: str, person_seed: int
) -> GenerationContext:
    return replace(
        context,
        field_name=field_name,
        parent_name=parent_name,
        person_seed=person_seed,
        depth=context.depth + 1,
    )
