"""Access to a request's TCP connection, which ASGI does not expose and the `drop` step, `wire` and pacing need."""

import asyncio
import socket
import struct
import sys
from collections.abc import Mapping
from typing import Any, Protocol

from shannon_mock.transport.transcript import Transcript

#: The scope field under which the server stores the `Connection`.
CONNECTION_SCOPE_FIELD = "shannon_mock.connection"
BODILESS_STATUSES = (204, 304)


class Connection(Protocol):
    transport: asyncio.Transport

    def close_when_idle(self, seconds: float) -> None:
        """Close the connection after `seconds`, unless another request has begun on it by then."""

    def get_chunked_transport(self, transcript: Transcript) -> asyncio.Transport | None:
        """Return the transport if the current response is chunked. `transcript` must record each write to it."""


def get_connection(scope: Mapping[str, Any]) -> Connection | None:
    """Return the request's connection, or None under another ASGI server."""
    return scope.get(CONNECTION_SCOPE_FIELD)


def encode_http_chunk(data: bytes, prefix: bytes = b"", suffix: bytes = b"") -> bytes:
    """Return `data` as an HTTP chunk between `prefix` and `suffix`. An empty chunk would end the response."""
    if not data:
        return prefix + suffix
    return b"".join((prefix, b"%x\r\n" % len(data), data, b"\r\n", suffix))


def reset_connection(transport: asyncio.Transport) -> None:
    """Close `transport` with a TCP reset, by setting `SO_LINGER` with a zero timeout."""
    if not transport.is_closing():
        linger = struct.pack("hh" if sys.platform == "win32" else "ii", 1, 0)
        transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
    transport.abort()
