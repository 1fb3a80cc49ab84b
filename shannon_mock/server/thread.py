"""Runs a server in a background thread."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future

from shannon_mock.server.http_server import BackgroundTask, HttpServer, run_event_loop


class ServerThread:
    """Starts `server` in a daemon thread. The constructor returns once it accepts connections.

    `background_task` runs on the server's event loop until the server stops.
    """

    def __init__(self, server: HttpServer, background_task: BackgroundTask | None = None) -> None:
        self._server = server
        self._background_task = background_task
        self._startup: Future[tuple[asyncio.AbstractEventLoop, asyncio.Event]] = Future()
        self._thread = threading.Thread(target=self._run, name="shannon-mock", daemon=True)
        self._thread.start()
        self._loop, self._stop_event = self._startup.result()

    def call_function[T](self, function: Callable[[], T]) -> T:
        """Call `function` on the server's thread, which owns all server state, and return its result."""
        if threading.current_thread() is self._thread:
            return function()
        future: Future[T] = Future()

        def call_on_loop() -> None:
            try:
                future.set_result(function())
            except BaseException as error:
                future.set_exception(error)

        self._loop.call_soon_threadsafe(call_on_loop)
        return future.result()

    def stop(self) -> None:
        self._loop.call_soon_threadsafe(self._stop_event.set)
        self._thread.join()

    def _run(self) -> None:
        try:
            run_event_loop(self._serve())
        except BaseException as error:
            if self._startup.done():
                raise
            self._startup.set_exception(error)

    async def _serve(self) -> None:
        stop_event = asyncio.Event()
        await self._server.start()
        self._startup.set_result((asyncio.get_running_loop(), stop_event))
        await self._server.serve_until(stop_event, self._background_task)
