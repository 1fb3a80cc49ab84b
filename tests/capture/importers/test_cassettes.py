"""Import of VCR cassettes."""

import gzip
import json
import zlib
from base64 import b64encode
from compression import zstd

import brotli
import pytest
import yaml

from shannon_mock.capture.importers import dispatch
from support.capture import import_capture, parse_scenario_yaml
from support.imports import (
    COOKIE,
    CREDENTIAL,
    FRUIT_MESSAGES,
    create_client,
    get_import_error,
    import_with_notes,
    make_interaction,
)
from support.other_provider import build_chat_completion, build_chat_text_stream

BODY = build_chat_completion("Pear").body.replace(b"Pear", "Pear ñ".encode())
INTERACTION = make_interaction(BODY.decode())
REQUEST, RESPONSE = INTERACTION["request"], INTERACTION["response"]


def dump_cassette(*interactions, key="interactions"):
    return yaml.safe_dump(
        {key: list(interactions), "version": 1}, allow_unicode=True, sort_keys=False
    ).encode()


def dump_encoded_cassette(body, content_encoding):
    return dump_cassette(
        make_interaction(body, headers={**RESPONSE["headers"], "Content-Encoding": [content_encoding]})
    )


def dump_ruby_cassette(response_body):
    request = {**REQUEST, "method": "post", "body": {"encoding": "UTF-8", "string": REQUEST["body"]}}
    interaction = {"request": request, "response": {**RESPONSE, "body": response_body}}
    return b"---\n" + dump_cassette(interaction, key="http_interactions").replace(b"!!binary", b"!binary")


def dump_response_cassette(**response):
    return dump_cassette({"request": REQUEST, "response": {"headers": RESPONSE["headers"], **response}})


CASSETTE = dump_cassette(INTERACTION)
REDACTED_INTERACTION = make_interaction(
    brotli.compress(BODY), headers={"Content-Type": "**REDACTED**", "Content-Encoding": "**REDACTED**"}
)
DIALECTS = {
    "JSON": json.dumps({"version": 1, "interactions": [INTERACTION]}).encode(),
    "binary": dump_cassette(make_interaction(BODY)),
    "gzip": dump_encoded_cassette(gzip.compress(BODY), "gzip"),
    "gzip members": dump_encoded_cassette(gzip.compress(BODY[:50]) + gzip.compress(BODY[50:]), "gzip"),
    "deflate": dump_encoded_cassette(zlib.compress(BODY), "deflate"),
    "raw deflate": dump_encoded_cassette(zlib.compress(BODY, wbits=-15), "deflate"),
    "zstd frames": dump_encoded_cassette(zstd.compress(BODY[:50]) + zstd.compress(BODY[50:]), "zstd"),
    "br": dump_encoded_cassette(brotli.compress(BODY), "br"),
    "decoded br": dump_encoded_cassette(BODY, "br"),
    "Ruby binary": dump_ruby_cassette({"encoding": "ASCII-8BIT", "string": BODY}),
    "Ruby base64": dump_ruby_cassette({"base64_string": b64encode(BODY).decode()}),
    "parsed_body": dump_response_cassette(parsed_body=json.loads(BODY), status={"code": 200}),
    "old httpx": dump_response_cassette(content=BODY.decode(), status_code=200),
    "go-vcr": dump_response_cassette(body=BODY.decode(), status="200 OK", code=200),
    "no content-type": dump_cassette(make_interaction(BODY, headers={})),
    "parallel redacted lists": yaml.safe_dump(
        {"requests": [{**REQUEST, "uri": "**REDACTED**"}], "responses": [REDACTED_INTERACTION["response"]]}
    ).encode(),
    "aliases": dump_cassette(INTERACTION, INTERACTION).replace(b"- *id001\n", b"unused: *id001\n"),
    "gzipped file": gzip.compress(CASSETTE),
    "CRLF": CASSETTE.replace(b"\n", b"\r\n"),
    "BOM": CASSETTE.decode().encode("utf-8-sig"),
    "UTF-16": CASSETTE.decode().encode("utf-16"),
    "Markdown": b"This one:\n```yaml\n" + CASSETTE + b"```\n",
}


def test_plain_cassette_replays(mock):
    assert create_client(mock, import_capture(CASSETTE)).send_message("Name a fruit").text == "Pear ñ"


@pytest.mark.parametrize("dialect", DIALECTS)
def test_all_dialects_produce_same_scenario(dialect):
    scenario_yaml, notes = import_with_notes(DIALECTS[dialect])
    assert (parse_scenario_yaml(scenario_yaml), notes) == (parse_scenario_yaml(import_capture(CASSETTE)), "")


def test_streamed_cassette_becomes_turns_without_request_data():
    scenario_yaml = import_capture(
        dump_cassette(
            make_interaction(build_chat_text_stream("Pear").body.decode(), FRUIT_MESSAGES[:1], stream=True),
            make_interaction(build_chat_text_stream("Plum").body.decode(), FRUIT_MESSAGES[:3], stream=True),
        ),
        "--neutral",
    )
    turns = parse_scenario_yaml(scenario_yaml)["turns"]
    assert [turn["reply"][0] for turn in turns] == [{"say": "Pear"}, {"say": "Plum"}]
    assert not [text for text in (CREDENTIAL, COOKIE, "5521", "raw") if text in scenario_yaml]


def test_credential_from_request_header_is_masked_in_reply():
    body = build_chat_completion(f"Your key is {CREDENTIAL}").body
    assert CREDENTIAL not in import_capture(dump_cassette(make_interaction(body)))


def test_unusable_interaction_is_skipped_and_other_routes_are_ignored():
    embedding = {"request": {**REQUEST, "uri": "https://llm.example/v1/embeddings"}, "response": RESPONSE}
    scenario_yaml, notes = import_with_notes(dump_cassette(embedding, {"request": REQUEST}, INTERACTION))
    assert scenario_yaml == import_capture(CASSETTE)
    assert notes == "<stdin>: interaction 2 is skipped: the response body was not saved\n"


def test_python_tag_constructs_no_object(tmp_path):
    directory = tmp_path / "created"
    cassette = CASSETTE + f"extra: !!python/object/apply:os.mkdir [{json.dumps(str(directory))}]\n".encode()
    assert import_capture(cassette) == import_capture(CASSETTE)
    assert not directory.exists()


NESTED_ALIASES = "a0: &a0 [x]\n" + "".join(
    f"a{level}: &a{level} [{', '.join([f'*a{level - 1}'] * 10)}]\n" for level in range(1, 12)
)


@pytest.mark.parametrize(
    ("cassette", "message"),
    [
        (NESTED_ALIASES.encode() + CASSETTE, "YAML aliases expand to more than 32 MiB"),
        (b"interactions: &loop [*loop]", "refers to its own parent"),
        (b"interactions: " + b"[" * 300 + b"]" * 300, "nested more than 200 levels"),
        (b"interactions:\n- request: 'open", "not valid YAML"),
        (b"interactions: []", "none of the 0 interactions of this cassette is a POST"),
        (CASSETTE + b"# caf\xe9", "is not UTF-8"),
        (dump_encoded_cassette(zstd.compress(bytes(33 << 20)), "zstd"), "larger than 32 MiB"),
        (dump_encoded_cassette(brotli.compress(bytes(33 << 20), quality=1), "br"), "larger than 32 MiB"),
        (dump_encoded_cassette(b"\x1f\x8bnot gzip", "gzip"), "cannot decompress"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_cassette_reports_cause(cassette, message):
    assert message in get_import_error(cassette)


def test_decompressed_sizes_count_towards_file_limit(monkeypatch):
    monkeypatch.setattr(dispatch, "MAX_CAPTURE_BYTES", 1 << 20)
    assert "the file is larger than 1 MiB" in get_import_error(gzip.compress(bytes(2 << 20)))
    interaction = make_interaction(gzip.compress(bytes(600_000)))
    assert "expand to more than 1 MiB" in get_import_error(dump_cassette(interaction, interaction))
