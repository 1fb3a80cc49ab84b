"""The inspector's stream decoder, on the same cases as the Python decoders."""

import json
import subprocess
from pathlib import Path

import pytest

DECODER_SCRIPT = Path(__file__).with_name("decode_stream.mjs")
CASES = json.loads((Path(__file__).parents[1] / "formats/decoder_cases.json").read_bytes())


@pytest.fixture(scope="module", params=["single-chunk", "one-character-chunks"])
def reply_by_case_name(request):
    """Decode every case in one Node process."""
    streams = [
        {
            "api": case["api"],
            "chunks": [case["stream"]] if request.param == "single-chunk" else list(case["stream"]),
        }
        for case in CASES
    ]
    output = subprocess.check_output(["node", DECODER_SCRIPT], input=json.dumps(streams).encode(), timeout=60)
    return {case["name"]: reply for case, reply in zip(CASES, json.loads(output), strict=True)}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_decoded_reply_matches_expected(reply_by_case_name, case):
    assert reply_by_case_name[case["name"]] == case["expected"]
