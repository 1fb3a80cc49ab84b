"""The CPU time of `shannon-mock import`, for a generated file in each input format."""

import json
from functools import partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import yaml

from benchmarks.load import generate_prose
from benchmarks.measurement import measure_command
from benchmarks.servers import MOCK_EXECUTABLE

_URL = "https://provider.test/v1/chat/completions"
_SSE_TYPE = "text/event-stream"
_CHUNKS_PER_REPLY = 50


def build_events(seed, chunk_count=_CHUNKS_PER_REPLY):
    """Return the JSON events of a Chat stream, with the extra fields that other providers send."""
    words = generate_prose(Random(seed), chunk_count * 8).split(" ")[:chunk_count]
    deltas = [{"role": "assistant", "content": ""}, *({"content": f" {word}"} for word in words), {}]
    envelope = {"id": f"chatcmpl-{seed}", "object": "chat.completion.chunk", "created": 1, "model": "other-1"}
    choices = [
        {"index": 0, "delta": delta, "logprobs": None, "finish_reason": None if delta else "stop"}
        for delta in deltas
    ]
    return [json.dumps({**envelope, "system_fingerprint": "fp_1", "choices": [choice]}) for choice in choices]


def build_stream(seed, chunk_count=_CHUNKS_PER_REPLY):
    return "".join(f"data: {event}\n\n" for event in [*build_events(seed, chunk_count), "[DONE]"])


def build_request_text(seed):
    message = {"role": "user", "content": f"Question {seed}: {generate_prose(Random(-seed), 300)}"}
    return json.dumps({"model": "other-1", "stream": True, "messages": [message]})


def build_har(reply_count):
    entries = [
        {
            "request": {"method": "POST", "url": _URL, "postData": {"text": build_request_text(seed)}},
            "response": {"status": 200, "content": {"mimeType": _SSE_TYPE, "text": build_stream(seed)}},
        }
        for seed in range(reply_count)
    ]
    return json.dumps({"log": {"entries": entries}})


def build_cassette(reply_count):
    interactions = [
        {
            "request": {"method": "POST", "uri": _URL, "body": build_request_text(seed), "headers": {}},
            "response": {
                "status": {"code": 200},
                "headers": {"content-type": [_SSE_TYPE]},
                "body": {"string": build_stream(seed)},
            },
        }
        for seed in range(reply_count)
    ]
    return yaml.dump({"interactions": interactions, "version": 1}, Dumper=yaml.CSafeDumper)


def build_curl_output(reply_count):
    request = "> POST /v1/chat/completions HTTP/2\n> Host: provider.test\n>\n"
    head = f"{request}< HTTP/2 200\n< content-type: {_SSE_TYPE}\n<\n"
    return "".join(head + build_stream(seed) for seed in range(reply_count))


def build_json_events(chunk_count):
    return "\n".join(build_events(0, chunk_count))


def build_messages(turn_count, seed=0):
    rng = Random(seed)
    return [
        {"role": role, "content": generate_prose(rng, 300)}
        for _ in range(turn_count)
        for role in ("user", "assistant")
    ]


def build_transcript(turn_count):
    return json.dumps(build_messages(turn_count))


def build_transcript_lines(conversation_count):
    return "\n".join(json.dumps({"messages": build_messages(3, seed)}) for seed in range(conversation_count))


def build_aimock_fixtures(count):
    fixtures = [
        {
            "match": {"userMessage": f"question {seed}"},
            "response": {"content": generate_prose(Random(seed), 300)},
        }
        for seed in range(count)
    ]
    return json.dumps({"fixtures": fixtures})


def measure_import(build_text, size):
    with TemporaryDirectory() as directory:
        path = Path(directory, "input")
        path.write_text(build_text(size))
        return measure_command([MOCK_EXECUTABLE, "import", path])


ROWS = [
    (f"`import` of {name}", partial(measure_import, build_text), size)
    for name, build_text, size in [
        ("a HAR file, streams", build_har, 30),
        ("a VCR cassette, streams", build_cassette, 30),
        ("`curl -v` output, streams", build_curl_output, 30),
        ("server-sent events, chunks", partial(build_stream, 0), 1000),
        ("JSON events, chunks", build_json_events, 1000),
        ("one transcript, turns", build_transcript, 50),
        ("JSON Lines transcripts, conversations", build_transcript_lines, 30),
        ("aimock fixtures", build_aimock_fixtures, 100),
    ]
]
