"""Lenient JSON decoding, and the nesting limit."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shannon_mock.core import json_values
from shannon_mock.core.json_values import MAX_JSON_DEPTH, decode_json_or, exceeds_json_depth

# The characters that could be mistaken for structure, or for the end of a string.
STRINGS = st.text('[]{}"\\n\n', max_size=8)


@given(STRINGS, STRINGS, st.booleans(), st.integers(MAX_JSON_DEPTH - 1, MAX_JSON_DEPTH + 1))
def test_depth_is_exact_for_any_string_content(first_text, second_text, use_objects, depth):
    first, second = json.dumps(first_text), json.dumps(second_text)
    prefix, suffix = (f"{{{first}: ", "}") if use_objects else (f"[{first}, ", f", {second}]")
    body = prefix * depth + second + suffix * depth
    assert exceeds_json_depth(body.encode()) == (depth > MAX_JSON_DEPTH)
    assert (decode_json_or(body, None) is None) == (depth > MAX_JSON_DEPTH)


@pytest.mark.parametrize("value", [[[], {}] * 5000, ["[{" * 5000], ['\\"[' * 5000], ["\\", "[" * 5000]])
def test_shallow_value_with_many_brackets_is_within_limit(value):
    assert not exceeds_json_depth(json.dumps(value).encode())


def test_unterminated_json_is_measured():
    assert exceeds_json_depth(b"[" * (MAX_JSON_DEPTH + 1))
    assert not exceeds_json_depth(b'"' + b'[\\"' * 100_000)


@pytest.mark.parametrize(
    "data",
    [b"", b"{", b'"\xff"', '"\ud800"', "[" * (MAX_JSON_DEPTH + 1) + "]" * (MAX_JSON_DEPTH + 1)],
    ids=["empty", "truncated", "not-utf8", "surrogate", "too-deep"],
)
def test_invalid_json_decodes_to_default(data):
    assert decode_json_or(data, "default") == "default"


def test_decoded_value_must_have_requested_type():
    assert decode_json_or(b"[1]", None, type=list[int]) == [1]
    assert decode_json_or(b"[1]", None, type=dict) is None


def count_values(value):
    children = list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else []
    return 1 + sum(map(count_values, children))


VALUES = st.recursive(STRINGS | st.just(","), lambda inner: st.lists(inner) | st.dictionaries(STRINGS, inner))


@given(VALUES, st.integers(1, 9))
def test_value_count_is_exact_for_any_chunk_size(value, chunk_bytes):
    text = json.dumps(value, indent=1) + " " * 9
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_values, "_SCAN_CHUNK_BYTES", chunk_bytes)
        for excess in (0, 1):
            patch.setattr(json_values, "MAX_JSON_VALUES", count_values(value) - excess)
            assert json_values.exceeds_value_count(text) == bool(excess)
