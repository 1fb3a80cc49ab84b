"""The parsing of tool definitions and of `tool_choice`, for all formats."""

from typing import Any

from msgspec import json

from shannon_mock.core.conversation import Conversation, Tool
from shannon_mock.core.json_values import JsonObject, coerce_dict, coerce_dict_list, coerce_str

_FUNCTION_TYPES = ("function", "custom", "")
#: Messages tools that the provider defines, but that the client runs after an ordinary `tool_use` block.
_CLIENT_TYPE_PREFIXES = ("bash_20", "text_editor_20", "computer_20", "memory_20")


def parse_tools(definitions: Any, namespace: str | None = None) -> list[Tool]:
    """Parse a list of tool `definitions` in any format, flattening namespaces."""
    tools = []
    for definition in coerce_dict_list(definitions):
        tool_type = coerce_str(definition.get("type"))
        if tool_type == "namespace":
            tools += parse_tools(definition.get("tools"), coerce_str(definition.get("name")))
            continue
        fields = coerce_dict(definition.get(tool_type)) or definition
        schema = fields.get("parameters", fields.get("input_schema"))
        name = coerce_str(fields.get("name")) or tool_type
        description = coerce_str(fields.get("description"))
        schema_size = 0 if schema is None else len(json.encode(schema))
        # In Messages, "custom" is the type of an ordinary function, which has a schema.
        is_custom = tool_type == "custom" and schema is None
        is_hosted = tool_type not in _FUNCTION_TYPES and not tool_type.startswith(_CLIENT_TYPE_PREFIXES)
        tools.append(Tool(name, description, schema, schema_size, namespace, is_custom, is_hosted))
    return tools


def apply_tool_choice(conversation: Conversation, tool_choice: str | JsonObject) -> None:
    """Set `forced_tool` and `allowed_tools`. A hosted tool is never forced, because its use needs no call."""
    choice = tool_choice if isinstance(tool_choice, dict) else {"type": tool_choice}
    choice_type = coerce_str(choice.get("type"))
    fields = coerce_dict(choice.get(choice_type)) or choice
    name = coerce_str(fields.get("name"))
    if choice_type in ("none", "mcp"):
        conversation.allowed_tools = ()
    elif choice_type == "allowed_tools":
        allowed_tools = parse_tools(fields.get("tools"))
        conversation.allowed_tools = tuple(tool.name for tool in allowed_tools if not tool.hosted)
        conversation.forced_tool = fields.get("mode") == "required" and bool(conversation.allowed_tools)
    elif name:
        tool = conversation.find_tool(name)
        if tool is not None and tool.hosted:
            conversation.allowed_tools = ()
        else:
            conversation.forced_tool = name
    elif choice_type in ("required", "any"):
        tools = conversation.tools
        conversation.forced_tool = not tools or not all(tool.hosted for tool in tools)
    elif choice_type not in ("auto", *_FUNCTION_TYPES):
        conversation.allowed_tools = ()
