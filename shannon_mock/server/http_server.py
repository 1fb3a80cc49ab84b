"""Serves an ASGI app on a TCP socket with uvicorn."""

import asyncio
import errno
import logging
import math
import socket
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from ipaddress import ip_address
from ssl import SSLContext
from typing import Any, cast

import uvicorn
lazy from starlette.types import ASGIApp

from shannon_mock.core.exceptions import InvalidInput
from shannon_mock.server.descriptors import describe_exhaustion, is_last_descriptor
from shannon_mock.server.protocol import MockHttpProtocol
from shannon_mock.transport.cohort import CohortRunner

type BackgroundTask = Callable[[], Coroutine[Any, Any, None]]

_BACKLOG = 4096
_SHUTDOWN_TIMEOUT_SECONDS = 1
_ERROR_REPEAT_SECONDS = 10


class Listener:
    """A listening socket. It binds on construction, so no other process can take the port before startup."""

    def __init__(self, host: str, port: int) -> None:
        self.socket = _bind_socket(host, port)
        bound_host, bound_port = self.socket.getsockname()[:2]
        address = ip_address(bound_host)
        if address.is_unspecified:
            host = "127.0.0.1" if address.version == 4 else "::1"
        #: The host that clients connect to: loopback, if the socket is bound to a wildcard address.
        self.host = host
        self.port: int = bound_port
        self.is_loopback = address.is_loopback


class HttpServer:
    """Serves `app` on `listener`, over TLS if `ssl_context` is given."""

    def __init__(self, app: ASGIApp, listener: Listener, ssl_context: SSLContext | None = None) -> None:
        self._app = app
        self._ssl_context = ssl_context
        self.listener = listener
        scheme = "https" if ssl_context else "http"
        url_host = f"[{listener.host}]" if ":" in listener.host else listener.host
        self.url = f"{scheme}://{url_host}:{listener.port}"
        #: Called with each failure that no response can report, such as running out of file descriptors.
        self.on_error: Callable[[str], None] = logging.getLogger("shannon_mock").error
        self._last_exhaustion_time = -math.inf
        self._is_accepting = False

    def report_error(self, message: str) -> None:
        self.on_error(message)

    async def start(self) -> None:
        """Start accepting connections on the running event loop."""
        ssl_context = self._ssl_context
        config = uvicorn.Config(
            self._app,
            http=cast(type[asyncio.Protocol], self._create_protocol),
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            backlog=_BACKLOG,
            ssl_context_factory=(lambda _config, _default_factory: ssl_context) if ssl_context else None,
        )
        config.load()
        # uvicorn.Server.serve() polls and sleeps, which would add 200 ms to every test.
        self._uvicorn = uvicorn.Server(config)
        self._cohort_runner = CohortRunner(self._uvicorn.server_state.tasks)
        self._uvicorn.lifespan = config.lifespan_class(config)
        await self._uvicorn.startup([self.listener.socket])
        self._is_accepting = True

    async def serve_connection(
        self, client: socket.socket, app: ASGIApp, ssl_context: SSLContext | None, initial_data: bytes
    ) -> None:
        """Take over the socket `client`, from which `initial_data` was read, and serve `app` on it."""
        protocol = self._create_protocol(self._uvicorn.config, self._uvicorn.server_state, {})
        protocol.app = app
        protocol.initial_data = initial_data
        connection = socket.socket(client.family, socket.SOCK_STREAM, socket.IPPROTO_TCP, client.detach())
        await asyncio.get_running_loop().connect_accepted_socket(
            lambda: protocol, connection, ssl=ssl_context
        )

    async def serve_until(
        self, stop_event: asyncio.Event, background_task: BackgroundTask | None = None
    ) -> None:
        """Run `background_task` until `stop_event` is set, then shut down.

        An exception in `background_task` also shuts the server down, and propagates.
        """
        try:
            async with asyncio.TaskGroup() as task_group:
                task = task_group.create_task(background_task()) if background_task else None
                await stop_event.wait()
                if task:
                    task.cancel()
        finally:
            await self.shutdown()

    async def shutdown(self) -> None:
        """Stop listening, abort every connection, and wait for the request tasks to finish."""
        self._is_accepting = False
        for server in self._uvicorn.servers:
            server.close()
        uvicorn_state = self._uvicorn.server_state
        await asyncio.sleep(0)  # Lets a connection that was just accepted register itself.
        deadline = time.monotonic() + _SHUTDOWN_TIMEOUT_SECONDS
        while uvicorn_state.connections or uvicorn_state.tasks:
            for connection in list(uvicorn_state.connections):
                connection.shutdown()
            if time.monotonic() > deadline:
                for task in uvicorn_state.tasks:
                    task.cancel()
            await asyncio.sleep(0)

    def _create_protocol(self, *args: Any, **kwargs: Any) -> MockHttpProtocol:
        protocol = MockHttpProtocol(*args, **kwargs)
        protocol.cohort_runner = self._cohort_runner
        protocol.on_connection = self._handle_connection
        return protocol

    def _handle_connection(self, descriptor: int) -> None:
        self._check_descriptor(descriptor)
        # uvloop accepts one connection in each iteration of the loop. Under load, a burst would wait for seconds.
        with suppress(OSError):
            while self._is_accepting:
                client, _ = self.listener.socket.accept()
                task = asyncio.create_task(self._serve_accepted(client))
                self._uvicorn.server_state.tasks.add(task)
                task.add_done_callback(self._uvicorn.server_state.tasks.discard)

    async def _serve_accepted(self, client: socket.socket) -> None:
        with suppress(OSError):  # The TLS handshake failed, or the client has left.
            await self.serve_connection(client, self._app, self._ssl_context, b"")

    def _check_descriptor(self, descriptor: int) -> None:
        # uvloop closes the connections that it cannot accept, and raises nothing.
        now = time.monotonic()
        if is_last_descriptor(descriptor) and now > self._last_exhaustion_time + _ERROR_REPEAT_SECONDS:
            self._last_exhaustion_time = now
            self.report_error(describe_exhaustion())


def _bind_socket(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        bound_socket = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except (OSError, TypeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise InvalidInput(
                f"port {port} is in use; choose another with --port, or a free one with --port 0"
            ) from None
        raise InvalidInput(f"cannot listen on {host}:{port}: {getattr(error, 'strerror', error)}") from None
    # asyncio sets TCP_NODELAY only on a socket whose `proto` is IPPROTO_TCP.
    return socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP, bound_socket.detach())


def run_event_loop[T](main: Coroutine[Any, Any, T]) -> T:
    """Run `main` on uvloop if it is installed, and on asyncio's default loop otherwise."""
    try:
        from uvloop import new_event_loop
    except ImportError:  # uvloop does not support Windows.
        loop_factory = None
    else:
        loop_factory = new_event_loop
    return asyncio.run(main, loop_factory=loop_factory)
