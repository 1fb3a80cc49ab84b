"""Writes the scenario file of a recording."""

from contextlib import suppress
from itertools import count
from pathlib import Path

from shannon_mock.capture.saving import create_temporary_file, ensure_writable_directory, write_atomically


class ScenarioWriter:
    """Writes one file atomically, and never overwrites a file that another process created or modified."""

    def __init__(self, directory: Path) -> None:
        ensure_writable_directory(directory)
        self._directory = directory
        self._path: Path | None = None
        self._saved_content = b""

    def save_scenario(self, text: str) -> Path:
        """Replace the previously saved scenario with `text`, and return the path of its file."""
        content = text.encode()
        if self._path and self._path.is_file() and self._path.read_bytes() == self._saved_content:
            write_atomically(self._path, content)
        else:
            self._path = self._create_file(content)
        self._saved_content = content
        return self._path

    def _create_file(self, content: bytes) -> Path:
        """Write `content` under the first unused file name."""
        paths = (self._directory / f"recording-{number}.yaml" for number in count(1))
        with create_temporary_file(self._directory, content) as temporary_path:
            while True:
                path = next(paths)
                with suppress(FileExistsError):
                    path.hardlink_to(temporary_path)  # Unlike a rename, this fails if `path` exists.
                    return path
