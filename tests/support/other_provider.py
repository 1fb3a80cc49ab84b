"""A stub server that shares no code with the mock, and responses encoded as other providers encode them."""

import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

PROVIDER_KEY = "live.Zq81vXw0Pm4Tt7Yb2Nc5"
SSE_HEADERS = {"content-type": "text/event-stream"}


@dataclass
class StubResponse:
    #: Each bytes item is sent as one HTTP chunk. A callable item is called at that point in the stream.
    chunks: list
    status: int = 200
    headers: dict = field(default_factory=SSE_HEADERS.copy)
    is_complete: bool = True

    @property
    def body(self):
        return b"".join(chunk for chunk in self.chunks if not callable(chunk))


def build_json_response(value, status=200, **headers):
    body = json.dumps(value, indent=2).encode()
    return StubResponse([body], status, {"content-type": "application/json", **headers})


def encode_sse_events(*values, named=False):
    """Encode each of `values` as one event. If `named`, its `type` is also the event name."""
    events = []
    for value in values:
        name_line = f"event: {value.get('type')}\n" if named else ""
        events.append(f"{name_line}data: {json.dumps(value)}\n\n".encode())
    return events


def build_chat_stream(*deltas, finish="stop"):
    """Return a stream with extra fields in every chunk, and the usage in a separate chunk."""
    common_fields = {
        "id": "chatcmpl-B9MHDbslfkBeAs8l4bebGdFOJ6PeG",
        "object": "chat.completion.chunk",
        "created": 1741570283,
        "model": "other-1-2025-04-14",
        "service_tier": "default",
        "system_fingerprint": "fp_fc9f1d7035",
    }

    def build_chunk(delta, finish_reason=None):
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}
        return {
            **common_fields,
            "choices": [choice],
            "usage": None,
            "obfuscation": "x" * (len(str(delta)) % 7),
        }

    usage = {"prompt_tokens": 19, "completion_tokens": 10, "total_tokens": 29}
    usage["prompt_tokens_details"] = {"cached_tokens": 0}
    chunks = [build_chunk({"role": "assistant", "content": "", "refusal": None}), *map(build_chunk, deltas)]
    chunks += [build_chunk({}, finish), {**common_fields, "choices": [], "usage": usage}]
    return StubResponse([*encode_sse_events(*chunks), b"data: [DONE]\n\n"])


def build_chat_text_stream(*chunks):
    return build_chat_stream(*({"content": chunk} for chunk in chunks))


def build_chat_tool_call_stream(name, *chunks):
    first_call = {
        "index": 0,
        "id": "call_Xq3",
        "type": "function",
        "function": {"name": name, "arguments": ""},
    }
    calls = [first_call, *({"index": 0, "function": {"arguments": chunk}} for chunk in chunks)]
    return build_chat_stream(*({"tool_calls": [call]} for call in calls), finish="tool_calls")


def build_chat_completion(text):
    message = {"role": "assistant", "content": text, "refusal": None, "annotations": []}
    return build_json_response(
        {
            "id": "chatcmpl-B9MBs8CjcvOU2jLn4n570S5qMJKcT",
            "object": "chat.completion",
            "created": 1741569952,
            "model": "other-1-2025-04-14",
            "choices": [{"index": 0, "message": message, "logprobs": None, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 19, "completion_tokens": 10, "total_tokens": 29},
        }
    )


def build_messages_stream(*chunks):
    """Return a stream with a thinking block, a ping, `chunks` as text, and a tool call."""
    usage = {"input_tokens": 472, "cache_read_input_tokens": 0, "output_tokens": 2}
    message = {
        "id": "msg_014p7gG3wDgGV9EUtLvnow3U",
        "type": "message",
        "role": "assistant",
        "model": "other-1",
    }
    message.update(content=[], stop_reason=None, stop_sequence=None, usage=usage)

    def iter_block_events(index, content_block, *deltas):
        yield {"type": "content_block_start", "index": index, "content_block": content_block}
        if index == 0:
            yield {"type": "ping"}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}

    events = [
        {"type": "message_start", "message": message},
        *iter_block_events(
            0,
            {"type": "thinking", "thinking": "", "signature": ""},
            {"type": "thinking_delta", "thinking": "This needs live data."},
            {"type": "signature_delta", "signature": "EqQBCgIYAhIM1gbcDa9GJwZA2b3h"},
        ),
        *iter_block_events(
            1, {"type": "text", "text": ""}, *({"type": "text_delta", "text": text} for text in chunks)
        ),
        *iter_block_events(
            2,
            {"type": "tool_use", "id": "toolu_01T1x1fJ34qAmk2tNTrN7Up6", "name": "get_weather", "input": {}},
            *({"type": "input_json_delta", "partial_json": text} for text in ("", '{"city":', ' "Oslo"}')),
        ),
        {
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use", "stop_sequence": None},
            "usage": {"output_tokens": 89},
        },
        {"type": "message_stop"},
    ]
    return StubResponse(encode_sse_events(*events, named=True))


def build_responses_stream(*chunks, instructions=None):
    """Return a stream with a reasoning item that has no summary, then `chunks` as text."""
    response = {"id": "resp_67c9fdcecf48", "object": "response", "created_at": 1741290958, "error": None}
    response.update(status="in_progress", incomplete_details=None, instructions=instructions, model="other-1")
    response.update(output=[], parallel_tool_calls=True, store=True, temperature=1.0, tool_choice="auto")
    response.update(
        text={"format": {"type": "text"}}, tools=[], truncation="disabled", usage=None, metadata={}
    )
    response.update(top_p=1.0, max_output_tokens=None, previous_response_id=None)
    reasoning = {"id": "rs_6820f383d7c0", "type": "reasoning", "summary": []}
    message = {"id": "msg_67c9fdcf37fc", "type": "message", "status": "in_progress", "role": "assistant"}
    part = {"type": "output_text", "text": "".join(chunks), "annotations": []}
    completed_message = {**message, "status": "completed", "content": [part]}
    location = {"item_id": message["id"], "output_index": 1, "content_index": 0}
    usage = {"input_tokens": 37, "input_tokens_details": {"cached_tokens": 0}, "output_tokens": 75}
    usage.update(output_tokens_details={"reasoning_tokens": 64}, total_tokens=112)
    completed_response = {
        **response,
        "status": "completed",
        "output": [reasoning, completed_message],
        "usage": usage,
    }
    events = [
        ("created", {"response": response}),
        ("in_progress", {"response": response}),
        ("output_item.added", {"output_index": 0, "item": reasoning}),
        ("output_item.done", {"output_index": 0, "item": reasoning}),
        ("output_item.added", {"output_index": 1, "item": {**message, "content": []}}),
        ("content_part.added", {**location, "part": {**part, "text": ""}}),
        *(("output_text.delta", {**location, "delta": chunk, "logprobs": []}) for chunk in chunks),
        ("output_text.done", {**location, "text": part["text"], "logprobs": []}),
        ("content_part.done", {**location, "part": part}),
        ("output_item.done", {"output_index": 1, "item": completed_message}),
        ("completed", {"response": completed_response}),
    ]
    numbered_events = [
        {"type": f"response.{name}", "sequence_number": index, **fields}
        for index, (name, fields) in enumerate(events)
    ]
    return StubResponse(encode_sse_events(*numbered_events, named=True))


@contextmanager
def start_stub_provider(handle_request):
    """Serve on a free loopback port. `handle_request` takes a request and returns a StubResponse."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            requests.append(
                SimpleNamespace(method=self.command, path=self.path, headers=self.headers, body=body)
            )
            response = handle_request(requests[-1])
            self.send_response(response.status)
            for header in {**response.headers, "transfer-encoding": "chunked"}.items():
                self.send_header(*header)
            self.end_headers()
            for chunk in response.chunks:
                if callable(chunk):
                    chunk()
                else:
                    self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
            self.close_connection = not response.is_complete
            if response.is_complete:
                self.wfile.write(b"0\r\n\r\n")

        def do_GET(self):
            self.do_POST()

        def handle(self):
            with suppress(ConnectionError):
                super().handle()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.005,)).start()
        try:
            yield SimpleNamespace(
                url=f"http://127.0.0.1:{server.server_port}", requests=requests, api_key=PROVIDER_KEY
            )
        finally:
            server.shutdown()
