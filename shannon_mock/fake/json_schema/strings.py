"""Generates strings for a schema's format, length bounds and patterns, guided by the field name."""

from collections.abc import Iterator
from itertools import islice

from shannon_mock.fake.json_schema import field_heuristics, string_formats
from shannon_mock.fake.json_schema.context import DetailLevel, GenerationContext
from shannon_mock.fake.json_schema.limits import MAX_CHARS, StepBudget, UnsatisfiedConstraintError
from shannon_mock.fake.json_schema.nodes import SchemaNode

_MAX_SAMPLES = 150
_MAX_EXTRA_LENGTH = 12
_MAX_SPLICES = 40


def iter_string_candidates(
    nodes: list[SchemaNode], context: GenerationContext, step_budget: StepBudget
) -> Iterator[str]:
    """Yield unvalidated candidates for `nodes`, in order of preference."""
    minimum, maximum, format_name = 0, MAX_CHARS, ""
    for node in nodes:
        minimum = max(minimum, node.constraints.get("minLength", 0))
        maximum = min(maximum, node.constraints.get("maxLength", maximum))
        if minimum > MAX_CHARS:
            raise UnsatisfiedConstraintError(
                "minLength", node.path, f"exceeds the limit of {MAX_CHARS:,} faked characters"
            )
        if minimum > maximum:
            raise UnsatisfiedConstraintError("minLength", node.path, "is greater than `maxLength`")
        for name in (node.annotations.get("contentEncoding"), node.constraints.get("format")):
            if isinstance(name, str) and name in string_formats.FORMAT_GENERATORS:
                format_name = name
    pattern_nodes = [node for node in nodes if "pattern" in node.constraints]
    if format_name:
        preferred = string_formats.FORMAT_GENERATORS[format_name](context)
        yield preferred
        yield from string_formats.iter_values_with_length(
            format_name, context, min(max(minimum, len(preferred)), maximum)
        )
    else:
        preferred = _resize_text(_generate_preferred_text(nodes, context), context, minimum, maximum)
        yield preferred
    if pattern_nodes:
        yield from _iter_variants(preferred)
        if not format_name:
            yield from _iter_datetime_candidates(context)
        for attempt in range(_MAX_SAMPLES):
            fragments = _sample_patterns(
                pattern_nodes, context, step_budget, minimum=minimum, maximum=maximum, attempt=attempt
            )
            sample = "".join(fragments)
            yield sample
            missing_chars = minimum - len(sample)
            if missing_chars > 0:
                padding = _resize_text(preferred, context, missing_chars, missing_chars)
                for index in (len(fragments), 1, 0):
                    yield "".join([*fragments[:index], padding, *fragments[index:]])
            if format_name and attempt < 8:
                yield from _iter_splices(preferred, sample)


def _generate_preferred_text(nodes: list[SchemaNode], context: GenerationContext) -> str:
    if context.retry_count % 4 == 3:
        length = context.choose_index(24)
        return "".join(context.rng.choices("abcdefghijklmnopqrstuvwxyzABCXYZ0123456789", k=length))
    if context.detail is DetailLevel.MINIMAL and not context.retry_count:
        return ""
    generator = field_heuristics.infer_string_generator(context, nodes)
    if generator:
        return generator(context)
    number_range = field_heuristics.infer_number_range(context, nodes)
    if number_range:
        return f"{context.rng.uniform(number_range.low, number_range.high):.{number_range.decimals}f}"
    return field_heuristics.generate_word(context)


def _resize_text(text: str, context: GenerationContext, minimum: int, maximum: int) -> str:
    """Pad or truncate `text` to between `minimum` and `maximum` characters."""
    fragments = [text] if text else []
    length = len(text)
    while length < minimum:
        fragments.append(field_heuristics.generate_sentence(context))
        length += len(fragments[-1]) + (len(fragments) > 1)
    text = " ".join(fragments)
    if context.detail is DetailLevel.MINIMAL and not context.retry_count:
        maximum = minimum
    if len(text) <= maximum:
        return text
    whole_words = text[: maximum + 1].rpartition(" ")[0].rstrip(",")
    if len(whole_words) >= max(minimum, 1):
        return whole_words
    return text[: maximum - 1] + "." if text[:maximum].endswith(" ") else text[:maximum]


def _iter_variants(text: str) -> Iterator[str]:
    yield from (text.lower(), text.upper(), text.capitalize())
    yield from (text.removesuffix("Z"), text.replace("Z", ".000Z"))
    words = "".join(char if char.isalnum() else " " for char in text[:200].lower()).split()
    yield from (separator.join(words) for separator in ("-", "_", "") if words)
    digits = "".join(filter(str.isdigit, text[:200]))
    if digits:
        yield digits


def _iter_datetime_candidates(context: GenerationContext) -> Iterator[str]:
    """Yield plausible dates and times. Sampling a date pattern would give years such as 9532."""
    date_text, time_text = string_formats.generate_date(context), string_formats.generate_time(context)
    yield from (date_text, time_text, time_text[:5])
    yield from (f"{date_text}T{time_text}{suffix}" for suffix in ("Z", "", ".000Z"))


def _sample_patterns(
    pattern_nodes: list[SchemaNode],
    context: GenerationContext,
    step_budget: StepBudget,
    *,
    minimum: int,
    maximum: int,
    attempt: int,
) -> list[str]:
    """Return a sample of one pattern or, since each may match a different substring, of every pattern."""
    rng = context.rng
    selected_nodes = rng.sample(pattern_nodes, len(pattern_nodes) if attempt % 3 else 1)
    fragments = []
    for node in selected_nodes:
        pattern = node.constraints["pattern"]
        min_length = max(pattern.tree.min_length, minimum // len(selected_nodes))
        max_length = max(
            min_length,
            min(pattern.tree.max_length, maximum // len(selected_nodes), min_length + _MAX_EXTRA_LENGTH),
        )
        if context.detail is DetailLevel.MINIMAL and not attempt and not context.retry_count:
            length = min_length
        else:
            lower_bound = min_length if attempt else (min_length + int(max_length) + 1) // 2
            length = rng.randint(lower_bound, int(max_length))
        text, steps = pattern.sample(rng, length, mix_character_groups=attempt > 3 and attempt % 4 > 0)
        step_budget.consume_steps(steps + len(text) // 16, "pattern", node.path)
        fragments.append(text)
    return fragments


def _iter_splices(preferred: str, sample: str) -> Iterator[str]:
    """Yield `preferred` with its prefix or suffix replaced by `sample`, such as an email's domain."""
    split_offsets = (
        offset + side for offset, char in enumerate(preferred) if not char.isalnum() for side in (0, 1)
    )
    for offset in (0, len(preferred), *islice(split_offsets, _MAX_SPLICES)):
        yield from (preferred[:offset] + sample, sample + preferred[offset:])
