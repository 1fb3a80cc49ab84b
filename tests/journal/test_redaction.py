"""Secrets that must appear in no view of the journal."""

import json

import pytest

from shannon_mock.journal.redaction import redact_body
from support.http import PATHS, call_control_api, send_completion_request, send_request

API_KEY = "sk-live-0123456789abcdefWXYZ"
MCP_TOOL = {
    "type": "mcp",
    "server_label": "docs",
    "server_url": "https://mcp.test",
    "authorization": "oauth/0123456789é",
    "headers": {"X-Team": "Bearer 0123456789"},
}
MCP_SERVER = {"type": "url", "name": "docs", "url": "https://mcp.test", "authorization_token": "0123456789"}


def read_all_views(mock):
    paths = ["requests", "accounts"]
    for record in mock.requests:
        paths += [f"requests/{record.id}", f"requests/{record.id}/scenario"]
    bodies = [call_control_api(mock, "GET", path).body for path in paths]
    return str(
        [bodies, mock.log(), mock.mistakes, mock._call_with_state(lambda state: state.journal.get_entries())]
    )


@pytest.mark.parametrize(
    ("path", "headers", "model"),
    [
        (PATHS["chat"], {"x-tenant": f"team:{API_KEY}"}, "shannon-3"),
        (f"/{API_KEY}/v1/chat/completions", {}, "shannon-3"),
        (f"/_s/{API_KEY}/v1/chat/completions", {}, "shannon-3"),
        (PATHS["chat"], {"x-mock-fault": API_KEY}, "shannon-3"),
        (f"{PATHS['chat']}?tenant={API_KEY.replace('-', '%2D')}&api_key=0123456789", {}, "shannon-3"),
        (PATHS["chat"], {}, API_KEY),
    ],
)
def test_key_is_masked_wherever_the_client_puts_it(mock, path, headers, model):
    body = {"model": model, "messages": [{"role": "user", "content": "Hi"}]}
    send_request(mock.url, "POST", path, body, {"authorization": f"Bearer {API_KEY}", **headers})
    assert "0123456789" not in read_all_views(mock)


@pytest.mark.parametrize("prompt", ["Hi", "Hi " * 10_000], ids=["small", "large"])
@pytest.mark.parametrize(
    ("api", "fields"), [("responses", {"tools": [MCP_TOOL]}), ("messages", {"mcp_servers": [MCP_SERVER]})]
)
def test_mcp_tokens_are_masked(mock, api, fields, prompt):
    assert send_completion_request(mock, api, prompt, scenario="hello", stream=True, **fields).status == 200
    views = read_all_views(mock)
    assert "0123456789" not in views and "https://mcp.test" in views


def test_only_mcp_values_are_masked():
    schema = {"properties": {"headers": {"type": "object"}}, "examples": [{"authorization": "public"}]}
    body = {"tools": [MCP_TOOL, {"type": "function", "parameters": schema}]}
    mcp_tool, function_tool = json.loads(redact_body(json.dumps(body).encode(), b""))["tools"]
    assert mcp_tool == {**MCP_TOOL, "authorization": "...", "headers": {"X-Team": "..."}}
    assert function_tool["parameters"] == schema


def test_mcp_tokens_are_masked_in_every_prefix_of_a_body():
    body = json.dumps({"tools": [MCP_TOOL]}).encode()
    for length in range(len(body)):
        assert b"0123" not in redact_body(body[:length], b"")
