"""Discovery and parsing of scenario files."""

from pathlib import Path

import pytest

from shannon_mock import InvalidInput
from shannon_mock.scenario.files import iter_scenario_files
from support.http import send_completion_request


def test_symlinked_directory_is_loaded_once_despite_cycles(tmp_path):
    root = tmp_path / "app" / "scenarios"
    shared_directory = tmp_path / "shared"
    for path in (root / "own.yaml", shared_directory / "flaky.yaml", root.parent / "package.json"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("reply: Hi")
    (root / "first").symlink_to(shared_directory)
    (root / "second").symlink_to(shared_directory)
    (root / "parent").symlink_to("..")
    (shared_directory / "back").symlink_to(root)
    assert list(map(Path, iter_scenario_files(root))) == [root / "own.yaml", root / "first" / "flaky.yaml"]


def test_surrogate_pair_is_joined_only_in_double_quotes(mock, tmp_path):
    path = tmp_path / "emoji.yaml"
    path.write_text(r"""# é😀é😀é😀é😀é😀é😀 "\ud83d\ude00"
reply: ["é\ud83d\uDE00", ' "\ud83d\ude00"', " \\\ud83d\ude00", " \\ud83d\\ude00"]""")
    mock.use(path)
    send_completion_request(mock)
    assert mock.requests[0].reply.text == r'é😀 "\ud83d\ude00" \😀 \ud83d\ude00'


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        (r'reply: "\ud83d"', "half of a surrogate pair"),
        ("reply: {call: a, args: {id: ${id}}}", "put text with ${...} in quotes"),
        ("reply: {raw: ping, interval: 1s}", "the step needs repeat"),
        ("reply: {raw: ping, interval: 1s, repeat: 1000000}", "up to 50,000 steps"),
        ("reply: {forward: 'http://upstream.test'}", "the URL comes from --upstream"),
        ("reply: {wire: {compress: br}}", "use one of: gzip"),
        ("inject: {fault: overloaded, times: often}", "or always"),
    ],
)
def test_invalid_file_names_cause(mock, tmp_path, text, expected_message):
    path = tmp_path / "invalid.yaml"
    path.write_text(text)
    with pytest.raises(InvalidInput) as error_info:
        mock.use(path)
    assert expected_message in str(error_info.value)
