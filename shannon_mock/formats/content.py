"""The conversion of message content and tool calls to conversation items, for all formats."""

from typing import Any

from msgspec import json

from shannon_mock.core.conversation import Item, Role
from shannon_mock.core.json_values import (
    JsonObject,
    coerce_dict,
    coerce_dict_list,
    coerce_str,
    decode_json_or,
    exceeds_value_count,
)

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "assistant": "assistant",
    "tool": "result",
    "function": "result",
}
_IMAGE_PART_TYPES = ("image", "image_url", "input_image", "computer_screenshot")
_FILE_PART_TYPES = ("document", "file", "input_file", "input_audio", "input_video", "container_upload")
_SOURCE_FIELDS = ("url", "image_url", "file_url", "video_url", "data", "file_data", "file_id")
_INVALID_JSON = object()


def parse_role(name: str) -> Role:
    return _ROLES.get(name, "user")


def append_content(
    items: list[Item], role: Role, content: Any, *, name: str = "", id: str = "", is_error: bool = False
) -> None:
    """Append a message's `content` to `items`. It is a string, or a list of parts in any format."""
    if type(content) is not list:
        items.append(Item(role, content if type(content) is str else "", name, id, "", "", is_error))
        return
    has_text = False
    for part in content:
        if type(part) is not dict:
            continue
        text = part.get("text")
        if type(text) is str:
            has_text = True
            items.append(Item(role, text, name, id, "", "", is_error))
        elif part:
            items.append(parse_non_text_part(part))
    if not has_text:
        items.append(Item(role, "", name, id, "", "", is_error))


def parse_non_text_part(part: JsonObject) -> Item:
    """Return a content part without `text` as a thinking, image or file item."""
    part_type = coerce_str(part.get("type"))
    if part_type in ("thinking", "redacted_thinking"):
        return Item("thinking", coerce_str(part.get("thinking")), source=coerce_str(part.get("signature")))
    # Messages nests the fields under `source`, Chat under the part's type, and Responses not at all.
    fields = coerce_dict(part.get("source")) or coerce_dict(part.get(part_type)) or part
    if part_type in _IMAGE_PART_TYPES:
        return Item("image", source=_get_source(fields))
    name = coerce_str(part.get("title")) or coerce_str(fields.get("filename")) or part_type
    if part_type == "search_result" or fields.get("type") == "content":
        return Item("file", _join_texts(part.get("context"), fields.get("content")), name)
    if part_type not in _FILE_PART_TYPES:
        return Item("file", json.encode(part).decode(), name)
    if fields.get("type") == "text":
        return Item("file", _join_texts(part.get("context"), fields.get("data")), name)
    return Item("file", coerce_str(part.get("context")), name, source=_get_source(fields))


def make_call_item(name: Any, arguments: Any, id: Any, namespace: Any = None) -> Item:
    """Return a tool call with `arguments` as compact JSON, so that all formats count the same tokens."""
    value = arguments
    if type(arguments) is str:
        value = _INVALID_JSON if exceeds_value_count(arguments) else decode_json_or(arguments, _INVALID_JSON)
    text = arguments if value is _INVALID_JSON else json.encode(value).decode()
    return Item("call", text, coerce_str(name), coerce_str(id), coerce_str(namespace))


def _get_source(fields: JsonObject) -> str:
    return next(filter(None, (coerce_str(fields.get(key)) for key in _SOURCE_FIELDS)), "")


def _join_texts(*contents: Any) -> str:
    """Join the text of `contents`, each of which is a string or a list of parts."""
    texts = []
    for content in contents:
        texts.append(coerce_str(content))
        texts += [coerce_str(part.get("text")) for part in coerce_dict_list(content)]
    return "\n".join(filter(None, texts))
