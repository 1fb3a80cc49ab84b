"""Lenient decoding of untrusted JSON, and the limits on its nesting and size."""

from collections.abc import Iterator
from gc import get_referents
from itertools import accumulate, chain
from typing import Any

from msgspec import DecodeError, json

JsonObject = dict[str, Any]

#: The outermost array or object is at depth 1.
MAX_JSON_DEPTH = 1000
#: A decoded value takes up to 50 times the memory of its JSON, so the size in bytes is not a sufficient limit.
MAX_JSON_VALUES = 500_000

_SCAN_CHUNK_BYTES = 256 * 1024
_NON_BRACKETS = bytes(byte for byte in range(256) if byte not in b"[]{}")
# Maps an opening bracket to 1 and a closing bracket to -1, as signed bytes.
_DEPTH_DELTAS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")


def coerce_str(value: Any) -> str:
    """Return `value` if it is a string, else an empty string."""
    return value if type(value) is str else ""


def coerce_dict(value: Any) -> JsonObject:
    """Return `value` if it is a dict, else an empty dict."""
    return value if type(value) is dict else {}


def coerce_dict_list(value: Any) -> list[JsonObject]:
    """Return `coerce_dict` of each element if `value` is a list, else an empty list."""
    return [coerce_dict(element) for element in value] if type(value) is list else []


def decode_json_or(data: bytes | bytearray | str, default: Any, *, type: Any = Any) -> Any:
    """Decode `data` as `type`. Return `default` if it is invalid, of another type or nested too deeply."""
    try:
        value = json.decode(data, type=type)
        if len(data) <= MAX_JSON_DEPTH:
            return value
        is_too_deep = exceeds_value_depth(value) if type is Any else exceeds_json_depth(_to_bytes(data))
        return default if is_too_deep else value
    except DecodeError, RecursionError, UnicodeError:
        return default


def exceeds_value_depth(value: object) -> bool:
    """Return whether the decoded `value` nests lists, tuples and dicts more than MAX_JSON_DEPTH levels deep.

    The cost depends on the number of values, not on the length of the strings.
    """
    level = [value]
    for _ in range(MAX_JSON_DEPTH):
        # One C call collects the children of a whole level. Strings and numbers have none.
        level = get_referents(*level)
        if not level:
            return False
    return any(type(child) in (list, dict) for child in level)


def exceeds_value_count(data: bytes | str) -> bool:
    """Return whether the JSON text `data` holds more than MAX_JSON_VALUES values, without decoding it."""
    if len(data) <= 2 * MAX_JSON_VALUES:
        return False
    value_count = 1
    last_byte = b""
    for structure in _iter_structure(_to_bytes(data)):
        # Each comma and each non-empty container adds one value. An empty one may span two chunks.
        overlap = last_byte + structure
        value_count += (
            sum(map(structure.count, (b",", b"[", b"{"))) - overlap.count(b"[]") - overlap.count(b"{}")
        )
        last_byte = overlap[-1:]
        if value_count > MAX_JSON_VALUES + (last_byte in b"[{"):
            return True
    return False


def exceeds_json_depth(body: bytes | bytearray) -> bool:
    """Return whether `body` nests arrays and objects more than MAX_JSON_DEPTH levels deep.

    Brackets inside strings do not count. For malformed JSON, False means that a decoder reaches the syntax
    error within the limit.
    """
    if len(body) <= MAX_JSON_DEPTH:
        return False
    if _count_up_to_limit(body, b"[") + _count_up_to_limit(body, b"{") <= MAX_JSON_DEPTH:
        return False
    deltas = (
        memoryview(structure.translate(_DEPTH_DELTAS, _NON_BRACKETS)).cast("b")
        for structure in _iter_structure(body)
    )
    # The depth changes by 1 at a time, so it cannot skip this value.
    return MAX_JSON_DEPTH + 1 in accumulate(chain.from_iterable(deltas))


def _iter_structure(body: bytes | bytearray) -> Iterator[bytes]:
    """Yield `body` in chunks, without whitespace and with each string replaced by a digit.

    Chunks bound the memory, and let a caller stop at the first excess.
    """
    is_in_string = False
    pending_backslash = b""
    for start in range(0, len(body), _SCAN_CHUNK_BYTES):
        chunk = pending_backslash + body[start : start + _SCAN_CHUNK_BYTES]
        if b"\\" in chunk:
            chunk = chunk.replace(b"\\\\", b"").replace(b'\\"', b"")
        pending_backslash = b"\\" if chunk.endswith(b"\\") else b""
        parts = chunk.split(b'"')
        structure = (b"0" if is_in_string else b"") + b"0".join(parts[is_in_string::2])
        is_in_string ^= len(parts) % 2 == 0
        yield structure.translate(None, b" \t\r\n")


def _count_up_to_limit(body: bytes | bytearray, bracket: bytes) -> int:
    # `replace` searches with memchr, which makes it over 20 times faster than `count` on a large body.
    return len(body) - len(body.replace(bracket, b"", MAX_JSON_DEPTH + 1))


def _to_bytes(data: bytes | bytearray | str) -> bytes | bytearray:
    return data.encode() if isinstance(data, str) else data
