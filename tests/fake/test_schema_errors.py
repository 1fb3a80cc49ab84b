"""A malformed or unsatisfiable schema raises a MockError that names the keyword and its path."""

import re
from random import Random

import pytest

from shannon_mock.core.conversation import Tool
from shannon_mock.core.exceptions import MockError
from shannon_mock.fake import generate_tool_arguments
from support.fake import (
    generate_json_text,
    generate_random_schema,
    generate_value,
    make_conversation,
    make_object_schema,
)


def make_pattern_schema(pattern, **keywords):
    return {"type": "string", "pattern": pattern, **keywords}


@pytest.mark.parametrize(
    ("keyword", "schema"),
    [
        ("false", False),
        ("enum", {"enum": []}),
        ("type", {"type": "string", "enum": [1]}),
        ("type", {"type": "text"}),
        ("type", {"allOf": [{"type": "string"}, {"type": "array"}]}),
        ("minimum", {"type": "number", "minimum": 5, "maximum": 1}),
        ("minimum", {"minimum": "5"}),
        ("minimum", {"minimum": 10**400}),
        ("multipleOf", {"type": "integer", "minimum": 1, "maximum": 6, "multipleOf": 7}),
        ("multipleOf", {"multipleOf": 0}),
        ("minLength", {"type": "string", "minLength": 5, "maxLength": 2}),
        ("minLength", {"type": "string", "minLength": 10**9}),
        ("maxLength", {"type": "string", "format": "uuid", "maxLength": 5}),
        ("pattern", make_pattern_schema("(")),
        ("pattern", make_pattern_schema("[" * 9000)),
        ("pattern", make_pattern_schema(r"\K,")),
        ("pattern", make_pattern_schema("^a(?<!a)$")),
        ("pattern", make_pattern_schema("((a{1000}){1000}){1000}")),
        ("pattern", make_pattern_schema("^(a|aa)+$", const="a" * 80 + "b")),
        ("minItems", {"type": "array", "minItems": 10**9}),
        ("uniqueItems", {"type": "array", "items": {"type": "boolean"}, "minItems": 3, "uniqueItems": True}),
        ("minProperties", {"type": "object", "minProperties": 1, "additionalProperties": False}),
        ("maxProperties", {"type": "object", "required": ["a", "b"], "maxProperties": 1}),
        ("propertyNames", {"type": "object", "required": ["ab"], "propertyNames": {"maxLength": 1}}),
        ("required", {"required": True}),
        ("oneOf", {"oneOf": [{"type": "null"}, {"type": "null"}]}),
        ("anyOf", {"anyOf": []}),
        ("not", {"not": {}}),
        ("$ref", {"$ref": "#"}),
        ("$ref", {"$ref": "#/properties/field"}),
        ("$ref", {"$ref": "#/$defs/missing"}),
        ("$ref", {"$ref": "other.json"}),
        ("$dynamicRef", {"$dynamicRef": "#node"}),
    ],
)
def test_error_names_keyword_and_path(keyword, schema):
    with pytest.raises(MockError, match=re.escape(f"`{keyword}` at #/properties/field")):
        generate_value(make_object_schema(field=schema))


def test_unsatisfiable_optional_property_is_omitted():
    schema = {"properties": {"bad": {"not": {}}, "good": {"const": 1}}}
    assert generate_value(schema) == {"good": 1}


def test_error_names_tool():
    with pytest.raises(MockError, match="tool 'broken'"):
        generate_tool_arguments(make_conversation(), Tool("broken", schema=[1]), 0)


def test_exponential_references_exceed_step_limit():
    definitions = {str(index): {"allOf": [{"$ref": f"#/$defs/{index + 1}"}] * 2} for index in range(40)}
    with pytest.raises(MockError, match=r"limit of [\d,]+ steps"):
        generate_value({"$ref": "#/$defs/0", "$defs": {**definitions, "40": {}}})


def test_generated_character_count_is_limited():
    with pytest.raises(MockError, match="1,000,000 faked characters"):
        generate_value({"type": "array", "minItems": 500, "items": {"type": "string", "minLength": 400_000}})


@pytest.mark.parametrize("levels", [70, 5000])
def test_nesting_is_limited(levels):
    schema = {}
    for _ in range(levels):
        schema = make_object_schema(a=schema)
    with pytest.raises(MockError, match="64 levels"):
        generate_value(schema)


def test_malformed_schema_raises_only_mock_error():
    keywords = ["type", "items", "enum", "pattern", "$ref", "$id", "allOf", "required", "maximum", "title"]
    invalid_values = [None, True, -1, 1e308, "", "#", "#/required/0", "(?", [], [[]], {}, {"a": 1}]
    outcomes = set()
    for seed in range(300):
        rng = Random(seed)
        schema = generate_random_schema(rng)
        rng.choice([schema, schema["$defs"]["shared"]])[rng.choice(keywords)] = rng.choice(invalid_values)
        try:
            outcomes.add(type(generate_json_text(schema, seed)))
        except MockError:
            outcomes.add(MockError)
    assert outcomes == {str, MockError}
