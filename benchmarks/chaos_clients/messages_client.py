"""A correct Messages client on urllib. It streams, runs a tool loop, and prints the usage."""

import http.client
import io
import json
import os
import sys
import time
import urllib.error
import urllib.request

URL = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages"
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [{"name": "get_weather", "input_schema": SCHEMA}]
BACKOFF_SECONDS = (0.2, 0.4)


class RequestError(Exception):
    def __init__(self, message, *, is_retryable, retry_after=0):
        super().__init__(message)
        self.is_retryable = is_retryable
        self.retry_after = retry_after


def iter_events(response):
    name = None
    data_lines = []
    for line in io.TextIOWrapper(response, encoding="utf-8-sig", newline=None):
        field, _, value = line.removesuffix("\n").partition(":")
        if line == "\n":
            if data_lines:
                yield name, json.loads("\n".join(data_lines))
            name = None
            data_lines = []
        elif field == "event":
            name = value.removeprefix(" ")
        elif field == "data":
            data_lines.append(value.removeprefix(" "))


def apply_delta(block, delta):
    if delta["type"] == "text_delta":
        block["text"] += delta["text"]
    elif delta["type"] == "input_json_delta":
        block["partial_json"] = block.get("partial_json", "") + delta["partial_json"]
    elif delta["type"] == "thinking_delta" and block["type"] == "thinking":
        block["thinking"] += delta["thinking"]
    elif delta["type"] == "signature_delta":
        block["signature"] = delta["signature"]


def read_message(response):
    message = None
    for name, event in iter_events(response):
        if name == "message_start":
            message = event["message"]
        elif name == "content_block_start":
            message["content"].append(event["content_block"])
        elif name == "content_block_delta":
            apply_delta(message["content"][event["index"]], event["delta"])
        elif name == "message_delta":
            message.update(event["delta"], usage=event["usage"])
        elif name == "error":
            raise RequestError(event["error"]["message"], is_retryable=True)
        elif name == "message_stop":
            return message
    raise RequestError("the stream ended early", is_retryable=True)


def send_request(messages):
    body = {"model": "shannon-3", "max_tokens": 1024, "stream": True, "messages": messages, "tools": TOOLS}
    headers = {"x-api-key": os.environ["ANTHROPIC_API_KEY"], "content-type": "application/json"}
    request = urllib.request.Request(URL, json.dumps(body).encode(), headers)
    try:
        with urllib.request.urlopen(request, timeout=2) as response:
            return read_message(response)
    except urllib.error.HTTPError as error:
        is_quota_error = b"Quota exceeded" in error.read()
        is_retryable = error.code >= 500 or (error.code == 429 and not is_quota_error)
        try:
            retry_after = float(error.headers.get("Retry-After", 0))
        except ValueError:
            retry_after = 0
        raise RequestError(f"HTTP {error.code}", is_retryable=is_retryable, retry_after=retry_after) from None
    except (OSError, http.client.HTTPException) as error:
        raise RequestError(repr(error), is_retryable=True) from None


def create_message(messages):
    for backoff in BACKOFF_SECONDS:
        try:
            return send_request(messages)
        except RequestError as error:
            if not error.is_retryable:
                raise
            delay = max(backoff, error.retry_after)
            print(f"Retrying in {delay} s")
            time.sleep(delay)
    return send_request(messages)


def run_tool(block):
    result = {"type": "tool_result", "tool_use_id": block["id"]}
    try:
        arguments = json.loads(block.pop("partial_json", "") or "{}")
        block["input"] = {**arguments}
        if block["name"] != "get_weather" or not isinstance(arguments.get("city"), str):
            raise ValueError("no such tool, or no city")
    except (TypeError, ValueError) as error:
        return {**result, "content": str(error), "is_error": True}
    return {**result, "content": f"21 °C in {arguments['city']}"}


def main():
    messages = [{"role": "user", "content": "What is the weather?"}]
    for _ in range(8):
        message = create_message(messages)
        if message["stop_reason"] not in ("end_turn", "tool_use"):
            sys.exit(f"The reply ended with {message['stop_reason']}")
        calls = [block for block in message["content"] if block["type"] == "tool_use"]
        if not calls:
            text = "".join(block["text"] for block in message["content"] if block["type"] == "text")
            print(text or sys.exit("The reply is empty"))
            print(f"{message['usage']['output_tokens']} output tokens")
            return
        results = [run_tool(call) for call in calls]
        messages += [
            {"role": "assistant", "content": message["content"]},
            {"role": "user", "content": results},
        ]
    sys.exit("Too many turns")


try:
    main()
except RequestError as error:
    sys.exit(f"Failed: {error}")
