"""The record of the bytes that one response sends."""

import sys

from msgspec import Struct

from shannon_mock.core.secrets import redact_key


class Transcript(Struct, gc=False):
    #: `writes` retains at most this many bytes.
    max_recorded_bytes: int = sys.maxsize
    #: An API key to redact from `writes`, set if the response may echo it.
    secret: bytes = b""
    #: The total size of all writes, including those past `max_recorded_bytes`.
    byte_count: int = 0
    #: Each write, preceded by the seconds since the request arrived.
    writes: list[tuple[float, bytes]] = []

    def record_write(self, data: bytes, elapsed_seconds: float) -> None:
        remaining_bytes = self.max_recorded_bytes - self.byte_count
        self.byte_count += len(data)
        if remaining_bytes > 0:
            if self.secret:
                data = redact_key(data, self.secret)
            self.writes.append((elapsed_seconds, data[:remaining_bytes]))
