"""The syntax tree of a regular expression. Each node generates matching text near a target length."""

from collections.abc import Callable
from math import ceil, inf
from random import Random
from typing import override

from shannon_mock.fake.json_schema.limits import MAX_CHARS, MAX_STEPS


class Sampler:
    """The state of one sample."""

    def __init__(
        self, rng: Random, mix_character_groups: bool, get_character_groups: Callable[[str], tuple[str, ...]]
    ) -> None:
        self.rng = rng
        #: Use every character group, as a password pattern needs, rather than only the readable ones.
        self.mix_character_groups = mix_character_groups
        self.get_character_groups = get_character_groups
        self.captures: dict[RegexNode, str] = {}
        self.steps = 0


class RegexNode:
    min_length: int = 0
    max_length: float = 0
    #: The node count with counted repetitions unrolled.
    expanded_size: int = 1

    def sample(self, sampler: Sampler, length: int) -> str:
        sampler.steps += 1
        if sampler.steps > MAX_STEPS:
            return ""
        return self.generate_text(sampler, int(min(max(length, self.min_length), self.max_length)))

    def generate_text(self, sampler: Sampler, length: int) -> str:
        raise NotImplementedError


class CharacterSet(RegexNode):
    """One character: a literal, an escape or a class."""

    min_length = max_length = 1

    def __init__(self, source: str) -> None:
        self.source = source

    @override
    def generate_text(self, sampler: Sampler, length: int) -> str:
        if len(self.source) == 1 and self.source != ".":
            return self.source * length
        groups, rng = sampler.get_character_groups(self.source), sampler.rng
        if not groups:
            return ""
        if sampler.mix_character_groups:
            sampler.steps += length // 4
            return "".join([rng.choice(group) for group in rng.choices(groups, k=length)])
        alphabet = "".join(groups[:2]) if groups[0].isalpha() else groups[0]
        return "".join(rng.choices(alphabet, k=length))


class Concatenation(RegexNode):
    def __init__(self, children: list[RegexNode]) -> None:
        self.children = children
        self.min_length = min(sum(child.min_length for child in children), MAX_CHARS + 1)
        self.max_length = sum(child.max_length for child in children)
        self.expanded_size = sum(child.expanded_size for child in children)

    @override
    def generate_text(self, sampler: Sampler, length: int) -> str:
        remaining_chars = length - self.min_length
        extra_capacities = [
            int(min(child.max_length - child.min_length, remaining_chars)) for child in self.children
        ]
        later_capacity = sum(extra_capacities)
        fragments = []
        for child, capacity in zip(self.children, extra_capacities, strict=True):
            later_capacity -= capacity
            max_extra = max(0, min(capacity, remaining_chars))
            min_extra = min(max_extra, max(0, remaining_chars - later_capacity))
            extra = sampler.rng.randint(min_extra, max_extra) if max_extra else 0
            fragments.append(child.sample(sampler, child.min_length + extra))
            remaining_chars -= len(fragments[-1]) - child.min_length
        return "".join(fragments)


class Alternation(RegexNode):
    """Alternative branches. Every group is parsed as one, so it is also the target of a backreference."""

    def __init__(self, branches: list[RegexNode]) -> None:
        self.branches = branches
        self.min_length = min(branch.min_length for branch in branches)
        self.max_length = max(branch.max_length for branch in branches)
        self.expanded_size = 1 + sum(branch.expanded_size for branch in branches)

    @override
    def generate_text(self, sampler: Sampler, length: int) -> str:
        sampler.steps += len(self.branches) // 16
        candidates = [branch for branch in self.branches if branch.min_length <= length <= branch.max_length]
        text = sampler.rng.choice(candidates or self.branches).sample(sampler, length)
        sampler.captures[self] = text
        return text


class Repetition(RegexNode):
    def __init__(self, child: RegexNode, minimum: int, maximum: float) -> None:
        if minimum > maximum:
            raise ValueError(f"the quantifier's minimum {minimum} is greater than its maximum {maximum}")
        self.child, self.minimum, self.maximum = child, minimum, maximum
        self.min_length = min(child.min_length * minimum, MAX_CHARS + 1)
        self.max_length = child.max_length * maximum if child.max_length and maximum else 0
        if self.max_length > MAX_CHARS:
            self.max_length = inf
        self.expanded_size = min(child.expanded_size * (minimum + 1), MAX_CHARS)

    @override
    def generate_text(self, sampler: Sampler, length: int) -> str:
        child = self.child
        if not length:
            return ""
        if isinstance(child, CharacterSet):
            return child.generate_text(sampler, length)
        min_repeats = max(self.minimum, ceil(length / child.max_length), 1)
        max_repeats = int(min(self.maximum, length // max(child.min_length, 1), min_repeats + 3))
        fragments = []
        repeat_count = sampler.rng.randint(min_repeats, max(min_repeats, max_repeats))
        for remaining_repeats in range(repeat_count, 0, -1):
            fragments.append(child.sample(sampler, length // remaining_repeats))
            length -= len(fragments[-1])
        return "".join(fragments)


class Backreference(RegexNode):
    def __init__(self, group: RegexNode) -> None:
        self.group = group
        self.min_length = group.min_length
        self.max_length = group.max_length
        self.expanded_size = group.expanded_size

    @override
    def generate_text(self, sampler: Sampler, length: int) -> str:
        text = sampler.captures.get(self.group, "")
        sampler.steps += len(text) // 4
        return text
