"""`record`, with the mock or a stub provider as the upstream."""

import gzip
import os
import signal
import socket
import threading
import time

import pytest
from openai import OpenAI

from shannon_mock import MockServer
from shannon_mock.recording.writer import ScenarioWriter
from support.capture import (
    invoke_cli,
    list_replies,
    normalize_events,
    normalize_response,
    parse_scenario_yaml,
    replay_scenario,
    run_recorder,
    start_recorder,
    upload_scenario,
)
from support.cli import ROOT
from support.http import (
    APIS,
    PATHS,
    build_request_body,
    read_raw_response,
    read_until,
    send_completion_request,
    send_raw_request,
    send_request,
)
from support.other_provider import (
    PROVIDER_KEY,
    StubResponse,
    build_chat_text_stream,
    build_chat_tool_call_stream,
    build_json_response,
    build_messages_stream,
    build_responses_stream,
    start_stub_provider,
)
from support.sdks import SDK_CLIENTS, create_sdk_clients

EXCLUDED_SCENARIOS = {"interactive", "auto", "demo", "slow", "queued"}
#: The client disconnects from each of these streams once it has read the marker.
NON_TERMINATING_SCENARIOS = {
    "stall": b" about",
    "silence-after-reasoning": b"Hmm",
    "healthy-stream-for-minutes": b" it.",
}
BUILTIN_SCENARIOS = sorted(
    {path.stem for path in (ROOT / "scenarios").rglob("*.yaml")}
    - EXCLUDED_SCENARIOS
    - NON_TERMINATING_SCENARIOS.keys()
)


@pytest.fixture(scope="module")
def mock_upstream():
    with MockServer(no_limits=True, fast_retries=False) as upstream:
        yield upstream


@pytest.fixture
def mock_recorder(mock_upstream, tmp_path):
    with run_recorder(mock_upstream.url, tmp_path) as recorder:
        recorder.upstream = mock_upstream
        yield recorder


@pytest.fixture(scope="module")
def _shared_stub_upstream():
    responses = []
    with start_stub_provider(lambda request: responses.pop(0)) as upstream:
        upstream.responses = responses
        yield upstream


@pytest.fixture
def stub_recorder(_shared_stub_upstream, tmp_path):
    upstream = _shared_stub_upstream
    upstream.responses.clear()
    with run_recorder(upstream.url + "/gateway/v1?region=eu", tmp_path) as recorder:
        recorder.upstream, recorder.responses = upstream, upstream.responses
        yield recorder


@pytest.fixture
def replay_server():
    with MockServer(fast_retries=False) as server:
        yield server


@pytest.mark.parametrize("name", BUILTIN_SCENARIOS)
def test_builtin_scenario_round_trips(mock_recorder, replay_server, name):
    for api in ["chat"] if name == "keep-alive-comments" else APIS:
        for stream in (True, False):
            fields = {"stream": stream, "prompt": f"{name} {api} {stream}"}
            proxied = read_raw_response(mock_recorder, api, scenario=name, **fields)
            text = mock_recorder.read_scenario()
            assert normalize_response(
                replay_scenario(replay_server, text, api, **fields)
            ) == normalize_response(proxied), text
            assert len(text.rpartition("- when:")[2].splitlines()) <= 16, text


@pytest.mark.parametrize("name", NON_TERMINATING_SCENARIOS)
def test_client_disconnect_is_recorded_as_infinite_wait(mock_recorder, replay_server, name):
    with send_raw_request(mock_recorder, scenario=name, stream=True, prompt=name) as connection:
        read_until(connection, NON_TERMINATING_SCENARIOS[name])
    text = mock_recorder.read_scenario()
    assert list_replies(text)[0][-1] == {"wait": "forever"}
    assert ("rate" in parse_scenario_yaml(text).get("pace", {})) == (name == "healthy-stream-for-minutes")
    upload_scenario(replay_server, text)
    with send_raw_request(replay_server, stream=True, prompt=name) as connection:
        assert b"[DONE]" not in read_until(connection, NON_TERMINATING_SCENARIOS[name])


def test_proxy_relays_upstream_faults_unchanged(mock_recorder):
    for name in ("dropped-connection", "closed-before-last-chunk", "html-error-page", "crlf-and-no-space"):
        fields = {"scenario": name, "stream": True, "prompt": f"direct {name}"}
        direct = read_raw_response(mock_recorder.upstream, **fields)
        assert normalize_response(read_raw_response(mock_recorder, **fields)) == normalize_response(direct)
        mock_recorder.read_scenario()


def test_tool_loop_recorded_as_chat_replays_in_every_format_and_mode(mock_recorder, replay_server):
    options = {"base_url": f"{mock_recorder.url}/_s/tool-call/v1"}
    client = SDK_CLIENTS["chat"](replay_server, "stream helper", **options)
    live_results = [client.send_message("My private question"), client.send_tool_results("My private result")]
    text = mock_recorder.read_scenario(request_count=2)
    assert list_replies(text) == [
        {"call": "get_weather", "args": {"city": "Madrid"}},
        "It is 21 °C and sunny in Madrid.",
    ]
    assert "private" not in text
    upload_scenario(replay_server, text)
    for client in create_sdk_clients(replay_server):
        assert [
            client.send_message("My private question"),
            client.send_tool_results("My private result"),
        ] == live_results


def test_retries_are_recorded_as_attempts(mock_recorder):
    statuses = [
        send_completion_request(mock_recorder, prompt="Retried", scenario="flaky").status for _ in range(3)
    ]
    assert statuses == [503, 500, 200]
    [rule] = parse_scenario_yaml(mock_recorder.read_scenario(request_count=3))["rules"]
    assert rule["attempts"] == [
        {"error": "overloaded"},
        {"error": "server_error"},
        "It worked on the third attempt.",
    ]


def test_unrecorded_request_is_mock_error_that_shows_nearest_request(mock_recorder, replay_server):
    for prompt in ("classify apple", "translate the dog"):
        send_completion_request(mock_recorder, prompt=prompt, scenario="hello")
    upload_scenario(replay_server, mock_recorder.read_scenario(request_count=2))
    error = send_completion_request(replay_server, prompt="translate the cat").error
    assert error["type"] == "mock_error"
    assert "translate the dog" in error["message"]


@pytest.mark.parametrize("reference", ["previous_response_id", "item_reference"])
def test_chained_responses_replay_with_new_ids(mock_recorder, replay_server, reference):
    def run_conversation(server, opening, scenarios):
        first = send_completion_request(server, "responses", opening, scenario=scenarios[0]).json
        fields = {"prompt": "More", "previous_response_id": first["id"]}
        if reference == "item_reference":
            items = [{"type": "item_reference", "id": item["id"]} for item in first["output"]]
            fields = {
                "prompt": [{"role": "user", "content": opening}, *items, {"role": "user", "content": "More"}]
            }
        second = send_completion_request(server, "responses", scenario=scenarios[1], **fields).json
        return second["output"][-1]["content"][0]["text"]

    cats = run_conversation(mock_recorder, "Cats", ["thinking", "hello"])
    dogs = run_conversation(mock_recorder, "Dogs", ["thinking", "thinking"])
    upload_scenario(replay_server, mock_recorder.read_scenario(request_count=4))
    assert cats != dogs
    assert [run_conversation(replay_server, opening, [None, None]) for opening in ("Dogs", "Cats")] == [
        dogs,
        cats,
    ]


@pytest.mark.parametrize(
    ("api", "stub_response"),
    [
        ("chat", build_chat_text_stream("It", " is", " 2", "1", " °C")),
        ("chat", build_chat_tool_call_stream("get_weather", '{"', "city", '":"', "Oslo", '"}')),
        ("messages", build_messages_stream("One", " moment.")),
        ("responses", build_responses_stream("It", " is", " 21")),
        ("chat", StubResponse(build_chat_text_stream("Cut", " short").chunks[:2], is_complete=False)),
    ],
)
def test_third_party_stream_round_trips(stub_recorder, replay_server, api, stub_response):
    stub_recorder.responses.append(stub_response)
    fields = {"model": "other-1", "stream": True, "prompt": str(id(stub_response))}
    proxied = read_raw_response(stub_recorder, api, **fields)
    text = stub_recorder.read_scenario()
    assert proxied.body == stub_response.body
    assert parse_scenario_yaml(text)["any_model"] is True
    assert len(text.splitlines()) < 45, text
    assert normalize_response(replay_scenario(replay_server, text, api, **fields)) == normalize_response(
        proxied
    ), text


def test_proxy_forwards_path_query_and_api_key(stub_recorder):
    stub_recorder.responses.append(build_json_response({"data": []}))
    assert send_request(
        stub_recorder.url, "GET", "/v1/models?limit=1", headers={"x-api-key": PROVIDER_KEY}
    ).json == {"data": []}
    request = stub_recorder.upstream.requests[-1]
    assert (request.path, request.headers["x-api-key"]) == (
        "/gateway/v1/models?region=eu&limit=1",
        PROVIDER_KEY,
    )


def test_proxy_streams_without_buffering_and_records_delays(stub_recorder):
    first_chunk_received, stub_response = threading.Event(), build_chat_text_stream("Before", " after")
    stub_response.chunks.insert(1, lambda: first_chunk_received.wait(30) and time.sleep(0.3))
    stub_recorder.responses.append(stub_response)
    with OpenAI(base_url=stub_recorder.url + "/v1", api_key=PROVIDER_KEY) as client:
        stream = client.chat.completions.create(**build_request_body("chat", "Pause"), stream=True)
        assert next(stream).choices[0].delta.role == "assistant"
        first_chunk_received.set()
        assert len(list(stream)) == 4
    steps = list_replies(stub_recorder.read_scenario())[0]
    assert [next(iter(step)) for step in steps[:3]] == ["say", "wait", "say"]


def test_fixed_size_chunking_is_replayed(stub_recorder, replay_server):
    body = build_chat_text_stream("Pieces").body
    stub_recorder.responses.append(
        StubResponse([body[start : start + 200] for start in range(0, len(body), 200)])
    )
    send_completion_request(stub_recorder, prompt="Pieces", stream=True)
    replayed = replay_scenario(
        replay_server, stub_recorder.read_scenario(), "chat", prompt="Pieces", stream=True
    )
    assert {len(chunk) for chunk in replayed.chunks[:-1]} == {200}


def test_gzip_response_is_relayed_unchanged_and_recorded(stub_recorder, replay_server):
    stub_response = build_chat_text_stream("Small")
    compressed = gzip.compress(stub_response.body)
    stub_recorder.responses.append(
        StubResponse([compressed], headers={**stub_response.headers, "content-encoding": "gzip"})
    )
    assert (
        send_completion_request(
            stub_recorder, prompt="Packed", stream=True, headers={"accept-encoding": "br, gzip"}
        ).body
        == compressed
    )
    replayed = replay_scenario(
        replay_server, stub_recorder.read_scenario(), "chat", prompt="Packed", stream=True
    )
    assert normalize_events(replayed.body) == normalize_events(stub_response.body)


def test_secrets_echoed_by_upstream_are_redacted(stub_recorder):
    secrets = [
        PROVIDER_KEY,
        "inQuery123456",
        "inCookie12345",
        "inBody1234567890ab",
        "setCookie1234",
        "azureKey12345",
    ]
    error = {"error": {"type": "auth", "message": "Rejected: " + " ".join(secrets)}}
    stub_recorder.responses.append(
        build_json_response(
            error, 401, **{"set-cookie": f"id={secrets[4]}; Path=/", "retry-after": PROVIDER_KEY}
        )
    )
    headers = {
        "authorization": f"Bearer {PROVIDER_KEY}",
        "cookie": f"a=b; s={secrets[2]}",
        "api-key": secrets[5],
    }
    body = build_request_body("chat", "Confidential prompt", api_key=secrets[3])
    assert (
        send_request(stub_recorder.url, "POST", f"{PATHS['chat']}?key={secrets[1]}", body, headers).json
        == error
    )
    text = stub_recorder.read_scenario()
    assert "Rejected: ***" in text
    assert [secret for secret in [*secrets, "Confidential"] if secret in text] == []


def test_oversized_response_is_relayed_but_not_recorded(stub_recorder):
    stub_recorder.responses.append(StubResponse([b"x" * (32 * 1024 * 1024 + 1)]))
    assert len(send_completion_request(stub_recorder).body) == 32 * 1024 * 1024 + 1
    assert stub_recorder.read_next_line() == "200 chat  not recorded: the reply is larger than 32 MiB"


def test_unreachable_upstream_returns_502_and_writes_no_file(tmp_path):
    with socket.socket() as unlistened_socket:
        unlistened_socket.bind(("127.0.0.1", 0))
        origin = f"http://127.0.0.1:{unlistened_socket.getsockname()[1]}"
        with start_recorder(f"{origin}/v1?key={PROVIDER_KEY}", tmp_path) as recorder:
            response, line = send_completion_request(recorder, "messages"), recorder.read_next_line()
    assert (response.status, response.json["type"]) == (502, "error")
    assert response.error["message"] == line.strip()
    assert line.startswith(f"cannot reach {origin}: ")
    assert PROVIDER_KEY not in recorder.banner + line
    assert list(tmp_path.iterdir()) == []


def test_earlier_and_edited_files_are_not_overwritten(mock, tmp_path):
    (tmp_path / "recording-1.yaml").write_text("reply: Mine")
    mock.use({"sequence": ["One", "Two"]})
    with run_recorder(mock.url, tmp_path) as recorder:
        send_completion_request(recorder, prompt="First")
        recorder.read_scenario()
        (tmp_path / "recording-2.yaml").write_text("reply: Edited")
        send_completion_request(recorder, prompt="Second")
    *user_texts, text = [path.read_text("utf-8") for path in sorted(tmp_path.iterdir())]
    assert (user_texts, list_replies(text)) == (["reply: Mine", "reply: Edited"], ["One", "Two"])


@pytest.mark.parametrize("stop_signal", [signal.SIGINT, signal.SIGHUP])
def test_signal_saves_every_complete_reply_although_stdout_is_closed(mock, tmp_path, stop_signal):
    replies = [f"Reply {index}" for index in range(20)]
    mock.use({"sequence": [*replies, [{"say": "Half"}, {"wait": "forever"}]]})
    with start_recorder(mock.url, tmp_path, stop_signal=stop_signal) as recorder:
        recorder.process.stdout.close()
        for reply in replies:
            send_completion_request(recorder, prompt=reply)
        connection = send_raw_request(recorder, stream=True)
        read_until(connection, b"Half")
    connection.close()
    [path] = tmp_path.iterdir()
    assert list_replies(path.read_text("utf-8")) == replies


def test_failed_write_preserves_previous_file_and_removes_temporary_file(tmp_path, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError(28, os.strerror(28))

    writer = ScenarioWriter(tmp_path)
    writer.save_scenario("reply: One")
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError):
        writer.save_scenario("reply: Two")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["reply: One"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "Missing option '--upstream'"),
        (["--upstream", "llm.example"], "must look like https://HOST"),
        (["--upstream", f"http://me:{PROVIDER_KEY}@127.0.0.1"], "cannot hold a login"),
        (["--upstream", "http://127.0.0.1", "--out", __file__], "cannot write scenarios there"),
    ],
)
def test_invalid_option_prints_one_line_error(tmp_path, options, message):
    result = invoke_cli("record", "--out", tmp_path, *options)
    assert (result.exit_code > 0, result.stderr.count("\n")) == (True, 1)
    assert message in result.stderr
    assert PROVIDER_KEY not in result.stderr
