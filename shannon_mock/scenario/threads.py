"""Execution of blocking calls outside the event loop."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import ContextVar
from typing import Any

#: The event loop of the code that is passing reply functions to a server. They are awaited on that loop.
CALLER_EVENT_LOOP: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar(
    "caller_event_loop", default=None
)


def find_running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


async def run_in_thread[T](function: Callable[..., T], *arguments: Any) -> T:
    """Call `function` in a new daemon thread, and return its result.

    A pool would limit the number of blocked calls, and would wait for them at interpreter exit.
    """
    future: Future[T] = Future()

    def resolve_future() -> None:
        if not future.set_running_or_notify_cancel():
            return
        try:
            future.set_result(function(*arguments))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=resolve_future, name="shannon-mock worker", daemon=True).start()
    return await asyncio.wrap_future(future)
