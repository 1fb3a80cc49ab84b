"""The edits that transform a replayed event into a captured event, ignoring ids and timestamps."""

import re
from collections.abc import Container, Iterator
from functools import lru_cache
from itertools import filterfalse
from typing import Any

from msgspec import json

from shannon_mock.capture.conversion.echoed_fields import ECHOED_FIELD_DEFAULTS, get_response_object
from shannon_mock.core.json_paths import is_literal_path_segment
from shannon_mock.core.json_values import JsonObject

#: The value of a missing field. As the new value in an edit, it deletes the field.
ABSENT = object()

#: New values by dotted path.
type Edits = dict[str, Any]

SEQUENCE_NUMBER_KEY = "sequence_number"
_ID_KEYS = ("id", "item_id", "call_id")
_ID_FIELD_PATTERN = re.compile(rf'"(?:{"|".join(_ID_KEYS)})": ?"([^"]+)"')
#: These values differ in every response, so only their presence and type are compared.
_VOLATILE_KEYS = (*_ID_KEYS, "created", "created_at", "completed_at", "signature", SEQUENCE_NUMBER_KEY)
#: Random padding and encrypted data, which are not compared.
_OPAQUE_KEYS = ("obfuscation", "encrypted_content")

_is_addressable = lru_cache(maxsize=1024)(is_literal_path_segment)


def is_patchable(replayed: Any, captured: Any) -> bool:
    """Return whether both values are objects, and a dotted path can address each key in which they differ."""
    if type(replayed) is not dict or type(captured) is not dict:
        return False
    unaddressable_keys = filterfalse(_is_addressable, replayed.keys() | captured.keys())
    return all(replayed.get(key, ABSENT) == captured.get(key, ABSENT) for key in unaddressable_keys)


def compute_edits(replayed: Any, captured: Any, pinned: Container[str] = ()) -> Edits | None:
    """Return the edits that transform `replayed` into `captured`, or None if no patch can.

    The ids in `pinned` are compared by value, as are sequence numbers if it contains `SEQUENCE_NUMBER_KEY`.
    """
    if not is_patchable(replayed, captured):
        return None
    differ = _JsonDiffer(pinned, get_response_object(captured))
    differ.compare_objects(replayed, captured, prefix="")
    return differ.edits


class _JsonDiffer:
    def __init__(self, pinned: Container[str], response_object: JsonObject) -> None:
        self.edits: Edits = {}
        self._pinned = pinned
        self._response_object = response_object

    def compare_objects(self, replayed: JsonObject, captured: JsonObject, prefix: str) -> None:
        for key in replayed | captured:
            old_value, new_value = replayed.get(key, ABSENT), captured.get(key, ABSENT)
            is_echoed = captured is self._response_object and _is_echoed_field(key, new_value)
            if not is_echoed and not self._is_ignored_field(key, old_value, new_value):
                self._compare_values(old_value, new_value, prefix + key)

    def _is_ignored_field(self, key: str, old_value: Any, new_value: Any) -> bool:
        if key not in _VOLATILE_KEYS or type(old_value) is not type(new_value):
            return key in _OPAQUE_KEYS or not _is_addressable(key)
        if type(new_value) is int:
            return key not in self._pinned
        return type(new_value) is str and bool(old_value and new_value) and new_value not in self._pinned

    def _compare_values(self, old_value: Any, new_value: Any, path: str) -> None:
        # The encodings are compared too, because 1, 1.0 and True are equal in Python.
        if old_value == new_value and (
            old_value is ABSENT or json.encode(old_value) == json.encode(new_value)
        ):
            return
        if is_patchable(old_value, new_value):
            self.compare_objects(old_value, new_value, prefix=path + ".")
        elif type(old_value) is type(new_value) is list and len(old_value) == len(new_value):
            for index, (old_item, new_item) in enumerate(zip(old_value, new_value, strict=True)):
                self._compare_values(old_item, new_item, f"{path}.{index}")
        elif type(old_value) is not type(new_value) or old_value != new_value:
            self.edits[path] = new_value


def _is_echoed_field(key: str, value: Any) -> bool:
    """Return whether the field echoes the request. One that is missing or unexpectedly null does not."""
    if key not in ECHOED_FIELD_DEFAULTS or value is ABSENT:
        return False
    return value is not None or ECHOED_FIELD_DEFAULTS[key] is None


def is_id_path(path: str) -> bool:
    return path.rpartition(".")[2] in _ID_KEYS


def iter_ids(value: Any, key: str = "") -> Iterator[str]:
    if type(value) is dict:
        for child_key, child in value.items():
            yield from iter_ids(child, child_key)
    elif type(value) is list:
        for item in value:
            yield from iter_ids(item)
    elif type(value) is str and is_id_path(key):
        yield value


def find_ids_in_bytes(data: bytes) -> list[str]:
    """Return the ids in `data`, which need not be valid JSON."""
    return _ID_FIELD_PATTERN.findall(data.decode(errors="replace"))


def iter_id_pairs(replayed: Any, captured: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Yield the replayed id and the captured id at each path that has both."""
    if type(replayed) is type(captured) is dict:
        for child_key in replayed.keys() & captured.keys():
            yield from iter_id_pairs(replayed[child_key], captured[child_key], child_key)
    elif type(replayed) is type(captured) is list:
        for replayed_item, captured_item in zip(replayed, captured, strict=False):
            yield from iter_id_pairs(replayed_item, captured_item)
    elif key in _ID_KEYS and type(replayed) is type(captured) is str:
        yield replayed, captured
