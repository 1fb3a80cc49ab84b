"""Stored responses, which a request references with `previous_response_id` or `item_reference`."""

from collections import OrderedDict

from msgspec import Struct, msgpack

from shannon_mock.core.conversation import Conversation, Item
from shannon_mock.core.events import Block
from shannon_mock.core.exceptions import MockError
from shannon_mock.core.ids import get_shared_id_digits
from shannon_mock.core.items import History
from shannon_mock.core.text import quote_user_text
from shannon_mock.formats.responses.encoder import convert_blocks_to_items

#: The limit for one account. Past it, that account's least recently used conversation is evicted.
MAX_STORED_BYTES = 128 * 1024 * 1024
#: The limit for all accounts. Past it, an account can store a response only by evicting its own.
MAX_TOTAL_STORED_BYTES = 1024 * 1024 * 1024
_ENTRY_OVERHEAD_BYTES = 500

_pack = msgpack.Encoder().encode
_unpack_input = msgpack.Decoder(list[Item]).decode
_unpack_output = msgpack.Decoder(list[Block]).decode


class StorageBudget(Struct, gc=False):
    """The bytes in use by all response stores of one server."""

    used_bytes: int = 0


class _Exchange(Struct, gc=False):
    """A request and its response. They stay packed, as two objects, until a request continues them."""

    #: The id of the first response in the chain.
    root_id: str
    #: The earlier exchanges while this one is packed; afterwards it includes this one.
    history: History
    packed_input: bytes | None
    packed_output: bytes


class _Chain(Struct, gc=False):
    """The responses that descend from one response. They share items, so they are evicted together."""

    response_ids: list[str] = []
    byte_count: int = 0


class ResponseStore:
    """One account's stored responses. Each holds only its own items and a link to the previous one."""

    def __init__(self, budget: StorageBudget | None = None) -> None:
        self._budget = budget or StorageBudget()
        self._exchanges: dict[str, _Exchange] = {}
        #: Both are ordered by last use. Outputs are indexed apart, so that large inputs cannot evict them.
        self._chains: OrderedDict[str, _Chain] = OrderedDict()
        self._outputs: OrderedDict[str, bytes] = OrderedDict()
        self._byte_count = 0
        self._output_byte_count = 0
        self._has_evicted = False

    def __del__(self) -> None:
        self._budget.used_bytes -= self._byte_count

    def store_response(self, id_suffix: str, conversation: Conversation, blocks: list[Block]) -> None:
        """Store the output `blocks` of the response to the resolved `conversation`."""
        response_id = "resp_" + id_suffix
        output_key = get_shared_id_digits(id_suffix)
        packed_input = _pack(conversation.request_items)
        packed_output = _pack(blocks)
        parent = self._exchanges.get(conversation.previous_response_id or "")
        root_id = response_id if parent is None else parent.root_id
        input_size = len(packed_input) + _ENTRY_OVERHEAD_BYTES
        if parent is None:
            # Nonzero if the chain was evicted during the request: this response keeps its items alive.
            input_size += conversation.previous.checksum_length
        chain = self._chains.get(root_id)
        if chain is None:
            chain = self._chains[root_id] = _Chain()
        chain.response_ids.append(response_id)
        chain.byte_count += input_size + len(packed_output)
        self._exchanges[response_id] = _Exchange(root_id, conversation.previous, packed_input, packed_output)
        self._outputs[output_key] = packed_output
        output_size = len(packed_output) + _ENTRY_OVERHEAD_BYTES
        self._output_byte_count += output_size
        self._add_bytes(input_size + len(packed_output) + output_size)
        while self._byte_count and (
            self._byte_count > MAX_STORED_BYTES or self._budget.used_bytes > MAX_TOTAL_STORED_BYTES
        ):
            self._evict_oldest()

    def resolve_conversation(self, conversation: Conversation, *, touch: bool = True) -> None:
        """Replace the item references in `conversation`, and link it to its previous response.

        `touch` marks the responses as recently used. Raises `MockError` if one is not stored.
        """
        for item in conversation.request_items:
            if item.role == "reference":
                conversation.request_items = self._replace_references(conversation.request_items, touch)
                break
        if conversation.previous_response_id is not None:
            conversation.previous = self._load_history(conversation.previous_response_id, touch)

    def _replace_references(self, items: list[Item], touch: bool) -> list[Item]:
        resolved_items = []
        items_by_id: dict[str, list[Item]] = {}
        for item in items:
            if item.role != "reference":
                resolved_items.append(item)
                continue
            output_key = get_shared_id_digits(item.id)
            if item.id not in items_by_id and output_key in self._outputs:
                items_by_id |= convert_blocks_to_items(output_key, _unpack_output(self._outputs[output_key]))
                if touch:
                    self._outputs.move_to_end(output_key)
            if item.id not in items_by_id:
                raise self._make_unknown_id_error("item_reference", item.id)
            resolved_items += items_by_id[item.id]
        return resolved_items

    def _load_history(self, response_id: str, touch: bool) -> History:
        exchange = self._exchanges.get(response_id)
        if exchange is None:
            raise self._make_unknown_id_error("previous_response_id", response_id)
        if touch:
            self._chains.move_to_end(exchange.root_id)
        if exchange.packed_input is not None:
            # `instructions` applies to one request only.
            items = [
                item
                for item in _unpack_input(exchange.packed_input)
                if (item.role, item.name) != ("system", "instructions")
            ]
            blocks = _unpack_output(exchange.packed_output)
            for output_items in convert_blocks_to_items(get_shared_id_digits(response_id), blocks).values():
                items += output_items
            exchange.history = exchange.history.append_exchange(items)
            exchange.packed_input = None
        return exchange.history

    def _evict_oldest(self) -> None:
        self._has_evicted = True
        if self._outputs and 2 * self._output_byte_count > self._byte_count:
            _, packed_output = self._outputs.popitem(last=False)
            output_size = len(packed_output) + _ENTRY_OVERHEAD_BYTES
            self._output_byte_count -= output_size
            self._add_bytes(-output_size)
            return
        _, chain = self._chains.popitem(last=False)
        for response_id in chain.response_ids:
            self._exchanges.pop(response_id, None)
        self._add_bytes(-chain.byte_count)

    def _add_bytes(self, byte_count: int) -> None:
        self._byte_count += byte_count
        self._budget.used_bytes += byte_count

    def _make_unknown_id_error(self, field: str, unknown_id: str) -> MockError:
        cause = "It belongs to another API key, precedes a reset, or was never issued."
        if self._has_evicted:
            cause = (
                f"The oldest were evicted at the mock's limit of {MAX_STORED_BYTES >> 20} MiB for an account "
                f"or {MAX_TOTAL_STORED_BYTES >> 20} MiB for all accounts; a reset frees them."
            )
        return MockError(
            f"{field} {quote_user_text(unknown_id)} is not among this account's stored responses. {cause} "
            "Send the earlier items in input instead."
        )
