"""The Chat Completions response decoder."""

from typing import get_args, override

from shannon_mock.core.events import Finish
from shannon_mock.core.json_values import JsonObject, coerce_dict, coerce_dict_list, coerce_str
from shannon_mock.formats.chat.encoder import DELTA_EVENT_NAMES, TEXT_FIELDS
from shannon_mock.formats.decoder import BLOCK_KINDS, BlockKind, ResponseDecoder, get_block_key
from shannon_mock.formats.sse_parser import DONE, SseEvent

_FINISH_BY_REASON: dict[str, Finish] = {finish: finish for finish in get_args(Finish)}
_EVENT_NAME_BY_KIND = {BLOCK_KINDS[block_type]: name for block_type, name in DELTA_EVENT_NAMES.items()}
_TEXT_FIELD_BY_KIND = {BLOCK_KINDS[block_type]: field for block_type, field in TEXT_FIELDS.items()}


class ChatDecoder(ResponseDecoder):
    opening_events = ("role",)
    closing_events = ("done", "error")
    usage_fields = ("prompt_tokens", "completion_tokens")

    @override
    def decode_stream(self, events: list[SseEvent]) -> None:
        super().decode_stream(events)
        # If the usage arrives in a separate chunk, that chunk corresponds to the mock's `finish` event.
        # The preceding one is treated as an empty delta, to which a patch adds the finish reason.
        finish_indexes = [index for index, event in enumerate(events) if event.name == "finish"]
        if len(finish_indexes) > 1 and self.blocks:
            last_block = self.blocks[-1]
            last_block.add_chunk("", finish_indexes[-2])
            events[finish_indexes[-2]].name = _EVENT_NAME_BY_KIND[last_block.kind]

    @override
    def _decode_event(self, event: SseEvent, event_index: int) -> str:
        if event.data == DONE:
            return "done"
        chunk = coerce_dict(event.value)
        self._decode_common_fields(chunk)
        if chunk.get("error"):
            return "error"
        choice = self._decode_first_choice(chunk)
        delta = coerce_dict(choice.get("delta"))
        kinds = self._decode_message(delta, event_index)
        if kinds:
            return _EVENT_NAME_BY_KIND[kinds[0]]
        if choice.get("finish_reason") or (self.finish and chunk.get("usage")):
            return "finish"
        if delta.get("role") and not self.blocks:
            return "role"
        for kind, field in _TEXT_FIELD_BY_KIND.items():
            if delta.get(field) == "":
                self._continue_or_start_block(kind).add_chunk("", event_index)
                return _EVENT_NAME_BY_KIND[kind]
        return ""

    @override
    def _decode_content(self, body: JsonObject) -> None:
        choice = self._decode_first_choice(body)
        self._decode_message(coerce_dict(choice.get("message")), None)

    def _decode_first_choice(self, payload: JsonObject) -> JsonObject:
        """Return the first choice in `payload`, and record its finish reason."""
        choices = coerce_dict_list(payload.get("choices"))
        choice = choices[0] if choices else {}
        self.finish = _FINISH_BY_REASON.get(coerce_str(choice.get("finish_reason")), self.finish)
        return choice

    def _decode_message(self, message: JsonObject, event_index: int | None) -> list[BlockKind]:
        """Decode a message or a delta, and return the kinds of block that it contains."""
        kinds: list[BlockKind] = []
        reasoning = coerce_str(message.get("reasoning_content")) or coerce_str(message.get("reasoning"))
        if reasoning:
            self._continue_or_start_block("think").add_chunk(reasoning, event_index)
            kinds.append("think")
        text = coerce_str(message.get("content"))
        if text:
            self._continue_or_start_block("say").add_chunk(text, event_index)
            kinds.append("say")
        for call in coerce_dict_list(message.get("tool_calls")):
            self._decode_tool_call(call, event_index)
            kinds.append("call")
        return kinds

    def _decode_tool_call(self, call: JsonObject, event_index: int | None) -> None:
        function = coerce_dict(call.get("function") or call.get("custom"))
        call_id = coerce_str(call.get("id"))
        key = get_block_key(call, "index")
        block = self._open_blocks.get(key)
        # Some servers omit the index, or use the same index for every call.
        has_new_id = block is not None and call_id not in ("", block.id)
        is_new_call = function.get("name") and (key is None or has_new_id)
        if block is None or is_new_call or event_index is None:
            block = self._start_block("call", name=function.get("name"), id=call_id)
            self._open_blocks[key] = block
            self._open_blocks[None] = block  # A delta without an index continues the latest call.
        block.add_chunk(coerce_str(function.get("arguments", function.get("input"))), event_index)
