"""Pipelining, half-close and HTTP/1.0."""

import json
import re
import socket
from http.client import HTTPResponse

import pytest

from shannon_mock.server import half_close
from support.http import build_request_body, open_connection, parse_sse_events, read_until, wait_until


def build_raw_request(version="1.1", **fields):
    body = json.dumps(build_request_body("chat", **fields))
    head = f"POST /v1/chat/completions HTTP/{version}\r\nhost: mock\r\nx-api-key: sk-mock"
    return f"{head}\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode()


def read_to_end(connection):
    with connection.makefile("rb") as stream:
        return stream.read()


def wait_until_abandoned(mock):
    wait_until(lambda: [request.outcome for request in mock.requests] == ["abandoned"])
    account = mock.account()
    assert (account.running, account.reserved) == (0, 0)


@pytest.mark.parametrize("stream", [False, True])
def test_closing_a_pipeline_releases_the_running_request(mock, stream):
    mock.use("stall")
    with open_connection(mock.url) as connection:
        connection.sendall(build_raw_request(stream=stream) * 2)
        wait_until(lambda: mock.account().running == 1)
    wait_until_abandoned(mock)


def test_shutdown_ends_with_an_open_pipeline(mock):
    mock.use("stall")
    with open_connection(mock.url) as connection:
        connection.sendall(build_raw_request() * 2)
        wait_until(lambda: mock.account().running == 1)
        mock.stop()
        assert read_to_end(connection) == b""


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("wait_seconds", [0, 0.05])
def test_half_closed_client_receives_its_reply(mock, stream, wait_seconds):
    mock.reply([{"wait": wait_seconds}, "One", {"wait": wait_seconds}, "Two"])
    with open_connection(mock.url) as connection:
        connection.sendall(build_raw_request(stream=stream))
        connection.shutdown(socket.SHUT_WR)
        with HTTPResponse(connection) as response:
            response.begin()
            assert (response.status, b"Two" in response.read()) == (200, True)
    assert [request.outcome for request in mock.requests] == ["complete"]


def test_half_closed_pipeline_is_answered_and_then_closed(mock):
    mock.reply([{"wait": 0.02}, "Done"])
    with open_connection(mock.url) as connection:
        connection.sendall(build_raw_request() * 3)
        connection.shutdown(socket.SHUT_WR)
        assert read_to_end(connection).count(b"Done") == 3


def test_client_that_closes_after_reading_everything_is_noticed(mock):
    mock.reply(["Half", {"wait": "forever"}])
    with open_connection(mock.url) as connection:
        connection.sendall(build_raw_request(stream=True))
        read_until(connection, b"Half")
    wait_until(lambda: mock.account().running == 0, timeout=half_close.HALF_CLOSE_TIMEOUT_SECONDS / 2)
    wait_until_abandoned(mock)


@pytest.mark.parametrize("leading_steps", [[], ["a b c d"]])
def test_silent_half_closed_connection_times_out(mock, monkeypatch, leading_steps):
    monkeypatch.setattr(half_close, "HALF_CLOSE_TIMEOUT_SECONDS", 0.05)
    mock.use({"pace": 100, "reply": [*leading_steps, {"wait": "forever"}]})
    with open_connection(mock.url) as connection:
        connection.sendall(build_raw_request(stream=True))
        connection.shutdown(socket.SHUT_WR)
        wait_until_abandoned(mock)


def test_burst_of_connections_is_served(mock):
    mock.account(flood_limit=1000)
    mock.reply("Served")
    # The server's thread is busy while they connect, so that all wait in the backlog.
    connections = mock._call_with_state(lambda _: [open_connection(mock.url) for _ in range(50)])
    for connection in connections:
        with connection:
            connection.sendall(build_raw_request())
            read_until(connection, b"Served")


def test_long_pipeline_is_answered_in_order(mock):
    mock.account(flood_limit=1000)
    mock.reply({"echo": "user"})
    prompts = [f"Prompt {number}" for number in range(300)]
    with open_connection(mock.url) as connection:
        connection.sendall(b"".join(build_raw_request(prompt=prompt) for prompt in prompts))
        connection.shutdown(socket.SHUT_WR)
        assert re.findall(r'"content":"(.*?)"', read_to_end(connection).decode()) == prompts


@pytest.mark.parametrize("host_lines", [b"", b"host: mock\r\nHost: other\r\n"])
def test_request_needs_exactly_one_host_header(mock, host_lines):
    with open_connection(mock.url) as connection:
        connection.sendall(build_raw_request().replace(b"host: mock\r\n", host_lines))
        assert read_to_end(connection).startswith(b"HTTP/1.1 400")


def test_half_close_within_the_body_is_a_disconnect(mock):
    with open_connection(mock.url) as connection:
        connection.sendall(build_raw_request()[:-5])
        connection.shutdown(socket.SHUT_WR)
        assert read_to_end(connection) == b""
    wait_until_abandoned(mock)


@pytest.mark.parametrize("pace", [0, 1000])
def test_http_1_0_stream_has_no_chunked_framing(mock, pace):
    mock.use({"reply": "One two three", "pace": pace})
    with open_connection(mock.url) as connection:
        connection.sendall(build_raw_request("1.0", stream=True))
        head, _, body = read_to_end(connection).partition(b"\r\n\r\n")
    assert b"transfer-encoding" not in head
    assert b"\r" not in body
    assert body.endswith(b"data: [DONE]\n\n")
    deltas = [event["choices"][0]["delta"] for event in parse_sse_events(body)]
    assert "".join(delta.get("content") or "" for delta in deltas) == "One two three"
