"""The limits in docs/limits.md that no other file tests: input at a limit is accepted, and over it is rejected."""

from contextlib import suppress

import pytest

from shannon_mock import InvalidInput, MockServer
from shannon_mock.core.json_values import MAX_JSON_DEPTH
from shannon_mock.formats.responses import store
from shannon_mock.parsing import nodes, validators
from shannon_mock.scenario import regex_matcher, registry
from shannon_mock.scenario.files import load_scenario
from shannon_mock.scenario.reply_limits import MAX_CHUNKS, MAX_FAKED_WORDS, MAX_REPLY_CHARS, MAX_STEPS
from shannon_mock.scenario.truncation import MAX_STOP_SEQUENCES
from support.http import call_control_api, open_connection, read_until, send_completion_request, send_request


@pytest.mark.parametrize(
    ("make_reply", "limit", "expected_message"),
    [
        (lambda n: [{"wait": 0}] * n, MAX_STEPS, "50,000 steps"),
        (lambda n: {"say": "a", "repeat": n}, MAX_REPLY_CHARS, "16,777,216"),
        (lambda n: ["ab", {"raw": "a", "repeat": n - 2}], MAX_REPLY_CHARS, "16,777,216 characters"),
        (lambda n: {"say": "a ", "repeat": n}, MAX_CHUNKS, "1,000,000 words or chunks"),
        (lambda n: {"think": "a b", "repeat": n - 1}, MAX_CHUNKS, "1,000,000 words or chunks"),
        (lambda n: {"say": [""], "repeat": n}, MAX_CHUNKS, "1,000,000 words or chunks"),
        (lambda n: {"fake": {"words": n}}, MAX_FAKED_WORDS, "from 1 to 1,000,000"),
    ],
)
def test_reply_size_limits(make_reply, limit, expected_message):
    MockServer({"reply": make_reply(limit)})
    with pytest.raises(InvalidInput, match=expected_message):
        MockServer({"reply": make_reply(limit + 1)})


@pytest.mark.parametrize("name", ["s.yaml", "s.json"])
@pytest.mark.parametrize(
    ("make_value", "limit", "expected_message"),
    [
        (lambda n: "[" * (n - 1) + "]" * (n - 1), nodes.MAX_DEPTH, "nested more than 100"),
        (lambda n: "[" + ",".join(["[]"] * (n - 5)) + "]", 500, "more than 500 values"),
    ],
)
def test_yaml_and_json_have_same_limits(tmp_path, monkeypatch, name, make_value, limit, expected_message):
    monkeypatch.setattr(nodes, "MAX_NODES", 500)
    file = tmp_path / name
    file.write_text('{"reply": {"json": ' + make_value(limit) + "}}")
    load_scenario(file)
    file.write_text('{"reply": {"json": ' + make_value(limit + 1) + "}}")
    with pytest.raises(InvalidInput, match=expected_message):
        load_scenario(file)


@pytest.mark.parametrize("scenario", [{"reply": [{"sya": "a"}] * 2000}, {f"key{n}": 1 for n in range(2000)}])
def test_error_count_limit(scenario):
    with pytest.raises(InvalidInput) as raised:
        MockServer(scenario)
    assert len(raised.value.mistakes) == validators.MAX_ERRORS


def test_stop_sequence_limit(mock):
    assert send_completion_request(mock, scenario="hello", stop=["x"] * MAX_STOP_SEQUENCES).status == 200
    rejected = send_completion_request(mock, scenario="hello", stop=["x"] * (MAX_STOP_SEQUENCES + 1))
    assert rejected.error["type"] == "mock_error" and "1,000 stop sequences" in rejected.error["message"]


@pytest.mark.parametrize(
    ("depth", "status"), [(500, 200), (MAX_JSON_DEPTH, 200), (MAX_JSON_DEPTH + 1, 400), (100_000, 400)]
)
def test_request_nesting_limit(mock, depth, status):
    nested_lists = b"[" * (depth - 3) + b"]" * (depth - 3)
    body = b'{"model": "shannon-3", "input": "Hi", "tools": [{"parameters": %b}]}' % nested_lists
    response = send_request(mock.url, "POST", "/_s/hello/v1/responses", body, {"x-api-key": "k"})
    assert response.status == status
    assert call_control_api(mock, "GET", "requests").status == 200


def test_upload_count_limit(mock, monkeypatch):
    monkeypatch.setattr(registry, "MAX_UPLOADS", 2)
    statuses = [call_control_api(mock, "PUT", f"scenarios/{name}", b"reply: x").status for name in "abac"]
    assert statuses == [200, 200, 200, 400]


def test_evicted_response_is_a_mock_error(monkeypatch):
    monkeypatch.setattr(store, "MAX_STORED_BYTES", 15_000)
    with MockServer("hello") as mock:
        first, *_, last = (send_completion_request(mock, "responses", "a" * 10_000).json for _ in range(3))
        assert send_completion_request(mock, "responses", previous_response_id=last["id"]).status == 200
        assert (
            send_completion_request(mock, "responses", previous_response_id=first["id"]).error["type"]
            == "mock_error"
        )
        # An output that requests keep referencing is never evicted.
        for _ in range(50):
            assert (
                send_completion_request(mock, "responses", input=[{"id": first["output"][0]["id"]}]).status
                == 200
            )


def test_clock_offset_limit(mock):
    mock.clock.advance(100 * 365 * 86400)
    assert send_completion_request(mock, scenario="hello").status == 200
    with pytest.raises(InvalidInput, match="100 years"):
        mock.clock.advance(1)


def test_catastrophic_regex_times_out(mock, monkeypatch):
    monkeypatch.setattr(regex_matcher, "MAX_MATCH_SECONDS", 0.2)
    mock.use({"rules": [{"when": {"user": {"regex": "^(a|aa)+$"}}, "reply": "Yes"}], "reply": "No"})
    assert send_completion_request(mock, prompt="a" * 8).status == 200
    assert (
        "'^(a|aa)+$' took over"
        in send_completion_request(mock, prompt="a" * 80 + "b").json["error"]["message"]
    )


def test_request_header_size_limit(mock):
    assert send_completion_request(mock, headers={"x-long": "a" * 1_000_000}).status == 200
    with open_connection(mock.url) as connection:
        with suppress(ConnectionError):
            connection.sendall(b"GET / HTTP/1.1\r\nx-long: " + b"a" * 2**20)
        assert read_until(connection, b"larger than 1 MiB").startswith(b"HTTP/1.1 400")
