"""Counters, and the entries that have not played."""

from shannon_mock.scenario import progress
from support.http import send_completion_request

SCENARIO = """\
rules:
  - when: {user: never}
    sequence: [a, b]
  - when: {user: retry}
    attempts:
      - error: overloaded
      - ${text}
  - when: {user: agent}
    turns:
      - reply: One.
      - reply: Two.
turns:
  - reply: First.
  - reply: Second.
vars: {text: {from: user}}
"""


def test_unplayed_lists_turns_and_entries_of_matched_rules(mock, tmp_path):
    path = tmp_path / "script.yaml"
    path.write_text(SCENARIO)
    mock.use(path)
    assert mock.unplayed == [f"{path}:13", f"{path}:14"]
    for prompt, expected_lines in [("Hi", [14]), ("retry", [7, 14]), ("retry", [14]), ("agent", [11, 14])]:
        send_completion_request(mock, prompt=prompt)
        assert mock.unplayed == [f"{path}:{line}" for line in expected_lines]


def test_counter_limit_refuses_and_keeps_every_counter(mock, monkeypatch):
    monkeypatch.setattr(progress, "MAX_COUNTERS", 2)
    mock.use({"attempts": ["one", "two", "three"]})
    for prompt, key in [("a", None), ("b", None), ("c", None), ("c", "sk-other"), ("a", None)]:
        send_completion_request(mock, prompt=prompt, key=key)
    requests = mock.requests
    assert "up to 2 counters" in requests.pop(2).error.message
    assert [request.reply.text for request in requests] == ["one", "one", "one", "two"]


def test_reply_broken_by_injected_fault_plays_again(mock):
    mock.use(
        {"sequence": ["one two", "three four"], "inject": {"fault": "overloaded", "request": 2, "times": 2}}
    )
    statuses = [send_completion_request(mock).status for _ in range(4)]
    assert statuses == [200, 503, 503, 200]
    assert mock.requests[-1].reply.text == "three four"
