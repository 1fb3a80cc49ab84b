"""The service's routes, and its limit on the request body."""

from typing import Literal

from msgspec import Struct

from shannon_mock.core.conversation import Api

MAX_BODY_BYTES = 32 * 1024 * 1024


class Route(Struct, frozen=True, array_like=True):
    method: str
    operation: Literal["reply", "count", "models"]
    api: Api


ROUTES = {
    "/v1/chat/completions": Route("POST", "reply", "chat"),
    "/v1/responses": Route("POST", "reply", "responses"),
    "/v1/messages": Route("POST", "reply", "messages"),
    "/v1/messages/count_tokens": Route("POST", "count", "messages"),
    "/v1/models": Route("GET", "models", "chat"),
}

REPLY_PATHS = {route.api: path for path, route in ROUTES.items() if route.operation == "reply"}
