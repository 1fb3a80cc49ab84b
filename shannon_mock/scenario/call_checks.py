"""Checks of a reply's tool calls against the tools that the request offers."""

import re
from collections.abc import Sequence
from typing import Any

from msgspec import json

from shannon_mock.core.conversation import Conversation
from shannon_mock.core.events import Block, ToolCallBlock
from shannon_mock.core.json_values import coerce_dict, decode_json_or
from shannon_mock.core.text import format_suggestion, quote_user_text
lazy from shannon_mock.fake.json_schema.document import load_schema
lazy from shannon_mock.fake.json_schema.limits import SchemaError, StepBudget
lazy from shannon_mock.fake.json_schema.validation import Validator

# Each check has its own step budget, so their number must be bounded too.
_MAX_PROBLEMS = 20


def find_call_problems(content: Sequence[Block], conversation: Conversation) -> list[str]:
    """Describe each call in `content` to a tool that is not offered, or with arguments that break its schema."""
    problems: list[str] = []
    for block in content:
        problem = _find_call_problem(block, conversation) if isinstance(block, ToolCallBlock) else None
        if problem is not None and problem not in problems:
            problems.append(problem)
            if len(problems) == _MAX_PROBLEMS:
                break
    return problems


def _find_call_problem(call: ToolCallBlock, conversation: Conversation) -> str | None:
    name = f"{call.namespace}.{call.name}" if call.namespace else call.name
    tool = conversation.find_tool(name)
    if tool is None:
        if conversation.find_tool("tool_search") is not None:
            return None  # The client has deferred tools, which the request does not list.
        offered_names = [offered.name for offered in conversation.tools]
        hint = format_suggestion(name, offered_names) if offered_names else "it offers no tools"
        return f"The reply calls {quote_user_text(name)}, which the request does not offer; {hint}"
    if tool.custom or tool.hosted:
        return None
    cause = _find_argument_problem(call.text, tool.schema)
    return cause and f"The args of the call to {quote_user_text(name)} break the tool's schema: {cause}"


def _find_argument_problem(arguments_text: str, schema: Any) -> str | None:
    arguments = decode_json_or(arguments_text or "{}", None, type=dict)
    if arguments is None:
        return "they are not a JSON object"
    if not isinstance(schema, dict):
        return None
    misspelling = _find_misspelled_argument(arguments, schema)
    if misspelling is not None:
        return misspelling
    try:
        error = Validator(StepBudget()).find_error(load_schema(json.encode(schema)), arguments)
    except SchemaError, RecursionError:
        return None  # The schema is malformed or too complex, which is no error of the reply.
    if error is None:
        return None
    missing_names = (
        [name for name in schema.get("required") or () if name not in arguments] if error.path == "#" else []
    )
    if error.keyword == "required" and missing_names:
        return f"the required {quote_user_text(missing_names[0])} is missing"
    unknown_names = [name for name in arguments if name not in coerce_dict(schema.get("properties"))]
    if error.path == "#/additionalProperties" and error.keyword == "false" and unknown_names:
        return f"{quote_user_text(unknown_names[0])} is not a parameter"
    return f"`{error.keyword}` at {quote_user_text(error.path)} is not satisfied"


def _find_misspelled_argument(arguments: dict[str, Any], schema: dict[str, Any]) -> str | None:
    """Detect `orderId` for `order_id`. Validation misses it if the parameter is optional."""
    properties = coerce_dict(schema.get("properties"))
    omitted_names = {_normalize_name(name): name for name in properties if name not in arguments}
    for name in arguments:
        intended_name = None if name in properties else omitted_names.get(_normalize_name(name))
        if intended_name is not None:
            return (
                f"{quote_user_text(name)} is not a parameter; did you mean {quote_user_text(intended_name)}?"
            )
    return None


def _normalize_name(name: str) -> str:
    return re.sub("[-_ ]", "", name).lower()
