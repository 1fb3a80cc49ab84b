"""Discovery and loading of scenario files."""

import os
from collections.abc import Iterator
from pathlib import Path

from shannon_mock.core.exceptions import InvalidInput
from shannon_mock.core.text import format_suggestion, replace_surrogates
from shannon_mock.parsing.documents import parse_file
from shannon_mock.scenario.model import Scenario
from shannon_mock.scenario.schema.document import parse_scenario

CONFIG_NAME = "shannon-mock.yaml"
SUFFIXES = (".yaml", ".yml", ".json")
CONFIG_NAMES = tuple(f"shannon-mock{suffix}" for suffix in SUFFIXES)

_PACKAGE_DIRECTORY = Path(__file__).parent.parent


def get_builtin_directory() -> Path:
    # A wheel has the built-in scenarios inside the package; a checkout has them next to it.
    wheel_directory = _PACKAGE_DIRECTORY / "builtin"
    return wheel_directory if wheel_directory.is_dir() else _PACKAGE_DIRECTORY.parent / "scenarios"


def find_config_file(directory: Path) -> Path | None:
    return next((directory / name for name in CONFIG_NAMES if (directory / name).is_file()), None)


def iter_scenario_files(path: Path) -> Iterator[str]:
    """Yield `path` if it is a file, or else the files below it, except hidden files and config files."""
    if path.is_file():
        yield str(path)
        return
    if not path.is_dir():
        raise InvalidInput(f"{path}: {_describe_invalid_path(path)}")
    # A symlink to an ancestor is a cycle, and one to a visited directory would duplicate its scenarios.
    visited_directories = {str(parent) for parent in path.resolve().parents}
    for directory, subdirectories, file_names in os.walk(path, onerror=_raise_if_denied, followlinks=True):
        real_directory = os.path.realpath(directory)
        if real_directory in visited_directories:
            subdirectories.clear()
            continue
        visited_directories.add(real_directory)
        subdirectories[:] = sorted(
            name for name in subdirectories if not name.startswith(".") and name != "node_modules"
        )
        for name in sorted(file_names):
            if name.lower().endswith(SUFFIXES) and not name.startswith(".") and name not in CONFIG_NAMES:
                yield os.path.join(directory, name)  # noqa: PTH118 - Path is slower, and hot reload polls this


def _raise_if_denied(error: OSError) -> None:
    # Skipping the directory would let a built-in play in place of one of its scenarios.
    if isinstance(error, PermissionError):
        raise InvalidInput(f"{error.filename}: {error.strerror}")


def _describe_invalid_path(path: Path) -> str:
    if path.exists():
        return "not a regular file or a directory"
    message = "no such file or directory"
    if any(file.stem == str(path) for file in get_builtin_directory().rglob("*.yaml")):
        return f"{message}; to play the built-in, use --scenario {path}"
    sibling_names = [entry.name for entry in path.parent.iterdir()] if path.parent.is_dir() else []
    suggestion = format_suggestion(path.name, sibling_names)
    return f"{message}; {suggestion}" if suggestion.endswith("?") else message


def get_scenario_name(file_path: str) -> str:
    return replace_surrogates(Path(file_path).stem)


def load_scenario(path: Path) -> Scenario:
    return parse_scenario(parse_file(path), get_scenario_name(str(path)), replace_surrogates(str(path)))
