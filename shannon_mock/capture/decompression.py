"""Incremental decompression with an output limit. A truncated input yields the data that it contains."""

import zlib
from collections.abc import Callable
from compression import zstd
from functools import partial
from typing import Protocol

lazy import brotli  # type: ignore[import-untyped]

from shannon_mock.core.exceptions import InvalidInput

#: Takes a chunk and a limit on the output. Reaching the limit ends decompression.
type Decompressor = Callable[[bytes, int], bytes]

_GZIP_AND_ZLIB_MAGIC_BYTES = (b"\x1f\x8b", b"\x78\x01", b"\x78\x9c", b"\x78\xda")
_ZSTD_MAGIC_BYTES = b"\x28\xb5\x2f\xfd"
#: The end of each frame copies the unread input, so a small slice keeps many frames linear in time.
_INPUT_SLICE_BYTES = 4096


class _FrameDecompressor(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int, /) -> bytes: ...


def create_decompressor(data: bytes, content_encoding: str = "") -> Decompressor | None:
    """Select a decompressor by the magic bytes of `data`, or by `content_encoding` if a format has none."""
    if data.startswith(_GZIP_AND_ZLIB_MAGIC_BYTES):
        return _MultiFrameDecompressor(partial(zlib.decompressobj, zlib.MAX_WBITS | 32)).decompress
    if data.startswith(_ZSTD_MAGIC_BYTES):
        return _MultiFrameDecompressor(zstd.ZstdDecompressor).decompress
    match content_encoding.strip().lower():
        case "deflate":
            return _MultiFrameDecompressor(partial(zlib.decompressobj, -zlib.MAX_WBITS)).decompress
        case "br":
            decompressor = brotli.Decompressor()
            return lambda chunk, max_bytes: decompressor.process(chunk, output_buffer_limit=max_bytes)
    return None


def decompress_up_to(decompressor: Decompressor, chunks: list[bytes], max_bytes: int) -> list[bytes]:
    """Return the output for each of `chunks`, stopping after the chunk that reaches `max_bytes` in total."""
    outputs = []
    for chunk in chunks:
        try:
            outputs.append(decompressor(chunk, max_bytes))
        except (zlib.error, zstd.ZstdError, brotli.error) as error:
            raise InvalidInput(f"cannot decompress the data: {error}") from None
        max_bytes -= len(outputs[-1])
        if max_bytes <= 0:
            break
    return outputs


class _MultiFrameDecompressor:
    """Reads concatenated gzip members or zstd frames, as written by a server that compresses each chunk."""

    def __init__(self, create_frame_decompressor: Callable[[], _FrameDecompressor]) -> None:
        self._create_frame_decompressor = create_frame_decompressor
        self._frame = create_frame_decompressor()

    def decompress(self, chunk: bytes, max_bytes: int) -> bytes:
        output = bytearray()
        for offset in range(0, len(chunk), _INPUT_SLICE_BYTES):
            data = chunk[offset : offset + _INPUT_SLICE_BYTES]
            while data and len(output) < max_bytes:
                if self._frame.eof:
                    if data.isspace():  # A newline that a shell or an editor appended.
                        break
                    self._frame = self._create_frame_decompressor()
                output += self._frame.decompress(data, max_bytes - len(output))
                data = self._frame.unused_data
        return bytes(output)
