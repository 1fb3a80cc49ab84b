"""Connects to hosts that are not intercepted: directly, or through the proxy that the user has configured."""

import asyncio
import re
import socket
import ssl
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from ipaddress import ip_address, ip_network
from urllib.parse import SplitResult, unquote_to_bytes, urlsplit
lazy from base64 import b64encode
lazy from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

type Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]

_DEFAULT_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}
_SOCKS_ADDRESS_SIZES = {1: 4, 4: 16}


def format_authority(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def parse_no_proxy(environ: Mapping[str, str]) -> list[str]:
    """Return the entries of both `NO_PROXY` and `no_proxy` in `environ`."""
    return re.findall(r"[^,\s]+", f"{environ.get('NO_PROXY', '')},{environ.get('no_proxy', '')}")


class ParentProxies:
    """The proxy variables in `environ`, as they were before the mock's replaced them."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self._urls = {
            scheme: environ.get(f"{scheme}_proxy", environ.get(f"{scheme.upper()}_PROXY"))
            for scheme in ("http", "https", "all")
        }
        self._no_proxy = parse_no_proxy(environ)

    def select_proxy_url(self, scheme: str, host: str, port: int) -> str | None:
        """Return the URL of the user's proxy for a request, or None if it connects directly."""
        url = self._urls[scheme] or self._urls["all"]
        if not url or self._is_bypassed(host, port):
            return None
        return url if "://" in url else f"http://{url}"

    async def open_tunnel(self, host: str, port: int) -> Streams:
        """Return a connection to `host` and `port`. Raise `OSError` or `EOFError` if that fails."""
        # Node also uses CONNECT for http:// URLs, which only the port reveals.
        proxy_url = self.select_proxy_url("http" if port == _DEFAULT_PORTS["http"] else "https", host, port)
        return await self._connect_through(proxy_url, host, port)

    async def open_http_connection(self, host: str, port: int) -> tuple[Streams, list[bytes] | None]:
        """Return a connection for a plain HTTP request and, if it leads to an HTTP proxy, that proxy's headers."""
        proxy_url = self.select_proxy_url("http", host, port)
        if proxy_url is None or proxy_url.startswith("socks"):
            return await self._connect_through(proxy_url, host, port), None
        proxy = urlsplit(proxy_url)
        return await self._connect_to_proxy(proxy), _build_authorization_headers(proxy)

    def _is_bypassed(self, host: str, port: int) -> bool:
        for entry in self._no_proxy:
            with suppress(ValueError):
                if ip_address(host) in ip_network(entry.strip("[]"), strict=False):
                    return True
            if proxy_bypass_environment(format_authority(host, port), {"no": entry.removeprefix("*.")}):
                return True
        return False

    async def _connect_through(self, proxy_url: str | None, host: str, port: int) -> Streams:
        if proxy_url is None:
            return await asyncio.open_connection(host, port)
        proxy = urlsplit(proxy_url)
        streams = await self._connect_to_proxy(proxy)
        request_tunnel = _request_socks_tunnel if proxy.scheme.startswith("socks") else _request_http_tunnel
        try:
            await request_tunnel(streams, proxy, host, port)
        except BaseException:
            streams[1].close()
            raise
        return streams

    async def _connect_to_proxy(self, proxy: SplitResult) -> Streams:
        if proxy.scheme not in _DEFAULT_PORTS:
            raise ConnectionError(f"the proxy scheme {proxy.scheme!r} is not supported; use --no-intercept")
        ssl_context = self._ssl_context if proxy.scheme == "https" else None
        port = proxy.port or _DEFAULT_PORTS[proxy.scheme]
        return await asyncio.open_connection(proxy.hostname, port, ssl=ssl_context)

    @cached_property
    def _ssl_context(self) -> ssl.SSLContext:
        return ssl.create_default_context()


def _get_credentials(proxy: SplitResult) -> tuple[bytes, bytes]:
    return unquote_to_bytes(proxy.username or ""), unquote_to_bytes(proxy.password or "")


def _build_authorization_headers(proxy: SplitResult) -> list[bytes]:
    if proxy.username is None:
        return []
    return [b"Proxy-Authorization: Basic " + b64encode(b":".join(_get_credentials(proxy)))]


async def _request_http_tunnel(streams: Streams, proxy: SplitResult, host: str, port: int) -> None:
    reader, writer = streams
    authority = format_authority(host, port).encode()
    lines = [b"CONNECT %b HTTP/1.1" % authority, b"Host: " + authority, *_build_authorization_headers(proxy)]
    writer.write(b"\r\n".join([*lines, b"", b""]))
    status_line = (await reader.readuntil(b"\r\n\r\n")).partition(b"\r\n")[0]
    if not re.match(rb"HTTP/\S+ 2", status_line):
        raise ConnectionError(f"the proxy {proxy.hostname} answered {status_line.decode(errors='replace')!r}")


async def _request_socks_tunnel(streams: Streams, proxy: SplitResult, host: str, port: int) -> None:
    """Run the handshake of RFC 1928, with the password authentication of RFC 1929."""
    reader, writer = streams
    writer.write(b"\x05\x01\x00" if proxy.username is None else b"\x05\x02\x00\x02")
    _, method = await reader.readexactly(2)
    is_authenticated = method == 0
    if method == 2:
        writer.write(b"\x01" + b"".join(map(_add_length_prefix, _get_credentials(proxy))))
        is_authenticated = (await reader.readexactly(2))[1] == 0
    if not is_authenticated:
        raise ConnectionError(f"the proxy {proxy.hostname} rejected the credentials")

    if ":" in host:
        address = b"\x04" + socket.inet_pton(socket.AF_INET6, host)
    else:
        address = b"\x03" + _add_length_prefix(host.encode())
    writer.write(b"\x05\x01\x00" + address + port.to_bytes(2))
    _, reply_code, _, address_type = await reader.readexactly(4)
    if reply_code:
        raise ConnectionError(f"the proxy {proxy.hostname} answered with the SOCKS error {reply_code}")
    address_size = _SOCKS_ADDRESS_SIZES.get(address_type) or (await reader.readexactly(1))[0]
    await reader.readexactly(address_size + 2)


def _add_length_prefix(data: bytes) -> bytes:
    return bytes([len(data)]) + data
