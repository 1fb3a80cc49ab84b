"""The Responses response encoder."""

from itertools import count
from typing import override

from msgspec import Raw, Struct, field, json

from shannon_mock.core.conversation import Item
from shannon_mock.core.events import ApiError, Block, Finish, ReasoningBlock, TextBlock, ToolCallBlock
from shannon_mock.core.frames import SseEventBatch, make_typed_event
from shannon_mock.core.ids import make_item_id
from shannon_mock.core.json_values import JsonObject
from shannon_mock.formats.content import make_call_item
from shannon_mock.formats.encoder import ResponseEncoder
from shannon_mock.formats.responses.echo import ECHO_DEFAULTS
from shannon_mock.formats.responses.request import ResponsesRequest, make_reasoning_items


class ItemSpec(Struct, frozen=True, kw_only=True):
    """The wire names of one type of output item."""

    block_type: type[Block]
    item_type: str
    id_prefix: str
    #: The name of the item's text events, without `.delta` or `.done`.
    text_event: str
    #: The name of the item's content part events, without `.added` or `.done`.
    part_event: str = ""
    #: The fields that identify the content part within the item.
    index_fields: JsonObject = {}
    extra_text_fields: JsonObject = {}


_MESSAGE = ItemSpec(
    block_type=TextBlock,
    item_type="message",
    id_prefix="msg_",
    text_event="response.output_text",
    part_event="response.content_part",
    index_fields={"content_index": 0},
    extra_text_fields={"logprobs": []},
)
_REASONING = ItemSpec(
    block_type=ReasoningBlock,
    item_type="reasoning",
    id_prefix="rs_",
    text_event="response.reasoning_summary_text",
    part_event="response.reasoning_summary_part",
    index_fields={"summary_index": 0},
)
_FUNCTION_CALL = ItemSpec(
    block_type=ToolCallBlock,
    item_type="function_call",
    id_prefix="fc_",
    text_event="response.function_call_arguments",
)
_CUSTOM_TOOL_CALL = ItemSpec(
    block_type=ToolCallBlock,
    item_type="custom_tool_call",
    id_prefix="ctc_",
    text_event="response.custom_tool_call_input",
)

ITEM_SPECS = (_MESSAGE, _REASONING, _FUNCTION_CALL, _CUSTOM_TOOL_CALL)
INCOMPLETE_REASONS: dict[Finish, str] = {"length": "max_output_tokens", "content_filter": "content_filter"}

# `Response.error.code` is an enum in the SDKs.
_ERROR_CODE_BY_STATUS = {400: "invalid_prompt", 429: "rate_limit_exceeded"}
_INPUT_TOKENS_DETAILS = Raw(b'{"cached_tokens":0,"cache_write_tokens":0}')


class ResponsesEncoder(ResponseEncoder):
    request_type = ResponsesRequest

    _sequence_number: int = 0
    #: The spec of the item being streamed, and the fields that identify it in an event.
    _item_spec: ItemSpec = _MESSAGE
    _item_fields: JsonObject = field(default_factory=dict)

    @override
    def build_body(self) -> JsonObject:
        usage = self.usage
        incomplete_reason = INCOMPLETE_REASONS.get(self.output.finish)
        response = self._build_response("incomplete" if incomplete_reason else "completed")
        if incomplete_reason:
            response["incomplete_details"] = {"reason": incomplete_reason}
        response["output"] += map(self._build_item, count(), self.output.content)
        response["usage"] = {
            "input_tokens": usage.input,
            "input_tokens_details": _INPUT_TOKENS_DETAILS,
            "output_tokens": usage.output,
            "output_tokens_details": {"reasoning_tokens": usage.reasoning},
            "total_tokens": usage.input + usage.output,
        }
        return response

    @override
    def _encode_stream_start(self) -> list[SseEventBatch]:
        response = Raw(json.encode(self._build_response("in_progress")))
        return [
            self._encode_event({"type": "response.created", "response": response}),
            self._encode_event({"type": "response.in_progress", "response": response}),
        ]

    @override
    def _encode_block_start(self, index: int, block: Block) -> list[SseEventBatch]:
        spec = _get_item_spec(block)
        item = self._build_item(index, block, is_done=False)
        self._item_spec = spec
        self._item_fields = {"item_id": item["id"], "output_index": index, **spec.index_fields}
        payloads = [{"type": "response.output_item.added", "output_index": index, "item": item}]
        if not isinstance(block, ToolCallBlock):
            part = _build_content_part(block, "")
            payloads.append({"type": spec.part_event + ".added", **self._item_fields, "part": part})
        return list(map(self._encode_event, payloads))

    @override
    def _encode_deltas(self, index: int, block: Block) -> SseEventBatch:
        first_number = self._sequence_number
        self._sequence_number += len(block.chunks)
        parts = block.render_cache.get(first_number)
        if parts is None:
            numbered_chunks = zip(block.encoded_chunks, count(first_number))
            parts = list(map(b'%b,"sequence_number":%d'.__mod__, numbered_chunks))
            block.render_cache.clear()
            block.render_cache[first_number] = parts
        name = self._item_spec.text_event + ".delta"
        common_fields = json.encode({"type": name, **self._item_fields, **self._item_spec.extra_text_fields})
        return SseEventBatch(name, parts, common_fields[:-1] + b',"delta":', b"}", block.chunks)

    @override
    def _encode_block_end(self, index: int) -> list[SseEventBatch]:
        block = self.output.content[index]
        spec = self._item_spec
        text_done = {"type": spec.text_event + ".done", **self._item_fields}
        if isinstance(block, ToolCallBlock):
            payloads = [{**text_done, "name": block.name, _get_arguments_field(block): block.text}]
        else:
            part = _build_content_part(block, block.text)
            payloads = [
                {**text_done, "text": block.text, **spec.extra_text_fields},
                {"type": spec.part_event + ".done", **self._item_fields, "part": part},
            ]
        item = self._build_item(index, block)
        payloads.append({"type": "response.output_item.done", "output_index": index, "item": item})
        return list(map(self._encode_event, payloads))

    @override
    def _encode_stream_end(self) -> list[SseEventBatch]:
        response = self.build_body()
        return [self._encode_event({"type": "response." + response["status"], "response": response})]

    @override
    def _encode_stream_error(self, error: ApiError) -> list[SseEventBatch]:
        # Some SDKs read the top-level fields, some the nested ones, and Codex only `response.failed`.
        top_level_fields = {"code": error.code or error.type, "message": error.message, "param": None}
        nested_fields = {**self.build_error_body(error)["error"], **top_level_fields}
        response = self._build_response("failed")
        response["error"] = {
            "code": _ERROR_CODE_BY_STATUS.get(error.status, "server_error"),
            "message": error.message,
        }
        return [
            self._encode_event({"type": "error", **top_level_fields, "error": nested_fields}),
            self._encode_event({"type": "response.failed", "response": response}),
        ]

    def _encode_event(self, payload: JsonObject) -> SseEventBatch:
        payload["sequence_number"] = self._sequence_number
        self._sequence_number += 1
        return make_typed_event(payload)

    def _build_response(self, status: str) -> JsonObject:
        conversation = self.conversation
        return {
            "id": "resp_" + self.id_suffix,
            "object": "response",
            "created_at": self.created_at,
            "status": status,
            "model": conversation.model,
            "error": None,
            "incomplete_details": None,
            "output": [],
            "usage": None,
            "completed_at": self.created_at if status == "completed" else None,
            **(conversation.echoed_fields or ECHO_DEFAULTS),
        }

    def _build_item(self, index: int, block: Block, *, is_done: bool = True) -> JsonObject:
        spec = _get_item_spec(block)
        item: JsonObject = {"id": make_item_id(spec.id_prefix, self.id_suffix, index), "type": spec.item_type}
        if isinstance(block, ReasoningBlock):
            item["summary"] = [_build_content_part(block, block.text)] if is_done else []
            return item
        if not is_done:
            item["status"] = "in_progress"
        elif self.output.finish in INCOMPLETE_REASONS and index == len(self.output.content) - 1:
            item["status"] = "incomplete"
        else:
            item["status"] = "completed"
        if isinstance(block, TextBlock):
            item["role"] = "assistant"
            item["content"] = [_build_content_part(block, block.text)] if is_done else []
            return item
        item["call_id"] = self.get_call_id(block, self.id_suffix, index)
        item["name"] = block.name
        if block.namespace:
            item["namespace"] = block.namespace
        item[_get_arguments_field(block)] = block.text if is_done else ""
        return item


def convert_blocks_to_items(id_suffix: str, blocks: list[Block]) -> dict[str, list[Item]]:
    """Return the conversation items of each of a response's output `blocks`, keyed by item id."""
    items_by_id = {}
    for index, block in enumerate(blocks):
        item_id = make_item_id(_get_item_spec(block).id_prefix, id_suffix, index)
        if isinstance(block, ToolCallBlock):
            call_id = ResponsesEncoder.get_call_id(block, id_suffix, index)
            items_by_id[item_id] = [make_call_item(block.name, block.text, call_id, block.namespace)]
        elif isinstance(block, ReasoningBlock):
            items_by_id[item_id] = make_reasoning_items(block.text, item_id)
        else:
            items_by_id[item_id] = [Item("assistant", block.text)]
    return items_by_id


def _get_item_spec(block: Block) -> ItemSpec:
    if isinstance(block, ToolCallBlock):
        return _CUSTOM_TOOL_CALL if block.custom else _FUNCTION_CALL
    return _MESSAGE if type(block) is TextBlock else _REASONING


def _build_content_part(block: TextBlock | ReasoningBlock, text: str) -> JsonObject:
    if type(block) is TextBlock:
        return {"type": "output_text", "text": text, "annotations": ()}
    return {"type": "summary_text", "text": text}


def _get_arguments_field(call: ToolCallBlock) -> str:
    return "input" if call.custom else "arguments"
