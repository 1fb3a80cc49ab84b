"""Handles one API request. No other module settles a reservation or finalizes a journal entry."""

from msgspec import json
lazy from starlette.types import Scope

from shannon_mock.accounts.concurrency import Waiter
from shannon_mock.accounts.registry import Account
from shannon_mock.core.conversation import Conversation
from shannon_mock.core.events import ApiError
from shannon_mock.core.exceptions import MockError
from shannon_mock.core.ids import generate_id_suffix
from shannon_mock.core.secrets import redact_key_in_text
from shannon_mock.core.tokens import count_input_tokens
from shannon_mock.engine import validation
from shannon_mock.engine.completion import send_completion
from shannon_mock.engine.output_sender import OutputSender
from shannon_mock.engine.response_builder import ResponseBuilder
from shannon_mock.engine.routing import resolve_route
from shannon_mock.engine.state import AccountResetError, ServerState
from shannon_mock.formats import ENCODERS
from shannon_mock.formats.encoder import ResponseEncoder
from shannon_mock.formats.model_list import build_model_list
from shannon_mock.formats.request import parse_request
from shannon_mock.journal.entry import JournalEntry, JournalRequest, JournalResponse, Outcome
from shannon_mock.journal.redaction import redact_body, redact_request_head, redact_response
from shannon_mock.provider.errors import RequestRejectedError, build_api_error, build_mock_error
from shannon_mock.provider.models import UNITS_PER_USD, Model
from shannon_mock.provider.routes import MAX_BODY_BYTES, Route
from shannon_mock.transport import cors
from shannon_mock.transport.channel import ClientDisconnectedError, ResponseChannel
from shannon_mock.transport.cohort import COHORT_SCOPE_FIELD, CohortRunner, end_stage
from shannon_mock.transport.compression import decompress_body, reject_undeclared_compression
from shannon_mock.transport.response import JSON_CONTENT_TYPE, add_fast_retry_header, write_body

_MAX_MODEL_ID_CHARS = 200
_RESET_ERROR = build_mock_error("the account was reset while this request was open")

# A larger request runs without stages, so that its data stays in the CPU's cache.
_MAX_STAGED_BODY_BYTES = 8 * 1024
#: Never interleaves. It also stands in under another ASGI server.
_IDLE_COHORT = CohortRunner(set())


class RequestHandler:
    """Takes one request through validation and admission to its response, then settles and records it."""

    __slots__ = (
        "_account_key",
        "_api_key",
        "_channel",
        "_cohort",
        "_headers",
        "_id_suffix",
        "_requested_scenario",
        "_response_headers",
        "_sender",
        "_state",
        "entry",
    )

    def __init__(self, state: ServerState, channel: ResponseChannel, scope: Scope) -> None:
        headers = self._headers = dict(scope["headers"])
        match = resolve_route(scope["path"], headers)
        self._state = state
        self._channel = channel
        self._api_key = validation.extract_api_key(headers)
        self._account_key: bytes = scope.get(validation.ACCOUNT_KEY_SCOPE_FIELD) or self._api_key
        self._requested_scenario = match.requested_scenario
        self._cohort: CohortRunner = scope.get(COHORT_SCOPE_FIELD, _IDLE_COHORT)
        self._sender: OutputSender | None = None
        self._id_suffix = generate_id_suffix(state.random)
        request_id = "req_" + self._id_suffix
        request = JournalRequest(
            state.clock.now(), scope["method"], match.path, match.route, scope["query_string"], headers
        )
        if redact_request_head(request, self._api_key):
            channel.transcript.secret = self._api_key
        response = JournalResponse(channel.transcript.writes)
        self.entry = JournalEntry(request_id, None, None, request, response)
        self._response_headers = [(b"x-request-id", request_id.encode())]

    async def run(self) -> None:
        """Respond to the request. It is billed and recorded before the client receives the final bytes."""
        state = self._state
        channel = self._channel
        entry = self.entry
        origin_error = None
        if b"origin" in self._headers:
            origin_error = validation.find_origin_error(self._headers, state.settings.allow_origins)
            self._response_headers += () if origin_error else cors.ALLOW_HEADERS
        if entry.request.method == "OPTIONS" and cors.is_preflight(self._headers) and not origin_error:
            write_body(
                channel, 200, self._response_headers + cors.build_preflight_headers(self._headers), b""
            )
            await channel.end_response(channel.drain_buffer())
            return

        state.journal.add_entry(entry)
        outcome: Outcome = "abandoned"
        try:
            if origin_error:
                outcome = "mock_error"
                self._write_error(origin_error)
            else:
                await self._dispatch_request()
                outcome = self._classify_response()
                if self._cohort.is_interleaving:
                    await end_stage()
        except RequestRejectedError as error:
            outcome = "refused"
            self._write_error(build_api_error(error.name, state.settings.errors, **error.fields))
        except MockError as error:
            outcome = "mock_error"
            self._write_error(build_mock_error(redact_key_in_text(str(error), self._api_key)))
        except AccountResetError:
            outcome = "reset"
            self._write_error(_RESET_ERROR)
        except ClientDisconnectedError:
            pass
        finally:
            if state.settings.fast_retries:
                is_scripted = bool(entry.response.reply_location or entry.response.fault_name)
                add_fast_retry_header(channel, is_scripted=is_scripted)
            final_bytes = channel.drain_buffer()
            self._finalize_entry(outcome)
        if self._cohort.is_interleaving:
            await end_stage()
        await channel.end_response(final_bytes, entry.response.drop)

    async def _dispatch_request(self) -> None:
        """Validate the request, then run its route's operation."""
        state = self._state
        entry = self.entry
        request = entry.request
        route = validation.validate_route(request.route, request.method, request.path)
        account = state.accounts.authenticate(self._account_key)
        entry.account = account.name
        if account.clock.offset:
            request.timestamp += account.clock.offset
        if route.operation == "models":
            self._write_json(build_model_list(state.settings.models))
            return

        validation.validate_content_length(self._headers)
        body = await self._channel.read_body(MAX_BODY_BYTES)
        if body is None or len(body) > _MAX_STAGED_BODY_BYTES:
            self._cohort = _IDLE_COHORT
        elif self._cohort.is_interleaving:
            await end_stage()
        conversation, model = self._parse_request(body, route, account)
        if route.operation == "count":
            self._write_json({"input_tokens": count_input_tokens(conversation)})
            return

        scenario = state.resolve_scenario(account, self._requested_scenario)
        entry.scenario = scenario.name
        account.requested_scenario = self._requested_scenario
        self._response_headers.append(scenario.response_header)
        if conversation.api == "responses":
            account.responses.resolve_conversation(conversation)
        validation.validate_conversation(conversation, model, scenario, state.settings)

        builder = ResponseBuilder(
            state, account, scenario, conversation, model, self._headers, entry, self._id_suffix
        )
        self._sender = OutputSender(builder, self._channel, self._response_headers)
        if self._cohort.is_interleaving:
            await end_stage()

        # No stage ends before the settlement: replies with no delay must not compete for funds or slots.
        admission = account.get_admission(scenario.name, scenario.account)
        reserved_units = conversation.max_output_tokens * model.output
        waiter = admission.admit(reserved_units, account.clock.now())
        billing = entry.billing
        billing.is_admitted = True
        state.open_requests[entry.id] = (account.name, self._channel)
        request_number = account.admitted_count = account.admitted_count + 1
        try:
            if waiter is not None:
                await self._wait_in_queue(waiter)
            await send_completion(self._sender, request_number)
        finally:
            del state.open_requests[entry.id]
            cost = model.compute_cost(billing.usage)
            billing.cost_usd = (
                admission.release(waiter, reserved_units, cost, account.clock.now()) / UNITS_PER_USD
            )

    def _parse_request(
        self, body: bytes | None, route: Route, account: Account
    ) -> tuple[Conversation, Model]:
        """Run the size, JSON, fields and model checks. `body` is None if it exceeded the size limit."""
        if body is None:
            raise RequestRejectedError("too_large")
        if b"content-encoding" in self._headers:
            body = decompress_body(body, self._headers[b"content-encoding"], MAX_BODY_BYTES)
        request = self.entry.request
        transcript = self._channel.transcript
        redacted_body = redact_body(body, self._api_key)
        if redacted_body is not body:
            transcript.secret = self._api_key
        if len(redacted_body) > transcript.max_recorded_bytes:
            redacted_body = redacted_body[: transcript.max_recorded_bytes]
            self.entry.is_truncated = True
        request.body = redacted_body

        try:
            api_request, conversation = parse_request(body, ENCODERS[route.api].request_type)
        except RequestRejectedError:
            reject_undeclared_compression(body)
            raise
        model_id = api_request.model
        if transcript.secret:
            model_id = redact_key_in_text(model_id, transcript.secret)
        request.model_id = model_id[:_MAX_MODEL_ID_CHARS]
        request.is_streaming = conversation.stream
        request.model = self._state.settings.models.get(api_request.model.lower())
        if request.model is None:
            request.model = self._state.get_fallback_model(
                request.model_id, account, self._requested_scenario
            )
        validation.validate_request_values(api_request, conversation)
        return conversation, request.model

    async def _wait_in_queue(self, waiter: Waiter) -> None:
        start_time = self._channel.get_time()
        try:
            await self._channel.wait_for(waiter)
        finally:
            self.entry.billing.queue_seconds = self._channel.get_time() - start_time

    def _write_json(self, value: object) -> None:
        write_body(self._channel, 200, [*self._response_headers, JSON_CONTENT_TYPE], json.encode(value))

    def _write_error(self, error: ApiError) -> None:
        """Buffer `error` as the response or, if a stream has started, as its last events."""
        self.entry.response.error = error
        if self._channel.status is not None and self._sender and self._sender.stream_writer:
            self._sender.stream_writer.write_error(error)
            return
        route = self.entry.request.route
        encoder_type = ENCODERS[route.api] if route and route.operation == "reply" else ResponseEncoder
        headers = [*self._response_headers, JSON_CONTENT_TYPE, *error.headers]
        write_body(self._channel, error.status, headers, json.encode(encoder_type.build_error_body(error)))

    def _classify_response(self) -> Outcome:
        """Return the outcome of a request that was not rejected or interrupted and caused no `MockError`."""
        response = self.entry.response
        if response.error is not None:
            return "error"
        if response.drop is not None:
            return "dropped"
        return "error" if (self._channel.status or 0) >= 400 else "complete"

    def _finalize_entry(self, outcome: Outcome) -> None:
        channel = self._channel
        transcript = channel.transcript
        entry = self.entry
        entry.outcome = outcome
        entry.duration_seconds = channel.get_elapsed_seconds()
        if channel.status is not None:
            entry.response.set_status_and_headers(channel.status, channel.headers)
        if transcript.secret:
            redact_response(entry.response, transcript.secret)
        self._state.journal.finalize_entry(entry, transcript.byte_count)
        for listener in self._state.listeners:
            listener(entry)
