"""Validators for account limits and API errors, shared by scenarios, the config file and the control API."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any

from shannon_mock.parsing.nodes import Node
from shannon_mock.parsing.scalars import NAME, TEXT, integer_in_range, number_in_range
from shannon_mock.parsing.validators import Validator, nullable, object_of
from shannon_mock.provider.limits import UNLIMITED, AccountLimits
from shannon_mock.provider.models import UNITS_PER_USD


def _make_limit_validator(
    minimum: int, convert: Callable[[Decimal], int] = int, *, is_integer: bool = True
) -> Validator[float]:
    """Return a validator for `unlimited`, or for a number that it passes to `convert`."""
    number = number_in_range(minimum, 10**12, is_integer=is_integer, message_suffix=", or unlimited")

    def read(node: Node) -> float:
        is_unlimited = isinstance(node.value, str) and node.value.lower() == "unlimited"
        return UNLIMITED if is_unlimited else convert(number.read(node))

    return Validator({"anyOf": [number.schema, {"const": "unlimited"}]}, read)


_USD_AMOUNT = _make_limit_validator(0, lambda usd: round(usd * UNITS_PER_USD), is_integer=False)

ACCOUNT_LIMIT_FIELDS = {
    "quota": _USD_AMOUNT.with_description("USD a day, spent first."),
    "credit": _USD_AMOUNT.with_description("USD, spent after the quota."),
    "flood_limit": _make_limit_validator(0).with_description("Requests a minute."),
    "parallel": _make_limit_validator(1).with_description("Requests served at once; the rest queue."),
}


def build_account_limits(fields: dict[str, Any]) -> AccountLimits:
    """Return the limits in `fields`. If it has only one of `quota` and `credit`, the other is 0."""
    limits = {key: fields[key] for key in ACCOUNT_LIMIT_FIELDS if key in fields}
    if "quota" in limits or "credit" in limits:
        limits = {"quota": 0, "credit": 0, **limits}
    return AccountLimits(**limits)


ACCOUNT_LIMITS = object_of(ACCOUNT_LIMIT_FIELDS).map(build_account_limits)

STATUS = integer_in_range(200, 599)
ERROR_FIELDS: dict[str, Validator[Any]] = {
    "status": STATUS,
    "type": NAME,
    "message": TEXT,
    "code": nullable(NAME),
}
