"""The eight request checks, their order and their error bodies."""

import json
from itertools import combinations

import pytest

from shannon_mock import MockServer
from support.http import (
    APIS,
    PATHS,
    build_request_body,
    open_connection,
    read_until,
    send_completion_request,
    send_request,
)

AUTH_HEADERS = {"authorization": "Bearer sk-test"}
MAX_BODY_BYTES = 32 * 1024 * 1024
EXPECTED_ERRORS = {
    "route": (405, "invalid_request_error", "Method not allowed: PUT"),
    "key": (401, "authentication_error", "Invalid API key"),
    "size": (413, "invalid_request_error", "32 MiB"),
    "json": (400, "invalid_request_error", "not valid JSON"),
    "fields": (422, "invalid_request_error", "stream"),
    "model": (400, "invalid_request_error", "unknown model: gpt-4o"),
    "values": (400, "invalid_request_error", "must not be empty"),
    "flood": (429, "rate_limit_error", "Too many requests"),
    "balance": (429, "rate_limit_error", "Quota exceeded"),
}


def send_failing_request(mock, api, checks):
    if "flood" in checks:
        mock.account("sk-test", flood_limit=0)
    if "balance" in checks:
        mock.account("sk-test", quota=0, credit=0)
    fields = build_request_body(
        api, [] if "values" in checks else "Hi", stream="yes" if "fields" in checks else True
    )
    body = json.dumps({**fields, "model": "gpt-4o" if "model" in checks else "shannon-3"}).encode()
    body = body[:-1] if "json" in checks else body
    body = body.ljust(MAX_BODY_BYTES + 1) if "size" in checks else body
    headers = {"x-api-key": "sk-invalid" if "key" in checks else "sk-test"}
    return send_request(mock.url, "PUT" if "route" in checks else "POST", PATHS[api], body, headers)


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    "checks", [*combinations(EXPECTED_ERRORS, 1), *combinations(EXPECTED_ERRORS, 2)], ids="+".join
)
def test_first_failing_check_determines_error(mock, api, checks):
    response = send_failing_request(mock, api, checks)
    status, error_type, message = EXPECTED_ERRORS[checks[0]]
    assert (response.status, response.error["type"]) == (status, error_type)
    assert message in response.error["message"]
    assert response.json.keys() == ({"type", "error"} if api == "messages" else {"error"})
    assert response.headers["x-request-id"] == mock.requests[0].id
    assert mock.requests[0].check == checks[0].replace("values", "model")


def test_error_bodies_match_documented_format(mock):
    error = {"type": "invalid_request_error", "message": "unknown model: gpt-4o"}
    assert send_completion_request(mock, model="gpt-4o").json == {"error": error}
    assert send_completion_request(mock, "messages", model="gpt-4o").json == {"type": "error", "error": error}
    assert send_request(
        mock.url,
        "POST",
        "/v1/messages/count_tokens",
        build_request_body("chat", model="gpt-4o"),
        AUTH_HEADERS,
    ).json == {"error": error}


def test_only_openai_error_body_has_code_and_param(mock):
    assert send_completion_request(mock, scenario="exhausted-balance").error == {
        "type": "rate_limit_error",
        "message": "Quota exceeded",
        "code": "insufficient_quota",
        "param": None,
    }
    assert send_completion_request(mock, "messages", scenario="exhausted-balance").error.keys() == {
        "type",
        "message",
    }


def test_unknown_route_returns_404_before_authentication(mock):
    responses = [send_request(mock.url, "POST", "/v1/embeddings", b"{}"), send_request(mock.url, "HEAD", "/")]
    assert [response.status for response in responses] == [404, 404]
    assert responses[0].error == {"type": "not_found_error", "message": "Not found: POST /v1/embeddings"}
    assert len({response.headers["x-request-id"] for response in responses}) == 2
    assert send_request(mock.url, "GET", "/v1/messages").headers["allow"] == "POST"


@pytest.mark.parametrize("path", ["/v1/messages?beta=true", "/v1/messages/", "/_s/HELLO/v1/messages"])
def test_routing_ignores_query_trailing_slash_and_scenario_prefix(mock, path):
    assert (
        send_request(mock.url, "POST", path, build_request_body("messages"), AUTH_HEADERS).json["type"]
        == "message"
    )


@pytest.mark.parametrize(
    ("headers", "message"),
    [
        ({}, "Missing API key"),
        ({"authorization": "Bearer"}, "Missing API key"),
        ({"authorization": "Basic abc"}, "Missing API key"),
        ({"authorization": "bearer sk-invalid", "x-api-key": "sk-fine"}, "Invalid API key"),
    ],
)
def test_missing_or_invalid_api_key_is_rejected(mock, headers, message):
    assert send_request(mock.url, "GET", "/v1/models", None, headers).error["message"] == message


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"stream": "true"}, "stream: expected boolean, got string"),
        ({"max_tokens": "5"}, "max_tokens: expected number, got string"),
        ({"max_tokens": True}, "max_tokens: expected number, got boolean"),
        ({"max_tokens": 1.5}, "max_tokens: expected an integer"),
        ({"messages": ["hi"]}, "messages[0]: expected object, got string"),
        (
            {"messages": [{"role": "user", "content": 5}]},
            "messages[0].content: expected string or array, got number",
        ),
        ({"messages": [{"content": "x"}]}, "messages[0].role: this field is required"),
        ({"model": None}, "model: expected string, got null"),
    ],
)
@pytest.mark.parametrize("api", ["chat", "messages"])
def test_known_field_with_wrong_type_returns_422(mock, api, fields, message):
    response = send_completion_request(mock, api, **fields)
    assert (response.status, response.error["message"]) == (422, message)


@pytest.mark.parametrize("api", APIS)
def test_unknown_fields_nulls_and_unknown_enum_values_are_accepted(mock, api):
    prompt = [{"role": "critic", "x": {"y": 1}, "content": [{"type": "hologram", "text": 5}]}]
    null_fields = dict.fromkeys(["stream", "tools", "stop", "system", "instructions", "tool_choice"])
    response = send_completion_request(
        mock, api, prompt, model="SHANNON-3", max_tokens=100.0, temperature=1, frobnicate=[1], **null_fields
    )
    assert (response.status, response.json["model"]) == (200, "SHANNON-3")


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        (b"", 400, "ends too soon"),
        (b'{"model": 5, oops}', 400, "byte 13"),
        (b'{"model": "\xff"}', 400, "UTF-8"),
        (b'{"x":' + b"[" * 200_000, 400, "nested too deeply"),
        (b"[]", 422, "The request body: expected object, got array"),
        (b'{"messages": []}', 422, "model: this field is required"),
        (json.dumps(build_request_body("chat", max_tokens=0)).encode(), 400, "must be at least 1"),
    ],
    ids=range(7),
)
def test_invalid_body_is_rejected(mock, body, status, message):
    response = send_request(mock.url, "POST", PATHS["chat"], body, AUTH_HEADERS)
    assert response.status == status and message in response.error["message"]


def test_size_limit_is_exact_and_applies_to_chunked_bodies(mock):
    body = json.dumps(build_request_body("chat")).encode().ljust(MAX_BODY_BYTES)
    assert send_request(mock.url, "POST", PATHS["chat"], body, AUTH_HEADERS).status == 200
    assert send_request(mock.url, "POST", PATHS["chat"], iter([body, b" "]), AUTH_HEADERS).status == 413


def test_rejection_with_unread_body_is_delivered_with_connection_close(mock):
    assert (
        send_request(mock.url, "POST", PATHS["chat"], b" " * 8_000_000, {"connection": "close"}).status == 401
    )


def test_expect_100_continue_is_rejected_before_body_is_sent(mock):
    with open_connection(mock.url) as connection:
        connection.sendall(
            b"POST /v1/messages HTTP/1.1\r\nhost: x\r\nexpect: 100-continue\r\ncontent-length: 9\r\n\r\n"
        )
        assert read_until(connection, b"}}").startswith(b"HTTP/1.1 401")


def test_upgrade_header_does_not_discard_body(mock):
    headers = {"connection": "Upgrade, HTTP2-Settings", "upgrade": "h2c", "http2-settings": "AA"}
    assert send_completion_request(mock, scenario="hello", headers=headers).status == 200


def test_config_overrides_errors_and_models():
    models = {"Shannon-4": {"input": 4, "output": 8}, "shannon-3.1": None}
    with MockServer(errors={"quota_exceeded": {"status": 402, "message": "Pay"}}, models=models) as mock:
        response = send_completion_request(mock, scenario="exhausted-balance")
        assert (response.status, response.error["message"]) == (402, "Pay")
        mock.reply([{"usage": {"input": 1_000_000, "output": 100}}])
        assert [
            send_completion_request(mock, model=model).status for model in ("shannon-3.1", "shannon-4")
        ] == [400, 200]
        assert mock.requests[-1].cost == 4.0008


def test_any_model_is_enabled_by_setting_or_selected_scenario(mock):
    mock.use({"any_model": True, "reply": "Hi"})
    assert send_completion_request(mock, model="gpt-4o").json["model"] == "gpt-4o"
    assert "unknown model" in send_completion_request(mock, model="gpt-4o", scenario="hello").error["message"]
    assert (
        "unknown model" in send_completion_request(mock, model="gpt-4o", scenario="nonesuch").error["message"]
    )
    with MockServer(any_model=True) as any_model_mock:
        assert send_completion_request(any_model_mock, model="gpt-4o").status == 200
