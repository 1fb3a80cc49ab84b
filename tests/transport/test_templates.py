"""A repeated reply is rendered from a template, which must equal what the encoder would have produced."""

import re

import pytest

from shannon_mock import MockServer
from support.http import PATHS, send_completion_request

REPLIES = {
    "text": 'A "quoted" 100% of %(id)b and %s,\nin two lines: ünï 🙂',
    "thinking": [{"think": "First think."}, "Then answer."],
    "empty": "",
    "scripted-usage": ["Counted.", {"usage": {"input": 7, "output": 0}}],
    "scripted-finish": ["Cut", {"finish": "length"}],
}
#: The prompt, the model and the other fields of each request.
REQUESTS = [
    ("Hi", "shannon-3", {}),
    ("Hi", "shannon-3", {}),
    ("A longer prompt " * 50, "Shannon-3.1", {"temperature": 0.5, "instructions": "100% %(id)b"}),
    ("Hi", 'an "unknown" %s model', {}),
    ("Hi", "kimi-k3-3bit-reap", {}),
    ("Hi", "shannon-3", {"max_tokens": 2, "max_output_tokens": 2}),
]


def normalize_response(response):
    """Return the status, the headers and the body, without the values that differ between any two responses."""
    id_digits = response.headers["x-request-id"].removeprefix("req_").encode()
    body = response.body.replace(id_digits, b"ID").replace(id_digits[:20], b"ITEM")
    body = re.sub(rb'("(?:created|created_at|completed_at)":)\d{10}\b', rb"\1TIME", body)
    body = re.sub(rb'("signature":)"[^"]+"', rb"\1SIGNATURE", body)
    return (
        response.status,
        [header for header in response.headers.items() if header[0] != "x-request-id"],
        body,
    )


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", PATHS)
def test_repeated_reply_equals_the_first_use_of_a_reply(api, stream):
    with (
        MockServer(any_model=True, no_limits=True) as repeated,
        MockServer(any_model=True, no_limits=True) as fresh,
    ):
        for reply in REPLIES.values():
            repeated.reply(reply)
            for prompt, model, fields in REQUESTS:
                fresh.reply(reply)
                actual, expected = (
                    send_completion_request(mock, api, prompt, model=model, stream=stream, **fields)
                    for mock in (repeated, fresh)
                )
                assert expected.status == 200
                assert normalize_response(actual) == normalize_response(expected)
        assert repeated.account().spent == fresh.account().spent > 0


def test_repeated_thinking_block_has_the_signature_of_its_own_response(mock):
    mock.reply(REPLIES["thinking"])
    responses = [send_completion_request(mock, "messages") for _ in range(4)]
    assert len({response.json["content"][0]["signature"] for response in responses}) == 4


def test_repeated_reply_has_the_current_time(mock):
    mock.reply("Constant")
    times = [send_completion_request(mock).json["created"] for _ in range(3)]
    mock.clock.advance(1000)
    assert send_completion_request(mock).json["created"] >= times[-1] + 1000
