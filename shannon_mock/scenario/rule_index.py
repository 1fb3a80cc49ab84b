"""An index that narrows a list of rules to the candidates for a request, in one pass over its text."""

from collections import defaultdict
from collections.abc import Sequence
from operator import itemgetter

from ahocorasick_rs import AhoCorasick

from shannon_mock.scenario.conditions import DigestCondition
from shannon_mock.scenario.matchers import MatchContext, Matcher, TextCondition
lazy from shannon_mock.scenario.digests import compute_digest

# Text is searched one window at a time, which bounds the size of the list of matches.
_WINDOW_CHARS = 65536
# The digests that differ between most rules. Rules tend to share the other parts.
_INDEXED_DIGEST_PARTS = ("messages", "last_turn")
_get_literal_index = itemgetter(0)


class _FieldIndex:
    """The rules that require a literal in one match field."""

    def __init__(self, rules_by_literal: dict[str, list[int]]) -> None:
        self._find_matches = AhoCorasick(list(rules_by_literal)).find_matches_as_indexes
        self._rule_indexes = list(rules_by_literal.values())
        self._overlap_chars = max(map(len, rules_by_literal))

    def add_candidates(self, candidates: set[int], text: str) -> None:
        """Add to `candidates` the index of each rule whose literal occurs in `text`."""
        for start in range(0, len(text), _WINDOW_CHARS):
            window = text[start : start + _WINDOW_CHARS + self._overlap_chars]
            matches = self._find_matches(window, overlapping=True)
            for literal_index in set(map(_get_literal_index, matches)):
                candidates.update(self._rule_indexes[literal_index])


class RuleIndex:
    def __init__(self, matchers: Sequence[Matcher]) -> None:
        self._unindexed_rules: list[int] = []
        self._rules_by_digest: dict[str, dict[str, list[int]]] = {}
        self._rule_count = len(matchers)
        rules_by_key: defaultdict[str, defaultdict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for index, matcher in enumerate(matchers):
            condition = _select_indexed_condition(matcher)
            if condition is None or _select_indexed_digest(matcher):
                self._add_without_literal(matcher, index)
            else:
                rules_by_key[condition.key][condition.required_literal].append(index)
        self._field_indexes = {key: _FieldIndex(rules) for key, rules in rules_by_key.items()}

    def add_matcher(self, matcher: Matcher) -> None:
        """Append `matcher` in constant time. Its digest is indexed, but not its text."""
        self._add_without_literal(matcher, self._rule_count)
        self._rule_count += 1

    def _add_without_literal(self, matcher: Matcher, index: int) -> None:
        condition = _select_indexed_digest(matcher)
        if condition is None:
            self._unindexed_rules.append(index)
        else:
            self._rules_by_digest.setdefault(condition.part, {}).setdefault(condition.digest, []).append(
                index
            )

    def find_candidates(self, context: MatchContext) -> list[int]:
        """Return the sorted indexes of the rules that may match `context`."""
        candidates = set(self._unindexed_rules)
        for key, field_index in self._field_indexes.items():
            field_index.add_candidates(candidates, context.get_field(key).normalized_text)
        # A copy, because this may run in a thread while a recording grows.
        for part, rules in list(self._rules_by_digest.items()):
            candidates.update(rules.get(compute_digest(context.conversation, part), ()))
        return sorted(candidates)


def _select_indexed_digest(matcher: Matcher) -> DigestCondition | None:
    for condition in matcher.conditions:
        if isinstance(condition, DigestCondition) and condition.part in _INDEXED_DIGEST_PARTS:
            return condition
    return None


def _select_indexed_condition(matcher: Matcher) -> TextCondition | None:
    """Return the most selective condition of `matcher` that has a required literal."""
    conditions = [
        condition
        for condition in matcher.conditions
        if isinstance(condition, TextCondition) and condition.required_literal
    ]
    # Rules tend to share their system text and differ in their user text.
    return max(
        conditions,
        key=lambda condition: (condition.key == "user", len(condition.required_literal)),
        default=None,
    )
