"""Infers a plausible value for a field from its name, title or description."""

import re
from collections.abc import Iterator
from functools import lru_cache

from msgspec import Struct

from shannon_mock.fake import sentences
from shannon_mock.fake.json_schema import string_formats
from shannon_mock.fake.json_schema.context import GenerationContext
from shannon_mock.fake.json_schema.nodes import SchemaNode
from shannon_mock.fake.json_schema.string_formats import FORMAT_GENERATORS, StringGenerator
from shannon_mock.fake.locales import get_value_pool, is_english

_MAX_LABEL_CHARS = 80
_WORD = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+")
_QUALIFIER = re.compile(r"(?i)[ _](?:of|for|in|to|that|which|per|from|with)[ _]|[,.(]")


class NumberRange(Struct, frozen=True):
    low: float
    high: float
    decimals: int = 0


def _make_faker_generator(method_name: str) -> StringGenerator:
    return lambda context: context.rng.choice(get_value_pool(context.locale, method_name))


def _make_person_generator(method_name: str) -> StringGenerator:
    return lambda context: string_formats.get_person_attribute(context, method_name)


def _make_choice_generator(*choices: str) -> StringGenerator:
    return lambda context: context.rng.choice(choices)


def _make_localized_generator(choices: tuple[str, ...], fallback_method: str) -> StringGenerator:
    return lambda context: context.rng.choice(
        choices if is_english(context.locale) else get_value_pool(context.locale, fallback_method)
    )


def _generate_code(context: GenerationContext) -> str:
    prefix = "".join(context.rng.choices("ABCDEFGHJKLMNPRSTUVWXYZ", k=3))
    return f"{prefix}-{context.rng.randint(1000, 9999)}"


def _generate_iban(context: GenerationContext) -> str:
    """Return a German IBAN with valid check digits and an unassigned bank code."""
    account = f"{context.rng.randrange(10**10):018}"
    return f"DE{98 - int(account + '131400') % 97:02}{account}"


def _generate_name(context: GenerationContext) -> str:
    """Return a name for the entity that `context.parent_name` implies, or else for a person."""
    generator = _look_up_label(_ENTITY_GENERATORS, context.parent_name) or string_formats.generate_full_name
    return generator(context)


def _expand_keys[T](table: dict[str, T]) -> dict[str, T]:
    """Return `table` with one entry for each word of its space-separated keys."""
    return {key: value for keys, value in table.items() for key in keys.split()}


generate_word = _make_localized_generator(sentences.NOUNS, "word")
generate_sentence = _make_localized_generator(sentences.BODY_SENTENCES, "sentence")
_generate_title = _make_localized_generator(sentences.TITLES, "sentence")

#: Generators for a field with one of these names, and for the `name` of an object with one of them.
_ENTITY_GENERATORS = _expand_keys(
    {
        "city town location place destination origin capital hometown": _make_faker_generator("city"),
        "country nation nationality": _make_faker_generator("country"),
        "state province region county": _make_faker_generator("administrative_unit"),
        "street addressline": _make_faker_generator("street_address"),
        "company organization organisation org employer brand vendor": _make_faker_generator("company"),
        "supplier publisher manufacturer business store shop": _make_faker_generator("company"),
        "hotel restaurant merchant": _make_faker_generator("company"),
        "product item lineitem": _make_localized_generator(sentences.PRODUCTS, "word"),
        "title headline subject heading event project task book movie article meeting course": _generate_title,
        "tag category keyword topic label type kind genre skill interest department team group": generate_word,
        "file filename path filepath directory folder": string_formats.generate_path,
        "color colour": _make_faker_generator("color_name"),
        "job jobtitle occupation profession position role": _make_faker_generator("job"),
    }
)
_STRING_GENERATORS: dict[str, StringGenerator] = _ENTITY_GENERATORS | _expand_keys(
    {
        "name": _generate_name,
        "fullname displayname person people author customer": string_formats.generate_full_name,
        "user owner assignee contact participant attendee member": string_formats.generate_full_name,
        "employee manager sender recipient guest speaker": string_formats.generate_full_name,
        "createdby updatedby": string_formats.generate_full_name,
        "firstname givenname forename middlename": _make_person_generator("first_name"),
        "lastname surname familyname": _make_person_generator("last_name"),
        "username login handle nickname": string_formats.generate_username,
        "email mail emailaddress cc bcc": string_formats.generate_email,
        "phone phonenumber telephone tel mobile fax": _make_faker_generator("phone_number"),
        "address": _make_faker_generator("address"),
        "zip zipcode postcode postalcode": _make_faker_generator("postcode"),
        "countrycode": lambda context: context.locale.partition("_")[2] or "US",
        "iban": _generate_iban,
        "url uri link website homepage href endpoint image avatar photo thumbnail": string_formats.generate_url,
        "domain host hostname": FORMAT_GENERATORS["hostname"],
        "ip ipaddress": string_formats.generate_ipv4,
        "date day birthday birthdate dob deadline due checkin checkout": string_formats.generate_date,
        "at datetime timestamp created updated modified": string_formats.generate_datetime,
        "time": string_formats.generate_time,
        "timezone tz": string_formats.generate_time_zone,
        "id uuid guid identifier": string_formats.generate_uuid,
        "code sku reference ref number serial": _generate_code,
        "token hash key secret password": lambda context: f"{context.rng.getrandbits(96):024x}",
        "slug": lambda context: (
            f"{string_formats.generate_noun(context)}-{string_formats.generate_noun(context)}"
        ),
        "version": lambda context: ".".join(str(context.rng.randint(0, 9)) for _ in range(3)),
        "currency currencycode": _make_choice_generator("USD", "EUR", "GBP", "JPY", "CAD"),
        "language lang languagecode": lambda context: context.locale.partition("_")[0],
        "locale": lambda context: context.locale.replace("_", "-"),
        "status": _make_choice_generator("active", "pending", "completed"),
        "priority severity level difficulty": _make_choice_generator("low", "medium", "high"),
        "sentiment": _make_choice_generator("positive", "neutral", "negative"),
        "gender": _make_choice_generator("female", "male", "non-binary"),
        "unit": _make_choice_generator("kg", "cm", "ml", "pcs"),
        "weather condition forecast": _make_choice_generator("sunny", "cloudy", "light rain", "windy"),
        # A client may execute the command, so it must have no side effects.
        "command cmd script": lambda context: f"echo {string_formats.generate_noun(context)}",
        "query q search searchterm question prompt": lambda context: (
            context.topic or _generate_title(context)
        ),
        "description summary text content body message comment note answer reason reasoning": generate_sentence,
        "explanation detail bio review feedback response result output step instruction thought": generate_sentence,
        "rationale analysis overview quote point fact suggestion recommendation joke punchline": generate_sentence,
    }
)
_NUMBER_RANGES = _expand_keys(
    {
        "age": NumberRange(18, 80),
        "price cost amount total subtotal fee balance budget": NumberRange(5, 500, 2),
        "salary income revenue": NumberRange(30_000, 150_000),
        "quantity qty count limit size page num guest day night serving": NumberRange(1, 10),
        "year": NumberRange(1990, 2025),
        "month hour": NumberRange(1, 12),
        "minute second duration timeout": NumberRange(5, 59),
        "rating star priority level rank": NumberRange(1, 5, 1),
        "confidence probability score ratio similarity threshold": NumberRange(0.5, 1, 2),
        "percent percentage pct humidity progress discount tax": NumberRange(5, 95, 1),
        "lat latitude": NumberRange(-60, 70, 4),
        "lon lng longitude": NumberRange(-180, 180, 4),
        "temperature temp celsius": NumberRange(-5, 35, 1),
        "weight height width length distance": NumberRange(1, 200, 1),
        "population": NumberRange(10_000, 5_000_000),
        "id number": NumberRange(1000, 99_999),
        "zip zipcode postcode postalcode": NumberRange(10_000, 99_999),
        "port": NumberRange(1024, 65_535),
        "statuscode": NumberRange(200, 200),
        "at timestamp created updated epoch": NumberRange(1_735_689_600, 1_767_225_600),
    }
)
_NULL_PREFERRED_NAMES = frozenset(("error", "errormessage", "refusal", "deleted", "deletedat"))


def infer_string_generator(context: GenerationContext, nodes: list[SchemaNode]) -> StringGenerator | None:
    for label in _iter_labels(context, nodes):
        generator = _look_up_label(_STRING_GENERATORS, label)
        if generator is _generate_name:
            # A label such as `company_name` specifies the entity.
            return _look_up_label(_ENTITY_GENERATORS, label) or generator
        if generator:
            return generator
    return None


def infer_number_range(context: GenerationContext, nodes: list[SchemaNode]) -> NumberRange | None:
    return next(
        filter(None, (_look_up_label(_NUMBER_RANGES, label) for label in _iter_labels(context, nodes))), None
    )


def is_numeric_name(name: str) -> bool:
    """Return whether a field `name` of unknown type holds a number."""
    return (
        _look_up_label(_NUMBER_RANGES, name) is not None and _look_up_label(_STRING_GENERATORS, name) is None
    )


def is_null_preferred(name: str) -> bool:
    """Return whether a non-null value in the field `name` would signal a failure to the client."""
    return bool(name) and "".join(_split_words(name[:_MAX_LABEL_CHARS])) in _NULL_PREFERRED_NAMES


def _iter_labels(context: GenerationContext, nodes: list[SchemaNode]) -> Iterator[str]:
    yield context.field_name
    for keyword in ("title", "description"):
        for node in nodes:
            label = node.annotations.get(keyword)
            if isinstance(label, str):
                yield label


def _look_up_label[T](table: dict[str, T], label: str) -> T | None:
    for key in _get_lookup_keys(label[:_MAX_LABEL_CHARS]):
        if key in table:
            return table[key]
    return None


@lru_cache(maxsize=4096)
def _split_words(label: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _WORD.findall(label))


@lru_cache(maxsize=4096)
def _get_lookup_keys(label: str) -> tuple[str, ...]:
    """Return the table keys for `label`, in order of preference.

    The head noun of an English phrase is its last word before any qualifier such as "of".
    """
    keys: list[str] = []
    for phrase in _QUALIFIER.split(label):
        words = _split_words(phrase)
        for index in reversed(range(len(words))):
            for key in ("".join(words[max(index - 1, 0) : index + 1]), words[index]):
                keys += (key, re.sub("ies$", "y", key), key.removesuffix("s"), re.sub("ses$", "s", key))
    return tuple(dict.fromkeys(keys))
