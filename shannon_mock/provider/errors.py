"""The service's error responses."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from shannon_mock.core.events import ApiError

_INVALID_REQUEST = "invalid_request_error"

ERRORS = {
    error.name: error
    for error in (
        ApiError("not_found", 404, "not_found_error", "Not found"),
        ApiError("method_not_allowed", 405, _INVALID_REQUEST, "Method not allowed"),
        ApiError("missing_key", 401, "authentication_error", "Missing API key"),
        ApiError("invalid_key", 401, "authentication_error", "Invalid API key"),
        ApiError("too_large", 413, _INVALID_REQUEST, "The request body is larger than 32 MiB"),
        ApiError("invalid_json", 400, _INVALID_REQUEST, "The request body is not valid JSON"),
        ApiError("invalid_field", 422, _INVALID_REQUEST, "A field is missing or has the wrong type"),
        ApiError("unknown_model", 400, _INVALID_REQUEST, "unknown model"),
        ApiError("invalid_request", 400, _INVALID_REQUEST, "Invalid request"),
        ApiError(
            "context_length", 400, _INVALID_REQUEST, "The context is too long", "context_length_exceeded"
        ),
        ApiError("flood_limit", 429, "rate_limit_error", "Too many requests", "rate_limit_exceeded"),
        ApiError("quota_exceeded", 429, "rate_limit_error", "Quota exceeded", "insufficient_quota"),
        ApiError("server_error", 500, "server_error", "Internal server error"),
        ApiError("overloaded", 503, "overloaded_error", "Overloaded"),
    )
}

#: The request checks in order, each with the names of its errors.
CHECKS = {
    "route": ("not_found", "method_not_allowed"),
    "key": ("missing_key", "invalid_key"),
    "size": ("too_large",),
    "json": ("invalid_json",),
    "fields": ("invalid_field",),
    "model": ("unknown_model", "invalid_request", "context_length"),
    "flood": ("flood_limit",),
    "balance": ("quota_exceeded",),
}

ErrorOverrides = Mapping[str, Mapping[str, Any]]


class RequestRejectedError(Exception):
    """A request failed a check. The response is `ERRORS[name]`, updated with `fields`."""

    def __init__(self, name: str, **fields: Any) -> None:
        self.name = name
        self.fields = fields


def build_api_error(name: str, overrides: ErrorOverrides, **fields: Any) -> ApiError:
    """Return `ERRORS[name]` updated with `fields`, then with `overrides[name]`."""
    return replace(ERRORS[name], **{**fields, **overrides.get(name, {})})


def build_mock_error(message: str) -> ApiError:
    return ApiError("mock_error", 400, "mock_error", message, headers=((b"x-should-retry", b"false"),))


def is_retryable_status(status: int) -> bool:
    """Return whether the official SDKs retry a response with `status`."""
    return status in (408, 409, 429) or status >= 500
