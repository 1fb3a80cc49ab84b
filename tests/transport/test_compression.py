"""Compressed request bodies, and the wire options `compress`, `close_after` and `multiline`."""

import gzip
import json
import zlib
from compression import zstd

import pytest

from shannon_mock.provider.routes import MAX_BODY_BYTES
from support.http import (
    PATHS,
    build_request_body,
    read_raw_response,
    read_until,
    send_raw_request,
    send_request,
)
from support.sdks import MODES, SDK_CLIENTS

BODY = json.dumps(build_request_body("chat", "Compressed prompt")).encode()


def post_body(mock, body, content_encoding=None):
    headers = {"x-api-key": mock.api_key}
    if content_encoding:
        headers["content-encoding"] = content_encoding
    return send_request(mock.url, "POST", PATHS["chat"], body, headers)


def test_compressed_request_bodies_are_decoded(mock):
    mock.reply({"echo": "user"})
    for content_encoding, body in [
        ("gzip", gzip.compress(BODY)),
        ("GZIP", gzip.compress(BODY[:9]) + gzip.compress(BODY[9:])),
        ("deflate", zlib.compress(BODY)),
        ("deflate", zlib.compress(BODY, wbits=-15)),
        ("zstd", zstd.compress(BODY)),
        ("gzip, zstd", zstd.compress(gzip.compress(BODY))),
        ("identity", BODY),
    ]:
        message = post_body(mock, body, content_encoding).json["choices"][0]["message"]
        assert message["content"] == "Compressed prompt"
        assert mock.requests[-1].request == json.loads(BODY)


def test_undecodable_request_body_names_the_cause(mock):
    for content_encoding, body, expected_text in [
        ("gzip", BODY, "not valid gzip"),
        ("gzip", gzip.compress(BODY)[:-12], "not valid gzip"),
        ("deflate", zlib.compress(BODY)[:-8], "not valid deflate"),
        ("zstd", BODY, "not valid zstd"),
        ("br", BODY, "decodes gzip, deflate and zstd"),
        ("identity," * 5, BODY, "the limit is 4"),
        (None, gzip.compress(BODY), "compressed with gzip"),
        (None, zstd.compress(BODY), "compressed with zstd"),
    ]:
        response = post_body(mock, body, content_encoding)
        assert response.status == 400 and expected_text in response.error["message"]


@pytest.mark.parametrize(
    ("content_encoding", "compress"),
    [("gzip", gzip.compress), ("deflate", zlib.compress), ("zstd", zstd.compress)],
)
def test_body_limit_applies_after_decompression(mock, content_encoding, compress):
    assert post_body(mock, compress(b" " * (MAX_BODY_BYTES + 1), 1), content_encoding).status == 413


@pytest.mark.parametrize(
    "wire", [{"compress": "gzip"}, {"compress": "gzip", "split": 7}, {"multiline": True}]
)
def test_sdks_read_the_reply(mock, wire):
    mock.reply(["One °", {"wait": 0.001}, " two.", {"wire": wire}])
    for client_class in SDK_CLIENTS.values():
        for mode in MODES[:2]:
            assert client_class(mock, mode).send_message("Hi").text == "One ° two."


def test_gzip_stream_is_flushed_after_each_write(mock):
    mock.reply(["One", {"wait": 0.001}, " two.", {"wire": {"compress": "gzip"}}])
    response = read_raw_response(mock, stream=True)
    assert b"content-encoding: gzip" in response.head
    decompressor = zlib.decompressobj(31)
    first_write, last_write = map(decompressor.decompress, response.chunks)
    assert b'"One"' in first_write and first_write.endswith(b"\n\n")
    assert last_write.endswith(b"[DONE]\n\n") and decompressor.eof
    assert "".join(write.text for write in mock.requests[0].writes).encode() == first_write + last_write


def test_multiline_spreads_an_event_over_two_data_lines(mock):
    mock.reply(["One", {"wire": {"multiline": True}}])
    body = read_raw_response(mock, stream=True).body
    assert body.startswith(b'data: {\ndata: "id"') and body.endswith(b"}\n\ndata: [DONE]\n\n")


def test_close_after_closes_the_connection_after_a_complete_response(mock):
    mock.reply(["Done.", {"wire": {"close_after": 0.01}}])
    with send_raw_request(mock) as connection:
        response = read_until(connection, b"}}")
        assert connection.recv(1) == b""
    assert b"connection: close" not in response and mock.requests[0].outcome == "complete"


def test_repeated_raw_step_with_an_interval_is_written_separately(mock):
    mock.reply([{"raw": ": ping\n\n", "repeat": 3, "interval": 0.002}, "Done."])
    chunks = read_raw_response(mock, stream=True).chunks
    assert chunks[:2] == [b": ping\n\n"] * 2 and chunks[2].startswith(b": ping\n\ndata:")
