"""Parsing of JSON into nodes. `json.loads` checks the syntax, then a pass over the tokens adds line numbers."""

import json
import re
from collections.abc import Iterator

from msgspec import Struct

from shannon_mock.core.exceptions import InvalidInput
from shannon_mock.core.json_values import exceeds_json_depth
from shannon_mock.parsing.nodes import MAX_DEPTH_MESSAGE, Node, add_member, check_limits, convert_to_node

_TOKEN_PATTERN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|[][{}\n]|[^][{}\s,:"]+')


class _Token(Struct, gc=False):
    text: str
    location: str
    #: The number of keys and values up to and including this token.
    node_count: int


def parse_json(text: str, source_name: str) -> Node:
    if exceeds_json_depth(text.encode(errors="replace")):
        raise InvalidInput(f"{source_name}:1: {MAX_DEPTH_MESSAGE}")
    try:
        json.loads(text, parse_int=str)
    except json.JSONDecodeError as error:
        cause = _describe_syntax_error(error)
        raise InvalidInput(f"{source_name}:{error.lineno}: not valid JSON: {cause}") from None
    tokens = _iter_tokens(text, source_name)
    return _parse_value(next(tokens), tokens, depth=0)


def _describe_syntax_error(error: json.JSONDecodeError) -> str:
    text_before = error.doc[: error.pos].rstrip()
    text_after = error.doc[error.pos :]
    if not (text_before or text_after):
        return "the file is empty"
    if text_before.endswith(",") and text_after.startswith(("]", "}")):
        return f"remove the trailing comma before {text_after[0]}"
    if text_after.startswith(("//", "/*", "#")):
        return "JSON has no comments; YAML does"
    if text_after.startswith("```"):
        return "remove the Markdown fence"
    return f"{error.msg.removesuffix(' at')} at column {error.colno}"


def _iter_tokens(text: str, source_name: str) -> Iterator[_Token]:
    line_number = 1
    node_count = 0
    for match in _TOKEN_PATTERN.finditer(text):
        if match[0] == "\n":
            line_number += 1
            continue
        if match[0] not in "]}":
            node_count += 1
        yield _Token(match[0], f"{source_name}:{line_number}", node_count)


def _parse_value(token: _Token, tokens: Iterator[_Token], depth: int) -> Node:
    """Parse the value that starts at `token`, consuming the rest of it from `tokens`."""
    check_limits(token.location, depth, token.node_count)
    if token.text == "[":
        items = []
        for item_token in tokens:
            if item_token.text == "]":
                break
            items.append(_parse_value(item_token, tokens, depth + 1))
        return Node(items, token.location)
    if token.text == "{":
        members: dict[str, Node] = {}
        for key_token in tokens:
            if key_token.text == "}":
                break
            key = str(_parse_string(key_token).value)
            add_member(members, key, key_token.location, _parse_value(next(tokens), tokens, depth + 1))
        return Node(members, token.location)
    if token.text.startswith('"'):
        return _parse_string(token)
    return Node("" if token.text == "null" else token.text, token.location, is_plain=True)


def _parse_string(token: _Token) -> Node:
    if "\\" in token.text:
        return convert_to_node(json.loads(token.text), token.location)
    return Node(token.text[1:-1], token.location)
