"""Periodic status lines for a command that runs for a long time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread

PROGRESS_INTERVAL_SECONDS = 3.0


@contextmanager
def report_progress(status: str, print_status: Callable[[str], None]) -> Iterator[Callable[[str], None]]:
    """Print the latest `status` at each interval, so never for a short task. Yield a function that sets it."""
    is_finished = Event()

    def set_status(new_status: str) -> None:
        nonlocal status
        status = new_status

    def print_periodically() -> None:
        while not is_finished.wait(PROGRESS_INTERVAL_SECONDS):
            print_status(f"{status}...")

    # A thread also reports during one long step, such as parsing a large file.
    thread = Thread(target=print_periodically, daemon=True)
    thread.start()
    try:
        yield set_status
    finally:
        is_finished.set()
        thread.join()
