"""Route resolution and the precedence of the two ways to request a scenario."""

import pytest

from shannon_mock.engine.routing import RouteMatch, resolve_route
from shannon_mock.provider.routes import ROUTES

MESSAGES_ROUTE = ROUTES["/v1/messages"]


@pytest.mark.parametrize(
    ("path", "scenario_header", "expected"),
    [
        ("/v1/messages", b"", RouteMatch("/v1/messages", MESSAGES_ROUTE, None)),
        ("/v1/messages/", b"", RouteMatch("/v1/messages/", MESSAGES_ROUTE, None)),
        ("/_s/hello/v1/messages", b"", RouteMatch("/v1/messages", MESSAGES_ROUTE, "hello")),
        ("/_s/hello/v1/messages", b"caf%C3%A9", RouteMatch("/v1/messages", MESSAGES_ROUTE, "café")),
        ("/_s/hello", b"", RouteMatch("/", None, "hello")),
    ],
)
def test_resolve_route(path, scenario_header, expected):
    assert resolve_route(path, {b"x-mock-scenario": scenario_header}) == expected
