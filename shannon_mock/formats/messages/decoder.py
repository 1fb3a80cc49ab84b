"""The Messages response decoder."""

from typing import override

from msgspec import json

from shannon_mock.core.events import Finish
from shannon_mock.core.json_values import JsonObject, coerce_dict, coerce_dict_list, coerce_str
from shannon_mock.formats.decoder import BLOCK_KINDS, DecodedBlock, ResponseDecoder, get_block_key
from shannon_mock.formats.messages.encoder import BLOCK_SPECS, STOP_REASONS
from shannon_mock.formats.sse_parser import SseEvent

_FINISH_BY_STOP_REASON: dict[str, Finish] = {
    **{stop_reason: finish for finish, stop_reason in STOP_REASONS.items()},
    "stop_sequence": "stop",  # The mock never sends this one.
}
_KIND_BY_CONTENT_TYPE = {
    spec.content_type: BLOCK_KINDS[block_type] for block_type, spec in BLOCK_SPECS.items()
}
_TEXT_FIELD_BY_KIND = {BLOCK_KINDS[block_type]: spec.text_field for block_type, spec in BLOCK_SPECS.items()}


class MessagesDecoder(ResponseDecoder):
    opening_events = ("message_start",)
    closing_events = ("message_stop", "error")

    @override
    def _decode_event(self, event: SseEvent, event_index: int) -> str:
        payload = coerce_dict(event.value)
        name = coerce_str(payload.get("type"))
        delta = coerce_dict(payload.get("delta"))
        key = get_block_key(payload, "index")
        self._decode_common_fields(coerce_dict(payload.get("message")) or payload)
        if name == "content_block_start":
            self._open_blocks.pop(key, None)
            block = self._decode_content_block(coerce_dict(payload.get("content_block")))
            if block is not None:
                self._open_blocks[key] = block
        elif name == "content_block_delta" and delta.get("type") != "signature_delta":
            # A delta of the wrong type is treated as an empty chunk of its block, which a patch then edits.
            block = self._open_blocks.get(key)
            if block is not None:
                block.add_chunk(coerce_str(delta.get(_TEXT_FIELD_BY_KIND[block.kind])), event_index)
        elif name == "message_delta":
            self._decode_stop_reason(delta)
        if not name and payload.get("error"):
            return "error"
        return name

    @override
    def _decode_content(self, body: JsonObject) -> None:
        self._decode_stop_reason(body)
        for content_block in coerce_dict_list(body.get("content")):
            block = self._decode_content_block(content_block)
            if block is not None and not block.chunks:
                block.add_chunk("{}" if block.kind == "call" else "")

    def _decode_stop_reason(self, payload: JsonObject) -> None:
        self.finish = _FINISH_BY_STOP_REASON.get(coerce_str(payload.get("stop_reason")))

    def _decode_content_block(self, content_block: JsonObject) -> DecodedBlock | None:
        kind = _KIND_BY_CONTENT_TYPE.get(coerce_str(content_block.get("type")))
        if kind is None:
            return None
        block = self._start_block(kind, name=content_block.get("name"), id=content_block.get("id"))
        text = coerce_str(content_block.get(_TEXT_FIELD_BY_KIND[kind]))
        if kind == "call" and content_block.get("input"):
            block.add_chunk(json.encode(content_block["input"]).decode())
        elif text:
            block.add_chunk(text)
        return block
