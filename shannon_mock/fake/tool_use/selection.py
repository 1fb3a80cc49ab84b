"""Selects the tool that best fits a prompt, by the terms that they share."""

import re
from collections import Counter
from collections.abc import Sequence
from random import Random
from typing import Literal

from shannon_mock.core.conversation import Conversation, Tool
from shannon_mock.core.exceptions import MockError
from shannon_mock.core.json_values import coerce_dict
from shannon_mock.core.text import format_suggestion, quote_user_text
from shannon_mock.fake.tool_use.exchange import Exchange
from shannon_mock.fake.tool_use.spans import find_spans
from shannon_mock.fake.tool_use.terms import (
    GENERIC_TERMS,
    SYNONYMS,
    extract_terms,
    split_name,
    split_vocabulary,
)

type ToolFilter = Literal["all"] | Sequence[str]

_MAX_DESCRIPTION_CHARS = 400
_MAX_NAME_CHARS = 200
#: The weight of a term by where the tool's definition has it.
_NAME_WEIGHT = 3.0
_DESCRIPTION_WEIGHT = 1.0
_PARAMETER_WEIGHT = 0.7
_SYNONYM_FACTOR = 0.6
_MENTION_SCORE = 100.0
#: The terms that a value in the prompt implies.
_TERMS_BY_SPAN_KIND = {"path": "file", "url": "url", "expression": "calculate"}

_TOOL_REQUEST = re.compile(r"(?i)\b(?:tools?|functions?)\b")
_TOOL_PROHIBITION = re.compile(
    r"(?i)\b(?:without|don't|do not|never)(?: using| use| calling| call)?(?: any| a)? tools?\b"
)
#: Frameworks that require a call in every turn end their loop with a tool that has such a name.
_FINAL_TOOL_WORDS = split_vocabulary("final finish done answer respond response completion terminate")


def select_required_tool(
    conversation: Conversation, exchange: Exchange, tool_filter: ToolFilter, rng: Random
) -> Tool:
    """Return the forced tool, or else the best fit. After a call it prefers one that ends the loop."""
    name = conversation.forced_tool
    if isinstance(name, str) and conversation.tools:
        tool = conversation.find_tool(name)
        if tool is not None:
            return tool
        hint = format_suggestion(name, [offered.name for offered in conversation.tools])
        raise MockError(
            f"tool_choice forces {quote_user_text(name)}, which the request does not offer; {hint}"
        )
    tools = _get_candidates(conversation, tool_filter)
    if conversation.forced_tool and (exchange.follows_call or not tools):
        # The client demands a call, and the tool that ends its loop may be outside the filter.
        tools = _get_candidates(conversation, "all")
    if not tools:
        raise MockError(f"Cannot fake a tool call: {_describe_missing_tools(conversation, tool_filter)}.")
    if exchange.follows_call:
        uncalled_tools = [tool for tool in tools if tool.name not in exchange.called_names]
        tools = list(filter(_is_final_tool, tools)) or uncalled_tools or tools
    scores = _score_tools(tools, exchange.prompt)
    best_score = max(scores)
    return rng.choice([tool for tool, score in zip(tools, scores, strict=True) if score == best_score])


def select_optional_tool(
    conversation: Conversation, exchange: Exchange, tool_filter: ToolFilter
) -> Tool | None:
    """Return the tool to call although none is forced, or None if the reply should be an answer."""
    prompt = exchange.prompt
    if exchange.follows_call or conversation.allowed_tools == () or _TOOL_PROHIBITION.search(prompt):
        return None
    tools = _get_candidates(conversation, tool_filter)
    if not tools:
        return None
    scores = _score_tools(tools, prompt)
    best_score = max(scores)
    # With one candidate there is no wrong choice, so any prompt but a greeting gets a call.
    if best_score > 0 or _TOOL_REQUEST.search(prompt) or (len(tools) == 1 and extract_terms(prompt)):
        return tools[scores.index(best_score)]
    return None


def _get_candidates(conversation: Conversation, tool_filter: ToolFilter) -> list[Tool]:
    tools = [tool for tool in conversation.tools if not tool.hosted]
    if conversation.allowed_tools:
        allowed_names = set(conversation.allowed_tools)
        tools = [tool for tool in tools if tool.name in allowed_names]
    if tool_filter == "all":
        return tools
    return [
        tool for tool in tools if tool.name in tool_filter or f"{tool.namespace}.{tool.name}" in tool_filter
    ]


def _describe_missing_tools(conversation: Conversation, tool_filter: ToolFilter) -> str:
    if not conversation.tools:
        return "the request offers no tools"
    if tool_filter != "all":
        return f"the request allows none of the tools {', '.join(map(quote_user_text, tool_filter))}"
    return "the request allows only hosted tools, which are not called as functions"


def _is_final_tool(tool: Tool) -> bool:
    return not _FINAL_TOOL_WORDS.isdisjoint(split_name(tool.name[:_MAX_NAME_CHARS]))


def _score_tools(tools: list[Tool], prompt: str) -> list[float]:
    """Return each tool's fit. A term counts less the more tools have it."""
    prompt_terms = dict.fromkeys(extract_terms(prompt), 1.0)
    for span in find_spans(prompt):
        prompt_terms |= dict.fromkeys(extract_terms(_TERMS_BY_SPAN_KIND.get(span.kind, "")), 1.0)
    for term in list(prompt_terms):
        for synonym in sorted(SYNONYMS.get(term, ())):
            prompt_terms.setdefault(synonym, _SYNONYM_FACTOR)
    prompt_names = set(re.findall(r"[\w-]+", prompt.lower()))
    tool_terms = list(map(_weigh_terms, tools))
    tool_counts = Counter(term for terms in tool_terms for term in terms)
    scores = []
    for tool, terms in zip(tools, tool_terms, strict=True):
        shared_terms = [term for term in terms if term in prompt_terms]
        score = 0.0
        if not GENERIC_TERMS.issuperset(shared_terms):
            score = sum(prompt_terms[term] * terms[term] / tool_counts[term] ** 0.5 for term in shared_terms)
        name_terms = extract_terms(tool.name[:_MAX_NAME_CHARS])
        if name_terms:
            # Of `get_order` and `get_order_history`, the one whose whole name is covered wins.
            score *= 1 + sum(term in prompt_terms for term in name_terms) / len(name_terms)
        if tool.name.lower() in prompt_names and _is_explicit_mention(tool.name, prompt):
            score += _MENTION_SCORE
        scores.append(score)
    return scores


def _is_explicit_mention(name: str, prompt: str) -> bool:
    """Return whether `name`, which occurs in `prompt`, refers to the tool rather than being an ordinary word."""
    escaped_name = re.escape(name)
    pattern = rf"(?i)\b(?:use|using|call|tool) (?:the )?\W?{escaped_name}\b|\b{escaped_name}(?:\(|\W? tool\b)"
    return len(split_name(name)) > 1 or re.search(pattern, prompt) is not None


def _weigh_terms(tool: Tool) -> dict[str, float]:
    parameter_names = " ".join(coerce_dict(coerce_dict(tool.schema).get("properties")))
    return (
        dict.fromkeys(extract_terms(parameter_names[:_MAX_DESCRIPTION_CHARS]), _PARAMETER_WEIGHT)
        | dict.fromkeys(extract_terms(tool.description[:_MAX_DESCRIPTION_CHARS]), _DESCRIPTION_WEIGHT)
        | dict.fromkeys(extract_terms(tool.name[:_MAX_NAME_CHARS]), _NAME_WEIGHT)
    )
