"""The `auto` scenario, which answers when no scenario is configured."""

import datetime
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import pytest
from pydantic import BaseModel, Field

from shannon_mock import MockServer
from support.http import APIS, MAX_TOKENS_FIELDS, build_request_body, send_completion_request
from support.sdks import WEATHER_SCHEMA


class Line(BaseModel):
    sku: str = Field(pattern=r"^[A-Z]{3}-\d{4}$")
    price: float = Field(gt=0, le=500)
    parts: list[Line] = Field(max_length=2)


class Order(BaseModel):
    email: str
    order_date: datetime.date
    status: Literal["new", "paid"]
    note: str | None
    lines: list[Line] = Field(min_length=1)
    code: str = Field(description="Printed, on {the} label", pattern=r"^x{2}, y: \d$", examples=["a, b"])
    size: tuple[int, str]
    tags: set[Literal["a", "b", "c"]] = Field(min_length=3)
    dozens: int = Field(ge=1000, lt=1030, multiple_of=12)


TOOLS = {
    "chat": [{"type": "function", "function": {"name": "get_weather", "parameters": WEATHER_SCHEMA}}],
    "responses": [{"type": "function", "name": "get_weather", "parameters": WEATHER_SCHEMA}],
    "messages": [{"name": "get_weather", "input_schema": WEATHER_SCHEMA}],
}
FORCING_TOOL_CHOICES = {
    "chat": ["required", {"type": "function", "function": {"name": "get_weather"}}],
    "responses": ["required", {"type": "function", "name": "get_weather"}],
    "messages": [{"type": "any"}, {"type": "tool", "name": "get_weather"}],
}
REASONING_DISABLED = {
    "reasoning_effort": "none",
    "reasoning": {"effort": "none"},
    "thinking": {"type": "disabled"},
}


@pytest.mark.parametrize("prompt", ["An order", "Another", "One more"])
def test_parse_succeeds_on_nested_models(mock, prompt):
    openai, anthropic, request = mock.openai(), mock.anthropic(), build_request_body("chat", prompt)
    orders = [
        openai.chat.completions.parse(**request, response_format=Order).choices[0].message.parsed,
        openai.responses.parse(model="shannon-3", input=prompt, text_format=Order).output_parsed,
        anthropic.messages.parse(**request, max_tokens=4096, output_format=Order).parsed_output,
    ]
    assert all(isinstance(order, Order) and "@" in order.email for order in orders)


@pytest.mark.parametrize("api", APIS)
def test_tool_is_called_only_when_forced(mock, api):
    for choice in (None, *FORCING_TOOL_CHOICES[api]):
        send_completion_request(mock, api, "Call get_weather now", tools=TOOLS[api], tool_choice=choice)
    assert [[call.name for call in record.reply.calls] for record in mock.requests] == [
        [],
        ["get_weather"],
        ["get_weather"],
    ]


@pytest.mark.parametrize("api", APIS)
def test_reasoning_models_emit_reasoning_unless_disabled(mock, api):
    send_completion_request(mock, api)
    send_completion_request(mock, api, **REASONING_DISABLED)
    send_completion_request(mock, api, model="shannon-1.6-lite")
    assert [bool(record.reply.thinking) for record in mock.requests] == [True, False, False]


@pytest.mark.parametrize("api", APIS)
def test_prose_respects_small_output_token_limit(mock, api):
    send_completion_request(mock, api, "Explain tides", **{MAX_TOKENS_FIELDS[api]: 40})
    [record] = mock.requests
    assert record.reply.text and record.usage.output <= 40 and record.reply.finish == "stop"


def test_content_depends_only_on_seed_and_request():
    def collect_messages(seed, prompts):
        with MockServer(seed=seed) as mock, ThreadPoolExecutor(8) as executor:
            return dict(
                executor.map(
                    lambda prompt: (
                        prompt,
                        send_completion_request(mock, prompt=prompt).json["choices"][0]["message"],
                    ),
                    prompts,
                )
            )

    prompts = [f"Question {number}" for number in range(16)]
    assert collect_messages(1, prompts) == collect_messages(1, prompts[::-1]) != collect_messages(2, prompts)


def test_unsatisfiable_schema_returns_mock_error(mock):
    schema = {"type": "integer", "minimum": 5, "maximum": 1}
    error = send_completion_request(
        mock, response_format={"type": "json_schema", "json_schema": {"schema": schema}}
    ).error
    assert error["type"] == "mock_error" and "imum" in error["message"]


def test_ignored_request_fields_do_not_affect_reply():
    with MockServer(models={"shannon-3": {"ignores": ["response_format", "stop"]}}) as mock:
        send_completion_request(mock, response_format={"type": "json_object"}, stop=" ")
        assert mock.requests[0].reply.text.endswith((".", "?", "!"))
