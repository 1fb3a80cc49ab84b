"""Plain HTTP and raw socket clients, for protocol details that an SDK hides."""

import json
import socket
import time
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPMessage
from typing import Literal
from urllib.parse import urlsplit

APIS = ("chat", "responses", "messages")
PATHS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "messages": "/v1/messages"}
MAX_TOKENS_FIELDS = {"chat": "max_tokens", "responses": "max_output_tokens", "messages": "max_tokens"}

_TIMEOUT_SECONDS = 30


@dataclass
class HttpResponse:
    status: int
    headers: HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def error(self):
        return self.json["error"]

    @property
    def events(self):
        return parse_sse_events(self.body)


@dataclass
class RawResponse:
    #: The status line and the headers.
    head: bytes
    #: The HTTP chunks. A body with a content-length is one chunk.
    chunks: list[bytes]
    termination: Literal["complete", "fin", "reset"]

    @property
    def body(self):
        return b"".join(self.chunks)


def parse_sse_events(stream):
    """Decode the JSON of each `data:` line in `stream`, except `[DONE]`."""
    data_lines = [line for line in stream.splitlines() if line.startswith(b"data:")]
    payloads = [line.removeprefix(b"data:").strip() for line in data_lines]
    return [json.loads(payload) for payload in payloads if payload != b"[DONE]"]


def build_request_body(api, prompt="Hi", **fields):
    """Return a request body for `api`. `prompt` is the user's text, or a list of messages."""
    messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
    messages_field = "input" if api == "responses" else "messages"
    return {"model": "shannon-3", messages_field: messages, **fields}


def send_request(url, method, path, body=None, headers=None):
    data = json.dumps(body).encode() if isinstance(body, dict | list) else body
    connection = HTTPConnection(urlsplit(url).netloc, timeout=_TIMEOUT_SECONDS)
    try:
        connection.request(method, path, data, headers or {})
        response = connection.getresponse()
        return HttpResponse(response.status, response.headers, response.read())
    finally:
        connection.close()


def send_completion_request(
    mock, api="chat", prompt="Hi", *, key=None, scenario=None, headers=None, **fields
):
    request_headers = {"authorization": f"Bearer {key or mock.api_key}", **(headers or {})}
    if scenario:
        request_headers["x-mock-scenario"] = scenario
    body = build_request_body(api, prompt, **fields)
    return send_request(mock.url, "POST", PATHS[api], body, request_headers)


def call_control_api(mock, method, path, body=None, headers=None):
    return send_request(mock.url, method, f"/_mock/{path}", body, headers)


def open_connection(url):
    parts = urlsplit(url)
    return socket.create_connection((parts.hostname, parts.port), timeout=_TIMEOUT_SECONDS)


def send_raw_request(mock, api="chat", *, key=None, scenario=None, **fields):
    """Send a completion request on a new socket, and return the socket with the response unread."""
    body = json.dumps(build_request_body(api, **fields)).encode()
    lines = [
        f"POST {PATHS[api]} HTTP/1.1",
        "host: mock",
        f"x-api-key: {key or mock.api_key}",
        f"content-length: {len(body)}",
    ]
    if scenario:
        lines.append(f"x-mock-scenario: {scenario}")
    connection = open_connection(mock.url)
    connection.sendall("\r\n".join([*lines, "", ""]).encode() + body)
    return connection


def read_until(connection, marker):
    data = b""
    while marker not in data:
        chunk = connection.recv(65536)
        assert chunk, f"the connection closed before {marker!r}; received {data!r}"
        data += chunk
    return data


def read_raw_response(mock, api="chat", **fields):
    """Send a completion request, and return the response's HTTP chunks and how it terminated."""
    head, chunks = b"", []
    with (
        send_raw_request(mock, api, **fields) as connection,
        connection.makefile("rb", buffering=0) as stream,
    ):
        try:
            while (line := stream.readline()) not in (b"\r\n", b""):
                head += line
            is_complete = bool(head) and _read_body(stream, head, chunks)
        except ConnectionResetError:
            return RawResponse(head, chunks, "reset")
    return RawResponse(head, chunks, "complete" if is_complete else "fin")


def _read_body(stream, head, chunks):
    """Append the body to `chunks`, and return whether it was complete."""
    if b"transfer-encoding: chunked" not in head:
        content_length = int(head.partition(b"content-length: ")[2].split()[0])
        _read_chunk(stream, content_length, chunks)
        return len(chunks[-1]) == content_length
    while size_line := stream.readline():
        chunk_size = int(size_line, 16)
        if chunk_size == 0:
            return True
        _read_chunk(stream, chunk_size, chunks)
        stream.readline()
    return False


def _read_chunk(stream, size, chunks):
    """Append up to `size` bytes to `chunks` in place, so that a reset does not discard a partial chunk."""
    chunks.append(b"")
    while len(chunks[-1]) < size:
        data = stream.read(size - len(chunks[-1]))
        if not data:
            return
        chunks[-1] += data


def wait_until(predicate, timeout=_TIMEOUT_SECONDS):
    """Poll `predicate` until it returns a truthy value, and return that value."""
    deadline = time.monotonic() + timeout
    while not (result := predicate()):
        assert time.monotonic() < deadline, f"predicate was still false after {timeout} s"
        time.sleep(0.005)
    return result
