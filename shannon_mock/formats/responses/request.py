"""The Responses request parser."""

from operator import attrgetter
from typing import Any, override

from shannon_mock.core.conversation import Conversation, Item
from shannon_mock.core.json_values import JsonObject, coerce_dict_list, coerce_str
from shannon_mock.formats.content import append_content, make_call_item, parse_non_text_part, parse_role
from shannon_mock.formats.request import ApiRequest, Integer
from shannon_mock.formats.responses.echo import ECHO_DEFAULTS, build_echoed_fields
from shannon_mock.formats.tools import parse_tools

_get_echoed_values = attrgetter(*ECHO_DEFAULTS)


class ResponsesRequest(ApiRequest, kw_only=True):
    input_field = "input"
    max_tokens_field = "max_output_tokens"

    input: str | list[JsonObject]
    instructions: str | None = None
    previous_response_id: str | None = None
    max_output_tokens: Integer | None = None
    text: JsonObject | None = None
    reasoning: JsonObject | None = None
    # These are only echoed. Whether the service knows them is unknown, so their types are not checked.
    parallel_tool_calls: Any = None
    truncation: Any = None
    presence_penalty: Any = None
    frequency_penalty: Any = None
    top_logprobs: Any = None
    max_tool_calls: Any = None
    store: Any = None
    background: Any = None
    service_tier: Any = None
    metadata: Any = None
    safety_identifier: Any = None
    prompt_cache_key: Any = None

    @override
    def is_empty(self) -> bool:
        return self.input == [] and self.previous_response_id is None

    @override
    def to_conversation(self) -> Conversation:
        items = [] if self.instructions is None else [Item("system", self.instructions, "instructions")]
        additional_tools = []
        if isinstance(self.input, str):
            items.append(Item("user", self.input))
        else:
            for input_item in self.input:
                if input_item.get("type") in ("additional_tools", "tool_search_output"):
                    additional_tools += parse_tools(input_item.get("tools"))
                _append_input_item(items, input_item)
        conversation = self._build_conversation(
            "responses",
            items,
            max_output_tokens=self.max_output_tokens,
            stop=None,
            output_format=self.text and self.text.get("format"),
            thinking=not self.reasoning or self.reasoning.get("effort") != "none",
            additional_tools=additional_tools,
        )
        conversation.previous_response_id = self.previous_response_id
        conversation.echoed_fields = build_echoed_fields(_get_echoed_values(self))
        return conversation


def make_reasoning_items(text: str, item_id: str) -> list[Item]:
    return [Item("thinking", text, id=item_id), Item("assistant")]


def _append_input_item(items: list[Item], input_item: JsonObject) -> None:
    item_type = input_item.get("type")
    if not item_type or type(item_type) is not str:
        is_reference = "id" in input_item and "role" not in input_item
        item_type = "item_reference" if is_reference else "message"
    if item_type == "message":
        append_content(items, parse_role(coerce_str(input_item.get("role"))), input_item.get("content"))
    elif item_type == "item_reference":
        items.append(Item("reference", id=coerce_str(input_item.get("id"))))
    elif item_type.endswith("_output"):
        _append_tool_output(items, input_item, item_type)
    elif item_type.endswith("_call"):
        name = input_item.get("name", item_type.removesuffix("_call"))
        arguments = input_item.get("arguments", input_item.get("input", ""))
        items.append(make_call_item(name, arguments, input_item.get("call_id"), input_item.get("namespace")))
        hosted_output = input_item.get("output") or input_item.get("results")
        if hosted_output:
            items.append(parse_non_text_part({"type": item_type, "output": hosted_output}))
    elif item_type == "reasoning":
        parts = coerce_dict_list(input_item.get("summary")) or coerce_dict_list(input_item.get("content"))
        text = "\n".join([coerce_str(part.get("text")) for part in parts])
        items += make_reasoning_items(text, coerce_str(input_item.get("id")))
    elif item_type != "additional_tools":
        items.append(parse_non_text_part(input_item))


def _append_tool_output(items: list[Item], input_item: JsonObject, item_type: str) -> None:
    call_id = coerce_str(input_item.get("call_id"))
    if item_type == "local_shell_call_output":
        call_id = call_id or coerce_str(input_item.get("id"))
    name = ""
    if not call_id:
        # An output may stand alone, identified by name: Codex sends such items, and so does a hosted tool search.
        name = "tool_search" if item_type == "tool_search_output" else coerce_str(input_item.get("name"))
    output = input_item.get("output")
    content = [output] if type(output) is dict else output
    append_content(
        items, "result", content, name=name, id=call_id, is_error=input_item.get("status") == "failed"
    )
