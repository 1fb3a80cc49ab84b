"""The Starlette application under `/_mock/`: the control API and the inspector page."""

from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path, PurePath
from typing import Any, override

from msgspec import json
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from shannon_mock.accounts.registry import UnknownAccountError
from shannon_mock.control.access import (
    CONTROL_PATH,
    build_token_redirect,
    check_access,
    check_page_access,
    get_control_path,
    has_token,
)
from shannon_mock.control.operations import OPERATIONS, Operation, build_openapi_document
from shannon_mock.control.schemas import ErrorBody, Problem
from shannon_mock.core.exceptions import InvalidInput, MockError
from shannon_mock.core.text import format_suggestion, quote_user_text
from shannon_mock.engine.state import ServerState

type Endpoint = Callable[[Request], Awaitable[Response]]

_PAGE_DIRECTORY = Path(__file__).with_name("page")
# `mimetypes` reads the system's tables, and browsers reject a script or stylesheet of the wrong type.
_CONTENT_TYPES = {".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8"}
_SECURITY_HEADERS = {
    "cache-control": "no-store",
    "content-security-policy": (
        "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


class _InspectorFiles(StaticFiles):
    """The inspector's assets, with the origin check and security headers of the control API."""

    def __init__(self, token: str | None) -> None:
        super().__init__(directory=_PAGE_DIRECTORY)
        self._token = token

    @override
    async def get_response(self, path: str, scope: Scope) -> Response:
        check_page_access(Request(scope), self._token)
        response = await super().get_response(path, scope)
        response.headers.update(_SECURITY_HEADERS)
        content_type = _CONTENT_TYPES.get(PurePath(path).suffix)
        if content_type:
            response.headers["content-type"] = content_type
        return response


def create_control_app(state: ServerState, token: str | None) -> Starlette:
    """Return the app that controls `state`. It requires `token`, or a local client if that is None."""
    inspector_files = _InspectorFiles(token)

    def create_route(method: str, path: str, endpoint: Endpoint) -> Route:
        async def handle_request(request: Request) -> Response:
            if path != "health":
                check_access(request, token)
            return await endpoint(request)

        # An API key may contain a slash.
        path_template = path.replace("{account}", "{account:path}")
        return Route(f"{CONTROL_PATH}/{path_template}", handle_request, methods=[method])

    async def get_index_page(request: Request) -> Response:
        check_page_access(request, token)
        if token and "token" in request.query_params and has_token(request, token):
            return build_token_redirect(request, token)
        return await inspector_files.get_response("index.html", request.scope)

    operation_routes = [
        create_route(operation.method, operation.path, partial(_run_operation, operation, state))
        for operation in OPERATIONS
    ]
    routes = [
        *operation_routes,
        Route(f"{CONTROL_PATH}/", get_index_page),
        create_route("GET", "openapi.json", _get_openapi_document),
        Route(CONTROL_PATH, _redirect_to_index_page),
        Route(f"{CONTROL_PATH}/page/close-connection", _close_connection),
        Mount(f"{CONTROL_PATH}/page", inspector_files),
    ]
    error_classes = (HTTPException, InvalidInput, MockError, ClientDisconnect, TimeoutError)
    return Starlette(routes=routes, exception_handlers=dict.fromkeys(error_classes, _handle_error))


async def _run_operation(operation: Operation, state: ServerState, request: Request) -> Response:
    # If a misspelt `account` parameter were ignored, a reset of one account would reset all of them.
    allowed_names = (*operation.query, "token")
    for name in request.query_params:
        if name not in allowed_names:
            suggestion = format_suggestion(name, allowed_names)
            raise InvalidInput(f"unknown parameter {quote_user_text(name)}; {suggestion}")
    result = await operation.handler(state, request)
    if isinstance(result, str):
        return Response(result, headers=_SECURITY_HEADERS, media_type="application/yaml; charset=utf-8")
    return _build_json_response(result)


async def _get_openapi_document(request: Request) -> Response:
    return _build_json_response(build_openapi_document())


async def _close_connection(request: Request) -> Response:
    """Make the browser discard an idle connection. It resends a request that is reset on a reused one."""
    return Response(headers={**_SECURITY_HEADERS, "connection": "close"})


async def _redirect_to_index_page(request: Request) -> Response:
    query = request.url.query
    path = f"{get_control_path(request)}/"
    return RedirectResponse(f"{path}?{query}" if query else path)


async def _handle_error(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return _build_error_response(error.detail, error.status_code)
    if isinstance(error, TimeoutError):
        return _build_error_response(str(error), 408)
    status_code = 404 if isinstance(error, UnknownAccountError) else 400
    return _build_error_response(str(error), status_code)


def _build_error_response(message: str, status_code: int) -> Response:
    return _build_json_response(ErrorBody(Problem(message)), status_code)


def _build_json_response(value: Any, status_code: int = 200) -> Response:
    return Response(json.encode(value), status_code, headers=_SECURITY_HEADERS, media_type="application/json")
