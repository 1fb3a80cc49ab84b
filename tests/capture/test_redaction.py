"""Secrets stay out of a scenario, and ordinary text stays whole."""

import pytest

from support.capture import invoke_cli, list_replies, make_har, make_har_entry, upload_scenario
from support.http import build_request_body, call_control_api, send_completion_request
from support.other_provider import build_chat_completion, build_chat_text_stream

RANDOM_TEXT = "Zq81vXw0Pm4Tt7Yb2Nc5Lk9Jh3Gf6Ds0Aa1B"
#: Each template, with the secret that fills it.
SECRETS = [
    ("Use {} for git.", "ghp_" + RANDOM_TEXT),
    ("The id is\n{}", "AKIA" + "Q3EGRZ7XW2LMNB5T"),
    ("aws_secret_access_key = {}", RANDOM_TEXT + "/x+Z"),
    ("postgres://app:{}@db.example/main", "s3cr3t!pw"),
    ("redis://:{}@cache.example", "opensesame"),
    ("Log in with password {}.", "hunter2"),
    ('{{"password": "{}"}}', "swordfish"),
    ("Authorization: Bearer {}", RANDOM_TEXT),
    ("export SLACK={}", "xoxb-" + "1234567890-" + RANDOM_TEXT),
    ("-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----", RANDOM_TEXT * 2),
]
ORDINARY_TEXTS = [
    "pip install sk-learn-extra-clustering",
    f'{{"next_page_token": "{RANDOM_TEXT}", "pageToken": "{RANDOM_TEXT}"}}',
    "postgres://user:password@localhost:5432/db and postgres://app:${DB_PASSWORD}@db",
    "password = hash_password2(text); the password is wrong; password: string",
    "Bearer authentication-scheme-overview, max_tokens=4096, commit 3f2a9c1d0b7e3f2a9c1d0b7e",
    "The zone is Europe/Madrid, and the width is 192000.",
]


def import_exchanges(*exchanges):
    entries = [
        make_har_entry("chat", build_request_body("chat", prompt, stream=is_stream), response.body)
        for prompt, response in exchanges
        for is_stream in [response.body.startswith(b"data")]
    ]
    for entry in entries:
        entry["request"]["headers"].append({"name": "cookie", "value": "tz=Europe/Madrid; width=192000"})
    return invoke_cli("import", "-", "--neutral", input=make_har(*entries))


@pytest.mark.parametrize(("template", "secret"), SECRETS)
def test_secret_is_masked_and_listed(template, secret):
    text = template.format(secret)
    chunks = [text[offset : offset + 3] for offset in range(0, len(text), 3)]
    result = import_exchanges((text, build_chat_completion(text)), ("Other", build_chat_text_stream(*chunks)))
    assert [reply[0]["say"] for reply in list_replies(result.stdout)] == [
        template.format("*" * len(secret))
    ] * 2
    assert secret[:7] not in result.stdout + result.stderr
    assert (result.stdout.count("# masked "), result.stderr.count(": masked ")) == (2, 2)


@pytest.mark.parametrize("text", ORDINARY_TEXTS)
def test_ordinary_text_is_unchanged(text):
    result = import_exchanges((text, build_chat_completion(text)), ("Other", build_chat_completion("Hi")))
    assert list_replies(result.stdout)[0][0]["say"] == text
    assert "masked" not in result.stdout + result.stderr


@pytest.mark.parametrize("prompt", ["swordfish is my password", "PIN swordfish", "Use swordfish7 here"])
def test_rule_does_not_quote_a_possible_secret(prompt):
    result = import_exchanges(
        (prompt, build_chat_completion("One")), ("classify apple", build_chat_completion("Two"))
    )
    assert "swordfish" not in result.stdout
    assert "user: classify apple" in result.stdout


def download_scenario(mock):
    return call_control_api(mock, "GET", f"requests/{mock.requests[-1].id}/scenario").body.decode()


def test_download_masks_secrets(mock):
    mock.reply({"call": "connect", "args": {"token": "ghp_" + RANDOM_TEXT}})
    send_completion_request(mock, "responses", stream=True)
    text = download_scenario(mock)
    assert RANDOM_TEXT[:8] not in text
    assert "# masked a " in text


def test_download_of_chained_turn_replays(mock):
    def run_conversation():
        first = send_completion_request(mock, "responses").json
        second = send_completion_request(mock, "responses", "More", previous_response_id=first["id"]).json
        return [response["output"][0]["content"][0]["text"] for response in (first, second)]

    mock.use({"sequence": ["One", "Two"]})
    run_conversation()
    text = download_scenario(mock)
    mock.reset()
    upload_scenario(mock, text)
    assert run_conversation() == ["One", "Two"]
