"""Inputs and assertions that the tests of the importers share."""

import json

from support.capture import invoke_cli, upload_scenario
from support.http import build_request_body
from support.sdks import SDK_CLIENTS

CREDENTIAL = "0123456789abcdef0123456789abcdef"
COOKIE = "madeUpCookie4711value"
PRIVATE_PROMPT = "My badge number is 5521. Another"
FRUIT_MESSAGES = [
    {"role": "user", "content": "Name a fruit"},
    {"role": "assistant", "content": "Pear"},
    {"role": "user", "content": PRIVATE_PROMPT},
    {"role": "assistant", "content": "Plum"},
]


def make_interaction(body, messages="Name a fruit", *, stream=False, **response_fields):
    """Return an interaction as vcrpy writes it."""
    return {
        "request": {
            "body": json.dumps(build_request_body("chat", messages, stream=stream)),
            "headers": {"api-key": [CREDENTIAL], "cookie": [f"session={COOKIE}"]},
            "method": "POST",
            "uri": "https://llm.example/v1/chat/completions",
        },
        "response": {
            "body": {"string": body},
            "headers": {"content-type": ["text/event-stream" if stream else "application/json"]},
            "status": {"code": 200, "message": "OK"},
            **response_fields,
        },
    }


def encode_json_lines(values):
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values).encode()


def import_with_notes(data, *options):
    """Return the scenario and the standard error of a successful import of `data`."""
    result = invoke_cli("import", "-", *options, input=data)
    assert result.exit_code == 0, result.stderr
    return result.stdout, result.stderr


def get_import_error(data, *options):
    result = invoke_cli("import", "-", *options, input=data)
    assert (result.exit_code, result.stdout) == (1, "")
    return result.stderr


def create_client(mock, scenario_yaml, api="chat"):
    """Serve `scenario_yaml`, and return an SDK client that streams from it."""
    upload_scenario(mock, scenario_yaml)
    return SDK_CLIENTS[api](mock, "stream helper")
