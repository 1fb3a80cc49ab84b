"""What the inspector reads about scenarios."""

from support.cli import start_server_process
from support.http import call_control_api, send_completion_request, wait_until


def test_load_errors_and_a_missing_default_are_listed(tmp_path):
    path = tmp_path / "greet.yaml"
    path.write_text("reply: {say: Hi}")
    with start_server_process(tmp_path) as server:
        call_control_api(server, "PUT", "default", {"scenario": "greet"})
        path.write_text("reply: {sya: Hi}")
        [error] = wait_until(lambda: call_control_api(server, "GET", "scenarios").json["errors"])
        assert error.startswith(f"{path}:1: unknown key 'sya'")
        detail = call_control_api(server, "GET", "scenarios/greet").json
        assert (detail["errors"], detail["text"]) == ([error], "reply: {sya: Hi}")
        assert send_completion_request(server).json["choices"][0]["message"]["content"] == "Hi"

        path.unlink()
        wait_until(lambda: b"'greet' no longer exists" in call_control_api(server, "GET", "scenarios").body)
        assert send_completion_request(server).error["type"] == "mock_error"


def test_builtin_has_text_and_played_entries_by_account(mock):
    send_completion_request(mock, key="k", scenario="flaky")
    detail = call_control_api(mock, "GET", "scenarios/flaky").json
    assert "attempts:" in detail["text"]
    assert [entry["played"] for entry in detail["entries"]][:2] == [True, False]
    assert not call_control_api(mock, "GET", "scenarios/flaky?account=other").json["entries"][0]["played"]


def test_source_of_an_account_scenario_is_never_opened(mock, tmp_path):
    path = tmp_path / "private.yaml"
    path.write_text("private")
    call_control_api(mock, "PUT", f"accounts/k/scenario?source={path}", {"reply": "Hi"})
    assert call_control_api(mock, "GET", "scenarios/private?account=k").json["text"] is None
