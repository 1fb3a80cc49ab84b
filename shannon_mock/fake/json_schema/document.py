"""Generates JSON text for a schema, at the highest level of detail within a length limit."""

from functools import lru_cache
from random import Random
from typing import Any
from zlib import crc32

from msgspec import MsgspecError, json

from shannon_mock.core.exceptions import MockError
from shannon_mock.fake.json_schema.context import DetailLevel, GenerationContext
from shannon_mock.fake.json_schema.limits import MAX_DEPTH, SchemaError, StepBudget
from shannon_mock.fake.json_schema.nodes import SchemaNode, parse_schema
from shannon_mock.fake.json_schema.validation import Validator
from shannon_mock.fake.json_schema.values import ValueGenerator

_MAX_CACHED_SCHEMA_BYTES = 64_000


def generate_json(
    schema: Any, rng: Random, *, schema_label: str, topic: str, locale: str, max_chars: int
) -> str:
    """Return JSON for `schema` of at most `max_chars` characters, or else the shortest that was found.

    Raises MockError, which names the schema by `schema_label`, if it is malformed or gets no value.
    """
    try:
        source = json.encode(schema)
        root = load_schema(source)
        # The schema is part of the seed, so that two schemas with one prompt get different values.
        schema_rng = Random(rng.getrandbits(32) ^ crc32(source))
        return _generate_within_limit(root, schema_rng, topic=topic, locale=locale, max_chars=max_chars)
    except SchemaError as error:
        cause = str(error)
    except RecursionError:
        cause = f"the schema at # nests too deeply; the limit is {MAX_DEPTH} levels"
    except (MsgspecError, UnicodeError) as error:
        cause = f"the schema at # is not JSON: {error}"
    raise MockError(f"Cannot fake JSON for {schema_label}: {cause}.")


def load_schema(source: bytes) -> SchemaNode:
    """Return the root node of the JSON text `source`. Raises SchemaError if it is malformed."""
    parse = _parse_source_cached if len(source) <= _MAX_CACHED_SCHEMA_BYTES else _parse_source
    return parse(source)


def _parse_source(source: bytes) -> SchemaNode:
    return parse_schema(json.decode(source))


_parse_source_cached = lru_cache(maxsize=64)(_parse_source)


def _generate_within_limit(root: SchemaNode, rng: Random, *, topic: str, locale: str, max_chars: int) -> str:
    texts: list[str] = []
    failures: list[SchemaError] = []
    for detail in sorted(DetailLevel, reverse=True):
        # After a failure, retry once without the optional parts that may have caused it.
        if len(failures) > 1 or (failures and detail is DetailLevel.COMPACT):
            continue
        context = GenerationContext(rng, locale, topic, detail, enclosing_refs=(root,))
        try:
            texts.append(_generate_validated_json(root, context))
        except SchemaError as error:
            failures.append(error)
            continue
        if len(texts[-1]) <= max_chars:
            break
    if not texts:
        raise failures[-1]
    return min(texts, key=len)


def _generate_validated_json(root: SchemaNode, context: GenerationContext) -> str:
    value = ValueGenerator().generate_value([root], context)
    # The generator validates only some subschemas. This check guarantees that the whole value is valid.
    error = Validator(StepBudget()).find_error(root, value)
    if error:
        raise error
    return json.encode(value).decode()
