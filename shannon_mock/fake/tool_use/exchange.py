"""Reads the current exchange: the latest prompt, and the tool calls that followed it."""

import re
from itertools import islice

from msgspec import Struct

from shannon_mock.core.conversation import Conversation, Item

MAX_PROMPT_CHARS = 2000
_MAX_SCANNED_ITEMS = 500
_MAX_QUOTED_RESULT_CHARS = 1000

#: Agents attach context to the user's message in elements such as `<system-reminder>`.
_CONTEXT_ELEMENT = re.compile(r"<([a-z]+[-_][\w-]+)>(.*)</\1>", re.DOTALL)
_PLAIN_TEXT = re.compile(r"[^<>\[\]{}`*#|\\\n]*")


class Exchange(Struct):
    prompt: str
    #: The names of the tools called since the prompt.
    called_names: set[str]
    #: True if the last assistant turn called a tool, whatever the client sent after it.
    follows_call: bool


def read_exchange(conversation: Conversation) -> Exchange:
    exchange = Exchange("", set(), _has_call_in_last_turn(conversation))
    for item in islice(conversation.iter_newest_first(), _MAX_SCANNED_ITEMS):
        if item.role == "call":
            exchange.called_names.add(item.name)
        elif item.role == "user" and item.text.strip():
            text = item.text.strip()
            context_element = _CONTEXT_ELEMENT.fullmatch(text)
            if context_element is None:
                exchange.prompt = _shorten_prompt(text)
                break
            # The element is the prompt only if no plain user text precedes it.
            exchange.prompt = exchange.prompt or _shorten_prompt(context_element[2].strip())
    return exchange


def _has_call_in_last_turn(conversation: Conversation) -> bool:
    in_assistant_turn = False
    for item in islice(conversation.iter_newest_first(), _MAX_SCANNED_ITEMS):
        if item.role == "assistant":
            in_assistant_turn = True
        elif in_assistant_turn and item.role in ("user", "result"):
            return False
        elif item.role in ("call", "result"):
            return True
    return False


def _shorten_prompt(text: str) -> str:
    """Return the start and the end of a long `text`, where its instruction usually is."""
    if len(text) <= MAX_PROMPT_CHARS:
        return text
    half_length = MAX_PROMPT_CHARS // 2
    return f"{text[:half_length]}\n{text[-half_length:]}"


def describe_results(conversation: Conversation, max_chars: int) -> str:
    """Return an answer that quotes the latest tool results, or "" if there are none or they do not fit."""
    results = [item for item in conversation.latest_items if item.role == "result"]
    if not results:
        return ""
    parts_by_call: dict[tuple[str, str], list[Item]] = {}
    for name, result in zip(conversation.results, results, strict=True):
        parts_by_call.setdefault((result.id, name), []).append(result)
    paragraphs = []
    for (_, name), parts in parts_by_call.items():
        paragraph = _describe_result(name, parts)
        max_chars -= len(paragraph) + 2
        if max_chars < 0:
            break
        paragraphs.append(paragraph)
    return "\n\n".join(paragraphs)


def _describe_result(tool_name: str, parts: list[Item]) -> str:
    subject = f"The {tool_name} tool" if re.fullmatch(r"[\w.-]{1,64}", tool_name) else "The tool"
    verb = "failed" if parts[0].is_error else "returned"
    text = "\n".join([part.text for part in parts]).strip()
    if not text:
        return f"{subject} {verb} with no text."
    if len(text) > _MAX_QUOTED_RESULT_CHARS:
        text = text[:_MAX_QUOTED_RESULT_CHARS] + "..."
    if _PLAIN_TEXT.fullmatch(text):
        return f"{subject} {verb}: {text}"
    # A fence longer than any run of backticks keeps the result from acting as Markdown or HTML.
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{subject} {verb}:\n\n{fence}\n{text}\n{fence}"
