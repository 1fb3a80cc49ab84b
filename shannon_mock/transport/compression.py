"""`Content-Encoding`: decompresses request bodies, and compresses responses for `wire.compress`."""

from io import BytesIO
lazy import gzip
lazy import zlib
lazy from compression import zstd

from shannon_mock.core.text import quote_user_text
from shannon_mock.provider.errors import RequestRejectedError

MAX_CONTENT_CODINGS = 4

_CODINGS_BY_MAGIC_NUMBER = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd"}
_GZIP_WINDOW_BITS = 16 + 15


class GzipCompressor:
    """Flushes after each write, so that the client can decode every event as it arrives."""

    def __init__(self) -> None:
        self._compressor = zlib.compressobj(wbits=_GZIP_WINDOW_BITS)

    def compress(self, data: bytes, *, is_final: bool) -> bytes:
        if not data and not is_final:
            return b""
        flush_mode = zlib.Z_FINISH if is_final else zlib.Z_SYNC_FLUSH
        return self._compressor.compress(data) + self._compressor.flush(flush_mode)


def decompress_body(body: bytes, content_encoding: bytes, max_bytes: int) -> bytes:
    """Undo each coding in `content_encoding`. Decoding stops as soon as the result exceeds `max_bytes`."""
    codings = content_encoding.decode(errors="replace").lower().replace(",", " ").split()
    if len(codings) > MAX_CONTENT_CODINGS:
        raise _make_decoding_error(f"has {len(codings)} content codings; the limit is {MAX_CONTENT_CODINGS}")
    for coding in reversed(codings):
        try:
            body = _decompress(body, coding, max_bytes + 1)
        except (OSError, EOFError, zlib.error, zstd.ZstdError) as error:
            raise _make_decoding_error(f"is not valid {coding}, its Content-Encoding: {error}") from None
        if len(body) > max_bytes:
            raise RequestRejectedError("too_large")
    return body


def reject_undeclared_compression(body: bytes) -> None:
    """Name the cause if `body`, which could not be parsed, is compressed."""
    for magic_number, coding in _CODINGS_BY_MAGIC_NUMBER.items():
        if body.startswith(magic_number):
            raise _make_decoding_error(f"is compressed with {coding}, but Content-Encoding does not say so")


def _decompress(body: bytes, coding: str, max_length: int) -> bytes:
    match coding:
        case "identity":
            return body
        case "gzip" | "x-gzip":
            with gzip.GzipFile(fileobj=BytesIO(body)) as gzip_file:
                return gzip_file.read(max_length)
        case "zstd":
            with zstd.ZstdFile(BytesIO(body)) as zstd_file:
                return zstd_file.read(max_length)
        case "deflate":
            return _decompress_deflate(body, max_length)
    raise _make_decoding_error(
        f"has the Content-Encoding {quote_user_text(coding)}; the mock decodes gzip, deflate and zstd"
    )


def _decompress_deflate(body: bytes, max_length: int) -> bytes:
    # HTTP's "deflate" has a zlib header, which some clients omit.
    has_zlib_header = len(body) > 1 and body[0] & 0x0F == zlib.DEFLATED and int.from_bytes(body[:2]) % 31 == 0
    decompressor = zlib.decompressobj(zlib.MAX_WBITS if has_zlib_header else -zlib.MAX_WBITS)
    data = decompressor.decompress(body, max_length)
    if len(data) < max_length and not decompressor.eof:
        raise EOFError("the data ends before its last block")
    return data


def _make_decoding_error(problem: str) -> RequestRejectedError:
    return RequestRejectedError("invalid_json", message=f"The request body {problem}")
