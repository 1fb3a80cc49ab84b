"""Request parsing that all formats share: the JSON and field type checks, and the common fields.

Declared fields are typed strictly. Their nested values are open-ended, and are parsed leniently.
"""

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, ClassVar

from msgspec import DecodeError, Meta, Raw, Struct, ValidationError, json
from msgspec.structs import astuple

from shannon_mock.core.conversation import Api, Conversation, Item, Tool
from shannon_mock.core.json_values import (
    MAX_JSON_DEPTH,
    MAX_JSON_VALUES,
    JsonObject,
    coerce_dict,
    coerce_str,
    exceeds_json_depth,
    exceeds_value_count,
    exceeds_value_depth,
)
from shannon_mock.formats.tools import apply_tool_choice, parse_tools
from shannon_mock.provider.errors import RequestRejectedError

# JSON has a single number type, so 100.0 is an integer.
Integer = Annotated[float, Meta(multiple_of=1)]

_JSON_TYPE_NAMES = {"int": "number", "float": "number", "str": "string", "bool": "boolean"}
_TOO_DEEP = "it is nested too deeply"
_BYTE_ORDER_MARKS = (BOM_UTF8, BOM_UTF16_LE, BOM_UTF16_BE)
# Consumes everything up to the first surrogate escape that is not part of a pair.
_LONE_SURROGATE_PATTERN = (
    rb"(?i)(?:[^\\]++|\\ud[89ab]..\\ud[c-f]..|\\(?!ud[89a-f]).)*+(\\ud[89a-f][0-9a-f]{2})"
)


class ApiRequest(Struct, kw_only=True, gc=False):
    """The request fields that all formats have."""

    #: The names of the conversation field and of the output limit field, for error messages.
    input_field: ClassVar[str] = "messages"
    max_tokens_field: ClassVar[str] = "max_tokens"

    model: str
    stream: bool | None = None
    temperature: float | None = None
    top_p: float | None = None
    tools: list[JsonObject] | None = None
    tool_choice: str | JsonObject | None = None

    def is_empty(self) -> bool:
        return bool(getattr(self, self.input_field) == [])

    def is_nested_too_deeply(self) -> bool:
        """Return whether a declared field exceeds MAX_JSON_DEPTH. Other fields are skipped, never decoded."""
        if exceeds_value_depth(astuple(self)):
            return True
        messages = getattr(self, "messages", None)
        return messages is not None and exceeds_value_depth([list(map(astuple, messages))])

    def to_conversation(self) -> Conversation:
        raise NotImplementedError

    def _build_conversation(
        self,
        api: Api,
        items: list[Item],
        *,
        max_output_tokens: float | None,
        stop: Any,
        output_format: Any,
        thinking: bool,
        additional_tools: list[Tool] | None = None,
    ) -> Conversation:
        conversation = Conversation(api, self.model, items, stream=self.stream is True, thinking=thinking)
        if max_output_tokens is not None:
            conversation.max_output_tokens = int(max_output_tokens)
        if self.tools:
            conversation.tools = parse_tools(self.tools)
        if additional_tools:
            conversation.tools += additional_tools
        if self.tool_choice:
            apply_tool_choice(conversation, self.tool_choice)
        if stop:
            conversation.stop = _parse_stop_sequences(stop)
        if output_format:
            _apply_output_format(conversation, output_format)
        return conversation


def parse_request(body: bytes, request_type: type[ApiRequest]) -> tuple[ApiRequest, Conversation]:
    """Decode `body` as `request_type`, or raise `RequestRejectedError`."""
    is_large = len(body) > MAX_JSON_DEPTH
    if is_large and exceeds_value_count(body):
        message = f"The request body has more than {MAX_JSON_VALUES:,} JSON values, which is the mock's limit"
        raise RequestRejectedError("too_large", message=message)
    try:
        try:
            request = _get_json_decoder(request_type)(body)
        except ValidationError as error:
            json.decode(body, type=Raw)  # A syntax error later in the body takes precedence.
            if exceeds_json_depth(body):
                raise _make_invalid_json_error(_TOO_DEEP) from None
            raise RequestRejectedError("invalid_field", message=_format_field_error(str(error))) from None
        if is_large and request.is_nested_too_deeply():
            raise _make_invalid_json_error(_TOO_DEEP)
        conversation = request.to_conversation()
        conversation.body = body
        return request, conversation
    except RecursionError:
        cause = _TOO_DEEP
    except UnicodeDecodeError:
        cause = "it is not UTF-8"
    except DecodeError as error:
        cause = _describe_syntax_error(body, str(error))
    raise _make_invalid_json_error(cause)


def _describe_syntax_error(body: bytes, msgspec_message: str) -> str:
    if body.startswith(_BYTE_ORDER_MARKS):
        return "it starts with a byte order mark (BOM); send UTF-8 without one"
    cause = msgspec_message.removeprefix("JSON is malformed: ")
    is_truncated = cause == "Input data was truncated"
    # msgspec reports a lone surrogate as truncation, or as one of several escape errors.
    if is_truncated or "surrogate" in cause or "escape" in cause:
        surrogate = re.match(_LONE_SURROGATE_PATTERN, body)
        if surrogate and b'"' in body[surrogate.end() :]:
            return (
                f"{surrogate[1].decode()} is a lone surrogate (byte {surrogate.start(1)}); "
                "a string was probably cut in the middle of a character"
            )
    return f"it ends too soon (byte {len(body)})" if is_truncated else cause


@cache
def _get_json_decoder(request_type: type[ApiRequest]) -> Callable[[bytes], ApiRequest]:
    return json.Decoder(request_type).decode


def _make_invalid_json_error(cause: str) -> RequestRejectedError:
    return RequestRejectedError("invalid_json", message=f"The request body is not valid JSON: {cause}")


def _format_field_error(msgspec_message: str) -> str:
    """Rewrite `msgspec_message` with JSON type names, and with the field's path first."""
    cause, _, location = msgspec_message.partition(" - at `$")
    path = location.strip(".`")
    missing_field = re.fullmatch(r"Object missing required field `(\w+)`", cause)
    if missing_field:
        return f"{path}.{missing_field[1]}: this field is required".lstrip(".")
    cause = cause.replace("`float` that's a multiple of 1.0", "an integer").replace(" | null", "")
    cause = re.sub(r"\w+", lambda word: _JSON_TYPE_NAMES.get(word[0], word[0]), cause)
    cause = cause.replace("`", "").replace(" | ", " or ").lower()
    return f"{path or 'The request body'}: {cause}"


def _parse_stop_sequences(stop: Any) -> list[str]:
    values = stop if type(stop) is list else [stop]
    return [value for value in values if coerce_str(value)]


def _apply_output_format(conversation: Conversation, output_format: Any) -> None:
    if type(output_format) is not dict or output_format.get("type") not in ("json_schema", "json_object"):
        return
    fields = coerce_dict(output_format.get("json_schema")) or output_format
    schema = conversation.output_schema = coerce_dict(fields.get("schema"))
    conversation.output_schema_name = (
        coerce_str(fields.get("name")) or coerce_str(schema.get("title")) or None
    )
