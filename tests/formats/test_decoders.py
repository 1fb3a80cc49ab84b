"""The response decoders. The inspector's JavaScript decoder is tested on the same `decoder_cases.json`."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from shannon_mock.formats.decoders import DECODERS
from shannon_mock.formats.sse_parser import split_events
from support.http import APIS, send_completion_request

CASES = json.loads(Path(__file__).with_name("decoder_cases.json").read_bytes())


def decode_stream(api, body):
    decoder = DECODERS[api]()
    decoder.decode_stream(split_events(body, [(0.0, body)]))
    return decoder


def summarize_blocks(blocks):
    def join_text(kind):
        return "".join(chunk for block in blocks if block.kind == kind for chunk in block.chunks)

    calls = [
        {"name": block.name, "arguments": "".join(block.chunks)} for block in blocks if block.kind == "call"
    ]
    return {"text": join_text("say"), "thinking": join_text("think"), "calls": calls}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_stream_decodes_to_expected_content(case):
    decoder = decode_stream(case["api"], case["stream"].encode())
    assert summarize_blocks(decoder.blocks) == case["expected"]


@pytest.mark.parametrize("finish", ["length", "content_filter"])
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", APIS)
def test_decoder_inverts_encoder(mock, api, stream, finish):
    mock.reply([{"think": "Hm, yes."}, "It is 21 °C", {"call": "f", "args": {"a": 1}}, {"finish": finish}])
    response = send_completion_request(mock, api, stream=stream)
    if stream:
        decoder = decode_stream(api, response.body)
    else:
        decoder = DECODERS[api]()
        decoder.decode_body(response.json)
    assert decoder.finish == finish
    assert summarize_blocks(decoder.blocks) == {
        "text": "It is 21 °C",
        "thinking": "Hm, yes.",
        "calls": [{"name": "f", "arguments": '{"a":1}'}],
    }


def test_server_does_not_import_decoders():
    code = "import sys, shannon_mock; shannon_mock.create_app(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "shannon_mock.formats.encoder" in modules
    assert "shannon_mock.formats.decoder" not in modules
