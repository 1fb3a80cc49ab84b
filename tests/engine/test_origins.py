"""Which web origins may use the API routes."""

from urllib.parse import urlsplit

import pytest

from shannon_mock import MockServer
from support.http import PATHS, send_completion_request, send_request


def send_preflight(mock, origin):
    headers = {
        "origin": origin,
        "access-control-request-method": "POST",
        "access-control-request-headers": "x-new, x-api-key",
    }
    return send_request(mock.url, "OPTIONS", PATHS["chat"], None, headers)


def test_loopback_origins_are_served(mock):
    for origin in (
        "http://localhost:5173",
        "https://127.0.0.2",
        "http://[::1]:3000",
        "tauri://localhost",
        "http://app.localhost",
    ):
        preflight = send_preflight(mock, origin)
        assert (preflight.status, preflight.headers["access-control-allow-headers"]) == (
            200,
            "x-new, x-api-key",
        )
        reply = send_completion_request(mock, scenario="hello", headers={"origin": origin})
        rejection = send_completion_request(mock, model="?", headers={"origin": origin})
        assert (reply.status, rejection.status) == (200, 400)
        for response in (preflight, reply, rejection):
            assert response.headers["access-control-allow-origin"] == "*"
            assert response.headers["access-control-expose-headers"] == "*"


def test_other_origins_are_refused_before_anything_plays(mock):
    mock.use({"sequence": ["Private one.", "Private two."]})
    for origin in (
        "https://app.test",
        "null",
        "",
        "file://",
        "chrome-extension://abc",
        "http://localhost.app.test",
        "http://127.0.0.1.app.test",
        "http://[",
    ):
        reply = send_completion_request(mock, headers={"origin": origin})
        listing = send_completion_request(mock, scenario="helo", headers={"origin": origin})
        for response in (send_preflight(mock, origin), reply, listing):
            assert (response.status, response.error["type"]) == (403, "mock_error")
            assert "--allow-origin" in response.error["message"]
            assert b"Private" not in response.body and b"hello" not in response.body
            assert "access-control-allow-origin" not in response.headers
            assert "x-mock-scenario" not in response.headers
    account = mock.account()
    assert (account.spent, account.flood_used) == (0, 0)
    assert b"Private one." in send_completion_request(mock).body


@pytest.mark.parametrize(("host", "status"), [("rebound.test", 403), ("192.0.2.7", 200)])
def test_same_origin_request_is_served_only_at_an_ip_address(mock, host, status):
    authority = f"{host}:{urlsplit(mock.url).port}"
    headers = {"host": authority, "origin": f"http://{authority}"}
    assert send_completion_request(mock, scenario="hello", headers=headers).status == status


@pytest.mark.parametrize(
    ("pattern", "allowed_origin", "refused_origin"),
    [
        ("https://app.test", "https://APP.test", "https://app.test:8443"),
        ("https://*.app.test", "https://a.app.test", "https://a.app.test.other.test"),
        ("chrome-extension://*", "chrome-extension://abc", "https://abc"),
        ("null", "null", "https://null"),
    ],
)
def test_allow_origins(pattern, allowed_origin, refused_origin):
    with MockServer("hello", allow_origins=[pattern]) as mock:
        assert send_preflight(mock, allowed_origin).status == 200
        assert send_completion_request(mock, headers={"origin": allowed_origin}).status == 200
        assert send_completion_request(mock, headers={"origin": refused_origin}).status == 403
