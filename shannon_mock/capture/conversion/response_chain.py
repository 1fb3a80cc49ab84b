"""Resolution of the earlier turns to which a captured Responses request refers by id."""

from msgspec.structs import replace

from shannon_mock.capture.conversion.response_parser import ParsedResponse
from shannon_mock.core.conversation import Conversation, Item
from shannon_mock.core.json_values import coerce_dict, coerce_dict_list, coerce_str
from shannon_mock.formats.content import make_call_item
from shannon_mock.formats.responses.encoder import ITEM_SPECS

_DECODED_ITEM_TYPES = tuple(spec.item_type for spec in ITEM_SPECS)


def list_output_items(response: ParsedResponse) -> dict[str, Item]:
    """Return the blocks of a Responses reply as the items that a later request sees, by item id."""
    payloads = [coerce_dict(event.value) for event in response.events]
    if response.is_stream:
        output = [
            coerce_dict(payload.get("item"))
            for payload in payloads
            if payload.get("type") == "response.output_item.added"
        ]
    else:
        output = coerce_dict_list(payloads[0].get("output"))
    item_ids = (coerce_str(item.get("id")) for item in output if item.get("type") in _DECODED_ITEM_TYPES)
    items = {}
    for index, block in enumerate(response.decoded.blocks):
        text = "".join(block.chunks)
        if block.kind == "call":
            item = make_call_item(block.name, text, block.id, block.namespace)
        else:
            item = Item("assistant", text if block.kind == "say" else "")
        items[next(item_ids, "") or str(index)] = item
    return items


class ResponseChain:
    """The captured counterpart of the server's response store."""

    def __init__(self) -> None:
        self._histories_by_response_id: dict[str, list[Item]] = {}
        self._items_by_id: dict[str, Item] = {}

    def resolve_references(self, request: Conversation) -> Conversation | None:
        """Return `request` with the items that it refers to, or None if one of them was not captured."""
        previous_items: list[Item] | None = []
        if request.previous_response_id is not None:
            previous_items = self._histories_by_response_id.get(request.previous_response_id)
        items = [
            self._items_by_id.get(item.id, item) if item.role == "reference" else item
            for item in request.items
        ]
        if previous_items is None or any(item.role == "reference" for item in items):
            return None
        return replace(request, request_items=[*previous_items, *items])

    def add_response(self, response_id: str, request: Conversation, output_items: dict[str, Item]) -> None:
        """Store a response to `request`, whose references must be resolved."""
        # `instructions` applies to one request only.
        input_items = [item for item in request.items if (item.role, item.name) != ("system", "instructions")]
        self._histories_by_response_id[response_id] = [*input_items, *output_items.values()]
        self._items_by_id.update(output_items)
