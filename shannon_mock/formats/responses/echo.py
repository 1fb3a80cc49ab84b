"""The request fields that a Responses response repeats."""

from typing import Any

from msgspec import Raw, json

from shannon_mock.core.json_values import JsonObject, coerce_dict, coerce_dict_list

_DEFAULT_TEXT: JsonObject = {"format": {"type": "text"}}
_DEFAULT_REASONING: JsonObject = {"effort": None, "summary": None}

#: Each echoed field, with its value if the request omits it.
ECHO_DEFAULTS: JsonObject = {
    "instructions": None,
    "max_output_tokens": None,
    "previous_response_id": None,
    "temperature": 1.0,
    "top_p": 1.0,
    "tool_choice": "auto",
    "tools": (),
    "parallel_tool_calls": True,
    "text": Raw(json.encode(_DEFAULT_TEXT)),
    "reasoning": Raw(json.encode(_DEFAULT_REASONING)),
    "truncation": "disabled",
    "presence_penalty": 0.0,
    "frequency_penalty": 0.0,
    "top_logprobs": 0,
    "max_tool_calls": None,
    "store": True,
    "background": False,
    "service_tier": "default",
    "metadata": Raw(b"{}"),
    "safety_identifier": None,
    "prompt_cache_key": None,
}

_NO_VALUES = (None,) * len(ECHO_DEFAULTS)
_INTEGER_FIELDS = ("max_output_tokens", "top_logprobs", "max_tool_calls")
_FUNCTION_TOOL_DEFAULTS = dict.fromkeys(("description", "parameters", "strict"))
_JSON_SCHEMA_DEFAULTS = {"description": None, "strict": False}


def build_echoed_fields(values: tuple[Any, ...]) -> JsonObject:
    """Return the echoed fields, given the request's value or None for each key of ECHO_DEFAULTS."""
    if values == _NO_VALUES:
        return ECHO_DEFAULTS
    echoed_fields = ECHO_DEFAULTS.copy()
    for name, value in zip(ECHO_DEFAULTS, values, strict=True):
        if value is None:
            continue
        if name in _INTEGER_FIELDS and type(value) is float and value.is_integer():
            echoed_fields[name] = int(value)
        elif type(value) in (dict, list):
            # Encoded here, because a stream repeats each field three times.
            echoed_fields[name] = Raw(json.encode(_complete_field(name, value)))
        else:
            echoed_fields[name] = value
    return echoed_fields


def _complete_field(name: str, value: Any) -> Any:
    """Return `value` with the members that are optional in a request but required in a response."""
    if name == "tools":
        return list(map(_complete_tool, coerce_dict_list(value)))
    if name == "reasoning":
        return _DEFAULT_REASONING | value
    if name == "tool_choice" and value.get("type") == "allowed_tools":
        return _fill_defaults(value, {"mode": "auto"})
    if name != "text":
        return value
    text_format = coerce_dict(value.get("format"))
    if text_format.get("type") == "json_schema":
        return value | {"format": _fill_defaults(text_format, _JSON_SCHEMA_DEFAULTS)}
    return _fill_defaults(value, _DEFAULT_TEXT)


def _complete_tool(tool: JsonObject) -> JsonObject:
    if tool.get("type") == "function":
        return _fill_defaults(tool, _FUNCTION_TOOL_DEFAULTS)
    if tool.get("type") == "mcp":
        # These hold the credentials of the MCP server, and responses are journaled and recorded.
        return tool | {key: None for key in ("authorization", "headers") if key in tool}
    return tool


def _fill_defaults(fields: JsonObject, defaults: JsonObject) -> JsonObject:
    return fields | {key: default for key, default in defaults.items() if fields.get(key) is None}
