"""Which web origins may use the API routes, and the CORS headers for those that may."""

import re
from collections.abc import Sequence
from urllib.parse import urlsplit
lazy from fnmatch import fnmatchcase
lazy from ipaddress import IPv4Address, IPv6Address, ip_address

from shannon_mock.core.delivery import Headers

ALLOW_HEADERS: Headers = [
    (b"access-control-allow-origin", b"*"),
    (b"access-control-expose-headers", b"*"),
]


def is_allowed_origin(origin: str, host_header: str, allowed_patterns: Sequence[str]) -> bool:
    """Return whether `origin` is a loopback origin, the mock's own, or matches one of `allowed_patterns`.

    The scheme is ignored, so `tauri://localhost` is a loopback origin. `null` is not: any page can produce it.
    """
    origin = origin.lower()
    for pattern in allowed_patterns:
        # The bracket of an IPv6 address is not a character class.
        if fnmatchcase(origin, pattern.lower().removesuffix("/").replace("[", "[[]")):
            return True
    try:
        url = urlsplit(origin)
    except ValueError:
        return False
    hostname = url.hostname or ""
    if is_loopback_host(hostname):
        return True
    # With DNS rebinding a foreign page has the same name as the mock, so only an IP address proves the origin.
    return url.netloc == host_header.lower() and _parse_ip_address(hostname) is not None


def is_loopback_host(hostname: str) -> bool:
    address = _parse_ip_address(hostname)
    if address is not None:
        return address.is_loopback
    return hostname.lower() == "localhost" or hostname.lower().endswith(".localhost")


def is_preflight(request_headers: dict[bytes, bytes]) -> bool:
    """Return whether an OPTIONS request is a CORS preflight."""
    return b"access-control-request-method" in request_headers


def build_preflight_headers(request_headers: dict[bytes, bytes]) -> Headers:
    # The wildcard does not cover Authorization, so echo the requested names.
    requested_names = request_headers.get(b"access-control-request-headers", b"*")
    return [
        (b"access-control-allow-methods", b"*"),
        (b"access-control-allow-headers", re.sub(rb"[^ -~]", b"", requested_names)),
        (b"access-control-max-age", b"600"),
    ]


def _parse_ip_address(hostname: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(hostname)
    except ValueError:
        return None
