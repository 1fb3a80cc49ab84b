"""Generates numbers within a schema's bounds, close to the range that the field name suggests."""

import sys
from collections.abc import Iterator
from fractions import Fraction
from math import ceil, floor, gcd, inf, lcm

from shannon_mock.fake.json_schema.context import DetailLevel, GenerationContext
from shannon_mock.fake.json_schema.field_heuristics import NumberRange, infer_number_range
from shannon_mock.fake.json_schema.nodes import SchemaNode
from shannon_mock.fake.json_schema.validation import to_fraction

_DEFAULT_RANGE = NumberRange(1, 100, 2)
_MAX_MULTIPLE_CANDIDATES = 40
_MAX_FLOAT = int(sys.float_info.max)


def iter_number_candidates(
    nodes: list[SchemaNode], context: GenerationContext, *, is_integer: bool
) -> Iterator[float]:
    """Yield unvalidated candidates for `nodes`, in order of preference."""
    low = max(_collect_numeric_constraints(nodes, "minimum", "exclusiveMinimum"), default=-inf)
    high = min(_collect_numeric_constraints(nodes, "maximum", "exclusiveMaximum"), default=inf)
    preferred = _clamp_range(infer_number_range(context, nodes) or _DEFAULT_RANGE, low, high)
    target = _choose_target(preferred, context, low, high)
    divisors = _collect_numeric_constraints(nodes, "multipleOf")
    if not divisors:
        rounded = round(target) if is_integer or not preferred.decimals else round(target, preferred.decimals)
        if not is_integer and context.retry_count % 4 == 2:
            yield target + 0.5
        yield rounded
    if divisors or is_integer:
        yield from _iter_multiples([*divisors, 1] if is_integer else divisors, target, low, high)
    else:
        yield from (target, preferred.low / 2 + preferred.high / 2, preferred.low, preferred.high)


def _collect_numeric_constraints(nodes: list[SchemaNode], *keywords: str) -> list[float]:
    return [
        node.constraints[keyword] for node in nodes for keyword in keywords if keyword in node.constraints
    ]


def _clamp_range(preferred: NumberRange, low: float, high: float) -> NumberRange:
    """Return `preferred`, narrowed or shifted to lie between `low` and `high`."""
    if max(low, preferred.low) < min(high, preferred.high) and high - low > preferred.high - preferred.low:
        return NumberRange(max(low, preferred.low), min(high, preferred.high), preferred.decimals)
    if low <= preferred.low == preferred.high <= high:
        return preferred
    if low > preferred.low:
        return NumberRange(low, min(high, low + max(100, abs(low) // 2), _MAX_FLOAT), preferred.decimals)
    return NumberRange(max(low, high - max(100, abs(high) // 2), -_MAX_FLOAT), high, preferred.decimals)


def _choose_target(preferred: NumberRange, context: GenerationContext, low: float, high: float) -> float:
    if context.retry_count % 2:
        # Count up from the lower bound, which reaches every value of a small range.
        start = low if low > -1e9 else min(0, preferred.low)
        return min(high, start + context.retry_count // 2)
    if context.retry_count:
        margin = 10 ** context.rng.randint(0, 6)
        preferred = NumberRange(max(low, preferred.low - margin), min(high, preferred.high + margin))
    elif context.detail is DetailLevel.MINIMAL:
        nearest = min(max(0, low), high)
        return int(nearest) if nearest % 1 == 0 else nearest
    ratio = context.rng.random()
    return min(max(preferred.low * (1 - ratio) + preferred.high * ratio, preferred.low), preferred.high)


def _iter_multiples(divisors: list[float], target: float, low: float, high: float) -> Iterator[float]:
    common_multiple = to_fraction(divisors[0])
    for divisor in map(to_fraction, divisors[1:]):
        common_multiple = Fraction(
            lcm(common_multiple.numerator, divisor.numerator),
            gcd(common_multiple.denominator, divisor.denominator),
        )
        if common_multiple > _MAX_FLOAT:
            break
    min_factor = ceil(to_fraction(max(low, -_MAX_FLOAT)) / common_multiple)
    max_factor = floor(to_fraction(min(high, _MAX_FLOAT)) / common_multiple)
    start = min(max(round(to_fraction(target) / common_multiple), min_factor), max_factor)
    inexact_values = []
    for offset in range(_MAX_MULTIPLE_CANDIDATES):
        factor = start + (offset + 1) // 2 * (1 if offset % 2 else -1)
        if min_factor <= factor <= max_factor:
            multiple = factor * common_multiple
            value = int(multiple) if multiple.denominator == 1 else float(multiple)
            # Many validators divide floats, and so reject 0.07 as a multiple of 0.01.
            if all(isinstance(divisor, int) or value / divisor % 1 == 0 for divisor in divisors):
                yield value
            else:
                inexact_values.append(value)
    yield from inexact_values
    # Always yield a candidate, so that its validation error names the unsatisfiable keyword.
    yield round(target) if 1 in divisors else target
