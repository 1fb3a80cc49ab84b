"""Access control for `/_mock/`. The journal contains prompts, so other origins and hosts are rejected."""

from hmac import compare_digest
from ipaddress import ip_address
from urllib.parse import quote, unquote

from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from shannon_mock.transport.cors import is_loopback_host

CONTROL_PATH = "/_mock"

_COOKIE_PREFIX = "shannon-mock-token"


def check_page_access(request: Request, token: str | None) -> None:
    """Raise `HTTPException` unless `request` is same-origin and, if there is no control `token`, local.

    The inspector's files hold no data, so they do not require the token; the page asks for it.
    """
    if _is_cross_origin(request):
        raise HTTPException(403, "cross-origin requests to /_mock/ are not allowed")
    if token is None and not _is_local_request(request):
        raise HTTPException(
            403, "without a control token, /_mock/ is only served at localhost or a loopback address"
        )


def check_access(request: Request, token: str | None) -> None:
    """Raise `HTTPException` unless `request` passes `check_page_access` and has `token`, if there is one."""
    check_page_access(request, token)
    if token is not None and not has_token(request, token):
        raise HTTPException(401, "/_mock/ requires the control token, as `Authorization: Bearer TOKEN`")


def get_control_path(request: Request) -> str:
    """Return the URL-encoded path of the control API, including the prefix that the app is mounted at."""
    root_path: str = request.scope.get("root_path", "")
    return quote(root_path.rstrip("/")) + CONTROL_PATH


def build_token_redirect(request: Request, token: str) -> Response:
    """Return a redirect that moves `token` from the URL to a cookie, which keeps it out of the history."""
    response = RedirectResponse("./", status_code=303)
    response.set_cookie(
        _get_cookie_name(request),
        quote(token),
        path=get_control_path(request),
        secure=request.url.scheme == "https",
        httponly=True,
        samesite="lax",
    )
    return response


def _get_cookie_name(request: Request) -> str:
    # Cookies are not scoped by port, and one host may run several mocks.
    return f"{_COOKIE_PREFIX}-{request.url.port}"


def _is_cross_origin(request: Request) -> bool:
    headers = request.headers
    origin = headers.get("origin")
    if origin is not None and origin.partition("://")[2] != headers.get("host", ""):
        return True
    if headers.get("sec-fetch-site", "none") in ("none", "same-origin"):
        return False
    # A top-level navigation is safe, because the referring page cannot read the response.
    is_navigation = headers.get("sec-fetch-dest") == "document" and request.method == "GET"
    return not is_navigation


def has_token(request: Request, token: str) -> bool:
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    candidates = [
        credentials if scheme.lower() == "bearer" else "",
        unquote(request.cookies.get(_get_cookie_name(request), "")),
        request.query_params.get("token", ""),
        # A token pasted into a URL keeps its plus signs, which form decoding would turn into spaces.
        QueryParams(request.scope["query_string"].replace(b"+", b"%2B")).get("token", ""),
    ]
    return any(compare_digest(candidate.encode(errors="replace"), token.encode()) for candidate in candidates)


def _is_local_request(request: Request) -> bool:
    # The Host header is checked because DNS rebinding passes the origin check.
    if not is_loopback_host(_strip_port(request.headers.get("host", ""))):
        return False
    # Under another ASGI server the bound address is unknown, so the client's address is checked too.
    return request.client is None or _is_loopback_client(request.client.host)


def _strip_port(host: str) -> str:
    if host.startswith("["):
        return host[1:].partition("]")[0]
    return host.partition(":")[0]


def _is_loopback_client(address: str) -> bool:
    try:
        return ip_address(address).is_loopback
    except ValueError:
        return True  # An in-process test client has no IP address.
