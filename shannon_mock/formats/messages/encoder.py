"""The Messages response encoder."""

from typing import override

from msgspec import Raw, Struct, json

from shannon_mock.core.events import ApiError, Block, Finish, ReasoningBlock, TextBlock, ToolCallBlock
from shannon_mock.core.frames import SseEventBatch, make_typed_event
from shannon_mock.core.json_values import JsonObject, decode_json_or
from shannon_mock.formats.encoder import ResponseEncoder
from shannon_mock.formats.messages.request import MessagesRequest
from shannon_mock.formats.messages.signatures import sign_thinking


class BlockSpec(Struct, frozen=True):
    """The wire names of one type of content block."""

    content_type: str
    delta_type: str
    #: The field of a delta that holds the text.
    text_field: str


BLOCK_SPECS: dict[type[Block], BlockSpec] = {
    TextBlock: BlockSpec("text", "text_delta", "text"),
    ReasoningBlock: BlockSpec("thinking", "thinking_delta", "thinking"),
    ToolCallBlock: BlockSpec("tool_use", "input_json_delta", "partial_json"),
}
STOP_REASONS: dict[Finish, str] = {
    "stop": "end_turn",
    "tool_calls": "tool_use",
    "length": "max_tokens",
    "content_filter": "refusal",
}

_DELTA_PREFIXES = {
    block_type: f'{{"type":"{spec.delta_type}","{spec.text_field}":'.encode()
    for block_type, spec in BLOCK_SPECS.items()
}
_MESSAGE_STOP = make_typed_event({"type": "message_stop"})


class MessagesEncoder(ResponseEncoder):
    request_type = MessagesRequest
    call_id_prefix = "toolu_"

    @staticmethod
    @override
    def build_error_body(error: ApiError) -> JsonObject:
        return {"type": "error", "error": {"type": error.type, "message": error.message}}

    @override
    def build_body(self) -> JsonObject:
        content = [
            self._build_content_block(index, block, block.text)
            for index, block in enumerate(self.output.content)
        ]
        return self._build_message(content, self._get_stop_reason(is_stream=False), self.usage.output)

    @override
    def _encode_stream_start(self) -> list[SseEventBatch]:
        message = self._build_message([], stop_reason=None, output_tokens=0)
        return [make_typed_event({"type": "message_start", "message": message})]

    @override
    def _encode_block_start(self, index: int, block: Block) -> list[SseEventBatch]:
        content_block = self._build_content_block(index, block, "")
        if type(block) is ReasoningBlock:
            content_block["signature"] = ""
        return [
            make_typed_event({"type": "content_block_start", "index": index, "content_block": content_block})
        ]

    @override
    def _encode_deltas(self, index: int, block: Block) -> SseEventBatch:
        head = b'{"type":"content_block_delta","index":%d,"delta":%b' % (index, _DELTA_PREFIXES[type(block)])
        return SseEventBatch("content_block_delta", block.encoded_chunks, head, b"}}", block.chunks)

    @override
    def _encode_block_end(self, index: int) -> list[SseEventBatch]:
        stop_event = make_typed_event({"type": "content_block_stop", "index": index})
        block = self.output.content[index]
        if type(block) is not ReasoningBlock:
            return [stop_event]
        delta = {"type": "signature_delta", "signature": sign_thinking(block.text, self.id_suffix)}
        return [make_typed_event({"type": "content_block_delta", "index": index, "delta": delta}), stop_event]

    @override
    def _encode_stream_end(self) -> list[SseEventBatch]:
        delta = {"stop_reason": self._get_stop_reason(is_stream=True), "stop_sequence": None}
        usage = self._build_usage(self.usage.output)
        return [make_typed_event({"type": "message_delta", "delta": delta, "usage": usage}), _MESSAGE_STOP]

    def _get_stop_reason(self, *, is_stream: bool) -> str:
        # The service reports truncation at `max_tokens` only in a stream of a shannon-family model.
        if self.output.is_truncated and not (is_stream and self.model.family == "shannon"):
            return "end_turn"
        return STOP_REASONS[self.output.finish]

    def _build_message(
        self, content: list[JsonObject], stop_reason: str | None, output_tokens: int
    ) -> JsonObject:
        return {
            "id": "msg_" + self.id_suffix,
            "type": "message",
            "role": "assistant",
            "model": self.conversation.model,
            "content": content,
            "stop_reason": stop_reason,
            "stop_sequence": None,
            "usage": self._build_usage(output_tokens),
        }

    def _build_usage(self, output_tokens: int) -> JsonObject:
        return {"input_tokens": self.usage.input, "output_tokens": output_tokens}

    def _build_content_block(self, index: int, block: Block, text: str) -> JsonObject:
        content_type = BLOCK_SPECS[type(block)].content_type
        if isinstance(block, TextBlock):
            return {"type": content_type, "text": text}
        if isinstance(block, ReasoningBlock):
            return {"type": content_type, "thinking": text, "signature": sign_thinking(text, self.id_suffix)}
        return {
            "type": content_type,
            "id": self.get_call_id(block, self.id_suffix, index),
            "name": block.name,
            "input": _encode_tool_input(text),
        }


def _encode_tool_input(arguments: str) -> Raw | JsonObject:
    """Return `arguments` as compact JSON, or `{}` if it is not an object, which `input` must be."""
    if decode_json_or(arguments, None, type=dict[str, Raw]) is None:
        return {}
    return Raw(json.format(arguments, indent=-1))
