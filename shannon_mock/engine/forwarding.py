"""Forwards a request to the configured upstream, and decodes its response to reply fragments."""

import os
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from secrets import token_hex

import httpx2

from shannon_mock.config.settings import DEFAULT_API_KEY, Settings
from shannon_mock.core.conversation import Api, Conversation
from shannon_mock.core.events import ReasoningBlock, TextBlock, ToolCallBlock
from shannon_mock.core.exceptions import InvalidInput, MockError
from shannon_mock.core.json_values import JsonObject, coerce_dict, coerce_str, decode_json_or
from shannon_mock.core.secrets import redact_key_in_text
from shannon_mock.core.text import quote_user_text
from shannon_mock.engine.upstream_body import build_upstream_body
from shannon_mock.formats.decoder import DecodedBlock, ResponseDecoder
from shannon_mock.formats.decoders import DECODERS
from shannon_mock.formats.sse_buffer import SseBuffer
from shannon_mock.formats.sse_parser import looks_like_stream
from shannon_mock.provider.routes import MAX_BODY_BYTES, REPLY_PATHS
from shannon_mock.scenario.steps import Reply, Step
from shannon_mock.transport.upstream import Upstream

UPSTREAM_KEY_VARIABLE = "SHANNON_MOCK_UPSTREAM_KEY"
#: Applies between two reads, since the upstream is always asked for a stream.
MAX_UPSTREAM_IDLE_SECONDS = 120

_CONNECT_TIMEOUT_SECONDS = 10
_MAX_ERROR_MESSAGE_CHARS = 500
_FORWARDED_HEADERS = (b"anthropic-beta", b"anthropic-version")
_CACHED_INPUT_FIELDS = ("cache_read_input_tokens", "cache_creation_input_tokens")
_LOCATION = "upstream"


class Forwarder:
    """The client of `settings.upstream`. The proxy variables and the key are read at construction."""

    def __init__(self, settings: Settings) -> None:
        self._upstream = Upstream(settings.upstream or "")
        self._model = settings.upstream_model
        # Local servers accept any key, but some reject a request that has none.
        self._api_key = os.environ.get(UPSTREAM_KEY_VARIABLE, "").strip() or DEFAULT_API_KEY
        if not (self._api_key.isascii() and self._api_key.isprintable()):
            raise InvalidInput(f"{UPSTREAM_KEY_VARIABLE} contains a character that is invalid in a header")
        self._via = b"1.1 shannon-mock-" + token_hex(4).encode()
        self._http_client = httpx2.AsyncClient(
            timeout=httpx2.Timeout(MAX_UPSTREAM_IDLE_SECONDS, connect=_CONNECT_TIMEOUT_SECONDS),
            limits=httpx2.Limits(max_connections=None),
        )

    async def aclose(self) -> None:
        await self._http_client.aclose()

    async def forward(
        self, conversation: Conversation, headers: Mapping[bytes, bytes]
    ) -> AsyncGenerator[Reply]:
        """Yield the upstream's reply as it arrives. The last fragment has the finish reason and the usage.

        Closing the generator cancels the upstream request. Every failure raises `MockError`.
        """
        api = conversation.api
        request = self._http_client.build_request(
            "POST",
            self._upstream.build_url(REPLY_PATHS[api].encode()),
            headers=self._build_headers(api, headers),
            content=build_upstream_body(conversation, self._model),
        )
        reader = _FragmentReader(DECODERS[api]())
        try:
            async with aclosing(await self._http_client.send(request, stream=True)) as response:
                async for data in response.aiter_bytes():
                    fragment = reader.feed(data)
                    if fragment.steps and response.is_success:
                        yield fragment
            reader.finish(response.status_code)
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            raise MockError(f"upstream: {self._upstream.format_connection_error(error)}") from None
        except httpx2.TimeoutException:
            raise self._make_error(f"sent nothing for {MAX_UPSTREAM_IDLE_SECONDS} s") from None
        except httpx2.HTTPError as error:
            raise self._make_error(f"broke off its response: {str(error) or type(error).__name__}") from None
        except _UpstreamResponseError as error:
            raise self._make_error(str(error)) from None
        for fragment in reader.get_last_fragments(conversation.max_output_tokens):
            yield fragment

    def _build_headers(self, api: Api, request_headers: Mapping[bytes, bytes]) -> dict[bytes, bytes]:
        via = request_headers.get(b"via", b"")
        if self._via in via:
            raise MockError("forwarding loop detected: --upstream leads back to this server")
        api_key = self._api_key.encode()
        headers = {
            b"authorization": b"Bearer " + api_key,
            b"content-type": b"application/json",
            b"via": b", ".join(filter(None, (via, self._via))),
        }
        if api == "messages":
            headers |= {b"x-api-key": api_key, b"anthropic-version": b"2023-06-01"}
            headers |= {name: request_headers[name] for name in _FORWARDED_HEADERS if name in request_headers}
        return headers

    def _make_error(self, cause: str) -> MockError:
        # An upstream's error message may repeat the key.
        cause = redact_key_in_text(cause, self._api_key.encode())[:_MAX_ERROR_MESSAGE_CHARS]
        return MockError(f"the upstream {self._upstream.origin} {cause}")


class _UpstreamResponseError(Exception):
    """The message completes a sentence whose subject is the upstream."""


class _FragmentReader:
    """Converts the bytes of one response to fragments, whether it is a stream or a JSON body."""

    def __init__(self, decoder: ResponseDecoder) -> None:
        self._decoder = decoder
        self._events = SseBuffer()
        self._byte_count = 0
        self._has_events = False
        #: The bytes before the first event: the whole body, unless it is a stream.
        self._body = bytearray()
        self._is_complete = False
        self._sent_chunk_counts: dict[DecodedBlock, int] = {}

    def feed(self, data: bytes) -> Reply:
        """Decode `data`, and return the text and reasoning that it adds."""
        self._byte_count += len(data)
        if self._byte_count > MAX_BODY_BYTES:
            raise _UpstreamResponseError(f"sent more than {MAX_BODY_BYTES >> 20} MiB")
        if not self._has_events:
            self._body += data
        for event in self._events.feed(data):
            self._has_events = self._has_events or event.data is not None
            if self._decoder.decode_event(event) in self._decoder.closing_events:
                self._is_complete = True
        return Reply(self._take_new_steps(include_calls=False), _LOCATION)

    def finish(self, status: int) -> None:
        """Raise `_UpstreamResponseError` unless the response, which has ended, is a complete reply."""
        decoder = self._decoder
        if not self._has_events:
            self._decode_json_body(status, bytes(self._body))
        elif status >= 300:
            raise _UpstreamResponseError(f"answered {status}")
        elif not (self._is_complete or decoder.finish):
            raise _UpstreamResponseError("ended its stream before the reply was complete")
        if decoder.error:
            raise _UpstreamResponseError(f"failed: {_get_error_message(decoder.error)}")

    def get_last_fragments(self, max_output_tokens: int) -> list[Reply]:
        decoder = self._decoder
        # Some servers report "stop" after a tool call, so the mock derives these two itself.
        finish = None if decoder.finish in ("stop", "tool_calls") else decoder.finish
        usage = dict(decoder.usage)
        if usage.get("output") == max_output_tokens:
            finish = finish or "length"  # llama.cpp's Responses route reports a truncated reply as completed.
        if "input" in usage:
            # Messages counts cached input apart, and the service has no cache.
            cached_counts = map(decoder.raw_usage.get, _CACHED_INPUT_FIELDS)
            usage["input"] += sum(count for count in cached_counts if type(count) is int and count > 0)
        return [
            Reply(self._take_new_steps(include_calls=True), _LOCATION),
            Reply([], _LOCATION, finish=finish, usage=usage),
        ]

    def _decode_json_body(self, status: int, body: bytes) -> None:
        payload = coerce_dict(decode_json_or(body, None))
        text = body.decode(errors="replace")
        if status >= 300:
            cause = _get_error_message(coerce_dict(payload.get("error")) or payload) if payload else text
            raise _UpstreamResponseError(f"answered {status}: {cause.strip() or 'no body'}")
        self._decoder.decode_body(payload)
        if not (self._decoder.blocks or self._decoder.finish or self._decoder.error):
            if not body or looks_like_stream(body):
                raise _UpstreamResponseError("ended its response before any output")
            raise _UpstreamResponseError(
                f"answered with something that is not a reply: {quote_user_text(text)}"
            )

    def _take_new_steps(self, *, include_calls: bool) -> list[Step]:
        steps: list[Step] = []
        for block in self._decoder.blocks:
            # The arguments of several calls may interleave, so no call is complete before the end.
            if block.kind == "call" and not include_calls:
                break
            chunks = list(filter(None, block.chunks[self._sent_chunk_counts.get(block, 0) :]))
            self._sent_chunk_counts[block] = len(block.chunks)
            if block.kind == "call":
                chunks = chunks or ["{}"]
                name = f"{block.namespace}.{block.name}" if block.namespace else block.name
                steps.append(ToolCallBlock("".join(chunks), chunks, name=name))
            elif chunks:
                block_type = TextBlock if block.kind == "say" else ReasoningBlock
                steps.append(block_type("".join(chunks), chunks))
        return steps


def _get_error_message(error: JsonObject) -> str:
    return coerce_str(error.get("message")) or str(error)
