"""What the journal keeps, and how it reports a loss."""

from shannon_mock import MockServer
from shannon_mock.journal import store
from support.http import call_control_api, send_completion_request


def test_default_journal_keeps_large_requests_whole():
    with MockServer("hello") as mock:
        for _ in range(100):
            send_completion_request(mock, prompt="x" * 200_000)
        image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 7_000_000}}
        send_completion_request(mock, prompt=[{"role": "user", "content": [image]}])
        records = mock.requests
    assert len(records) == 101 and records[-1].request["messages"][0]["content"] == [image]


def test_account_that_fills_the_journal_loses_only_its_own_entries(monkeypatch):
    monkeypatch.setattr(store, "DEFAULT_MAX_ENTRIES", 9)
    with MockServer("hello") as mock:
        send_completion_request(mock, key="large", scenario="unknown")
        for key in ["small", *["large"] * 12, "small"]:
            send_completion_request(mock, key=key)
        listing = call_control_api(mock, "GET", "requests?account=small").json
        assert (len(listing["requests"]), listing["dropped"]) == (2, 0)
        for path in ("requests", "requests?account=large"):
            response = call_control_api(mock, "GET", path)
            assert response.status == 409
            assert "6 requests were evicted at the default limit of 9 entries" in response.error["message"]
        assert call_control_api(mock, "GET", "requests?account=large&limit=1").json["dropped"] == 6
        assert len(call_control_api(mock, "GET", "report?account=large").json["mock_errors"]) == 1
        call_control_api(mock, "POST", "reset?account=large")
        assert call_control_api(mock, "GET", "requests").json["dropped"] == 0


def test_oldest_entries_are_evicted_if_no_account_is_large():
    with MockServer("hello", journal={"entries": 6}) as mock:
        for key in "abcdefgg":
            send_completion_request(mock, key=key, prompt=key)
        assert "".join(record.prompt for record in mock.requests) == "cdefgg"


def test_loss_at_the_limit_that_the_user_did_not_set_is_reported(monkeypatch):
    monkeypatch.setattr(store, "DEFAULT_MAX_MEBIBYTES", 1)
    with MockServer("hello", journal={"entries": 100}) as mock:
        send_completion_request(mock, prompt="x" * 300_000)
        assert "an entry was truncated" in call_control_api(mock, "GET", "requests").error["message"]
