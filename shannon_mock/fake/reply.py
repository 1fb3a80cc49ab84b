"""Selects the kind of reply for a request, and divides the output token limit among its blocks."""

from random import Random
from typing import Any, Literal
from zlib import crc32, crc32_combine

from shannon_mock.core.conversation import Conversation, Tool
from shannon_mock.core.events import Block, ReasoningBlock, TextBlock, ToolCallBlock
from shannon_mock.core.items import encode_content
from shannon_mock.core.text import quote_user_text
from shannon_mock.core.tokens import CHARS_PER_TOKEN, estimate_tokens
from shannon_mock.fake import prose
from shannon_mock.fake.locales import DEFAULT_LOCALE
from shannon_mock.fake.topic import extract_topic

# A server that generates only prose never loads these.
lazy from shannon_mock.fake.json_keys import infer_object_schema
lazy from shannon_mock.fake.json_schema.document import generate_json
lazy from shannon_mock.fake.tool_use.arguments import fill_arguments
lazy from shannon_mock.fake.tool_use.exchange import describe_results, read_exchange
lazy from shannon_mock.fake.tool_use.selection import ToolFilter, select_optional_tool, select_required_tool

_REASONING_BUDGET_DIVISOR = 4
_EMPTY_SCHEMAS: tuple[Any, ...] = (None, True, {}, {"type": "object"})


def generate_reply(
    conversation: Conversation,
    seed: int,
    *,
    kind: Literal["text", "json", "call"] | None,
    word_count: int | None,
    locale: str | None,
    include_reasoning: bool,
    tools: ToolFilter | None = None,
) -> list[Block]:
    """Return a reply to `conversation`, within its output token limit where possible.

    `kind` overrides the kind of reply that the request implies. `word_count` sets the length of prose,
    and `locale` is a Faker locale name. `include_reasoning` prepends a reasoning block if tokens remain.
    `tools` names the tools that may be called although the request forces none.
    Equal arguments give an equal reply.
    """
    rng = _create_rng(conversation, seed)
    locale = locale or DEFAULT_LOCALE
    topic = extract_topic(conversation)
    max_chars = conversation.max_output_tokens * CHARS_PER_TOKEN
    # Only on request, because a client acts on real names and paths.
    reads_prompt = kind == "call" or tools is not None
    is_call_required = kind == "call" or (kind is None and bool(conversation.forced_tool))
    tool = exchange = None
    if is_call_required:
        exchange = read_exchange(conversation)
        tool = select_required_tool(conversation, exchange, tools or "all", rng)
    elif tools and conversation.tools:
        exchange = read_exchange(conversation)
        tool = select_optional_tool(conversation, exchange, tools)

    answer: Block
    if tool is not None:
        prompt = exchange.prompt if exchange and reads_prompt else None
        answer = _generate_tool_call(
            tool, rng, topic=topic, locale=locale, max_chars=max_chars, prompt=prompt
        )
    elif kind == "json" or (kind is None and conversation.output_schema is not None):
        schema = conversation.output_schema or infer_object_schema(conversation)
        text = generate_json(
            schema, rng, schema_label="the output schema", topic=topic, locale=locale, max_chars=max_chars
        )
        answer = TextBlock(text)
    else:
        text = describe_results(conversation, max_chars) if tools else ""
        text = text or prose.generate_answer(
            conversation, rng, topic=topic, locale=locale, word_count=word_count, max_chars=max_chars
        )
        answer = TextBlock(text)
    if not include_reasoning:
        return [answer]
    # Reasoning gets only what the answer leaves, so the answer is the same with or without it.
    reasoning_chars = min(max_chars // _REASONING_BUDGET_DIVISOR, max_chars - _get_billed_chars(answer))
    reasoning = prose.generate_reasoning(
        rng, topic=topic, locale=locale, answer=answer, max_chars=reasoning_chars
    )
    return [ReasoningBlock(reasoning), answer] if reasoning else [answer]


def generate_tool_arguments(conversation: Conversation, tool: Tool, seed: int, *, call_index: int = 0) -> str:
    """Return arguments for `tool`: JSON, or free text for a custom tool.

    `call_index` is the call's index within the reply, so that parallel calls get different arguments.
    """
    rng = _create_rng(conversation, seed, f"{tool.name} {call_index}")
    max_chars = conversation.max_output_tokens * CHARS_PER_TOKEN
    # Parallel calls would have identical queries if each used the topic.
    topic = "" if call_index else extract_topic(conversation)
    return _generate_tool_call(tool, rng, topic=topic, locale=DEFAULT_LOCALE, max_chars=max_chars).text


def _create_rng(conversation: Conversation, seed: int, purpose: str = "") -> Random:
    prefix = "\0".join([str(seed), purpose, *[tool.name for tool in conversation.tools]])
    previous = conversation.previous
    checksum = crc32(prefix.encode("utf-8", "surrogatepass"))
    checksum = crc32_combine(checksum, previous.checksum, previous.checksum_length)
    return Random(crc32(encode_content(conversation.request_items), checksum))


def _get_billed_chars(block: Block) -> int:
    """Return the size of `block` in characters, rounded up to whole tokens."""
    return estimate_tokens(block.char_count) * CHARS_PER_TOKEN


def _generate_tool_call(
    tool: Tool, rng: Random, *, topic: str, locale: str, max_chars: int, prompt: str | None = None
) -> ToolCallBlock:
    """Return a call to `tool` with faked arguments, or with values from `prompt` if that is given."""
    max_chars -= len(tool.name)
    if tool.custom:
        text = prose.generate_sentence(rng, locale, max_chars)
    elif tool.schema in _EMPTY_SCHEMAS:
        text = "{}"
    else:
        label = f"the schema of tool {quote_user_text(tool.name)}"
        text = generate_json(
            tool.schema, rng, schema_label=label, topic=topic, locale=locale, max_chars=max_chars
        )
        if prompt is not None:
            filled_text = fill_arguments(tool, text, prompt)
            text = filled_text if len(filled_text) <= max(max_chars, len(text)) else text
    return ToolCallBlock(text=text, name=tool.name, namespace=tool.namespace, custom=tool.custom)
