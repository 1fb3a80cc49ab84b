"""Drive a conversation through the official SDKs, in any format and mode, with strict response validation."""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from anthropic import APIError as AnthropicError
from openai import APIError as OpenAIError

MODES = ("plain", "raw stream", "stream helper")
SDK_ERRORS = (OpenAIError, AnthropicError)
WEATHER_SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}


@dataclass
class TurnResult:
    text: str = ""
    thinking: str = ""
    #: (name, arguments) for each tool call.
    calls: list = field(default_factory=list)
    #: (input tokens, output tokens).
    usage: tuple = ()


class SdkClient(ABC):
    """An SDK client with its conversation history. `mode` is one of MODES; `options` go to the SDK."""

    def __init__(self, mock, mode, max_retries=0, **options):
        self.mode = mode
        self.client = self._create_client(
            mock, _strict_response_validation=True, max_retries=max_retries, **options
        )
        self.history = []
        self.call_ids = []

    def send_message(self, text):
        self.history.append({"role": "user", "content": text})
        return self._request_turn()

    def send_tool_results(self, text):
        """Send `text` as the result of every tool call in the previous turn."""
        self.history += self._build_tool_results(text)
        return self._request_turn()

    def _create_client(self, mock, **options):
        return mock.openai(**options)

    @abstractmethod
    def _build_tool_results(self, text):
        """Return the history items that give `text` as the result of each of `call_ids`."""

    @abstractmethod
    def _request_turn(self):
        """Send `history`, append the assistant's reply to it, and return a TurnResult."""


class ChatClient(SdkClient):
    def _build_tool_results(self, text):
        return [{"role": "tool", "tool_call_id": call_id, "content": text} for call_id in self.call_ids]

    def _request_turn(self):
        parts, usage = self._create_completion()
        text = "".join(part.content or "" for part in parts)
        calls = [call for part in parts for call in part.tool_calls or ()]
        self.call_ids = [call.id for call in calls]
        tool_calls = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.function.name, "arguments": call.function.arguments},
            }
            for call in calls
        ]
        self.history.append({"role": "assistant", "content": text or None, "tool_calls": tool_calls or None})
        return TurnResult(
            text=text,
            thinking="".join(getattr(part, "reasoning_content", "") for part in parts),
            calls=[(call.function.name, json.loads(call.function.arguments)) for call in calls],
            usage=(usage.prompt_tokens, usage.completion_tokens),
        )

    def _create_completion(self):
        """Return the list of deltas (or of one complete message) and the usage."""
        function = {"name": "get_weather", "parameters": WEATHER_SCHEMA, "strict": True}
        tools = [{"type": "function", "function": function}]
        request = {"model": "shannon-3", "messages": self.history, "tools": tools}
        completions = self.client.chat.completions
        if self.mode == "raw stream":
            chunks = list(completions.create(**request, stream=True))
            return [chunk.choices[0].delta for chunk in chunks], chunks[-1].usage
        if self.mode == "plain":
            completion = completions.create(**request)
        else:
            with completions.stream(**request) as stream:
                completion = stream.get_final_completion()
        return [completion.choices[0].message], completion.usage


class ResponsesClient(SdkClient):
    def _build_tool_results(self, text):
        return [
            {"type": "function_call_output", "call_id": call_id, "output": text} for call_id in self.call_ids
        ]

    def _request_turn(self):
        response = self._create_response()
        calls = [item for item in response.output if item.type == "function_call"]
        reasoning_items = [item for item in response.output if item.type == "reasoning"]
        self.call_ids = [call.call_id for call in calls]
        self.history += [item.model_dump(exclude_none=True, warnings=False) for item in response.output]
        return TurnResult(
            text=response.output_text,
            thinking="".join(part.text for item in reasoning_items for part in item.summary),
            calls=[(call.name, json.loads(call.arguments)) for call in calls],
            usage=(response.usage.input_tokens, response.usage.output_tokens),
        )

    def _create_response(self):
        tools = [{"type": "function", "name": "get_weather", "parameters": WEATHER_SCHEMA}]
        request = {"model": "shannon-3", "input": self.history, "tools": tools}
        if self.mode == "plain":
            return self.client.responses.create(**request)
        if self.mode == "stream helper":
            with self.client.responses.stream(**request) as stream:
                return stream.get_final_response()
        events = list(self.client.responses.create(**request, stream=True))
        response = events[-1].response
        text_deltas = [event.delta for event in events if event.type == "response.output_text.delta"]
        assert [event.sequence_number for event in events] == list(range(len(events)))
        assert "".join(text_deltas) == response.output_text
        return response


class MessagesClient(SdkClient):
    def _create_client(self, mock, **options):
        return mock.anthropic(**options)

    def _build_tool_results(self, text):
        blocks = [
            {"type": "tool_result", "tool_use_id": call_id, "content": text} for call_id in self.call_ids
        ]
        return [{"role": "user", "content": blocks}]

    def _request_turn(self):
        blocks, usage = self._create_message()
        calls = [block for block in blocks if block["type"] == "tool_use"]
        self.call_ids = [call["id"] for call in calls]
        self.history.append({"role": "assistant", "content": blocks})
        return TurnResult(
            text="".join(block.get("text", "") for block in blocks),
            thinking="".join(block.get("thinking", "") for block in blocks),
            calls=[(call["name"], call["input"]) for call in calls],
            usage=(usage.input_tokens, usage.output_tokens),
        )

    def _create_message(self):
        """Return the content blocks as dicts, and the usage."""
        tools = [{"name": "get_weather", "input_schema": WEATHER_SCHEMA}]
        request = {"model": "shannon-3", "max_tokens": 4096, "messages": self.history, "tools": tools}
        if self.mode == "raw stream":
            events = list(self.client.messages.create(**request, stream=True))
            return _accumulate_content_blocks(events), events[-2].usage
        if self.mode == "plain":
            message = self.client.messages.create(**request)
        else:
            with self.client.messages.stream(**request) as stream:
                message = stream.get_final_message()
        return [block.model_dump(exclude_none=True) for block in message.content], message.usage


def _accumulate_content_blocks(events):
    blocks = []
    for event in events:
        if event.type == "content_block_start":
            blocks.append(event.content_block.model_dump(exclude_none=True))
        elif event.type == "content_block_delta":
            block = blocks[event.index]
            for key, chunk in event.delta.model_dump(exclude={"type"}).items():
                block[key] = block.get(key, "") + chunk
    for block in blocks:
        if "partial_json" in block:
            block["input"] = json.loads(block.pop("partial_json"))
    return blocks


SDK_CLIENTS = {"chat": ChatClient, "responses": ResponsesClient, "messages": MessagesClient}


def create_sdk_clients(mock, **options):
    """Return one client for each combination of format and mode, each with a separate account."""
    return [
        client_class(mock, mode, api_key=f"sk-{api}-{mode[0]}", **options)
        for api, client_class in SDK_CLIENTS.items()
        for mode in MODES
    ]
