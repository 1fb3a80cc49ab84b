"""A captured request and its response, independent of where they were captured."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from shannon_mock.capture.decompression import create_decompressor, decompress_up_to
from shannon_mock.core.conversation import Api
from shannon_mock.core.exceptions import InvalidInput
from shannon_mock.core.text import quote_user_text
from shannon_mock.formats.sse_parser import TimedChunks
from shannon_mock.provider.routes import REPLY_PATHS

MAX_RESPONSE_BYTES = 32 * 1024 * 1024

type HeaderPairs = list[tuple[str, str]]
#: How the connection ended. "client_timeout" means that the client disconnected first.
type Termination = Literal["close", "abort", "reset", "client_timeout"]


class Capture(Struct, kw_only=True):
    api: Api
    #: Empty if only the response was captured.
    request_body: bytes = b""
    #: `url` and `request_headers` are searched for secrets, and never written to a scenario.
    url: str = ""
    request_headers: HeaderPairs = []
    #: None if no response was received.
    status: int | None = None
    #: The response headers, with lowercase names; None if they are unknown.
    headers: HeaderPairs | None = None
    chunks: TimedChunks = []
    termination: Termination = "close"
    #: The duration over which the events of a body that has only one timed chunk arrived.
    transfer_seconds: float = 0
    #: True if an importer synthesized part of the body, so that only its content is evidence.
    is_reconstructed: bool = False

    def get_header(self, name: str) -> str | None:
        return next((value for key, value in self.headers or () if key == name), None)

    @property
    def body(self) -> bytes:
        return join_chunks(self.chunks)


def join_chunks(chunks: TimedChunks) -> bytes:
    return b"".join([data for _, data in chunks])


def get_api_for_path(path: str) -> Api | None:
    """Return the API whose route `path` ends with. Other providers use different path prefixes."""
    if "/threads/" in path:
        return None
    for api, reply_path in REPLY_PATHS.items():
        if path.rstrip("/").endswith(reply_path.removeprefix("/v1")):
            return api
    return None


def decode_headers(headers: list[tuple[bytes, bytes]]) -> HeaderPairs:
    return [(name.decode("latin-1").lower(), value.decode(errors="replace")) for name, value in headers]


def decompress_capture(capture: Capture) -> Capture:
    """Return `capture` with its body decompressed, and without `content-encoding`."""
    headers = capture.headers and [header for header in capture.headers if header[0] != "content-encoding"]
    return replace(capture, chunks=decompress_chunks(capture), headers=headers)


def decompress_chunks(capture: Capture) -> TimedChunks:
    """Return `capture.chunks`, decompressed if necessary.

    Compression is detected by magic bytes, because a HAR file retains `content-encoding` for a decoded body.
    """
    chunks, body = capture.chunks, capture.body
    encoding = capture.get_header("content-encoding")
    decompressor = create_decompressor(body)
    if decompressor is None and encoding and not _is_utf8_text(body):
        decompressor = create_decompressor(body, encoding)
        if decompressor is None:
            raise InvalidInput(
                f"the reply is compressed with {quote_user_text(encoding)}, "
                "but is not valid gzip, deflate, zstd or br data"
            )
    if decompressor is not None:
        outputs = decompress_up_to(decompressor, [data for _, data in chunks], MAX_RESPONSE_BYTES + 1)
        chunks = [
            (elapsed_seconds, data) for (elapsed_seconds, _), data in zip(chunks, outputs, strict=False)
        ]
    if sum(len(data) for _, data in chunks) > MAX_RESPONSE_BYTES:
        raise InvalidInput(f"the reply is larger than {MAX_RESPONSE_BYTES >> 20} MiB")
    return chunks


def _is_utf8_text(body: bytes) -> bool:
    # The slice can split the last character.
    return "\ufffd" not in body[:64].decode(errors="replace")[:-1]
