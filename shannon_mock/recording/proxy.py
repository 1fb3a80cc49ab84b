"""The ASGI application of `record`: a streaming reverse proxy that captures completion traffic."""

import asyncio
from collections.abc import Awaitable, Callable
from secrets import token_hex

import httpx2
from msgspec import json
from starlette.types import Receive, Scope, Send

from shannon_mock.capture.traffic import (
    MAX_RESPONSE_BYTES,
    Capture,
    Termination,
    decode_headers,
    get_api_for_path,
)
from shannon_mock.core.delivery import Headers
from shannon_mock.core.events import ApiError
from shannon_mock.formats import ENCODERS
from shannon_mock.provider.errors import ERRORS, build_mock_error
from shannon_mock.provider.routes import MAX_BODY_BYTES
from shannon_mock.transport.channel import ClientDisconnectedError, ResponseChannel
from shannon_mock.transport.response import JSON_CONTENT_TYPE, write_body
from shannon_mock.transport.transcript import Transcript
from shannon_mock.transport.upstream import Upstream

_CONNECT_TIMEOUT_SECONDS = 10
_HOP_BY_HOP_HEADERS = frozenset(
    {b"connection", b"keep-alive", b"proxy-connection", b"te", b"transfer-encoding", b"upgrade"}
)
_DROPPED_REQUEST_HEADERS = _HOP_BY_HOP_HEADERS | {
    b"accept-encoding",
    b"content-length",
    b"expect",
    b"host",
    b"http2-settings",
}


class RecordingProxy:
    """Forwards every request to `upstream`, and calls `on_capture` with each completion exchange."""

    def __init__(
        self, upstream: Upstream, on_capture: Callable[[Capture], None], log_message: Callable[[str], None]
    ) -> None:
        self._upstream = upstream
        self._on_capture = on_capture
        self._log_message = log_message
        self._via_header = b"via", b"1.1 shannon-mock-" + token_hex(4).encode()
        # No read timeout: the downstream client applies its own.
        timeout = httpx2.Timeout(None, connect=_CONNECT_TIMEOUT_SECONDS)
        self._http_client = httpx2.AsyncClient(timeout=timeout, limits=httpx2.Limits(max_connections=None))

    async def close(self) -> None:
        await self._http_client.aclose()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        channel = ResponseChannel(scope, receive, send, Transcript(max_recorded_bytes=0))
        try:
            body = await channel.read_body(MAX_BODY_BYTES)
        except ClientDisconnectedError:
            return
        api = get_api_for_path(scope["path"]) if scope["method"] == "POST" else None
        capture = Capture(
            api=api or "chat", request_body=body or b"", request_headers=decode_headers(scope["headers"])
        )
        error = await self._forward_request(channel, scope, capture, body)
        if error:
            self._log_message(error.message)
            error_body = json.encode(ENCODERS[capture.api].build_error_body(error))
            write_body(channel, error.status, [JSON_CONTENT_TYPE, *error.headers], error_body)
        elif api:
            self._on_capture(capture)
        if capture.termination == "client_timeout":
            channel.close()
        else:
            await channel.end_response(channel.drain_buffer(), capture.termination)

    async def _forward_request(
        self, channel: ResponseChannel, scope: Scope, capture: Capture, body: bytes | None
    ) -> ApiError | None:
        """Forward the request, or return the error to send if it cannot reach the upstream."""
        if body is None:
            return ERRORS["too_large"]
        if self._via_header in scope["headers"]:
            return build_mock_error("proxy loop detected: --upstream points back to this proxy")
        try:
            url = self._upstream.build_url(scope["raw_path"], scope["query_string"])
            capture.url = str(url)
            headers = self._build_upstream_headers(scope["headers"])
            request = httpx2.Request(scope["method"], url, headers=headers, content=body)
            await self._relay_response(channel, request, capture)
        except ClientDisconnectedError:
            capture.termination = "client_timeout"
        except httpx2.InvalidURL, httpx2.LocalProtocolError, UnicodeError:
            return build_mock_error("cannot forward the request: its path or one of its headers is invalid")
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            return ApiError("bad_gateway", 502, "mock_error", self._upstream.format_connection_error(error))
        except httpx2.TransportError as error:
            capture.termination = _classify_disconnect(error)
        return None

    def _build_upstream_headers(self, headers: Headers) -> Headers:
        # A capture can be decoded only if the standard library supports its content encoding.
        accepts_gzip = b"gzip" in dict(headers).get(b"accept-encoding", b"")
        encoding = b"gzip" if accepts_gzip else b"identity"
        forwarded = [(name, value) for name, value in headers if name not in _DROPPED_REQUEST_HEADERS]
        return [*forwarded, (b"accept-encoding", encoding), self._via_header]

    async def _relay_response(
        self, channel: ResponseChannel, request: httpx2.Request, capture: Capture
    ) -> None:
        response = await _cancel_on_disconnect(channel, self._http_client.send(request, stream=True))
        try:
            headers = [(name.lower(), value) for name, value in response.headers.raw]
            capture.status = response.status_code
            capture.headers = decode_headers(headers)
            channel.status = response.status_code
            channel.headers = [(name, value) for name, value in headers if name not in _HOP_BY_HOP_HEADERS]
            chunks = response.aiter_raw()
            await channel.flush_and_sleep(0)
            while (chunk := await _cancel_on_disconnect(channel, anext(chunks, None))) is not None:
                if channel.transcript.byte_count <= MAX_RESPONSE_BYTES:
                    capture.chunks.append((channel.get_elapsed_seconds(), chunk))
                channel.write(chunk)
                await channel.flush_and_sleep(0)
        finally:
            await response.aclose()


async def _cancel_on_disconnect[T](channel: ResponseChannel, awaitable: Awaitable[T]) -> T:
    """Await `awaitable`. If the client disconnects first, cancel it and raise ClientDisconnectedError."""
    task = asyncio.ensure_future(awaitable)
    task_done = asyncio.get_running_loop().create_future()
    task.add_done_callback(lambda _: None if task_done.done() else task_done.set_result(None))
    try:
        await channel.wait_for(task_done)
    except ClientDisconnectedError:
        if task.cancel():
            await asyncio.gather(task, return_exceptions=True)
            raise
    return task.result()


def _classify_disconnect(error: BaseException | None) -> Termination:
    """Return "reset" if the exception chain of `error` has a ConnectionResetError, otherwise "abort"."""
    while error is not None:
        if isinstance(error, ConnectionResetError):
            return "reset"
        error = error.__cause__ or error.__context__
    return "abort"
