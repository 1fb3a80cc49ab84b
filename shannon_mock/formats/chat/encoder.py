"""The Chat Completions response encoder."""

from typing import override

from msgspec import json

from shannon_mock.core.events import Block, ReasoningBlock, TextBlock, ToolCallBlock
from shannon_mock.core.frames import SseEventBatch
from shannon_mock.core.json_values import JsonObject
from shannon_mock.formats.chat.request import ChatRequest
from shannon_mock.formats.encoder import ResponseEncoder

#: The names by which `patch` and `omit` address the delta events of each block type.
DELTA_EVENT_NAMES: dict[type[Block], str] = {
    TextBlock: "text",
    ReasoningBlock: "reasoning",
    ToolCallBlock: "tool_call",
}
#: The field of a message or delta that holds the text of each block type.
TEXT_FIELDS: dict[type[Block], str] = {TextBlock: "content", ReasoningBlock: "reasoning_content"}

_DELTA_PREFIXES = {block_type: b'{"%b":' % field.encode() for block_type, field in TEXT_FIELDS.items()}
_CHUNK_SUFFIX = b',"finish_reason":null}]}'


class ChatEncoder(ResponseEncoder):
    request_type = ChatRequest
    has_event_names = False

    #: The bytes that precede the delta in every chunk.
    _chunk_prefix: bytes = b""
    _call_count: int = 0

    @override
    def build_body(self) -> JsonObject:
        texts, reasoning_texts, calls = [], [], []
        for index, block in enumerate(self.output.content):
            if type(block) is TextBlock:
                texts.append(block.text)
            elif isinstance(block, ToolCallBlock):
                calls.append(self._build_tool_call(index, block, block.text))
            else:
                reasoning_texts.append(block.text)
        has_content = texts or not (reasoning_texts or calls)
        message: JsonObject = {"role": "assistant", "content": "".join(texts) if has_content else None}
        if reasoning_texts:
            message["reasoning_content"] = "".join(reasoning_texts)
        if calls:
            message["tool_calls"] = calls
        body = self._build_common_fields("chat.completion")
        body["choices"] = [{"index": 0, "message": message, "finish_reason": self.output.finish}]
        body["usage"] = self._build_usage()
        return body

    @override
    def _encode_stream_start(self) -> list[SseEventBatch]:
        common_fields = json.encode(self._build_common_fields("chat.completion.chunk"))
        self._chunk_prefix = common_fields[:-1] + b',"choices":[{"index":0,"delta":'
        delta = b'{"role":"assistant","content":""}'
        return [SseEventBatch("role", [delta], head=self._chunk_prefix, tail=_CHUNK_SUFFIX)]

    @override
    def _encode_deltas(self, index: int, block: Block) -> SseEventBatch:
        if isinstance(block, ToolCallBlock):
            parts = self._encode_call_deltas(index, block)
            head = self._chunk_prefix
            tail = _CHUNK_SUFFIX
        else:
            parts = block.encoded_chunks
            head = self._chunk_prefix + _DELTA_PREFIXES[type(block)]
            tail = b"}" + _CHUNK_SUFFIX
        return SseEventBatch(DELTA_EVENT_NAMES[type(block)], parts, head, tail, block.chunks)

    @override
    def _encode_stream_end(self) -> list[SseEventBatch]:
        finish_reason = self.output.finish.encode()
        usage = json.encode(self._build_usage())
        last_chunk = b'{},"finish_reason":"%b"}],"usage":%b}' % (finish_reason, usage)
        return [SseEventBatch("finish", [last_chunk], self._chunk_prefix), SseEventBatch("done", [b"[DONE]"])]

    def _encode_call_deltas(self, index: int, call: ToolCallBlock) -> list[bytes]:
        first_chunk, *other_chunks = call.chunks
        deltas = [self._build_tool_call(index, call, first_chunk)]
        call_type, arguments_field = _get_call_fields(call)
        deltas += [{call_type: {arguments_field: chunk}} for chunk in other_chunks]
        call_index = self._call_count
        self._call_count += 1
        return [json.encode({"tool_calls": [{"index": call_index, **delta}]}) for delta in deltas]

    def _build_common_fields(self, object_type: str) -> JsonObject:
        return {
            "id": "chatcmpl-" + self.id_suffix,
            "object": object_type,
            "created": self.created_at,
            "model": self.conversation.model,
        }

    def _build_tool_call(self, index: int, call: ToolCallBlock, arguments: str) -> JsonObject:
        call_type, arguments_field = _get_call_fields(call)
        return {
            "id": self.get_call_id(call, self.id_suffix, index),
            "type": call_type,
            call_type: {"name": call.name, arguments_field: arguments},
        }

    def _build_usage(self) -> JsonObject:
        usage = self.usage
        return {
            "prompt_tokens": usage.input,
            "completion_tokens": usage.output,
            "total_tokens": usage.input + usage.output,
        }


def _get_call_fields(call: ToolCallBlock) -> tuple[str, str]:
    """Return the wire type of `call`, and the name of the field that holds its arguments."""
    return ("custom", "input") if call.custom else ("function", "arguments")
