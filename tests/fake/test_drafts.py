"""The rules that differ between drafts of JSON Schema, strict formats, and JSON mode."""

import json
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from jsonschema.validators import validator_for

from shannon_mock.core.exceptions import MockError
from support.fake import generate_blocks, generate_value, make_conversation

DRAFT_4 = "http://json-schema.org/draft-04/schema#"
DRAFT_7 = "http://json-schema.org/draft-07/schema#"
DRAFT_2019 = "https://json-schema.org/draft/2019-09/schema"


@pytest.mark.parametrize(
    "schema",
    [
        {
            "$schema": DRAFT_2019,
            "type": "array",
            "items": [{"const": 1}],
            "allOf": [{"items": [True, {"const": 2}]}],
            "unevaluatedItems": {"const": 3},
            "minItems": 3,
        },
        {"$schema": DRAFT_2019, "type": "array", "items": [{"const": 1}], "unevaluatedItems": False},
        {
            "$schema": DRAFT_7,
            "$id": "https://a.test/base/",
            "allOf": [{"$id": "https://a.test/", "$ref": "x.json", "type": "string"}],
            "definitions": {
                "wrong": {"$id": "https://a.test/x.json", "const": "wrong"},
                "right": {"$id": "x.json", "const": 1},
            },
        },
        {"$schema": DRAFT_4, "allOf": [{"$ref": "#one"}], "definitions": {"x": {"id": "#one", "enum": [1]}}},
        {
            "$id": "https://a.test/strict-tree.json",
            "$ref": "tree.json",
            "$defs": {"tree": {"$id": "tree.json", "const": 1}},
        },
    ],
)
def test_value_is_valid_in_its_draft(schema):
    for seed in range(8):
        validator_for(schema)(schema).validate(generate_value(schema, seed))


def test_reference_does_not_resolve_by_suffix():
    with pytest.raises(MockError, match="remote reference"):
        generate_value({"$id": "https://a.test/strict-tree.json", "items": {"$ref": "tree.json"}})


@pytest.mark.parametrize("example", ["2024-01-02 03:04:05Z", "2024-01-02T03:04:05", "2024-01-02T03:04Z"])
def test_date_time_example_must_follow_rfc_3339(example):
    value = generate_value({"type": "string", "format": "date-time", "examples": [example]})
    assert datetime.strptime(value, "%Y-%m-%dT%H:%M:%S%z").year == 2025


def test_zoneinfo_format_gets_a_time_zone():
    value = generate_value({"type": "string", "format": "zoneinfo"})
    assert ZoneInfo(value).key == value


@pytest.mark.parametrize(
    "prompt", ["Give JSON with the fields name, age and email.", "Use `name`, `age`, and `email` keys."]
)
def test_json_mode_has_the_keys_that_the_prompt_lists(prompt):
    value = json.loads(generate_blocks(make_conversation(prompt, output_schema={}))[0].text)
    assert {key: type(item) for key, item in value.items()} == {"name": str, "age": int, "email": str}
