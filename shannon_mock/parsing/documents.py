"""Parsing of a file or an upload into nodes."""

import json
from pathlib import Path

from shannon_mock.core.exceptions import InvalidInput
from shannon_mock.core.text import normalize_newlines, replace_surrogates
from shannon_mock.parsing.nodes import Node
lazy from shannon_mock.parsing.json_nodes import parse_json
lazy from shannon_mock.parsing.yaml_nodes import parse_yaml

MAX_FILE_BYTES = 16 * 1024 * 1024


def read_file(path: Path) -> bytes:
    """Return the content of `path`, or enough of it for `parse_bytes` to refuse it as too large."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InvalidInput(f"{path}: {error.strerror}") from None


def parse_file(path: Path) -> Node:
    """Parse the file at `path`: as JSON if its suffix is `.json`, else as YAML."""
    return parse_bytes(read_file(path), replace_surrogates(str(path)), is_json=path.suffix.lower() == ".json")


def parse_bytes(data: bytes, source_name: str, *, is_json: bool) -> Node:
    """Parse `data` as JSON or YAML. Locations have the form `source_name:line`."""
    if len(data) > MAX_FILE_BYTES:
        raise InvalidInput(f"{source_name}: larger than {MAX_FILE_BYTES >> 20} MiB")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line_number = data.count(b"\n", 0, error.start) + 1
        raise InvalidInput(
            f"{source_name}:{line_number}: not UTF-8; save the file with that encoding"
        ) from None
    text = normalize_newlines(text)
    return parse_json(text, source_name) if is_json else parse_yaml(text, source_name)
