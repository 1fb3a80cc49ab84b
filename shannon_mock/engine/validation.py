"""The request checks that need no account state. `AdmissionController` runs the flood and balance checks."""

from collections.abc import Sequence

from msgspec.structs import replace

from shannon_mock.config.settings import Settings
from shannon_mock.core.conversation import Conversation
from shannon_mock.core.events import ApiError, Block
from shannon_mock.core.exceptions import MockError
from shannon_mock.core.text import quote_user_text
from shannon_mock.core.tokens import count_input_tokens
from shannon_mock.formats.request import ApiRequest
from shannon_mock.provider.errors import RequestRejectedError, build_mock_error
from shannon_mock.provider.models import Model
from shannon_mock.provider.routes import MAX_BODY_BYTES, Route
from shannon_mock.scenario.model import Scenario
from shannon_mock.transport import cors
lazy from shannon_mock.formats.history import find_history_problems
lazy from shannon_mock.scenario.call_checks import find_call_problems

#: The scope field in which the server may put the key to authenticate with, in place of the request's key.
ACCOUNT_KEY_SCOPE_FIELD = "shannon_mock.account_key"


def validate_route(route: Route | None, method: str, path: str) -> Route:
    """Return `route` if it exists and accepts `method`."""
    if route is None:
        raise RequestRejectedError("not_found", message=f"Not found: {method} {path}")
    if method != route.method:
        raise RequestRejectedError(
            "method_not_allowed",
            message=f"Method not allowed: {method} {path}",
            headers=((b"allow", route.method.encode()),),
        )
    return route


def find_origin_error(headers: dict[bytes, bytes], allowed_origins: Sequence[str]) -> ApiError | None:
    """Return the refusal for a request whose `Origin` may not read scenarios, which can be recordings."""
    origin = headers[b"origin"].decode(errors="replace")
    if cors.is_allowed_origin(origin, headers.get(b"host", b"").decode(errors="replace"), allowed_origins):
        return None
    error = build_mock_error(
        f"the origin {quote_user_text(origin)} is not a loopback origin. To serve it, pass it to --allow-origin, "
        "or add it to allow_origins in the config."
    )
    return replace(error, status=403)


def extract_api_key(headers: dict[bytes, bytes]) -> bytes:
    """Return the API key. A bearer token takes precedence over `x-api-key`."""
    authorization = headers.get(b"authorization")
    if authorization is not None and authorization[:7].lower() == b"bearer ":
        return authorization[7:].strip() or headers.get(b"x-api-key", b"")
    return headers.get(b"x-api-key", b"")


def validate_content_length(headers: dict[bytes, bytes]) -> None:
    """Reject a request whose `Content-Length` exceeds `MAX_BODY_BYTES`, before its body is read."""
    content_length = headers.get(b"content-length", b"")
    if content_length.isdigit() and int(content_length) > MAX_BODY_BYTES:
        raise RequestRejectedError("too_large")


def validate_request_values(request: ApiRequest, conversation: Conversation) -> None:
    """Reject a request with empty input or an output token limit below 1."""
    if request.is_empty():
        raise RequestRejectedError("invalid_request", message=f"{request.input_field} must not be empty")
    if conversation.max_output_tokens < 1:
        raise RequestRejectedError(
            "invalid_request", message=f"{request.max_tokens_field} must be at least 1"
        )


def validate_conversation(
    conversation: Conversation, model: Model, scenario: Scenario, settings: Settings
) -> None:
    """Apply the optional checks: `context_window`, and the history checks of `strict`."""
    context_window = scenario.context_window or model.context_window
    if context_window is not None:
        input_tokens = count_input_tokens(conversation)
        if input_tokens + conversation.max_output_tokens > context_window:
            raise RequestRejectedError(
                "context_length",
                message=f"The context is too long: {input_tokens} input tokens and an output budget of "
                f"{conversation.max_output_tokens} exceed the context window of {context_window}",
            )
    if settings.strict or scenario.strict:
        _raise_strict_error(find_history_problems(conversation), prefix="strict")


def validate_calls(content: list[Block], conversation: Conversation, location: str) -> None:
    """Raise `MockError` for a scripted call to a tool that is not offered, or that breaks the tool's schema."""
    _raise_strict_error(find_call_problems(content, conversation), prefix=f"{location}: strict")


def _raise_strict_error(problems: list[str], *, prefix: str) -> None:
    if problems:
        raise MockError(f"{prefix}: {' '.join(problems)}")
