"""Checks generated values with validators that the package does not use."""

import datetime
import ipaddress
import json
import re
from decimal import Decimal
from enum import Enum
from pathlib import Path
from random import Random
from typing import Annotated, Any, Literal
from uuid import UUID

import pydantic
import pytest
import regex
from jsonschema import Draft4Validator, Draft7Validator, Draft202012Validator, FormatChecker, ValidationError
from jsonschema.validators import extend
from openai.lib._pydantic import to_strict_json_schema
from pydantic import BaseModel, Field

from shannon_mock.core.exceptions import MockError
from support.fake import generate_json_text, generate_random_schema, generate_value, make_object_schema

#: Written by zod 4's `toJSONSchema` and, where the name says zod3, by zod-to-json-schema.
ZOD_SCHEMAS = json.loads(Path(__file__).with_name("zod_schemas.json").read_text(encoding="utf-8"))
INTEGER, STRING = {"type": "integer"}, {"type": "string"}
TOKEN_LIMITS = (4096, 4096, 60, 1)


def validate_unicode_pattern(validator, pattern, value, schema):
    engine = regex if r"\p" in pattern else re
    if isinstance(value, str) and not engine.search(pattern, value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def assert_generated_values_are_valid(schema, draft=Draft202012Validator):
    formats = FormatChecker(["email", "date", "ipv4", "ipv6", "uuid"])
    validator = extend(draft, {"pattern": validate_unicode_pattern})(schema, format_checker=formats)
    for seed in range(12):
        validator.validate(generate_value(schema, seed, max_output_tokens=TOKEN_LIMITS[seed % 4]))


def test_random_schemas_get_valid_values():
    satisfied_count = 0
    for seed in range(400):
        schema = generate_random_schema(Random(seed))
        try:
            value = generate_value(schema, seed, max_output_tokens=TOKEN_LIMITS[seed % 4])
        except MockError:
            continue
        Draft202012Validator(schema).validate(value)
        satisfied_count += 1
    # About one in ten of these schemas is unsatisfiable.
    assert satisfied_count > 340


@pytest.mark.parametrize("name", ZOD_SCHEMAS)
def test_zod_schemas_get_valid_values(name):
    draft = Draft7Validator if "7" in name or "zod3" in name else Draft202012Validator
    assert_generated_values_are_valid(ZOD_SCHEMAS[name], Draft4Validator if "open" in name else draft)


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"
    lives: int = Field(ge=1, le=9)


class Dog(BaseModel):
    kind: Literal["dog"] = "dog"
    friends: list[Dog] = []


class Role(Enum):
    ADMIN = "admin"
    GUEST = "guest"


class Owner(BaseModel):
    name: str = Field(min_length=2, max_length=12)
    role: Role
    pets: list[Annotated[Cat | Dog, Field(discriminator="kind")]] = Field(min_length=1)
    manager: Owner | None
    zip_code: str = Field(pattern=r"^\d{5}$")
    share: float = Field(gt=0, lt=1, multiple_of=0.05)


class Everything(BaseModel):
    owner: Owner
    price: Decimal = Field(max_digits=6, decimal_places=2, gt=0)
    id: UUID
    first: pydantic.UUID1
    when: pydantic.AwareDatetime
    day: datetime.date
    at: datetime.time
    lasts: datetime.timedelta
    site: pydantic.HttpUrl
    database: pydantic.PostgresDsn
    host: pydantic.IPvAnyAddress
    v6: ipaddress.IPv6Address
    network: ipaddress.IPv4Network
    interface: pydantic.IPvAnyInterface
    blob: pydantic.Base64Str
    nested: pydantic.Json[list[int]]
    pair: tuple[int, str]
    tags: set[str] = Field(min_length=4)
    scores: dict[Role, float]
    prefixed: dict[Annotated[str, Field(pattern="^x_")], int]
    anything: Any


@pytest.mark.parametrize(
    ("model", "schema"),
    [(Everything, Everything.model_json_schema()), (Owner, to_strict_json_schema(Owner))],
)
def test_pydantic_models_accept_generated_values(model, schema):
    for seed in range(60):
        text = generate_json_text(schema, seed, max_output_tokens=TOKEN_LIMITS[seed % 4])
        assert isinstance(model.model_validate_json(text), model)


def make_unique_array_schema(items, count):
    return {"type": "array", "items": items, "minItems": count, "uniqueItems": True}


def make_expression_tree_schema():
    operand = {"anyOf": [*[{"$ref": f"#/$defs/op{index}"} for index in range(20)], INTEGER]}
    operators = {
        f"op{index}": make_object_schema(op={"const": index}, left=operand, right=operand)
        for index in range(20)
    }
    return {"$ref": "#/$defs/op0", "$defs": operators}


EDGE_CASE_SCHEMAS = [
    {"oneOf": [INTEGER, {"type": "number"}]},
    {"oneOf": [{"type": "integer", "minimum": 0}, {"type": "integer", "minimum": 2}]},
    {"properties": {"a": STRING, "b": STRING}, "oneOf": [{"required": ["a"]}, {"required": ["b"]}]},
    {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1e-9},
    {"type": "integer", "allOf": [{"multipleOf": 6}, {"multipleOf": 2.5}], "exclusiveMaximum": 0},
    {"type": "integer", "minimum": 10**30, "maximum": 10**30 + 1},
    {"type": "string", "format": "email", "pattern": r"@corp\.test$"},
    {"type": "string", "format": "email", "maxLength": 14},
    {"type": "string", "pattern": r"^(?P<a>[a-c]{2})-\1$"},
    {"type": "string", "pattern": r"^(\d\d-)+$", "minLength": 300, "maxLength": 302},
    {"type": "string", "pattern": "^[\u4e00-\u9fff]{2,4}$"},
    {"type": "string", "pattern": "p{" * 3000},
    make_unique_array_schema({"type": "integer", "minimum": 1, "maximum": 50}, 50),
    make_unique_array_schema({"enum": [1, True, "1", [1], None]}, 5),
    make_unique_array_schema(make_object_schema(a={"type": "boolean"}, b={"enum": [1, 2, 3]}), 6),
    {"type": "array", "items": {"anyOf": [{"const": "same"}, make_object_schema(a=STRING)]}, "minItems": 5},
    {"type": "array", "items": INTEGER, "contains": {"const": -1}, "minContains": 2, "maxContains": 2},
    {"type": "object", "minProperties": 40, "propertyNames": {"pattern": "^[A-Z]{2}$"}},
    {"patternProperties": {"^x-": INTEGER}, "additionalProperties": False, "minProperties": 3},
    {"properties": {"no": False, "yes": True}, "required": ["yes"], "dependentRequired": {"yes": ["z"]}},
    {
        **make_object_schema(a=INTEGER),
        "if": make_object_schema(a={"minimum": 0}),
        "then": {"required": ["b"]},
    },
    {"allOf": [make_object_schema(a=STRING), make_object_schema(b=STRING)], "unevaluatedProperties": False},
    {**make_object_schema(a={"$ref": "#/definitions/a~1b%20c"}), "definitions": {"a/b c": INTEGER}},
    {
        "$id": "urn:example:root",
        **make_object_schema(a={"$ref": "#it"}),
        "$defs": {"x": {"$anchor": "it", **INTEGER}},
    },
    make_object_schema(next={"anyOf": [{"$ref": "#"}, {"type": "null"}]}),
]


@pytest.mark.parametrize("schema", EDGE_CASE_SCHEMAS)
def test_edge_case_schemas_get_valid_values(schema):
    assert_generated_values_are_valid(schema)


def test_mutual_recursion_terminates():
    # jsonschema explores every failing branch in full, which takes hours on such a tree.
    def count_leaves(tree):
        if isinstance(tree, int):
            return 1
        assert list(tree) == ["op", "left", "right"]
        assert tree["op"] in range(20)
        return count_leaves(tree["left"]) + count_leaves(tree["right"])

    assert all(
        2 <= count_leaves(generate_value(make_expression_tree_schema(), seed)) < 1000 for seed in range(3)
    )


def test_nullable_terminates_recursion():
    value = generate_value(make_object_schema(next={"nullable": True, "allOf": [{"$ref": "#"}]}))
    assert value == {"next": {"next": {"next": None}}}


def test_javascript_classes_are_ascii():
    schema = {"type": "string", "title": "City", "pattern": r"^[\w-]+$"}
    assert generate_value(schema, locale="ru_RU").isascii()
    assert generate_value({"type": "string", "pattern": r"^\u{1F600}\ud83d\ude00$"}) == "\U0001f600" * 2
