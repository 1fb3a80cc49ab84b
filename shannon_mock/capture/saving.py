"""Atomic writes, and the worker loop that batches the saves of a growing recording."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from secrets import token_hex

from shannon_mock.core.exceptions import InvalidInput

#: The delay between saves, as a multiple of the last save's duration. Each save rewrites a complete file,
#: so without batching the cost of a recording would be quadratic in its length.
_SAVE_BACKOFF_FACTOR = 9


def iter_batches[T](queue: SimpleQueue[T | None], idle_timeout: float | None = None) -> Iterator[list[T]]:
    """Yield the items of `queue` in batches until None, or an empty batch after `idle_timeout` seconds.

    The longer the caller took for a batch, the longer the next one is collected.
    """
    deadline = 0.0
    while True:
        batch: list[T] = []
        with suppress(Empty):
            while True:
                item = queue.get(timeout=max(0, deadline - time.monotonic()) if batch else idle_timeout)
                if item is None:
                    yield batch
                    return
                batch.append(item)
        start_cpu_time = time.thread_time()
        yield batch
        deadline = time.monotonic() + (time.thread_time() - start_cpu_time) * _SAVE_BACKOFF_FACTOR


def ensure_writable_directory(directory: Path) -> None:
    """Create `directory` if necessary. Raise `InvalidInput` if no file can be created in it."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
        with create_temporary_file(directory, b""):
            pass
    except OSError as error:
        raise InvalidInput(f"{directory}: cannot write scenarios there: {error.strerror}") from None


@contextmanager
def create_temporary_file(directory: Path, content: bytes) -> Iterator[Path]:
    """Yield a hidden file that holds `content`, and remove it unless it was renamed."""
    path = directory / f".recording-{token_hex(4)}"
    try:
        with path.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        yield path
    finally:
        path.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    """Replace the content of `path`, preserving its permissions and, if it is one, the symbolic link."""
    target = path.resolve()
    with create_temporary_file(target.parent, content) as temporary_path:
        with suppress(FileNotFoundError):
            shutil.copymode(target, temporary_path)
        temporary_path.replace(target)
