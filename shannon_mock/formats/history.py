"""Finds the defects in a conversation's history that a provider may reject."""

from shannon_mock.core.conversation import Conversation, Item
from shannon_mock.core.items import EMPTY_HISTORY
from shannon_mock.core.text import quote_user_text
from shannon_mock.formats.messages.signatures import describe_signature_problem

MAX_REPORTED_PROBLEMS = 20


def find_history_problems(conversation: Conversation) -> list[str]:
    """Return a sentence for each defect in the tool calls, tool results and thinking of `conversation`.

    If it refers to stored responses that were not resolved, the checks that depend on them are skipped.
    """
    problems = _find_call_problems(conversation)
    if conversation.api == "messages":
        problems += _find_signature_problems(conversation.items)
    elif conversation.api == "responses":
        problems += _find_lone_reasoning(conversation.request_items)
    problems = list(dict.fromkeys(problems))
    omitted_count = len(problems) - MAX_REPORTED_PROBLEMS
    if omitted_count > 0:
        problems[MAX_REPORTED_PROBLEMS:] = [f"The history has {omitted_count:,} more problems."]
    return problems


def _find_call_problems(conversation: Conversation) -> list[str]:
    problems = []
    has_unknown_calls = (
        conversation.previous_response_id is not None and conversation.previous is EMPTY_HISTORY
    )
    # Responses pairs a call and its result by id alone. The other formats need the result in the next turn.
    needs_adjacent_results = conversation.api != "responses"
    call_ids: set[str] = set()
    pending_calls: dict[str, Item] = {}
    late_ids: set[str] = set()
    recent_ids: list[str] = []
    in_assistant_turn = False
    for item in conversation.items:
        if item.role == "reference":
            has_unknown_calls = True
        elif item.role in ("assistant", "call"):
            if needs_adjacent_results and not in_assistant_turn:
                late_ids.update(recent_ids)
                recent_ids.clear()
            in_assistant_turn = True
        elif item.role in ("user", "result"):
            in_assistant_turn = False

        # The call of a hosted tool has no id, and a result with only a name needs no call.
        if item.role == "call" and item.id:
            if item.id in call_ids:
                problems.append(f"The tool call id {quote_user_text(item.id)} is repeated in the history.")
            call_ids.add(item.id)
            late_ids.discard(item.id)
            recent_ids.append(item.id)
            pending_calls[item.id] = item
        elif item.role == "result" and (item.id or not item.name):
            call = pending_calls.pop(item.id, None)
            if call is not None and item.id in late_ids:
                problems.append(f"{_describe_call(call)} has no result before the next assistant turn.")
            elif item.id not in call_ids and not has_unknown_calls:
                problems.append(f"The tool result for {quote_user_text(item.id)} has no call in the history.")
    return problems + [
        f"{_describe_call(call)} has no result in the history." for call in pending_calls.values()
    ]


def _describe_call(call: Item) -> str:
    return f"The tool call {quote_user_text(call.id)} to {quote_user_text(call.name)}"


def _find_signature_problems(items: list[Item]) -> list[str]:
    problems = []
    for item in items:
        if item.role == "thinking":
            problem = describe_signature_problem(item.text, item.source)
            if problem is not None:
                problems.append(f"The thinking block {quote_user_text(item.text)} {problem}.")
    return problems


def _find_lone_reasoning(items: list[Item]) -> list[str]:
    problems = []
    for index, item in enumerate(items):
        if item.role != "thinking":
            continue
        # The item at `index + 1` is the empty assistant item that accompanies the reasoning.
        next_role = items[index + 2].role if index + 2 < len(items) else None
        if next_role in (None, "user", "system", "result", "image"):
            problems.append(
                f"The reasoning item {quote_user_text(item.id)} has no message or tool call after it."
            )
    return problems
