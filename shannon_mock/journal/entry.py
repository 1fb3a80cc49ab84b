"""The record of one request and its response."""

from typing import Literal

from msgspec import Struct, field

from shannon_mock.core.conversation import Conversation, Item
from shannon_mock.core.delivery import Headers
from shannon_mock.core.events import ApiError, Block, Drop, Finish, Usage
from shannon_mock.formats import ENCODERS
from shannon_mock.formats.request import parse_request
from shannon_mock.provider.errors import RequestRejectedError
from shannon_mock.provider.models import Model
from shannon_mock.provider.routes import Route

Outcome = Literal["open", "complete", "refused", "mock_error", "error", "dropped", "abandoned", "reset"]
ReplySource = Literal["script", "forwarded", "held", "recording"]


class JournalRequest(Struct, array_like=True, gc=False):
    #: The Unix time of arrival, on the account's clock.
    timestamp: float
    method: str
    path: str
    route: Route | None
    query: bytes
    #: The API key is masked, here and in `body`.
    headers: dict[bytes, bytes]
    body: bytes = b""
    #: The `model` field as the client sent it.
    model_id: str | None = None
    #: The model that `model_id` resolved to.
    model: Model | None = None
    is_streaming: bool = False
    #: The whole history, set when the entry is read, and only if the request refers to stored responses.
    resolved_items: list[Item] | None = None
    #: How many of `resolved_items` come from the `previous_response_id` chain.
    earlier_item_count: int = 0

    def parse_conversation(self) -> Conversation | None:
        """Return the conversation in the recorded body, or None if the body is missing or invalid."""
        if self.route is None or not self.body:
            return None
        try:
            _, conversation = parse_request(self.body, ENCODERS[self.route.api].request_type)
        except RequestRejectedError:
            return None
        if self.resolved_items is not None:
            conversation.request_items = self.resolved_items[self.earlier_item_count :]
            if conversation.previous_response_id is not None:
                earlier_items = self.resolved_items[: self.earlier_item_count]
                conversation.previous = conversation.previous.append_exchange(earlier_items)
        return conversation


class JournalResponse(Struct, array_like=True, gc=False):
    #: Each write to the client, preceded by the seconds since the request arrived.
    writes: list[tuple[float, bytes]]
    status: int | None = None
    headers: Headers | None = None
    #: The `file:line` of the selected reply.
    reply_location: str | None = None
    content: list[Block] | None = None
    finish: Finish | None = None
    error: ApiError | None = None
    drop: Drop | None = None
    #: The named fault that was applied.
    fault_name: str | None = None
    source: ReplySource = "script"
    #: Notes from evaluating the reply.
    notes: tuple[str, ...] = ()

    def set_status_and_headers(self, status: int, headers: Headers) -> None:
        self.status = status
        self.headers = headers


class JournalBilling(Struct, array_like=True, gc=False):
    #: Whether the request passed every check, including the flood limit and the balance.
    is_admitted: bool = False
    usage: Usage = Usage()
    cost_usd: float = 0
    #: The time spent waiting for a concurrency slot.
    queue_seconds: float = 0


class JournalEntry(Struct, array_like=True, gc=False):
    id: str
    account: str | None
    scenario: str | None
    request: JournalRequest
    response: JournalResponse
    billing: JournalBilling = field(default_factory=JournalBilling)
    #: Set once, together with `duration_seconds`, when the request ends.
    outcome: Outcome = "open"
    duration_seconds: float | None = None
    #: Whether the request body or the response was too large to record in full.
    is_truncated: bool = False
    #: The journal's revision when the request arrived.
    sequence_number: int = -1
