"""The base class of the response decoders. A decoder never assumes that a response is well formed."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Literal

from msgspec import Struct

from shannon_mock.core.events import Block, Finish, ReasoningBlock, TextBlock, ToolCallBlock
from shannon_mock.core.json_values import JsonObject, coerce_dict, coerce_str
from shannon_mock.formats.sse_parser import SseEvent

#: The scenario step that produces a block.
type BlockKind = Literal["say", "think", "call"]

BLOCK_KINDS: dict[type[Block], BlockKind] = {TextBlock: "say", ReasoningBlock: "think", ToolCallBlock: "call"}

_MAX_TOKEN_COUNT = 10**12


class DecodedBlock(Struct, eq=False):
    """Text, reasoning, or one tool call."""

    kind: BlockKind
    name: str = ""
    id: str = ""
    namespace: str = ""
    chunks: list[str] = []
    #: For each chunk, the index of the delta event that carried it, or None if there was none.
    event_indexes: list[int | None] = []

    def add_chunk(self, chunk: str, event_index: int | None = None) -> None:
        self.chunks.append(chunk)
        self.event_indexes.append(event_index)


class ResponseDecoder(ABC):
    """Decodes one response and exposes the result as attributes."""

    #: The names of the events that start a stream.
    opening_events: ClassVar[tuple[str, ...]]
    #: The names of the events after which a client stops reading.
    closing_events: ClassVar[tuple[str, ...]]
    #: The fields of `usage` that hold the input and output token counts.
    usage_fields: ClassVar[tuple[str, str]] = ("input_tokens", "output_tokens")

    def __init__(self) -> None:
        self.blocks: list[DecodedBlock] = []
        self.finish: Finish | None = None
        self.usage: dict[str, int] = {}
        #: The latest `usage` fields as they were sent, including those that `usage` leaves out.
        self.raw_usage: JsonObject = {}
        self.error: JsonObject | None = None
        self.id = ""
        self.model = ""
        #: Keyed by the block's index in the stream; see `get_block_key`.
        self._open_blocks: dict[int | None, DecodedBlock] = {}

    def decode_stream(self, events: list[SseEvent]) -> None:
        """Decode a streaming response, and set `name` on each of `events`."""
        for event_index, event in enumerate(events):
            event.name = self._decode_event(event, event_index)
        self._fill_empty_blocks()

    def decode_event(self, event: SseEvent) -> str:
        """Decode the next event of a stream that is still arriving, and return its name."""
        return self._decode_event(event, 0)

    def decode_body(self, body: JsonObject) -> None:
        """Decode a non-streaming response."""
        self._decode_common_fields(body)
        self._decode_content(body)
        self._fill_empty_blocks()

    @abstractmethod
    def _decode_event(self, event: SseEvent, event_index: int) -> str:
        """Decode `event` and return its name."""

    @abstractmethod
    def _decode_content(self, body: JsonObject) -> None:
        """Decode the blocks and the finish reason of a non-streaming response."""

    def _decode_common_fields(self, payload: JsonObject) -> None:
        self.id = self.id or coerce_str(payload.get("id"))
        self.model = self.model or coerce_str(payload.get("model"))
        self.error = self.error or coerce_dict(payload.get("error")) or None
        usage = coerce_dict(payload.get("usage"))
        self.raw_usage |= usage
        for key, field in zip(("input", "output"), self.usage_fields, strict=True):
            token_count = usage.get(field)
            if type(token_count) is int and 0 <= token_count <= _MAX_TOKEN_COUNT:
                self.usage[key] = token_count

    def _start_block(
        self, kind: BlockKind, *, name: Any = "", id: Any = "", namespace: Any = ""
    ) -> DecodedBlock:
        block = DecodedBlock(kind, coerce_str(name), coerce_str(id), coerce_str(namespace))
        self.blocks.append(block)
        return block

    def _continue_or_start_block(self, kind: BlockKind) -> DecodedBlock:
        if self.blocks and self.blocks[-1].kind == kind:
            return self.blocks[-1]
        return self._start_block(kind)

    def _fill_empty_blocks(self) -> None:
        for block in self.blocks:
            if not block.chunks:
                block.add_chunk("")


def get_block_key(payload: JsonObject, index_field: str) -> int | None:
    """Return `payload[index_field]`, or None if it is missing or not an integer."""
    index = payload.get(index_field)
    return index if type(index) is int else None
