"""Custom tools, hosted tools and `tool_choice`."""

import pytest

from support.http import send_completion_request
from support.sdks import WEATHER_SCHEMA

USER_MESSAGES = [{"role": "user", "content": "Hi"}]
WEATHER_TOOL = {"type": "function", "name": "get_weather", "parameters": WEATHER_SCHEMA}
MCP_TOOL = {"type": "mcp", "server_label": "wiki", "server_url": "https://mcp.test"}
WEB_SEARCH_TOOL = {"type": "web_search"}


def get_output_types(mock, **fields):
    output = send_completion_request(mock, "responses", reasoning={"effort": "none"}, **fields).json["output"]
    return [item.get("name", item["type"]) for item in output]


def test_messages_custom_tool_is_a_function(mock):
    message = mock.anthropic().messages.create(
        model="shannon-3",
        max_tokens=500,
        messages=USER_MESSAGES,
        tools=[{"type": "custom", "name": "get_weather", "input_schema": WEATHER_SCHEMA}],
        tool_choice={"type": "any"},
    )
    assert list(message.content[-1].input) == ["city"]


def test_forced_chat_custom_tool_gets_a_custom_call(mock):
    tool = {"type": "custom", "custom": {"name": "run"}}
    completion = mock.openai(_strict_response_validation=True).chat.completions.create(
        model="shannon-3", messages=USER_MESSAGES, tools=[tool], tool_choice=tool
    )
    (call,) = completion.choices[0].message.tool_calls
    assert (call.type, call.custom.name) == ("custom", "run") and call.custom.input.endswith(".")

    events = send_completion_request(mock, tools=[tool], tool_choice=tool, stream=True).events
    assert events[-2]["choices"][0]["delta"]["tool_calls"][0]["custom"] == call.custom.model_dump()


def test_hosted_tool_is_never_called_as_a_function(mock):
    tools = [WEB_SEARCH_TOOL, MCP_TOOL, WEATHER_TOOL]
    for index in range(5):
        prompt = f"Search the web for {index}"
        assert get_output_types(mock, prompt=prompt, tools=tools, tool_choice="required") == ["get_weather"]


@pytest.mark.parametrize(
    "tool_choice",
    [
        "required",
        WEB_SEARCH_TOOL,
        {"type": "mcp", "server_label": "wiki", "name": "ask"},
        {"type": "allowed_tools", "mode": "required", "tools": [MCP_TOOL]},
    ],
)
def test_forced_hosted_tool_gets_an_answer(mock, tool_choice):
    assert get_output_types(mock, tools=[WEB_SEARCH_TOOL, MCP_TOOL], tool_choice=tool_choice) == ["message"]


@pytest.mark.parametrize(
    ("tool", "expected_type"),
    [
        ({"type": "web_search_20250305", "name": "web_search"}, "text"),
        ({"type": "bash_20250124", "name": "bash"}, "tool_use"),
    ],
)
def test_messages_calls_only_tools_that_the_client_runs(mock, tool, expected_type):
    tool_choice = {"type": "tool", "name": tool["name"]}
    response = send_completion_request(mock, "messages", tools=[tool], tool_choice=tool_choice)
    assert response.json["content"][-1]["type"] == expected_type


def test_allowed_tools_restricts_the_choice(mock):
    other_tool = {"type": "function", "name": "get_time"}
    tool_choice = {"type": "allowed_tools", "mode": "required", "tools": [other_tool]}
    tools = [WEATHER_TOOL, other_tool]
    assert get_output_types(mock, prompt="Weather?", tools=tools, tool_choice=tool_choice) == ["get_time"]


def test_mcp_credentials_are_not_echoed(mock):
    tool = MCP_TOOL | {"authorization": "token-1234", "headers": {"x-key": "token-5678"}}
    assert b"token-" not in send_completion_request(mock, "responses", tools=[tool], stream=True).body
