"""Reading a value by dotted path."""

import pytest

from shannon_mock.core.json_paths import get_path_value, parse_path


@pytest.mark.parametrize(
    ("path", "expected"),
    [("a.0.b", 1), ("a.-1", None), ("0", "key"), ("a.2", "default"), ("a.b", "default"), ("0.0", "default")],
)
def test_get_path_value(path, expected):
    document = {"a": [{"b": 1}, None], "0": "key"}
    assert get_path_value(document, parse_path(path), "default") == expected
