"""The HTTP proxy for interception. It hands connections for some hosts to the mock, and relays all others."""

import asyncio
import socket
import ssl
from collections.abc import Callable, Collection, Coroutine
from contextlib import closing, suppress
from typing import Protocol
from urllib.parse import SplitResult, urlsplit

from msgspec import Struct

from shannon_mock.server.descriptors import describe_exhaustion, is_exhaustion_error
from shannon_mock.server.http_server import Listener
from shannon_mock.server.parent_proxy import ParentProxies, Streams, format_authority
from shannon_mock.server.protocol import MAX_HEAD_BYTES

_HEAD_END = b"\r\n\r\n"
_CHUNK_BYTES = 64 * 1024
_TLS_HANDSHAKE_RECORD = b"\x16"
_HTTPS_PORT = 443
_PEEK_INTERVAL_SECONDS = 0.005
_ACCEPT_RETRY_SECONDS = 1
_CONNECTION_ESTABLISHED = b"HTTP/1.1 200 Connection established" + _HEAD_END
_CONNECTION_HEADERS = (b"connection:", b"keep-alive:", b"proxy-connection:", b"proxy-authorization:")
_RELAY_ERRORS = (OSError, EOFError, ValueError, asyncio.LimitOverrunError)


class InterceptedConnectionHandler(Protocol):
    async def __call__(self, client: socket.socket, *, tls_host: str | None, initial_data: bytes) -> None:
        """Take over `client`, from which `initial_data` was read. `tls_host` is None for plain HTTP."""


class _ProxyRequest(Struct):
    method: bytes
    target: SplitResult
    host: str
    port: int
    version: bytes
    header_lines: list[bytes]
    #: What the client has sent after the head.
    remainder: bytes


class InterceptingProxy:
    """A proxy that passes connections for `hosts` to `serve_intercepted`.

    It always listens on loopback, whatever the API's address, so other machines cannot use it.
    """

    def __init__(
        self,
        hosts: Collection[str],
        parent_proxies: ParentProxies,
        serve_intercepted: InterceptedConnectionHandler,
        report_error: Callable[[str], None],
    ) -> None:
        self._hosts = hosts
        self.parent_proxies = parent_proxies
        self._serve_intercepted = serve_intercepted
        self._report_error = report_error
        self._listener = Listener("127.0.0.1", 0)
        self._redirect_listener = Listener("127.0.0.1", 0)
        #: Every connection to this port is intercepted, with no proxy request. The preloaded modules use it.
        self.redirect_port = self._redirect_listener.port
        self._tasks: set[asyncio.Task[None]] = set()
        self.url = f"http://127.0.0.1:{self._listener.port}"

    def start(self) -> None:
        self._start_task(self._accept_connections(self._listener, self._handle_connection))
        self._start_task(
            self._accept_connections(self._redirect_listener, self._handle_redirected_connection)
        )

    async def shutdown(self) -> None:
        """Stop listening, and close every connection that was not handed over."""
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self._listener.socket.close()
        self._redirect_listener.socket.close()

    def _start_task(self, coroutine: Coroutine[None, None, None]) -> None:
        # An eager task enters its `with` block at once, so it closes its socket even if it is cancelled now.
        task = asyncio.Task(coroutine, loop=asyncio.get_running_loop(), eager_start=True)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _accept_connections(
        self, listener: Listener, handle_connection: Callable[[socket.socket], Coroutine[None, None, None]]
    ) -> None:
        loop = asyncio.get_running_loop()
        listener.socket.setblocking(False)
        while True:
            try:
                client, _ = await loop.sock_accept(listener.socket)
            except OSError as error:
                if is_exhaustion_error(error):
                    self._report_error(describe_exhaustion())
                    await asyncio.sleep(_ACCEPT_RETRY_SECONDS)
                continue
            self._start_task(handle_connection(client))

    async def _handle_redirected_connection(self, client: socket.socket) -> None:
        with client, suppress(*_RELAY_ERRORS):
            if await _is_tls_handshake(client):
                await self._serve_over_tls(client, "an intercepted host")
            else:
                await self._serve_intercepted(client, tls_host=None, initial_data=b"")

    async def _handle_connection(self, client: socket.socket) -> None:
        with client, suppress(*_RELAY_ERRORS):
            try:
                request = await _read_request(client)
            except ValueError:
                await _send_error(
                    client, "400 Bad Request", "expected CONNECT, or a request for an http:// URL"
                )
                return
            if request.host.removesuffix(".") in self._hosts:
                await self._intercept_request(client, request)
            elif request.method == b"CONNECT":
                await self._relay_tunnel(client, request)
            else:
                await self._relay_request(client, request)

    async def _intercept_request(self, client: socket.socket, request: _ProxyRequest) -> None:
        if request.method != b"CONNECT":
            await self._serve_intercepted(client, tls_host=None, initial_data=_format_request(request))
            return
        await asyncio.get_running_loop().sock_sendall(client, _CONNECTION_ESTABLISHED)
        if request.remainder or (request.port != _HTTPS_PORT and not await _is_tls_handshake(client)):
            await self._serve_intercepted(client, tls_host=None, initial_data=request.remainder)
        else:
            await self._serve_over_tls(client, request.host)

    async def _serve_over_tls(self, client: socket.socket, host: str) -> None:
        try:
            await self._serve_intercepted(client, tls_host=host, initial_data=b"")
        except ssl.SSLError as error:
            if "ALERT" in (error.reason or ""):
                self._report_error(
                    f"a client of {host} rejected the mock's certificate, and sent no request; "
                    "let it read SSL_CERT_FILE, or take its base URL from the environment"
                )

    async def _relay_tunnel(self, client: socket.socket, request: _ProxyRequest) -> None:
        try:
            origin = await self.parent_proxies.open_tunnel(request.host, request.port)
        except _RELAY_ERRORS as error:
            authority = format_authority(request.host, request.port)
            await _send_error(client, "502 Bad Gateway", f"cannot connect to {authority}: {error}")
            return
        with closing(origin[1]):
            await asyncio.get_running_loop().sock_sendall(client, _CONNECTION_ESTABLISHED)
            origin[1].write(request.remainder)
            await _relay_streams(client, origin, is_http=False)

    async def _relay_request(self, client: socket.socket, request: _ProxyRequest) -> None:
        # A failure closes the connection: the client would take a 502 for a response of the origin.
        origin, proxy_headers = await self.parent_proxies.open_http_connection(request.host, request.port)
        with closing(origin[1]):
            origin[1].write(_format_request(request, proxy_headers))
            await _relay_streams(client, origin, is_http=True)


async def _read_request(client: socket.socket) -> _ProxyRequest:
    """Read a request's head. Raise `ValueError` if it is not a proxy request."""
    loop = asyncio.get_running_loop()
    data = bytearray()
    search_start = 0
    while data.find(_HEAD_END, search_start) < 0:
        search_start = max(0, len(data) - len(_HEAD_END))
        chunk = await loop.sock_recv(client, _CHUNK_BYTES)
        data += chunk
        if not chunk or len(data) > MAX_HEAD_BYTES:
            raise ValueError("the head is incomplete")
    head, _, remainder = bytes(data).partition(_HEAD_END)
    request_line, *header_lines = head.split(b"\r\n")
    method, target_text, version = request_line.split(b" ")
    target = urlsplit(("http://" if method == b"CONNECT" else "") + target_text.decode("latin-1"))
    if target.scheme != "http" or not target.hostname:
        raise ValueError("the target is not an http:// URL")
    return _ProxyRequest(method, target, target.hostname, target.port or 80, version, header_lines, remainder)


def _format_request(request: _ProxyRequest, proxy_headers: list[bytes] | None = None) -> bytes:
    """Return `request` as it is sent to its origin or, if `proxy_headers` is not None, to another proxy."""
    target = request.target
    if proxy_headers is None:
        target = target._replace(scheme="", netloc="", path=target.path or "/")
    request_line = b" ".join([request.method, target.geturl().encode("latin-1"), request.version])
    return _format_head([request_line, *request.header_lines], proxy_headers or []) + request.remainder


def _format_head(lines: list[bytes], extra_lines: list[bytes]) -> bytes:
    """Return a head that ends the connection, on which a client could otherwise address another host."""
    end_to_end_lines = [line for line in lines if not line.lower().startswith(_CONNECTION_HEADERS)]
    is_upgrade = any(line.lower().startswith(b"upgrade:") for line in lines)
    connection_line = b"Connection: upgrade, close" if is_upgrade else b"Connection: close"
    return b"\r\n".join([*end_to_end_lines, *extra_lines, connection_line]) + _HEAD_END


async def _send_error(client: socket.socket, status: str, message: str) -> None:
    body = f"shannon-mock's proxy: {message}\n".encode(errors="replace")
    lines = [f"HTTP/1.1 {status}".encode(), b"Content-Type: text/plain", b"Content-Length: %d" % len(body)]
    await asyncio.get_running_loop().sock_sendall(client, _format_head(lines, []) + body)


async def _is_tls_handshake(client: socket.socket) -> bool:
    # asyncio has no portable way to await data without consuming it.
    while True:
        with suppress(BlockingIOError):
            return client.recv(1, socket.MSG_PEEK) == _TLS_HANDSHAKE_RECORD
        await asyncio.sleep(_PEEK_INTERVAL_SECONDS)


async def _relay_streams(client: socket.socket, origin: Streams, *, is_http: bool) -> None:
    """Copy bytes in both directions until `origin` closes."""
    loop = asyncio.get_running_loop()
    reader, writer = origin
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    upload = asyncio.create_task(_copy_to_origin(client, writer))
    try:
        while is_http:
            head = await reader.readuntil(_HEAD_END)
            is_http = head.startswith(b"HTTP/1.1 1") and not head.startswith(b"HTTP/1.1 101")
            if not is_http:  # The final response.
                head = _format_head(head.removesuffix(_HEAD_END).split(b"\r\n"), [])
            await loop.sock_sendall(client, head)
        while chunk := await reader.read(_CHUNK_BYTES):
            await loop.sock_sendall(client, chunk)
    finally:
        upload.cancel()
        await asyncio.wait([upload])


async def _copy_to_origin(client: socket.socket, writer: asyncio.StreamWriter) -> None:
    loop = asyncio.get_running_loop()
    try:
        while chunk := await loop.sock_recv(client, _CHUNK_BYTES):
            writer.write(chunk)
            await writer.drain()
        writer.write_eof()
    except OSError, RuntimeError:  # uvloop raises RuntimeError for a closed transport, and TLS has no EOF.
        writer.close()
