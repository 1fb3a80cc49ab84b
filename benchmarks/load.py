"""Generate load with wrk, and build the request bodies that it sends."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from random import Random

from benchmarks.servers import PATHS

#: load.lua replaces this with a counter, so that every request is unique.
COUNTER_PLACEHOLDER = "@@@@@@@@"
CONNECTION_COUNT = 32
_WORDS = "the file test when value returns error line import build cache user path config request".split()  # noqa: SIM905


@dataclass
class LoadResult:
    requests_per_second: float
    cpu_microseconds: float
    rss_mebibytes: float


def measure_load(server, api, bodies, seconds):
    bodies_path = server.directory / "bodies"
    bodies_path.write_text("".join(json.dumps(body) + "\n" for body in bodies))
    url = f"http://127.0.0.1:{server.port}{PATHS[api]}"
    options = ["-t1", f"-c{CONNECTION_COUNT}", f"-d{seconds}s", "--timeout", "60s"]
    cpu_before = server.get_cpu_seconds()
    output = subprocess.check_output(
        ["wrk", *options, "-s", Path(__file__).with_name("load.lua"), url, "--", bodies_path]
    )
    cpu = server.get_cpu_seconds() - cpu_before
    request_count, microseconds, failure_count = map(int, output.partition(b"RESULT")[2].split())
    if failure_count or not request_count:
        raise SystemExit(f"{failure_count} of {request_count} requests failed:\n{output.decode()}")
    return LoadResult(
        request_count / microseconds * 1e6, cpu / request_count * 1e6, server.get_rss_mebibytes()
    )


def build_request(api, prompt, history=(), **fields):
    messages = [*history, {"role": "user", "content": f"{prompt} ({COUNTER_PLACEHOLDER})"}]
    if api == "responses":
        return {"model": "shannon-3", "input": messages, **fields}
    return {"model": "shannon-3", "max_tokens": 4096, "messages": messages, **fields}


def generate_prose(rng, char_count):
    lines = (" ".join(rng.choices(_WORDS, k=12)) + ' "quoted".\n' for _ in range(char_count // 60 + 1))
    return "".join(lines)[:char_count]


def build_agent_request(prompt, seed, round_count=19):
    """Return a coding agent's Chat request. By default it has 60 messages and 20 tools, in about 200 KB."""
    rng = Random(seed)
    history = [
        {"role": "system", "content": generate_prose(rng, 12_000)},
        {"role": "user", "content": generate_prose(rng, 500)},
    ]
    for round_index in range(round_count):
        function = {
            "name": f"tool_{round_index % 20}",
            "arguments": json.dumps({"path": f"src/file_{round_index}.py", "limit": 200}),
        }
        call = {"id": f"call_{round_index}", "type": "function", "function": function}
        history += [
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call["id"], "content": generate_prose(rng, 7_200)},
            {"role": "assistant", "content": generate_prose(rng, 400)},
        ]
    tools = []
    for tool_index in range(20):
        properties = {
            f"field_{index}": {"type": "string", "description": generate_prose(rng, 60)} for index in range(6)
        }
        schema = {"type": "object", "properties": properties, "required": ["field_0"]}
        function = {
            "name": f"tool_{tool_index}",
            "description": generate_prose(rng, 400),
            "parameters": schema,
        }
        tools.append({"type": "function", "function": function})
    return build_request("chat", prompt, history, tools=tools)


def extract_text_chunks(api, response_body):
    """Return the text deltas of a stream, or the complete text of a JSON response as a single item."""
    if response_body.startswith(b"{"):
        body = json.loads(response_body)
        if api == "chat":
            return [body["choices"][0]["message"]["content"]]
        return [(body["output"][0] if api == "responses" else body)["content"][0]["text"]]
    events = [json.loads(line[5:]) for line in response_body.splitlines() if line.startswith(b"data: {")]
    if api == "chat":
        chunks = [choice["delta"].get("content") for event in events for choice in event["choices"]]
    elif api == "responses":
        chunks = [event["delta"] for event in events if event["type"] == "response.output_text.delta"]
    else:
        chunks = [event["delta"]["text"] for event in events if event["type"] == "content_block_delta"]
    return [chunk for chunk in chunks if chunk]
