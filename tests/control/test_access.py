"""Access control for /_mock/."""

import pytest

from shannon_mock import MockServer
from support.cli import start_server_process
from support.http import call_control_api, send_completion_request


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "http://other.test"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"host": "rebound.test", "origin": "http://rebound.test"},
        {"host": "127.0.0.1.rebound.test"},
        {"sec-fetch-site": "cross-site", "sec-fetch-dest": "script"},
    ],
)
def test_cross_origin_request_cannot_read_or_modify_state(mock, headers):
    send_completion_request(mock)
    replies = [
        call_control_api(mock, method, path, None, headers)
        for method, path in [("GET", "requests"), ("POST", "reset")]
    ]
    assert [reply.status for reply in replies] == [403, 403] and len(mock.requests) == 1
    preflight = call_control_api(
        mock, "OPTIONS", "reset", None, {**headers, "access-control-request-method": "POST"}
    )
    assert all(reply.headers["access-control-allow-origin"] is None for reply in (*replies, preflight))


@pytest.mark.parametrize("host", ["localhost:1", "[::1]:1", "127.0.0.1"])
def test_same_origin_request_is_allowed(mock, host):
    assert (
        call_control_api(mock, "POST", "reset", None, {"host": host, "origin": f"http://{host}"}).status
        == 200
    )


def test_wildcard_bind_generates_and_requires_token():
    with start_server_process("--host", "0.0.0.0") as server:
        token = server.banner.split("Control token: ")[1].split()[0]
        assert (
            send_completion_request(server, scenario="hello").status
            == call_control_api(server, "GET", "health").status
            == 200
        )
        for path in ("requests", "openapi.json", "requests?token=wrong"):
            assert call_control_api(server, "GET", path).status == 401
        authorized_headers = {"authorization": f"Bearer {token}", "host": "container.test"}
        assert call_control_api(server, "GET", "requests", None, authorized_headers).status == 200
        cookie = call_control_api(server, "GET", f"?token={token}").headers["set-cookie"].split(";")[0]
        assert call_control_api(server, "GET", "requests", None, {"cookie": cookie}).status == 200


def test_configured_token_is_required_on_loopback():
    with MockServer(control_token="open sesame") as mock:
        assert call_control_api(mock, "GET", "requests").status == 401
        assert (
            call_control_api(mock, "GET", "requests", None, {"authorization": "Bearer open sesame"}).status
            == 200
        )
        assert mock.env["SHANNON_MOCK_CONTROL_TOKEN"] == "open sesame"


def test_page_is_served_without_the_token_and_grants_no_access():
    with MockServer(control_token="secret") as mock:
        for path in ("", "?token=wrong"):
            page = call_control_api(mock, "GET", path)
            assert (page.status, page.headers.get_content_type()) == (200, "text/html")
            assert page.headers["set-cookie"] is None
        for path in ("holds", "scenarios/hello", "report?account=k", "faults", "accounts", "unplayed"):
            assert call_control_api(mock, "GET", path).status == 401


@pytest.mark.parametrize("query_value", ["a+b/c=", "a%2Bb%2Fc%3D"])
def test_token_with_plus_sign_works_in_a_link(query_value):
    with MockServer(control_token="a+b/c=") as mock:
        cookie = call_control_api(mock, "GET", f"?token={query_value}").headers["set-cookie"].split(";")[0]
        assert call_control_api(mock, "GET", "requests", None, {"cookie": cookie}).status == 200
