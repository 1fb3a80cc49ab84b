"""A correct Chat Completions client on the standard library. It streams, and runs a tool loop."""

import codecs
import http.client
import json
import os
import re
import sys
import time
from urllib.parse import urlsplit

BASE_URL = urlsplit(os.environ["OPENAI_BASE_URL"])
MAX_ATTEMPTS = 3
MAX_TURNS = 8
TIMEOUT_SECONDS = 2
PARAMETERS = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "get_weather", "parameters": PARAMETERS}}]


class ApiError(Exception):
    pass


class RetryableError(ApiError):
    def __init__(self, message, retry_after=None):
        super().__init__(message)
        self.retry_after = retry_after


def iter_lines(response):
    decoder = codecs.getincrementaldecoder("utf-8-sig")()
    buffer = ""
    while data := response.read1(4096):
        buffer += decoder.decode(data)
        # A trailing CR may be the first half of a CRLF.
        *lines, buffer = re.split(r"\r\n|\n|\r(?!\Z)", buffer)
        yield from lines
    if buffer.endswith("\r"):
        yield buffer[:-1]


def iter_events(response):
    data_lines = []
    for line in iter_lines(response):
        if not line:
            if data_lines:
                yield "\n".join(data_lines)
            data_lines = []
        elif line.startswith("data:"):
            data_lines.append(line[5:].removeprefix(" "))


def read_message(response):
    text = ""
    calls = {}
    finish_reason = None
    for data in iter_events(response):
        if data == "[DONE]":
            break
        chunk = json.loads(data)
        if "error" in chunk:
            raise RetryableError(chunk["error"]["message"])
        for choice in chunk["choices"]:
            delta = choice["delta"]
            text += delta.get("content") or ""
            for part in delta.get("tool_calls") or []:
                index = part.get("index", len(calls) - ("id" not in part))
                function = {"name": part["function"].get("name"), "arguments": ""}
                call = calls.setdefault(
                    index, {"id": part.get("id"), "type": "function", "function": function}
                )
                call["function"]["arguments"] += part["function"].get("arguments") or ""
            finish_reason = choice["finish_reason"] or finish_reason
    if finish_reason is None:
        raise RetryableError("the stream ended early")
    if finish_reason in ("length", "content_filter"):
        raise ApiError(f"the reply ended with {finish_reason}")
    return {"role": "assistant", "content": text, "tool_calls": list(calls.values())}


def raise_status_error(response):
    try:
        error = json.loads(response.read())["error"]
    except ValueError:
        error = {}
    message = f"HTTP {response.status}: {error.get('message', 'no details')}"
    if error.get("code") == "insufficient_quota":
        raise ApiError(message)
    if response.status == 429 or response.status >= 500:
        retry_after = response.getheader("Retry-After", "")
        raise RetryableError(message, int(retry_after) if retry_after.isdigit() else None)
    raise ApiError(message)


def send_request(messages):
    body = json.dumps({"model": "shannon-3", "stream": True, "messages": messages, "tools": TOOLS})
    headers = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}", "Content-Type": "application/json"}
    connection = http.client.HTTPConnection(BASE_URL.netloc, timeout=TIMEOUT_SECONDS)
    try:
        connection.request("POST", f"{BASE_URL.path}/chat/completions", body, headers)
        response = connection.getresponse()
        if response.status != 200:
            raise_status_error(response)
        return read_message(response)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise RetryableError(repr(error)) from None
    finally:
        connection.close()


def request_with_retries(messages):
    attempt = 0
    while True:
        try:
            return send_request(messages)
        except RetryableError as error:
            attempt += 1
            if attempt >= MAX_ATTEMPTS:
                raise
            time.sleep(error.retry_after or 0.1 * 2**attempt)


def run_tool(function):
    if function["name"] != "get_weather":
        return f"Error: unknown tool {function['name']}"
    try:
        arguments = json.loads(function["arguments"])
    except ValueError as error:
        return f"Error: {error}"
    if not isinstance(arguments, dict) or not isinstance(arguments.get("city"), str):
        return "Error: city must be a string"
    return f"21 °C in {arguments['city']}"


def main():
    messages = [{"role": "user", "content": "What is the weather?"}]
    for _ in range(MAX_TURNS):
        message = request_with_retries(messages)
        if not message["tool_calls"]:
            if not message["content"]:
                raise ApiError("the reply is empty")
            print(message["content"])
            return
        messages.append(message)
        for call in message["tool_calls"]:
            messages.append(
                {"role": "tool", "tool_call_id": call["id"], "content": run_tool(call["function"])}
            )
    raise ApiError("too many turns")


try:
    main()
except ApiError as error:
    sys.exit(f"Failed: {error}")
