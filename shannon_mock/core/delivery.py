"""Delivery options for a reply, set by a scenario and applied by the transport. Field names are YAML keys."""

from typing import Any, Literal

from msgspec import Struct

Headers = list[tuple[bytes, bytes]]


class Pace(Struct, frozen=True):
    #: The delay before the reply starts, in seconds.
    first: float = 0
    #: Tokens per second; 0 for no delay.
    rate: float = 0
    #: The fraction by which each delay may vary.
    jitter: float = 0


class WireOptions(Struct, frozen=True):
    """The options of the `wire` step, which control SSE framing."""

    newline: bytes = b"\n"
    space: bool = True
    ids: bool = False
    #: Whether to send `event:` lines; None uses the format's default.
    events: bool | None = None
    ascii: bool = False
    #: Whether to spread each JSON event over two `data:` lines.
    multiline: bool = False
    split: int | None = None
    stream: bool | None = None
    compress: Literal["gzip"] | None = None
    #: The seconds after a complete response at which the server closes the connection, if it is idle.
    close_after: float | None = None


DEFAULT_WIRE_OPTIONS = WireOptions()


class HttpOverrides(Struct, frozen=True):
    """The options of the `http` step, which replace parts of the response."""

    status: int | None = None
    #: A value of None removes the header.
    headers: dict[bytes, bytes | None] = {}
    body: bytes | None = None


class Patch(Struct, frozen=True):
    """A `patch` or `omit` step: an edit to the encoded events named `event`."""

    event: str
    nth: int | None = None
    set: dict[str, Any] = {}
    delete: list[str] = []
    omit: bool = False


class Delivery(Struct, frozen=True):
    http: HttpOverrides = HttpOverrides()
    wire: WireOptions = DEFAULT_WIRE_OPTIONS
    patches: tuple[Patch, ...] = ()


DEFAULT_DELIVERY = Delivery()
