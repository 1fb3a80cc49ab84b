"""The base class of the response encoders, with the conversion of output events to SSE events."""

from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, overload

from msgspec import Struct, json

from shannon_mock.core.conversation import Conversation
from shannon_mock.core.events import (
    ApiError,
    Block,
    Output,
    ReasoningBlock,
    TextBlock,
    ToolCallBlock,
    Usage,
    is_continuation,
)
from shannon_mock.core.frames import SseEventBatch, StreamItem
from shannon_mock.core.ids import make_item_id
from shannon_mock.core.json_values import JsonObject
from shannon_mock.formats.request import ApiRequest
from shannon_mock.provider.models import Model

_BLOCK_TYPES = (TextBlock, ReasoningBlock, ToolCallBlock)


class ResponseEncoder(Struct, gc=False):
    """Encodes one `Output` as a JSON body or as a stream."""

    request_type: ClassVar[type[ApiRequest]]
    #: Whether a stream has `event:` lines.
    has_event_names: ClassVar[bool] = True
    call_id_prefix: ClassVar[str] = "call_"

    conversation: Conversation
    model: Model
    output: Output
    usage: Usage
    id_suffix: str
    #: Unix time in seconds.
    created_at: int

    @staticmethod
    def build_error_body(error: ApiError) -> JsonObject:
        fields: JsonObject = {"type": error.type, "message": error.message}
        if error.code is not None:
            fields.update(code=error.code, param=None)
        return {"error": fields}

    @classmethod
    def get_call_id(cls, call: ToolCallBlock, id_suffix: str, index: int) -> str:
        """Return the scripted id of `call`, or else one derived from `id_suffix` and `index`."""
        return make_item_id(cls.call_id_prefix, id_suffix, index) if call.id is None else call.id

    def build_body(self) -> JsonObject:
        """Return the body of a non-streaming response."""
        raise NotImplementedError

    @overload
    def iter_stream(self, events: None = None) -> Iterator[StreamItem]: ...
    @overload
    def iter_stream[T](self, events: Iterable[Block | T]) -> Iterator[StreamItem | T]: ...
    def iter_stream(self, events: Iterable[Any] | None = None) -> Iterator[Any]:
        """Yield the items of a streaming response. An event that is not a content block is passed through.

        Blocks start and end as late as possible, so that a fault occurs inside an open block.

        `events` is consumed lazily in place of `output.events`. Meanwhile the caller may replace `output` and
        `usage`: `output.content` must hold a block by the time that the next one is yielded.
        """
        is_started = False
        open_block: Block | None = None
        index = -1
        for event in self.output.events if events is None else events:
            if not isinstance(event, _BLOCK_TYPES):
                yield event
                continue
            if not is_started:
                is_started = True
                yield from self._encode_stream_start()
            if not event.chunks:
                continue
            if open_block is None or not is_continuation(open_block, event):
                if open_block is not None:
                    yield from self._encode_block_end(index)
                open_block = event
                index += 1
                yield from self._encode_block_start(index, event)
            yield self._encode_deltas(index, event)
        if self.output.fault is None:
            if not is_started:
                yield from self._encode_stream_start()
            if open_block is not None:
                yield from self._encode_block_end(index)
            yield from self._encode_stream_end()
        elif isinstance(self.output.fault, ApiError):
            yield from self._encode_stream_error(self.output.fault)

    def _encode_stream_start(self) -> list[SseEventBatch]:
        raise NotImplementedError

    def _encode_block_start(self, index: int, block: Block) -> list[SseEventBatch]:
        return []

    def _encode_deltas(self, index: int, block: Block) -> SseEventBatch:
        raise NotImplementedError

    def _encode_block_end(self, index: int) -> list[SseEventBatch]:
        return []

    def _encode_stream_end(self) -> list[SseEventBatch]:
        raise NotImplementedError

    def _encode_stream_error(self, error: ApiError) -> list[SseEventBatch]:
        return [SseEventBatch("error", [json.encode(self.build_error_body(error))])]
