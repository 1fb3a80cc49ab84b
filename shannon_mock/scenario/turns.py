"""The position of a request in a script. It depends only on the request, so retries cannot change it."""

from collections.abc import Callable, Iterator

from shannon_mock.core.conversation import Conversation, Item, get_texts
from shannon_mock.scenario.matchers import MatchContext, Matcher, MatchField, TextCondition
from shannon_mock.scenario.model import Rule, ScriptRule


def get_turn_index(turns: list[Rule], context: MatchContext, rule: ScriptRule | None = None) -> int | None:
    """Return the number of assistant turns since the script started, or None if it has not started.

    `rule` is the rule that contains `turns`, if any.
    """
    if rule is not None and rule.start_matcher.conditions:
        return _count_turns_since_start(rule.start_matcher, len(turns), context)
    start_matcher = turns[0].start_matcher
    if start_matcher.conditions:
        return _count_turns_since_start(start_matcher, len(turns), context)
    conversation = context.conversation
    start_index = 0 if rule is None else _find_handoff_index(rule, conversation)
    return conversation.turn_count - 1 - start_index


def _count_turns_since_start(start_matcher: Matcher, script_length: int, context: MatchContext) -> int | None:
    """Count from the first turn that matches. After the script has ended, another match starts it again."""
    matches_turn = _create_turn_predicate(start_matcher, context)
    turn_count = len(context.conversation.turns)
    start_index = None
    index = 0
    while index < turn_count:
        if matches_turn(index):
            start_index = index
            index += script_length
        else:
            index += 1
    return None if start_index is None else turn_count - 1 - start_index


def _create_turn_predicate(matcher: Matcher, context: MatchContext) -> Callable[[int], bool]:
    """Return a function that tests `matcher` on the turn with a given index."""
    turns = context.conversation.turns
    condition = matcher.conditions[0]
    if len(matcher.conditions) == 1 and condition.key == "user" and isinstance(condition, TextCondition):
        # The usual case needs no context for each turn, which makes it three times as fast.
        def matches_user_text(index: int) -> bool:
            user_texts = get_texts(turns[index], "user")
            return user_texts != [] and condition.matches_field(MatchField.from_parts(user_texts))

        return matches_user_text

    requires_user_text = any(condition.requires_key("user") for condition in matcher.conditions)
    turn_items = list(_iter_turn_items(context.conversation))

    def matches_turn(index: int) -> bool:
        if requires_user_text and not get_texts(turns[index], "user"):
            return False
        return matcher.matches_request(context.view_turn(turn_items[index]))

    return matches_turn


def _find_handoff_index(rule: ScriptRule, conversation: Conversation) -> int:
    """Return the index of the turn after the last call by another agent, or 0 if there is none.

    After a handoff, the history starts with the previous agent's turns. A call is another agent's if the request
    does not offer its tool and the script does not call it.
    """
    if rule.called_tool_names is None:
        return 0
    own_names = rule.called_tool_names | {tool.name for tool in conversation.tools}
    handoff_index = 0
    for index, items in enumerate(_iter_turn_items(conversation)):
        if any(item.role == "call" and item.name not in own_names for item in items):
            handoff_index = index
    return handoff_index


def _iter_turn_items(conversation: Conversation) -> Iterator[list[Item]]:
    """Yield each of `conversation.turns`, preceded by the items of the assistant turn that it answers."""
    items = conversation.items
    start = 0
    for turn in conversation.turns[:-1]:
        end = start
        if turn:
            while items[end] is not turn[-1]:
                end += 1
            end += 1
        yield items[start:end]
        start = end
    yield items[start:]
