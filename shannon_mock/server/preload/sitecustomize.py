"""Loaded into child Python processes. It sends clients that ignore the proxy variables to the mock too.

It runs under whatever Python the child has, so it uses only the standard library and old syntax.
"""

# mypy: ignore-errors

import os
import socket
import sys

# Some clients keep only the address of a lookup, so that has to identify an intercepted host.
_MARKER_ADDRESS = "127.83.72.77"


def _redirect_connections(port, hosts):
    def is_intercepted(host):
        if isinstance(host, bytes):
            host = host.decode("latin-1")
        return isinstance(host, str) and (host == _MARKER_ADDRESS or host.lower().rstrip(".") in hosts)

    def wrap_connect(connect):
        def connect_to_mock(self, address):
            is_redirected = isinstance(address, tuple) and address and is_intercepted(address[0])
            return connect(self, ("127.0.0.1", port) if is_redirected else address)

        return connect_to_mock

    def resolve_host(host, *args, **kwargs):
        return getaddrinfo(_MARKER_ADDRESS if is_intercepted(host) else host, *args, **kwargs)

    getaddrinfo = socket.getaddrinfo
    socket.getaddrinfo = resolve_host
    socket.socket.connect = wrap_connect(socket.socket.connect)
    socket.socket.connect_ex = wrap_connect(socket.socket.connect_ex)


def _import_hidden_module():
    """Import the `sitecustomize` that this one hides, if there is one."""
    directory = os.path.dirname(__file__)  # noqa: PTH120 - pathlib is slow to import
    sys.path[:] = [path for path in sys.path if path != directory]
    this_module = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if getattr(error, "name", __name__) != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this_module)


if __name__ == "sitecustomize":
    _fields = os.environ.get("SHANNON_MOCK_REDIRECT", "").split()
    if _fields:
        _redirect_connections(int(_fields[0]), _fields[1:])
    _import_hidden_module()
