"""Normalization of an input file, and decoding of the JSON or JSON Lines in it."""

import json
import re
from typing import Any

from shannon_mock.capture.decompression import create_decompressor, decompress_up_to
from shannon_mock.core.exceptions import InvalidInput
from shannon_mock.core.json_values import MAX_JSON_DEPTH, exceeds_json_depth

_CODE_FENCE_PATTERN = re.compile(rb"^```[\w-]*[ \t]*(?:\r?\n|\Z)", re.MULTILINE)
_INDENT_PATTERN = re.compile(rb"^[ \t]+(?=data:|event:|(?:< )?HTTP/)", re.MULTILINE)
_WHITESPACE_PATTERN = re.compile(r"\s*")
_END_OF_STREAM_MARKER = "[DONE]"
_MAX_INDENT_WIDTH = 80


def normalize_file(data: bytes, max_bytes: int) -> bytes:
    """Decompress `data`, transcode it to UTF-8, and remove Markdown code fences."""
    decompressor = create_decompressor(data)
    if decompressor is not None and len(data) <= max_bytes:
        [data] = decompress_up_to(decompressor, [data], max_bytes + 1)
    if len(data) > max_bytes:
        raise InvalidInput(f"the file is larger than {max_bytes >> 20} MiB")
    # UTF-8 input is not decoded: it can contain a compressed body, or the invalid bytes that caused the bug.
    encoding = json.detect_encoding(data)
    if encoding != "utf-8":
        data = data.decode(encoding, errors="replace").encode()
    if not data or data.isspace():
        raise InvalidInput("the file is empty")
    if data.startswith(b"{"):
        return data  # JSON has no fence at the start of a line, and scanning a large HAR file is slow.
    segments = _CODE_FENCE_PATTERN.split(data)
    if len(segments) > 1 and not re.search(rb"^(?:< )?HTTP/", segments[0], re.MULTILINE):
        return b"".join(segments[1::2])
    return data


def remove_indentation(data: bytes) -> bytes:
    """Remove from each line the indentation of the first indented status line or SSE field."""
    indent = _INDENT_PATTERN.search(data)
    if indent is None:
        return data
    return re.sub(rb"(?m)^[ \t]{1,%d}" % min(len(indent[0]), _MAX_INDENT_WIDTH), b"", data)


def check_utf8(data: bytes) -> None:
    try:
        data.decode()
    except UnicodeDecodeError as error:
        line_number = data.count(b"\n", 0, error.start) + 1
        raise InvalidInput(f"line {line_number} is not UTF-8; save the file with that encoding") from None


def decode_json_values(data: bytes, *, check_depth: bool) -> list[Any]:
    """Decode one JSON value, or several in a row as in JSON Lines. Raise `ValueError` if one is invalid.

    Unlike msgspec, this accepts the invalid characters that unrelated entries of a HAR file can contain.
    """
    if check_depth and exceeds_json_depth(data):
        raise ValueError(f"it is nested too deeply (the limit is {MAX_JSON_DEPTH:,} levels)")
    text = data.decode(errors="replace").rstrip()
    decoder = json.JSONDecoder(strict=False)
    values = []
    offset = len(text) - len(text.lstrip())
    while offset < len(text):
        if text.startswith(_END_OF_STREAM_MARKER, offset):
            offset += len(_END_OF_STREAM_MARKER)
        else:
            try:
                value, offset = decoder.raw_decode(text, offset)
            except json.JSONDecodeError as error:
                cause = error.msg.removesuffix(" at")
                raise ValueError(f"{cause} at line {error.lineno}, column {error.colno}") from None
            except ValueError, RecursionError:
                raise ValueError("it is nested too deeply, or a number has too many digits") from None
            values.append(value)
        if whitespace := _WHITESPACE_PATTERN.match(text, offset):
            offset = whitespace.end()
    return values


def encode_json(value: Any) -> bytes:
    """Encode a decoded value as compact UTF-8 JSON. A lone surrogate is written as its JSON escape."""
    try:
        text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    except TypeError, RecursionError:
        raise InvalidInput("a JSON body contains a binary value, or is nested too deeply") from None
    return text.encode(errors="backslashreplace")
