"""Faker data, generated once into fixed pools. Choosing from a tuple is fast and thread-safe."""

from functools import cache
from threading import RLock

lazy from faker import Factory
lazy from faker.config import AVAILABLE_LOCALES

from shannon_mock.core.exceptions import MockError
from shannon_mock.core.text import format_suggestion, quote_user_text

DEFAULT_LOCALE = "en_US"
WORDS_PER_SENTENCE = 8

_POOL_SIZE = 200
#: Each MockServer has a thread, and Faker imports its providers lazily and shares their tables.
_FAKER_LOCK = RLock()
#: Faker warns whenever this locale is used, and substitutes fr_CA.
_DEPRECATED_LOCALE = "fr_QC"
#: Maps Faker providers to the methods that need them. Loading all providers is ten times slower.
_PROVIDERS = {
    "person": "first_name last_name",
    "person address": "city country postcode administrative_unit street_address address",
    "person address company": "company",
    "phone_number": "phone_number",
    "job": "job",
    "color": "color_name",
    "lorem": "word sentence",
}


def get_supported_locales() -> list[str]:
    """Return the sorted names of Faker's locales."""
    return sorted(set(AVAILABLE_LOCALES) - {_DEPRECATED_LOCALE})


def is_english(locale: str) -> bool:
    return locale.partition("_")[0] == "en"


@cache
def get_value_pool(locale: str, method_name: str) -> tuple[str, ...]:
    """Return values of the Faker method `method_name` in `locale`, identical in every process."""
    with _FAKER_LOCK:
        return _generate_value_pool(locale, method_name)


def _generate_value_pool(locale: str, method_name: str) -> tuple[str, ...]:
    if locale not in get_supported_locales():
        raise MockError(
            f"Unknown locale {quote_user_text(locale)}; {format_suggestion(locale, get_supported_locales())}"
        )
    providers = next(
        names for names, method_names in _PROVIDERS.items() if method_name in method_names.split()
    )
    faker = Factory.create(locale, [f"faker.providers.{name}" for name in providers.split()])
    faker.seed_instance(method_name)
    for provider in faker.get_providers():
        # The Italian cities come from a set, whose order differs from one process to the next.
        cities = getattr(provider, "cities", None)
        if isinstance(cities, list):
            vars(provider)["cities"] = sorted(cities)
    arguments = (WORDS_PER_SENTENCE, False) if method_name == "sentence" else ()
    try:
        values = [str(faker.format(method_name, *arguments)) for _ in range(_POOL_SIZE)]
    except AttributeError:
        # Not every locale has every method: some countries have no states.
        if method_name == "administrative_unit":
            return get_value_pool(locale, "city")
        return get_value_pool(DEFAULT_LOCALE, method_name)
    return tuple(", ".join(value.strip().splitlines()) for value in values)
