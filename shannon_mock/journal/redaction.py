"""Masking of the caller's API key, of secret headers and of MCP tokens, before they enter the journal."""

import re
from urllib.parse import unquote_to_bytes

from msgspec import UNSET
from msgspec.structs import replace
lazy from ahocorasick_rs import BytesAhoCorasick, Implementation

from shannon_mock.core.json_values import JsonObject, coerce_dict, coerce_dict_list, decode_json_or
from shannon_mock.core.secrets import (
    MASKED_VALUE,
    MIN_REDACTED_KEY_LENGTH,
    is_secret_header,
    mask_key,
    redact_key,
    redact_key_in_text,
)
from shannon_mock.journal.entry import JournalRequest, JournalResponse

_MASK = MASKED_VALUE.encode()
_KEY_HEADERS = (b"authorization", b"x-api-key")

# The start of the tool type "mcp" and of the field "mcp_servers".
_MCP_MARKER = b'"mcp'
# From this size on, a vectorized search saves more time than building its automaton costs.
_MIN_VECTORIZED_SEARCH_BYTES = 32 * 1024
_MAX_VECTORIZED_NEEDLE_BYTES = 256
_MCP_TOKEN_FIELDS = ("authorization", "authorization_token")
# The closing quote is optional, so that a truncated body is masked, in linear time.
_STRING = rb'"(?:[^"\\]++|\\.)*+"?'
_MCP_FIELD_PATTERN = re.compile(
    rb'"authorization(?:_token)?"\s*+:\s*+%b|"headers"\s*+:\s*+\{(?:%b|[^{}"])*+' % (_STRING, _STRING)
)
_STRING_OR_VALUE_PATTERN = re.compile(rb"%b|(:\s*+)(%b)" % (_STRING, _STRING))


def redact_request_head(request: JournalRequest, api_key: bytes) -> bool:
    """Mask the secrets in the path, the query and a copy of the headers of `request`.

    Returns True if `api_key` occurred outside the secret headers, so that the response may echo it.
    """
    headers = request.headers = request.headers.copy()
    for name in _KEY_HEADERS:
        if name in headers:
            headers[name] = mask_key(headers[name])
    if request.query:
        request.query = b"&".join(_redact_parameter(part, api_key) for part in request.query.split(b"&"))
    if len(api_key) < MIN_REDACTED_KEY_LENGTH:
        return False
    head = b"\n".join([request.path.encode("utf-8", "replace"), *headers, *headers.values()])
    if not _contains_bytes(head, api_key):
        return False
    request.path = redact_key_in_text(request.path, api_key)
    request.headers = {
        redact_key(name, api_key): redact_key(value, api_key) for name, value in headers.items()
    }
    return True


def redact_body(body: bytes, api_key: bytes) -> bytes:
    """Return `body` with `api_key` and MCP tokens masked, or `body` itself if it has neither."""
    if _contains_bytes(body, _MCP_MARKER):
        body = _redact_mcp_tokens(body)
    if len(api_key) >= MIN_REDACTED_KEY_LENGTH and _contains_bytes(body, api_key):
        return redact_key(body, api_key)
    return body


def redact_response(response: JournalResponse, api_key: bytes) -> None:
    """Mask `api_key` in the parts of `response` that may echo the request."""
    if response.content:
        response.content = [
            replace(block, text=redact_key_in_text(block.text, api_key), explicit_chunks=None)
            for block in response.content
        ]
    if response.error:
        response.error = replace(response.error, message=redact_key_in_text(response.error.message, api_key))
    response.notes = tuple(redact_key_in_text(note, api_key) for note in response.notes)


def _redact_parameter(parameter: bytes, api_key: bytes) -> bytes:
    name, separator, _ = parameter.partition(b"=")
    if separator and is_secret_header(name.decode(errors="replace").lower()):
        return redact_key(name, api_key) + separator + _MASK
    decoded_parameter = unquote_to_bytes(parameter)
    redacted_parameter = redact_key(decoded_parameter, api_key)
    return parameter if redacted_parameter is decoded_parameter else redacted_parameter


def _contains_bytes(data: bytes, needle: bytes) -> bool:
    if len(data) < _MIN_VECTORIZED_SEARCH_BYTES or len(needle) > _MAX_VECTORIZED_NEEDLE_BYTES:
        return data.find(needle) >= 0  # `in` first tries to convert the needle to an int, and fails slowly.
    searcher = BytesAhoCorasick([needle], implementation=Implementation.NoncontiguousNFA)
    return bool(searcher.find_matches_as_indexes(data))


def _redact_mcp_tokens(body: bytes) -> bytes:
    """Mask the tokens of the MCP servers in `body`, and preserve all other bytes."""
    value = decode_json_or(body, UNSET)
    # Without valid JSON, a server's fields cannot be told from others with the same names.
    tokens = None if value is UNSET else _find_mcp_tokens(coerce_dict(value))
    if tokens is not None and not tokens:
        return body

    def mask_value(match: re.Match[bytes]) -> bytes:
        if match[2] is None or (tokens is not None and decode_json_or(match[2], None) not in tokens):
            return match[0]
        return b'%b"%b"' % (match[1], _MASK)

    return _MCP_FIELD_PATTERN.sub(lambda field: _STRING_OR_VALUE_PATTERN.sub(mask_value, field[0]), body)


def _find_mcp_tokens(body: JsonObject) -> set[str]:
    tools = coerce_dict_list(body.get("tools"))
    for item in coerce_dict_list(body.get("input")):
        tools += coerce_dict_list(item.get("tools"))
    servers = [tool for tool in tools if tool.get("type") == "mcp"] + coerce_dict_list(
        body.get("mcp_servers")
    )
    values = []
    for server in servers:
        values += [server.get(name) for name in _MCP_TOKEN_FIELDS]
        values += coerce_dict(server.get("headers")).values()
    return {value for value in values if isinstance(value, str)}
