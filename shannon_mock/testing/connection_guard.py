"""Blocks the clients in this process that would reach a provider's host without passing through the mock.

A client that was built before the proxy variables were set ignores them, so the server never sees it.
"""

import re
import socket
import ssl
import threading
from collections.abc import Callable, Iterable
from typing import Any

# The organization name in every certificate that the mock issues.
_ISSUER_NAME = b"shannon-mock"
_PROXY_REQUEST_LINE = re.compile(rb"(?:CONNECT |[A-Z]{3,7} https?://)([\w.-]{1,253})[:/ ]")


class BlockedConnectionError(ConnectionError):
    """Raised in the client. It is an OSError, so that HTTP libraries clean up as for any network error."""


class ConnectionGuard:
    """Blocks `hosts` at name resolution, at a request to another proxy, and at a write to a real TLS peer.

    The last one also stops pooled connections, and event loops that resolve names in C.
    """

    def __init__(
        self,
        hosts: Iterable[str],
        on_block: Callable[[str], None],
        *,
        proxy_port: int | None,
        exempt_thread: threading.Thread,
    ) -> None:
        self._hosts = frozenset(map(_normalize_host, hosts))
        self._proxy_port = proxy_port
        self._exempt_thread = exempt_thread
        self._originals: list[tuple[Any, str, Any]] = []
        self._on_block = on_block

    def __enter__(self) -> None:
        if not self._hosts:
            return
        self._wrap_function(socket, "getaddrinfo", self._check_resolution)
        for name in ("send", "sendall"):
            self._wrap_function(socket.socket, name, self._check_proxy_request)
        for name in ("send", "write"):
            self._wrap_function(ssl.SSLSocket, name, self._check_tls_peer)
        self._wrap_function(ssl.SSLObject, "write", self._check_tls_peer)

    def __exit__(self, *exc_info: object) -> None:
        while self._originals:
            setattr(*self._originals.pop())

    def _wrap_function(self, owner: Any, name: str, check: Callable[..., None]) -> None:
        original = getattr(owner, name)

        def call_checked(*args: Any, **kwargs: Any) -> Any:
            check(*args, **kwargs)
            return original(*args, **kwargs)

        self._originals.append((owner, name, original))
        setattr(owner, name, call_checked)

    def _check_resolution(self, host: str | bytes | None, *args: Any, **kwargs: Any) -> None:
        if self._is_guarded(host):
            self._block_host(host)

    def _check_proxy_request(self, connection: socket.socket, data: bytes, *args: Any) -> None:
        match = _PROXY_REQUEST_LINE.match(data)
        if match and self._is_guarded(match[1]) and connection.getpeername()[1] != self._proxy_port:
            self._block_host(match[1])

    def _check_tls_peer(self, connection: ssl.SSLSocket | ssl.SSLObject, *args: Any, **kwargs: Any) -> None:
        if self._is_guarded(connection.server_hostname):
            certificate = connection.getpeercert(binary_form=True) or b""
            if _ISSUER_NAME not in certificate:
                self._block_host(connection.server_hostname)

    def _is_guarded(self, host: str | bytes | None) -> bool:
        # The server's own thread forwards requests and tunnels connections.
        return _normalize_host(host) in self._hosts and threading.current_thread() is not self._exempt_thread

    def _block_host(self, host: str | bytes | None) -> None:
        self._on_block(_normalize_host(host))
        raise BlockedConnectionError(f"shannon-mock blocked a connection to {_normalize_host(host)}")


def _normalize_host(host: str | bytes | None) -> str:
    text = host.decode(errors="replace") if isinstance(host, bytes) else host or ""
    return text.lower().removesuffix(".")
