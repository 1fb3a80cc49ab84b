"""Helpers for the tests of generated replies, and a generator of random schemas."""

import json

from shannon_mock.core.conversation import Conversation, Item
from shannon_mock.fake import generate_reply

KEYS = ["id", "name", "price", "tags", "x"]
PATTERNS = ["^[a-z]+$", r"^\d{3}-\d{2}$", "^x", "(ab|cd)+e?$", r"^[A-Z]\w{2,5}$", r"^(?=.*\d)[a-f\d]{4,}$"]
SCALARS = [None, True, False, 0, 1, 2.5, -3, "", "a", "x1"]


def make_conversation(text="How do rainbows form?", **fields):
    return Conversation("chat", "shannon-3", [Item("user", text)], **fields)


def generate_blocks(
    conversation, seed=0, *, kind=None, word_count=None, locale=None, include_reasoning=False, tools=None
):
    return generate_reply(
        conversation,
        seed,
        kind=kind,
        word_count=word_count,
        locale=locale,
        include_reasoning=include_reasoning,
        tools=tools,
    )


def generate_json_text(schema, seed=0, *, max_output_tokens=4096, locale=None):
    return generate_blocks(
        make_conversation(output_schema=schema, max_output_tokens=max_output_tokens), seed, locale=locale
    )[0].text


def generate_value(schema, seed=0, **options):
    return json.loads(generate_json_text(schema, seed, **options))


def make_object_schema(**properties):
    """Return an object schema that requires all of `properties`."""
    return {"type": "object", "properties": properties, "required": list(properties)}


def generate_random_schema(rng):
    """Return a well-formed 2020-12 schema, which may be unsatisfiable."""
    return {
        **make_object_schema(value=_generate_schema(rng, 3)),
        "$defs": {"shared": make_object_schema(x=_generate_schema(rng, 1))},
    }


def _sample_keywords(rng, probability, **generators):
    return {keyword: generate() for keyword, generate in generators.items() if rng.random() < probability}


def _generate_schema(rng, depth):
    generators = [_generate_number_schema, _generate_string_schema, _generate_fixed_schema]
    if depth:
        generators += [
            _generate_array_schema,
            _generate_object_schema,
            _generate_object_schema,
            _generate_combinator_schema,
            _generate_combinator_schema,
        ]
    return rng.choice(generators)(rng, lambda: _generate_schema(rng, depth - 1))


def _generate_number_schema(rng, generate_subschema):
    def choose_lower_bound():
        return rng.choice([-50, -1.5, 0, 0.25, 3, 1000])

    def choose_upper_bound():
        return rng.choice([-2, 0.5, 1, 10, 2000, 10**12])

    bounds = _sample_keywords(
        rng,
        0.25,
        minimum=choose_lower_bound,
        exclusiveMinimum=choose_lower_bound,
        maximum=choose_upper_bound,
        exclusiveMaximum=choose_upper_bound,
    )
    multiple_of = _sample_keywords(rng, 0.3, multipleOf=lambda: rng.choice([0.01, 0.25, 1.5, 2, 7]))
    return {"type": rng.choice(["integer", "number", ["number", "null"]]), **bounds, **multiple_of}


def _generate_string_schema(rng, generate_subschema):
    return {"type": "string"} | _sample_keywords(
        rng,
        0.35,
        minLength=lambda: rng.choice([1, 3, 6, 40]),
        maxLength=lambda: rng.choice([0, 4, 8, 100]),
        pattern=lambda: rng.choice(PATTERNS),
    )


def _generate_fixed_schema(rng, generate_subschema):
    fixed = [True, {}, {"type": "boolean"}, {"type": "null"}, {"$ref": "#/$defs/shared"}]
    return rng.choice([*fixed, {"enum": rng.sample(SCALARS, 3)}, {"const": rng.choice(SCALARS)}])


def _generate_array_schema(rng, generate_subschema):
    return {"type": "array", "items": generate_subschema()} | _sample_keywords(
        rng,
        0.25,
        prefixItems=lambda: [generate_subschema(), generate_subschema()],
        minItems=lambda: rng.randint(0, 4),
        maxItems=lambda: rng.randint(1, 6),
        uniqueItems=lambda: True,
        contains=generate_subschema,
    )


def _generate_object_schema(rng, generate_subschema):
    keys = rng.sample(KEYS, rng.randint(0, 3))
    return {"type": "object", "properties": {key: generate_subschema() for key in keys}} | _sample_keywords(
        rng,
        0.2,
        required=lambda: keys or ["x"],
        additionalProperties=lambda: rng.choice([False, generate_subschema()]),
        unevaluatedProperties=lambda: False,
        patternProperties=lambda: {rng.choice(PATTERNS): generate_subschema()},
        propertyNames=lambda: _generate_string_schema(rng, generate_subschema),
        minProperties=lambda: rng.randint(0, 3),
        maxProperties=lambda: rng.randint(1, 4),
        dependentRequired=lambda: {rng.choice(KEYS): [rng.choice(KEYS)]},
    )


def _generate_combinator_schema(rng, generate_subschema):
    keyword = rng.choice(["anyOf", "anyOf", "oneOf", "oneOf", "allOf", "not", "if"])
    if keyword == "if":
        return {"if": generate_subschema(), "then": generate_subschema(), "else": generate_subschema()}
    return {
        keyword: generate_subschema()
        if keyword == "not"
        else [generate_subschema() for _ in range(rng.randint(1, 3))]
    }
