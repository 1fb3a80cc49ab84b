"""The Chat Completions request parser."""

from typing import Any, override

from msgspec import Struct

from shannon_mock.core.conversation import Conversation, Item
from shannon_mock.core.json_values import JsonObject, coerce_dict, coerce_str
from shannon_mock.formats.content import append_content, make_call_item, parse_role
from shannon_mock.formats.request import ApiRequest, Integer


class ChatMessage(Struct, gc=False):
    role: str
    content: str | list[JsonObject] | None = None
    tool_calls: list[Any] | None = None
    tool_call_id: str | None = None
    name: Any = None
    reasoning_content: Any = None


class ChatRequest(ApiRequest, kw_only=True):
    max_tokens_field = "max_tokens or max_completion_tokens"

    messages: list[ChatMessage]
    max_tokens: Integer | None = None
    max_completion_tokens: Integer | None = None
    stop: str | list[Any] | None = None
    response_format: JsonObject | None = None
    reasoning_effort: str | None = None

    @override
    def to_conversation(self) -> Conversation:
        items: list[Item] = []
        for message in self.messages:
            role = parse_role(message.role)
            name = coerce_str(message.name) if message.name else ""
            if message.reasoning_content and role == "assistant":
                items.append(Item("thinking", coerce_str(message.reasoning_content)))
            append_content(items, role, message.content, name=name, id=message.tool_call_id or "")
            if message.tool_calls:
                items += map(_parse_tool_call, message.tool_calls)
        max_tokens = self.max_tokens if self.max_completion_tokens is None else self.max_completion_tokens
        return self._build_conversation(
            "chat",
            items,
            max_output_tokens=max_tokens,
            stop=self.stop,
            output_format=self.response_format,
            thinking=self.reasoning_effort != "none",
        )


def _parse_tool_call(raw_call: Any) -> Item:
    call = coerce_dict(raw_call)
    function = coerce_dict(call.get("function") or call.get("custom"))
    arguments = function.get("arguments", function.get("input"))
    return make_call_item(function.get("name"), arguments, call.get("id"))
