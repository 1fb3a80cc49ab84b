"""The Messages request parser."""

from typing import Any, override

from msgspec import Struct

from shannon_mock.core.conversation import Conversation, Item
from shannon_mock.core.json_values import JsonObject, coerce_str
from shannon_mock.formats.content import append_content, make_call_item, parse_role
from shannon_mock.formats.request import ApiRequest, Integer


class Message(Struct, gc=False):
    role: str
    content: str | list[JsonObject] | None = None


class MessagesRequest(ApiRequest, kw_only=True):
    messages: list[Message]
    system: str | list[Any] | None = None
    max_tokens: Integer | None = None
    stop_sequences: list[Any] | None = None
    thinking: JsonObject | None = None
    output_config: JsonObject | None = None

    @override
    def to_conversation(self) -> Conversation:
        items: list[Item] = []
        if self.system is not None:
            append_content(items, "system", self.system)
        for message in self.messages:
            _append_message(items, message)
        return self._build_conversation(
            "messages",
            items,
            max_output_tokens=self.max_tokens,
            stop=self.stop_sequences,
            output_format=self.output_config and self.output_config.get("format"),
            thinking=not self.thinking or self.thinking.get("type") != "disabled",
        )


def _append_message(items: list[Item], message: Message) -> None:
    role = parse_role(message.role)
    if not isinstance(message.content, list):
        append_content(items, role, message.content)
        return
    other_blocks, calls = [], []
    for block in message.content:
        block_type = block.get("type")
        if block_type == "tool_use":
            calls.append(make_call_item(block.get("name"), block.get("input"), block.get("id")))
        elif block_type == "tool_result":
            call_id = coerce_str(block.get("tool_use_id"))
            is_error = block.get("is_error") is True
            append_content(items, "result", block.get("content"), id=call_id, is_error=is_error)
        else:
            other_blocks.append(block)
    if other_blocks or not message.content:
        append_content(items, role, other_blocks)
    items += calls
