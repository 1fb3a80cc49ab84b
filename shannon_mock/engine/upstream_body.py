"""Rewrites a request body for an upstream, which knows none of the ids and signatures that the mock issued."""

from typing import Any

from msgspec import json

from shannon_mock.core.conversation import Conversation, Item
from shannon_mock.core.json_values import JsonObject, coerce_dict_list


def build_upstream_body(conversation: Conversation, model: str | None) -> bytes:
    """Return the request as a streaming one, for `model` if that is set."""
    body: JsonObject = json.decode(conversation.body)
    body["model"] = model or conversation.model
    body["stream"] = True
    if conversation.api == "chat":
        body["stream_options"] = {"include_usage": True}
        body.pop("n", None)  # The service always returns one choice.
    elif conversation.api == "messages":
        body["messages"] = _remove_thinking_blocks(body["messages"])
    else:
        body["input"] = _build_responses_input(body["input"], conversation)
        body.pop("previous_response_id", None)
    return json.encode(body)


def _remove_thinking_blocks(messages: list[JsonObject]) -> list[JsonObject]:
    for message in messages:
        if isinstance(message.get("content"), list):
            blocks = coerce_dict_list(message["content"])
            message["content"] = [block for block in blocks if block.get("type") != "thinking"]
    return [message for message in messages if message.get("content") != []]


def _build_responses_input(request_input: str | list[JsonObject], conversation: Conversation) -> Any:
    input_items = coerce_dict_list(request_input)
    has_references = any(
        item.get("type") == "item_reference" or item.keys() == {"id"} for item in input_items
    )
    if conversation.previous_response_id is not None or has_references:
        return list(filter(None, map(_convert_to_input_item, conversation.items)))
    if isinstance(request_input, str):
        return request_input
    return [
        {key: value for key, value in item.items() if key != "id"}
        for item in input_items
        if item.get("type") != "reasoning"
    ]


def _convert_to_input_item(item: Item) -> JsonObject | None:
    """Return `item` as a Responses input item, or None if the body carries it in another field or not at all."""
    match item.role:
        case "call":
            return {"type": "function_call", "call_id": item.id, "name": item.name, "arguments": item.text}
        case "result":
            return {"type": "function_call_output", "call_id": item.id, "output": item.text}
        case "image":
            return {"role": "user", "content": [{"type": "input_image", "image_url": item.source}]}
        case "file":
            field = "file_data" if item.source.startswith("data:") else "file_url"
            return {"role": "user", "content": [{"type": "input_file", field: item.source}]}
        case "assistant" if item.text:
            content = [{"type": "output_text", "text": item.text}]
            return {"type": "message", "role": "assistant", "content": content}
        case "user" | "system" if item.name != "instructions":
            return {"role": item.role, "content": item.text}
    return None
