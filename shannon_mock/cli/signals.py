"""The stop conditions of `serve` and `record`."""

import asyncio
import os
import signal
import sys
import threading
from contextlib import suppress


def create_stop_event() -> asyncio.Event:
    """Return an event that SIGINT, SIGTERM or SIGHUP sets on the running loop."""
    stop_event = asyncio.Event()
    loop = asyncio.get_running_loop()
    signal_numbers = [signal.SIGINT, signal.SIGTERM]
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup ignores it.
        signal_numbers.append(signal.SIGHUP)
    for signal_number in signal_numbers:
        signal.signal(signal_number, lambda *_: _set_event(loop, stop_event))
    return stop_event


def set_on_stdin_close(stop_event: asyncio.Event) -> None:
    """Set `stop_event` at the end of stdin. A pipe ends however its writer dies, even by SIGKILL."""
    loop = asyncio.get_running_loop()

    def read_to_end() -> None:
        with suppress(OSError):
            while os.read(0, 4096):
                pass
        _set_event(loop, stop_event)

    threading.Thread(target=read_to_end, name="shannon-mock stdin", daemon=True).start()


def _set_event(loop: asyncio.AbstractEventLoop, event: asyncio.Event) -> None:
    with suppress(RuntimeError):  # The loop has already stopped.
        loop.call_soon_threadsafe(event.set)
