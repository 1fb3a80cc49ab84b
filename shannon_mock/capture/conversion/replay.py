"""Replay of candidate steps against a captured request."""

from typing import Any

from msgspec import Struct, json

from shannon_mock.capture.conversion.response_parser import ParsedResponse, parse_response
from shannon_mock.capture.traffic import Capture, Termination, decode_headers
from shannon_mock.core.conversation import Api, Conversation
from shannon_mock.engine.simulator import RequestSimulator
from shannon_mock.engine.validation import validate_request_values
from shannon_mock.formats import ENCODERS
from shannon_mock.formats.request import parse_request
from shannon_mock.journal.entry import JournalEntry
from shannon_mock.parsing.documents import parse_bytes
from shannon_mock.parsing.nodes import convert_to_node
from shannon_mock.provider.errors import RequestRejectedError
from shannon_mock.scenario.model import Scenario
from shannon_mock.scenario.schema.document import parse_scenario

_FAST_RETRY_HEADER = (b"retry-after-ms", b"1")


class ReplayRequest(Struct):
    conversation: Conversation
    #: A request body that gets the same response as the captured body, but refers to no stored response.
    body: bytes
    #: True if the capture has no request that passes validation, so that this one is synthetic.
    is_placeholder: bool = False

    def replay_steps(self, steps: list[Any]) -> ParsedResponse:
        """Return the response that `steps` produce."""
        document = convert_to_node({"any_model": True, "reply": steps}, "the scenario")
        scenario = parse_scenario(document, "capture", "capture")
        api = self.conversation.api
        entry = RequestSimulator(scenario).simulate_request(api, self.body)
        return parse_response(build_capture_from_entry(entry, api))


def build_replay_request(response: ParsedResponse) -> ReplayRequest:
    api = response.capture.api
    request_type = ENCODERS[api].request_type
    body = response.capture.request_body
    try:
        request, conversation = parse_request(body, request_type)
        validate_request_values(request, conversation)
    except RequestRejectedError:
        # A response without a model can be from any provider. An unknown model makes the scenario `any_model`.
        body = _build_minimal_body(api, model=response.decoded.model or "unknown", stream=response.is_stream)
        _, conversation = parse_request(body, request_type)
        return ReplayRequest(conversation, body, is_placeholder=True)
    if references_stored_response(conversation):
        body = _build_minimal_body(api, model=request.model, stream=conversation.stream, tools=request.tools)
    return ReplayRequest(conversation, body)


def references_stored_response(conversation: Conversation) -> bool:
    has_reference = any(item.role == "reference" for item in conversation.items)
    return has_reference or conversation.previous_response_id is not None


def _build_minimal_body(api: Api, **fields: Any) -> bytes:
    input_field = ENCODERS[api].request_type.input_field
    return json.encode({**fields, input_field: [{"role": "user", "content": "Hello"}]})


def load_scenario_yaml(text: str) -> Scenario:
    return parse_scenario(parse_bytes(text.encode(), "the scenario", is_json=False), "capture", "capture")


def build_capture_from_entry(entry: JournalEntry, api: Api) -> Capture:
    request, response = entry.request, entry.response
    # The `fast_retries` setting adds this header, so it is not part of the scenario.
    headers = [header for header in response.headers or () if header != _FAST_RETRY_HEADER]
    termination: Termination = response.drop or "close"
    if entry.outcome == "abandoned":
        termination = "client_timeout"
    return Capture(
        api=api,
        request_body=request.body,
        request_headers=decode_headers(list(request.headers.items())),
        status=response.status,
        headers=decode_headers(headers),
        chunks=response.writes,
        termination=termination,
    )
