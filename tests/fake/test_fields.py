import re

import pytest

from shannon_mock.fake.locales import get_value_pool
from support.fake import generate_value, make_object_schema

STRING = {"type": "string"}


@pytest.mark.parametrize(
    ("name", "expected_pattern"),
    [
        ("email", r"[a-z.]+@example\.(com|org|net)"),
        ("contactEmailAddress", r"\S+@example\.\w+"),
        ("avatarURL", r"https://example\.\w+/\S+"),
        ("ip_address", r"(192\.0\.2|198\.51\.100|203\.0\.113)\.\d+"),
        ("createdAt", r"2025-\d\d-\d\dT\d\d:\d\d:00Z"),
        ("date_of_birth", r"(19|200)\d+-\d\d-\d\d"),
        ("user_id", r"[0-9a-f-]{36}"),
        ("phone", r"[\d()+.x-]{10,}"),
        ("price", r"\d+\.\d\d"),
        ("full_name", r"[A-Z]\w+ [A-Z]\w+"),
        ("command", r"echo \w+"),
    ],
)
def test_string_matches_field_name(name, expected_pattern):
    for seed in range(10):
        assert re.fullmatch(
            expected_pattern, generate_value(make_object_schema(**{name: STRING}), seed)[name]
        )


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [("age", 18, 80), ("unitPrice", 5, 500), ("confidence", 0, 1), ("lat", -90, 90), ("year", 1900, 2030)],
)
def test_number_range_matches_field_name(name, low, high):
    safe_number_schema = {"type": "number", "minimum": -(2**53), "maximum": 2**53}
    for seed in range(20):
        value = generate_value(make_object_schema(**{name: safe_number_schema}), seed)[name]
        assert low <= value <= high


def test_plurals_titles_descriptions_and_parent_names_are_hints():
    value = generate_value(
        make_object_schema(
            cities={"type": "array", "items": STRING},
            a={**STRING, "title": "Home City"},
            b={**STRING, "description": "The city to look up"},
            city_name=STRING,
            town=make_object_schema(name=STRING),
        )
    )
    city_names = {*value["cities"], value["a"], value["b"], value["city_name"], value["town"]["name"]}
    assert city_names <= set(get_value_pool("en_US", "city"))


def test_fields_of_one_object_are_consistent():
    for seed in range(20):
        value = generate_value(
            make_object_schema(
                first_name=STRING, last_name=STRING, email=STRING, start_date=STRING, end_date=STRING
            ),
            seed,
        )
        assert value["email"].startswith("{first_name}.{last_name}@".format(**value).lower())
        assert value["start_date"] < value["end_date"]


def test_examples_and_defaults_are_used_if_valid():
    schema = make_object_schema(a={**STRING, "examples": ["Oslo"]}, b={"default": 7, "type": "integer"})
    assert generate_value(schema) == {"a": "Oslo", "b": 7}
    assert generate_value({"type": "integer", "default": 7, "minimum": 8}) >= 8


def test_nullable_fields_are_populated_except_error_fields():
    optional = {"type": ["string", "null"]}
    value = generate_value(make_object_schema(note=optional, error=optional))
    assert value["note"]
    assert value["error"] is None
