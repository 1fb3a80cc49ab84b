"""Generates and checks strings for each `format`. Hosts and addresses are reserved for documentation."""

import re
import unicodedata
from base64 import b64encode, urlsafe_b64encode
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from ipaddress import IPv4Address, IPv6Address
from uuid import UUID

from shannon_mock.fake.json_schema.context import GenerationContext
from shannon_mock.fake.locales import get_value_pool
from shannon_mock.fake.sentences import NOUNS

type StringGenerator = Callable[[GenerationContext], str]

_DOMAINS = ("example.com", "example.org", "example.net")
_FAMILY_NAME_FIRST_SEPARATORS = {"ja": " ", "hu": " ", "vi": " ", "ko": "", "zh": ""}
_END_DATE_NAME = re.compile(r"(?i)end|until|due|deadline|expir|updat|modif|check_?out|return|finish|clos")
_BIRTH_DATE_NAME = re.compile(r"(?i)birth|born|dob")


def generate_noun(context: GenerationContext) -> str:
    return context.rng.choice(NOUNS)


def get_person_attribute(context: GenerationContext, method_name: str) -> str:
    values = get_value_pool(context.locale, method_name)
    return values[context.person_seed % len(values)]


def generate_full_name(context: GenerationContext) -> str:
    given_name, family_name = (
        get_person_attribute(context, "first_name"),
        get_person_attribute(context, "last_name"),
    )
    separator = _FAMILY_NAME_FIRST_SEPARATORS.get(context.locale[:2])
    return f"{given_name} {family_name}" if separator is None else family_name + separator + given_name


def generate_username(context: GenerationContext) -> str:
    names = [get_person_attribute(context, "first_name"), get_person_attribute(context, "last_name")]
    ascii_names = [re.sub("[^a-z]", "", unicodedata.normalize("NFKD", name.casefold())) for name in names]
    return ".".join(ascii_names) if all(ascii_names) else f"user{context.person_seed % 10_000}"


def generate_domain(context: GenerationContext) -> str:
    return context.rng.choice(_DOMAINS)


def generate_email(context: GenerationContext) -> str:
    return f"{generate_username(context)}{context.retry_count or ''}@{generate_domain(context)}"


def generate_url(context: GenerationContext) -> str:
    return f"https://{generate_domain(context)}/{generate_noun(context)}/{context.rng.randint(1, 9999)}"


def generate_date(context: GenerationContext) -> str:
    """Return a date in a fixed year range, chosen by field name so that an end date follows a start date."""
    name = context.field_name[:80]
    if _BIRTH_DATE_NAME.search(name):
        first_year, year_count = 1960, 45
    elif _END_DATE_NAME.search(name):
        first_year, year_count = 2026, 1
    else:
        first_year, year_count = 2025, 1
    return str(
        date(first_year, 1, 1) + timedelta(context.rng.randrange(365 * year_count + context.retry_count))
    )


def generate_time(context: GenerationContext) -> str:
    return f"{context.rng.randint(7, 20):02}:{context.rng.randrange(0, 60, 5):02}:00"


def generate_datetime(context: GenerationContext) -> str:
    return f"{generate_date(context)}T{generate_time(context)}Z"


def generate_time_zone(context: GenerationContext) -> str:
    return context.rng.choice(("Europe/Madrid", "America/New_York", "Asia/Tokyo", "UTC"))


def generate_uuid(context: GenerationContext, version: int = 4) -> str:
    text = str(UUID(int=context.rng.getrandbits(128), version=4))
    return f"{text[:14]}{version}{text[15:]}"


def generate_ipv4(context: GenerationContext) -> str:
    return f"{context.rng.choice(('192.0.2', '198.51.100', '203.0.113'))}.{context.rng.randint(1, 254)}"


def generate_ipv6(context: GenerationContext) -> str:
    return f"2001:db8::{context.rng.randint(1, 0xFFFF):x}"


def generate_path(context: GenerationContext) -> str:
    return f"example/{generate_noun(context)}-{context.rng.randint(1, 99)}.txt"


def _generate_jwt(context: GenerationContext) -> str:
    parts = (b'{"alg":"HS256","typ":"JWT"}', b'{"sub":"%d"}' % context.person_seed, context.rng.randbytes(32))
    return ".".join(urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


def _make_uuid_generator(version: int) -> StringGenerator:
    return lambda context: generate_uuid(context, version)


_GENERATOR_GROUPS: dict[str, StringGenerator] = {
    "email idn-email": generate_email,
    "name-email": lambda context: (
        f"{generate_username(context).replace('.', ' ').title()} <{generate_email(context)}>"
    ),
    "uri url iri uri-reference iri-reference uri-template": generate_url,
    "multi-host-uri": lambda context: f"postgresql://db.{generate_domain(context)}/{generate_noun(context)}",
    "hostname idn-hostname": lambda context: (
        f"{generate_noun(context)}{context.retry_count or ''}.{generate_domain(context)}"
    ),
    "date": generate_date,
    "date-time": generate_datetime,
    "time": lambda context: generate_time(context) + "Z",
    "duration time-delta": lambda context: f"PT{context.rng.randint(1, 12)}H{context.rng.randint(1, 59)}M",
    "uuid guid": generate_uuid,
    **{f"uuid{version}": _make_uuid_generator(version) for version in range(1, 9)},
    "ipv4 ip ipvanyaddress": generate_ipv4,
    "ipv6": generate_ipv6,
    "ipv4interface ipvanyinterface": lambda context: generate_ipv4(context) + "/24",
    "ipv4network ipvanynetwork cidrv4": lambda context: generate_ipv4(context) + "/32",
    "ipv6interface": lambda context: generate_ipv6(context) + "/64",
    "ipv6network cidrv6": lambda context: generate_ipv6(context) + "/128",
    "base64 byte base64url": lambda context: b64encode((generate_noun(context) * 3).encode()).decode(),
    "path file-path directory-path": generate_path,
    "json-pointer": lambda context: f"/{generate_noun(context)}/{context.retry_count}",
    "relative-json-pointer": lambda context: f"{context.retry_count}/{generate_noun(context)}",
    "json-string": lambda context: f'{{"topic":"{generate_noun(context)}"}}',
    "regex": lambda context: f"^{generate_noun(context)}",
    "decimal": lambda context: f"{context.rng.uniform(1, 500):.2f}",
    "fraction": lambda context: f"{context.rng.randint(1, 9)}/10",
    "int32 int64": lambda context: str(context.rng.randint(1, 9999)),
    "e164 phone": lambda context: f"+120255501{context.rng.randrange(100):02}",
    "color": lambda context: f"#{context.rng.getrandbits(24):06x}",
    "jwt": _generate_jwt,
    "zoneinfo timezone time-zone": generate_time_zone,
}
FORMAT_GENERATORS = {
    name: generator for names, generator in _GENERATOR_GROUPS.items() for name in names.split()
}


def iter_values_with_length(name: str, context: GenerationContext, length: int) -> Iterator[str]:
    """Yield values of the format `name` near `length`, for when the default violates a length bound."""
    affixes = {"email": ("", "@example.com"), "uri": ("https://example.com/", ""), "hostname": ("", ".test")}
    if name in affixes:
        prefix, suffix = affixes[name]
        fill_length = max(length - len(prefix + suffix), name != "uri")
        yield prefix + "".join(context.rng.choices("abcdefghijklmnopqrstuvwxyz", k=fill_length)) + suffix
    if name == "email":
        yield "a@b.test"


def _compile_matcher(source: str) -> Callable[[str], object]:
    return re.compile(source, re.ASCII).fullmatch


_TIME = r"(?:[01]\d|2[0-3]):[0-5]\d(?::[0-6]\d(?:\.\d+)?)?(?:[Zz]|[+-]\d\d:\d\d)?"
_is_date = _compile_matcher(r"\d{4}-\d\d-\d\d")
_is_datetime = _compile_matcher(r"\d{4}-\d\d-\d\d[Tt]" + _TIME)
_FORMAT_CHECKS: dict[str, Callable[[str], object]] = {
    "email": _compile_matcher(r"[^@\s.][^@\s]*@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+"),
    "uri": _compile_matcher(r"[A-Za-z][A-Za-z0-9+.-]*:[\w!#-/:;=?@\[\]~]*"),
    "hostname": _compile_matcher(r"[A-Za-z0-9][A-Za-z0-9-]{0,62}(?:\.[A-Za-z0-9-]{1,63})*\.?"),
    "uuid": _compile_matcher(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"),
    "date": lambda text: _is_date(text) and date.fromisoformat(text),
    "date-time": lambda text: _is_datetime(text) and date.fromisoformat(text[:10]),
    "time": _compile_matcher(_TIME),
    "duration": _compile_matcher(r"-?P(?:[\d.,]+[YMWD])*(?:T(?:[\d.,]+[HMS])+)?(?<!P)"),
    "ipv4": IPv4Address,
    "ipv6": IPv6Address,
}


#: `matches_format` accepts a local time, because a `pattern` beside the format may require one.
_RFC_3339_TIME = re.compile(r"\d\d:\d\d:[0-5]\d(?:\.\d+)?(?:Z|[+-](?:[01]\d|2[0-3]):[0-5]\d)\Z")


def is_usable_example(name: str, text: str) -> bool:
    """Return whether the example `text` passes the checks of the format `name` that `matches_format` omits."""
    return name not in ("date-time", "time") or _RFC_3339_TIME.search(text) is not None


def matches_format(name: str, text: str) -> bool:
    """Return whether `text` is valid for the format `name`. A format without a check accepts any text."""
    try:
        return name not in _FORMAT_CHECKS or bool(_FORMAT_CHECKS[name](text))
    except ValueError:
        return False
