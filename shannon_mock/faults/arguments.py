"""Edits that make a tool call's arguments invalid, as a model sometimes does."""

from typing import Any

from msgspec import json

from shannon_mock.core.json_values import JsonObject, coerce_dict, decode_json_or
from shannon_mock.faults.model import ArgumentsEdit


def edit_arguments(text: str, edit: ArgumentsEdit, schema: Any) -> str | None:
    """Return the JSON object `text` with `edit` applied, or None if it cannot apply under the tool's `schema`."""
    arguments = decode_json_or(text, None)
    if not isinstance(arguments, dict):
        return None
    match edit:
        case "empty":
            return None if arguments else ""
        case "trailing-comma":
            return text.rstrip().removesuffix("}") + ",}"
        case "single-quotes":
            return text.replace('"', "'") if arguments else None
        case "not-object":
            return f"[{text}]"
    edited_arguments = _violate_schema(arguments, edit, coerce_dict(schema))
    return None if edited_arguments is None else json.encode(edited_arguments).decode()


def _violate_schema(arguments: JsonObject, edit: ArgumentsEdit, schema: JsonObject) -> JsonObject | None:
    if edit == "extra-property":
        return {**arguments, "unexpected_property": True}
    required_names = schema.get("required")
    properties = coerce_dict(schema.get("properties"))
    for name, value in arguments.items():
        if edit == "missing-required" and isinstance(required_names, list) and name in required_names:
            return {key: member for key, member in arguments.items() if key != name}
        if edit == "wrong-type":
            return {**arguments, name: 12345 if isinstance(value, str) else "twelve"}
        if edit == "enum-mismatch" and "enum" in coerce_dict(properties.get(name)):
            return {**arguments, name: "not_in_the_enum"}
    return None
