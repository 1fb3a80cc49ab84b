"""Composable validators. Each converts a node to a value, and describes its input as JSON Schema."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from shannon_mock.core.exceptions import InvalidInput
from shannon_mock.core.text import format_suggestion, quote_user_text
from shannon_mock.parsing.nodes import Node, add_member

Schema = dict[str, Any]

# Each error costs a search for a suggestion, and a file with more errors is probably the wrong file.
MAX_ERRORS = 1000


class Validator[T]:
    """`read` converts a node or raises InvalidInput, and `schema` describes the nodes that it accepts."""

    def __init__(self, schema: Schema, read: Callable[[Node], T]) -> None:
        self.schema = schema
        self.read = read

    def map[U](self, convert: Callable[[T], U]) -> Validator[U]:
        """Apply `convert` to the result. A ValueError from `convert` is reported at the node's location."""

        def read(node: Node) -> U:
            value = self.read(node)
            try:
                return convert(value)
            except InvalidInput:
                raise
            except ValueError as error:
                raise node.make_error(str(error)) from None

        return Validator(self.schema, read)

    def with_location(self) -> Validator[tuple[T, str]]:
        """Pair the result with the node's location."""
        return Validator(self.schema, lambda node: (self.read(node), node.location))

    def with_description(self, description: str) -> Validator[T]:
        return Validator({"description": description, **self.schema}, self.read)

    def as_reference(self, name: str) -> Validator[T]:
        """Replace the schema with a `$ref` to the entry `name` of `definitions`."""
        return Validator({"$ref": f"#/definitions/{name}"}, self.read)


def make_type_error(node: Node, expected: str) -> InvalidInput:
    return node.make_error(f"expected {expected}, found {_describe_node(node)}")


def _describe_node(node: Node) -> str:
    if isinstance(node.value, str):
        return "nothing" if node.is_plain and not node.value else quote_user_text(node.value)
    if callable(node.value):
        return "a function"
    return "a list" if isinstance(node.value, list) else "a mapping"


def read_all[T](reads: list[tuple[Callable[[Node], T], Node]], error_messages: Iterable[str] = ()) -> list[T]:
    """Call each function on its node. Raise one InvalidInput with `error_messages` and all new errors."""
    errors = list(error_messages)
    values = []
    for read, node in reads:
        if len(errors) >= MAX_ERRORS:
            break
        try:
            values.append(read(node))
        except InvalidInput as error:
            errors += error.mistakes
    if errors:
        raise InvalidInput(*errors[:MAX_ERRORS])
    return values


def list_of[T](item: Validator[T], *, allow_empty: bool = False) -> Validator[list[T]]:
    def read(node: Node) -> list[T]:
        if not isinstance(node.value, list):
            raise make_type_error(node, "a list")
        if not (node.value or allow_empty):
            raise node.make_error("this list needs at least one entry")
        return read_all([(item.read, item_node) for item_node in node.value])

    return Validator({"type": "array", "items": item.schema, "minItems": 0 if allow_empty else 1}, read)


def one_or_list_of[T](item: Validator[T], *, allow_empty: bool = True) -> Validator[list[T]]:
    """Return a validator for a list, in which a single item may be written without the list."""
    items = list_of(item, allow_empty=allow_empty)

    def read(node: Node) -> list[T]:
        return items.read(node) if isinstance(node.value, list) else [item.read(node)]

    return Validator({"anyOf": [item.schema, items.schema]}, read)


def mapping_of[T](value: Validator[T], parse_key: Callable[[str], str] = str) -> Validator[dict[str, T]]:
    """Return a validator for a mapping with arbitrary keys. `parse_key` normalizes a key or raises ValueError."""
    key_validator = Validator({}, lambda node: str(node.value)).map(parse_key)

    def read(node: Node) -> dict[str, T]:
        if not isinstance(node.value, dict):
            raise make_type_error(node, "a mapping")
        reads: list[tuple[Callable[[Node], Any], Node]] = []
        for raw_key, member in node.value.items():
            reads += [(key_validator.read, Node(raw_key, member.key_location)), (value.read, member)]
        results = read_all(reads)
        keys, values = results[::2], results[1::2]
        # Distinct keys may be duplicates after normalization.
        members: dict[str, Node] = {}
        for key, member in zip(keys, node.value.values(), strict=True):
            add_member(members, key, member.key_location, member)
        return dict(zip(keys, values, strict=True))

    return Validator({"type": "object", "additionalProperties": value.schema}, read)


def object_of(
    properties: Mapping[str, Validator[Any]],
    required: Collection[str] = (),
    hints: Mapping[str, str] | None = None,
) -> Validator[dict[str, Any]]:
    """Return a validator for a mapping with fixed keys. `hints` has messages for keys that belong elsewhere."""

    def read(node: Node) -> dict[str, Any]:
        if not isinstance(node.value, dict):
            raise make_type_error(node, f"a mapping with keys such as {', '.join(list(properties)[:4])}")
        errors: list[str] = []
        reads = []
        for key, member in node.value.items():
            if key in properties:
                reads.append((properties[key].read, member))
            elif len(errors) < MAX_ERRORS:
                hint = (hints or {}).get(key) or format_suggestion(key, properties)
                errors.append(f"{member.key_location}: unknown key {quote_user_text(key)}; {hint}")
        # An unknown key is probably the missing one, misspelled.
        if not errors:
            missing_keys = [key for key in required if key not in node.value]
            errors = [f"{node.location}: {quote_user_text(key)} is missing" for key in missing_keys]
        return dict(zip(node.value, read_all(reads, errors), strict=True))

    schema: Schema = {
        "type": "object",
        "properties": {key: validator.schema for key, validator in properties.items()},
        "additionalProperties": False,
    }
    if required:
        schema["required"] = list(required)
    return Validator(schema, read)


def union_of(scalar: Validator[Any], **containers: Validator[Any]) -> Validator[Any]:
    """Return a validator that dispatches on the node's type. The keywords are `list` and `dict`."""

    def read(node: Node) -> Any:
        return containers.get(type(node.value).__name__, scalar).read(node)

    schemas = [scalar.schema, *(validator.schema for validator in containers.values())]
    return Validator({"anyOf": schemas}, read)


def nullable[T](validator: Validator[T]) -> Validator[T | None]:
    def read(node: Node) -> T | None:
        return None if node.is_null else validator.read(node)

    return Validator({"anyOf": [validator.schema, {"type": "null"}]}, read)
