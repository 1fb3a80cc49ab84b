"""Selection of the reply to a request: from a rule, from a turn, or from the scenario's top level."""

from shannon_mock.core.exceptions import MockError
from shannon_mock.core.text import normalize_text, quote_user_text
from shannon_mock.scenario.conditions import DigestCondition
from shannon_mock.scenario.matchers import MatchContext, Matcher, TextCondition
from shannon_mock.scenario.model import ReplySelector, Rule, Scenario, ScriptRule
from shannon_mock.scenario.turns import get_turn_index

# Up to this many rules, a linear scan is faster than the index.
_MAX_RULES_WITHOUT_INDEX = 6
# A recorded request with the same messages is closer than one that differs in several other parts.
_MESSAGES_DIGEST_DISTANCE = 8


class NoReplyError(MockError):
    """No rule, turn or top-level reply of the scenario answers the request."""


def find_reply_selector(
    scenario: Scenario, context: MatchContext, *, describe_mismatch: bool = True
) -> ReplySelector:
    """Return the selector of the first matching rule, else of the current turn, else the default.

    With `describe_mismatch`, a `NoReplyError` names the closest matcher, which takes a scan of all rules.
    """
    rules = scenario.rules
    if len(rules) > _MAX_RULES_WITHOUT_INDEX:
        rules = [rules[index] for index in scenario.rule_index.find_candidates(context)]
    for rule in rules:
        if isinstance(rule, Rule):
            if rule.matcher.matches_request(context):
                return rule.selector
        elif rule.request_matcher.matches_request(context):
            selector = _find_script_selector(scenario, rule, context)
            if selector is not None:
                return selector
    if scenario.turns:
        turn_index = get_turn_index(scenario.turns, context)
        if turn_index is not None and turn_index < len(scenario.turns):
            return _get_turn_selector(scenario.turns, turn_index, context)
    if scenario.default_selector is None:
        if not describe_mismatch:
            raise NoReplyError
        raise NoReplyError(_describe_unmatched_request(scenario, context, scenario.turns, scenario.rules))
    return scenario.default_selector


def _find_script_selector(
    scenario: Scenario, rule: ScriptRule, context: MatchContext
) -> ReplySelector | None:
    """Return the selector of `rule` for the request, or None if the later rules apply."""
    turn_index = get_turn_index(rule.turns, context, rule)
    if turn_index is not None and turn_index < len(rule.turns):
        return _get_turn_selector(rule.turns, turn_index, context)
    if rule.start_matcher.conditions:
        return None if turn_index is None else rule.selector
    # The top-level turns are another conversation's script.
    selector = rule.selector or scenario.default_selector
    if selector is None:
        raise NoReplyError(_describe_unmatched_request(scenario, context, [], [rule]))
    return selector


def _get_turn_selector(turns: list[Rule], turn_index: int, context: MatchContext) -> ReplySelector:
    matcher = turns[turn_index].matcher
    if matcher.matches_request(context):
        return turns[turn_index].selector
    raise MockError(f"{matcher.location}: turn {turn_index + 1} {matcher.describe_mismatch(context)}")


def _describe_unmatched_request(
    scenario: Scenario, context: MatchContext, turns: list[Rule], rules: list[Rule | ScriptRule]
) -> str:
    """Describe each script that has ended, and the closest matcher among `turns` and `rules`."""
    sentences = [
        f"{scenario.source}: the scenario {quote_user_text(scenario.name)} has no answer for this request."
    ]
    matchers = []
    for rule in rules:
        if isinstance(rule, Rule) or rule.request_matcher.get_failed_conditions(context):
            matchers.append(rule.matcher)
            continue
        turn_index = get_turn_index(rule.turns, context, rule)
        if turn_index is None:
            matchers.append(rule.matcher if rule.start_matcher.conditions else rule.turns[0].matcher)
        else:
            script = f"the script of the rule at {rule.matcher.location}"
            sentences.append(f"It is turn {turn_index + 1}, and {script} ends at turn {len(rule.turns)}.")
    if turns:
        turn_index = get_turn_index(turns, context)
        if turn_index is None:
            matchers.append(turns[0].matcher)
        else:
            sentences.append(f"It is turn {turn_index + 1}, and the script ends at turn {len(turns)}.")
    if matchers:
        closest = min(matchers, key=lambda matcher: _compute_distance(matcher, context))
        sentences.append(
            f"The closest matcher, {_identify_matcher(closest)}, {closest.describe_mismatch(context)}."
        )
    return " ".join([*sentences, "Add a rule or a turn for it, or a top-level reply."])


def _identify_matcher(matcher: Matcher) -> str:
    """Return the location of `matcher`, and its user text if it has digests, which tell a reader nothing."""
    if any(isinstance(condition, DigestCondition) for condition in matcher.conditions):
        for condition in matcher.conditions:
            if isinstance(condition, TextCondition) and condition.key == "user":
                return f"at {matcher.location} for {quote_user_text(condition.text)}"
    return f"at {matcher.location}"


def _compute_distance(matcher: Matcher, context: MatchContext) -> float:
    """Count 1 for each failed condition, minus the fraction of its trigrams that the request contains."""
    distance = 0.0
    for condition in matcher.get_failed_conditions(context):
        distance += _MESSAGES_DIGEST_DISTANCE if condition.key == "digest messages" else 1
        if isinstance(condition, TextCondition):
            expected = normalize_text(condition.text[:200])
            actual = context.get_field(condition.key).normalized_text[-2000:]
            shared_count = sum(expected[offset : offset + 3] in actual for offset in range(len(expected)))
            distance -= shared_count / (len(expected) + 1)
    return distance
