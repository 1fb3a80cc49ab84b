"""`--record`, with a second mock as the upstream."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from shannon_mock import MockServer
from shannon_mock.capture.session import SessionRecorder
from shannon_mock.core.exceptions import InvalidInput
from support.capture import list_replies, run_session
from support.http import send_completion_request
from support.sdks import SDK_CLIENTS

USER_RULE = "{when: {user: mine}, reply: Mine}"


@pytest.fixture
def upstream():
    with MockServer({"reply": {"echo": "user"}}, no_limits=True, any_model=True) as server:
        yield server


def request_text(server, prompt, **fields):
    response = send_completion_request(server, prompt=prompt, **fields)
    assert response.status == 200, response.body
    return response.json["choices"][0]["message"]["content"]


def test_reply_is_short_and_answers_the_same_request_at_once(upstream, tmp_path):
    path = tmp_path / "new" / "session.yaml"
    with run_session(path, upstream.url) as session:
        assert [request_text(session, "classify apple") for _ in range(2)] == ["classify apple"] * 2
    assert len(upstream.requests) == 1
    assert list_replies(path.read_text()) == ["classify apple"]
    assert len(path.read_text().splitlines()) <= 7


@pytest.mark.parametrize("api", SDK_CLIENTS)
def test_tool_loop_replays_without_upstream(upstream, tmp_path, api):
    def run_tool_loop(server):
        client = SDK_CLIENTS[api](server, "stream helper")
        return [client.send_message("Weather?"), client.send_tool_results("21")]

    upstream.use("tool-call")
    path = tmp_path / "session.yaml"
    with run_session(path, upstream.url) as session:
        live_results = run_tool_loop(session)
    with MockServer(path) as server:
        assert run_tool_loop(server) == live_results


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("s.yaml", f"# Top\nrules:\n  - {USER_RULE} # Beside\n  # Below\n\n# About pace\npace: 9000\n"),
        ("s.yaml", f"---\r\nabout: Año 😀\r\nrules:\r\n- {USER_RULE}\r\n...\r\n"),
        ("s.yaml", f"\ufeffrules: [{USER_RULE}, ]  # Flow"),
        ("s.yaml", f"vars: {{x: {{from: user}}}}\nrules:\n    - {USER_RULE}"),
        ("s.yaml", "about: Empty\nrules: [] # None yet\n"),
        ("s.yaml", "# Only a comment"),
        ("s.yml", "about: No rules"),
        (
            "s.json",
            '{\n\t"about": "\\ud83d\\ude00",\n\t"rules": [{"when": {"user": "mine"}, "reply": "Mine"}]\n}',
        ),
        ("s.json", "{}"),
        ("s.json", ""),
    ],
)
def test_existing_content_is_preserved(upstream, tmp_path, name, text):
    path = tmp_path / name
    path.write_bytes(text.encode())
    prompts = ["One ${x} 😀\u2028", "Two\nlines\n"]
    for prompt in prompts:
        with run_session(path, upstream.url) as session:
            request_text(session, prompt, model="other-1")
    remaining_characters = iter(path.read_bytes().decode())
    assert all(char in remaining_characters for char in text.replace(" [] #", " #"))
    with MockServer(path) as server:
        assert [request_text(server, prompt, model="other-1") for prompt in prompts] == prompts
        assert "mine" not in text or request_text(server, "mine") == "Mine"


def test_concurrent_recorders_lose_no_reply(upstream, tmp_path):
    def record_prompts(worker_index):
        with run_session(path, upstream.url) as session:
            return [request_text(session, f"Worker {worker_index} prompt {index}") for index in range(20)]

    path = tmp_path / "session.yaml"
    with ThreadPoolExecutor() as executor:
        replies = [reply for replies in executor.map(record_prompts, range(3)) for reply in replies]
    assert sorted(list_replies(path.read_text())) == sorted(replies)
    assert list(tmp_path.iterdir()) == [path]


def test_follow_up_replays_if_another_recorder_saved_its_opening_first(upstream, tmp_path):
    def reply_after_other_recorder(conversation):
        with run_session(path, upstream.url) as fast_session:
            request_text(fast_session, "Hi")
        return "Second"

    def send_follow_up(server, opening_reply):
        roles_and_texts = [("user", "Hi"), ("assistant", opening_reply), ("user", "Go on")]
        return request_text(server, [{"role": role, "content": text} for role, text in roles_and_texts])

    path = tmp_path / "session.yaml"
    upstream.use({"sequence": [reply_after_other_recorder, "First", "Follow-up"]})
    with run_session(path, upstream.url) as slow_session:
        send_follow_up(slow_session, request_text(slow_session, "Hi"))
    with MockServer(path) as server:
        assert send_follow_up(server, request_text(server, "Hi")) == "Follow-up"


def test_reply_cut_at_its_budget_does_not_answer_a_larger_budget(upstream, tmp_path):
    prompt = "One two three four five six"
    with run_session(tmp_path / "session.yaml", upstream.url) as session:
        assert request_text(session, prompt, max_tokens=2) != prompt
        assert request_text(session, prompt) == prompt


def test_masking_is_reported_and_commented(upstream, tmp_path):
    path = tmp_path / "session.yaml"
    with run_session(path, upstream.url) as session:
        request_text(session, "password hunter2")
    assert session.warnings == [f"{path}: masked a password (7 characters)"]
    assert "# masked a password (7 characters)" in path.read_text()
    assert "hunter2" not in path.read_text()


def test_file_that_becomes_invalid_is_untouched_and_no_reply_is_lost(upstream, tmp_path):
    path = tmp_path / "session.yaml"
    with run_session(path, upstream.url) as session:
        path.write_text("rules: [")
        request_text(session, "Kept")
    [rescue_path] = tmp_path.glob(".session-unsaved-*.yaml")
    assert (path.read_text(), list_replies(rescue_path.read_text())) == ("rules: [", ["Kept"])
    assert str(rescue_path) in session.warnings[-1]


def test_invalid_file_is_refused_at_start(upstream, tmp_path):
    path = tmp_path / "session.yaml"
    path.write_text("rulez: []")
    with pytest.raises(InvalidInput, match=r"session\.yaml:1"), run_session(path, upstream.url):
        pass


def test_restarted_recorder_parses_only_a_changed_file(upstream, tmp_path):
    path = tmp_path / "session.yaml"
    with MockServer(upstream=upstream.url) as mock:
        state = mock._state
        with closing(SessionRecorder(state, path, pytest.fail)) as recorder:
            request_text(mock, "apple")
            first_recording = state.recording
            recorder.close()
            recorder.start()
            assert state.recording is first_recording
            request_text(mock, "car")
            recorder.close()
            path.write_text(path.read_text().replace("reply: apple", "reply: edited"))
            recorder.start()
            assert [request_text(mock, prompt) for prompt in ("apple", "car")] == ["edited", "car"]
    assert len(upstream.requests) == 2


def test_forwarded_request_does_not_search_for_the_closest_rule(upstream, tmp_path, monkeypatch):
    monkeypatch.delattr("shannon_mock.scenario.selection._compute_distance")
    with run_session(tmp_path / "session.yaml", upstream.url) as session:
        assert [request_text(session, prompt) for prompt in ("apple", "car")] == ["apple", "car"]
