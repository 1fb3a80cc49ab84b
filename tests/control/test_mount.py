"""The control app and the inspector's assets, at the root and under a `Mount`."""

import pytest
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.testclient import TestClient

from shannon_mock import create_app

TOKEN = "control-token"


@pytest.fixture(params=["", "/llm", "/my%20llm/v2"], ids=["root", "mounted", "encoded-prefix"])
def prefix(request):
    return request.param


@pytest.fixture
def client(prefix):
    mount = Mount(prefix.replace("%20", " "), create_app(control_token=TOKEN))
    with TestClient(Starlette(routes=[mount]), base_url="http://localhost") as test_client:
        yield test_client


@pytest.mark.parametrize("query", ["", "?token=abc"])
def test_trailing_slash_redirect_keeps_prefix(client, prefix, query):
    response = client.get(f"{prefix}/_mock{query}", follow_redirects=False)
    assert response.headers["location"] == f"{prefix}/_mock/{query}"


def test_token_cookie_is_scoped_to_prefix(client, prefix):
    response = client.get(f"{prefix}/_mock?token={TOKEN}")
    assert (response.status_code, str(response.url)) == (200, f"http://localhost{prefix}/_mock/")
    assert response.headers["content-type"] == "text/html; charset=utf-8"
    assert [cookie.path for cookie in client.cookies.jar] == [f"{prefix}/_mock"]
    assert client.get(f"{prefix}/_mock/requests").status_code == 200


def test_assets_need_no_token_and_have_security_headers(client, prefix):
    response = client.get(f"{prefix}/_mock/page/main.js")
    assert (response.status_code, response.headers["content-type"]) == (200, "text/javascript; charset=utf-8")
    assert response.headers["cross-origin-resource-policy"] == "same-origin"
    assert response.headers["cache-control"] == "no-store"
    assert client.get(f"{prefix}/_mock/page/missing.js").json() == {"error": {"message": "Not Found"}}
