"""Resolves a request's path and headers to an API route and a requested scenario."""

from urllib.parse import unquote

from msgspec import Struct

from shannon_mock.provider.routes import ROUTES, Route

_SCENARIO_PREFIX = "/_s/"
_SCENARIO_HEADER = b"x-mock-scenario"


class RouteMatch(Struct, gc=False):
    #: The request path without its `/_s/NAME` prefix.
    path: str
    #: None if no route has this path.
    route: Route | None
    requested_scenario: str | None


def resolve_route(path: str, headers: dict[bytes, bytes]) -> RouteMatch:
    """Look up the route for `path`. `X-Mock-Scenario` takes precedence over a `/_s/NAME` prefix."""
    requested_scenario = None
    route = ROUTES.get(path)
    if route is None:
        if path.startswith(_SCENARIO_PREFIX):
            requested_scenario, _, remainder = path.removeprefix(_SCENARIO_PREFIX).partition("/")
            path = "/" + remainder
        route = ROUTES.get(path.rstrip("/"))
    header_value = headers.get(_SCENARIO_HEADER)
    if header_value:
        requested_scenario = unquote(header_value.decode(errors="replace"))
    return RouteMatch(path, route, requested_scenario)
