"""The layout of generated YAML. The round trip is a property test in test_capture_properties.py."""

import pytest

from shannon_mock.capture.yaml_dumper import dump_yaml


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("Hello, world!", "Hello, world!"),
        ("no", '"no"'),
        ("1e5", '"1e5"'),
        ("😀\t\xad", '"😀\\t\\u00ad"'),
        ('{"city": "Oslo"}', """'{"city": "Oslo"}'"""),
        ("word " * 40 + "end", "word " * 40 + "end"),
        ("one\ntwo", "|-\n  one\n  two"),
        ("one \ntwo", '"one \\ntwo"'),
        (["It", " is"], '["It", " is"]'),
        ({"input": 12, "names": ["a", "b"]}, "{input: 12, names: [a, b]}"),
    ],
)
def test_value_style(value, expected):
    assert dump_yaml({"key": value}) == f"key: {expected}\n"


def test_steps_and_patches_are_written_one_per_line():
    patch = {"event": "chunk", "set": {"choices.0.delta.provider": "other"}}
    assert dump_yaml({"reply": [{"say": "Hi"}, {"patch": [patch, patch]}]}).splitlines() == [
        "reply:",
        "  - say: Hi",
        "  - patch:",
        "      - {event: chunk, set: {choices.0.delta.provider: other}}",
        "      - {event: chunk, set: {choices.0.delta.provider: other}}",
    ]


def test_long_chunk_list_is_wrapped():
    lines = dump_yaml({"say": [" word"] * 100}).splitlines()
    assert len(lines) < 12
    assert max(map(len, lines)) <= 120
