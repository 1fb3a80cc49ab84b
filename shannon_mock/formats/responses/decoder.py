"""The Responses response decoder."""

from typing import override

from shannon_mock.core.json_values import JsonObject, coerce_dict, coerce_dict_list, coerce_str
from shannon_mock.formats.decoder import BLOCK_KINDS, BlockKind, DecodedBlock, ResponseDecoder, get_block_key
from shannon_mock.formats.responses.encoder import INCOMPLETE_REASONS, ITEM_SPECS
from shannon_mock.formats.sse_parser import SseEvent

_FINISH_BY_INCOMPLETE_REASON = {reason: finish for finish, reason in INCOMPLETE_REASONS.items()}
_KIND_BY_ITEM_TYPE = {spec.item_type: BLOCK_KINDS[spec.block_type] for spec in ITEM_SPECS}
_KIND_BY_DELTA_EVENT: dict[str, BlockKind] = {
    **{f"{spec.text_event}.delta": BLOCK_KINDS[spec.block_type] for spec in ITEM_SPECS},
    "response.reasoning_text.delta": "think",  # The mock never sends this one.
}


class ResponsesDecoder(ResponseDecoder):
    opening_events = ("response.created", "response.in_progress")
    closing_events = ("response.completed", "response.incomplete", "response.failed", "error")

    @override
    def _decode_event(self, event: SseEvent, event_index: int) -> str:
        payload = coerce_dict(event.value)
        name = coerce_str(payload.get("type"))
        item = coerce_dict(payload.get("item"))
        key = get_block_key(payload, "output_index")
        response = coerce_dict(payload.get("response"))
        if response:
            self._decode_common_fields(response)
            self._decode_finish(response)
        if name == "response.output_item.added":
            block = self._start_item_block(item)
            if block is not None:
                self._open_blocks[key] = block
                return name
        elif name == "response.output_item.done":
            block = self._open_blocks.get(key) or self._start_item_block(item)
            if block is not None:
                if not block.chunks:
                    block.add_chunk(_get_item_text(item))
                return name
        elif name in _KIND_BY_DELTA_EVENT:
            if key not in self._open_blocks:
                self._open_blocks[key] = self._start_block(_KIND_BY_DELTA_EVENT[name])
            self._open_blocks[key].add_chunk(coerce_str(payload.get("delta")), event_index)
            return name
        if name == "error" or payload.get("error"):
            self.error = self.error or coerce_dict(payload.get("error")) or {**payload, "type": None}
            return "error"
        return name

    @override
    def _decode_content(self, body: JsonObject) -> None:
        self._decode_finish(body)
        for item in coerce_dict_list(body.get("output")):
            block = self._start_item_block(item)
            if block is not None:
                block.add_chunk(_get_item_text(item))

    def _decode_finish(self, response: JsonObject) -> None:
        details = coerce_dict(response.get("incomplete_details"))
        self.finish = _FINISH_BY_INCOMPLETE_REASON.get(coerce_str(details.get("reason")))

    def _start_item_block(self, item: JsonObject) -> DecodedBlock | None:
        """Start a block for `item`, or return None if its type is unknown."""
        kind = _KIND_BY_ITEM_TYPE.get(coerce_str(item.get("type")))
        if kind is None:
            return None
        return self._start_block(
            kind, name=item.get("name"), id=item.get("call_id"), namespace=item.get("namespace")
        )


def _get_item_text(item: JsonObject) -> str:
    arguments = coerce_str(item.get("arguments", item.get("input")))
    if arguments:
        return arguments
    parts = coerce_dict_list(item.get("summary")) or coerce_dict_list(item.get("content"))
    return "".join(coerce_str(part.get("text")) for part in parts)
