"""Holds, waits, injected faults and the journal's limit, through MockServer."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from shannon_mock import InvalidInput, JournalOverflowError, MockServer
from support.http import send_completion_request
from support.sdks import create_sdk_clients

HELD_REPLY = ["Half", {"hold": "middle"}, " done."]


@pytest.mark.parametrize(("steps", "expected"), [(None, "Half and done."), (" over.", "Half and over.")])
def test_hold_sends_and_releases_in_every_format(mock, steps, expected):
    mock.reply(HELD_REPLY)
    with ThreadPoolExecutor() as executor:
        for client in create_sdk_clients(mock):
            turn = executor.submit(client.send_message, "Hi")
            held = mock.wait_for_hold("middle", timeout=30)
            assert (held.name, held.request.prompt, held.request.outcome) == ("middle", "Hi", "open")
            held.send(" and")
            held.release(steps)
            assert turn.result().text == expected
    with pytest.raises(InvalidInput, match="no longer held"):
        held.send("late")


def test_awaitable_forms_leave_the_callers_loop_running(mock):
    async def hold_and_release():
        async with mock.async_openai() as client:
            task = asyncio.create_task(client.responses.create(model="shannon-3", input="Hi"))
            [record] = await mock.async_wait_for_requests(1, timeout=30)
            held = await mock.async_wait_for_hold("middle", timeout=30)
            assert held.request.id == record.id
            held.release()
            return (await task).output_text

    mock.reply(HELD_REPLY)
    assert asyncio.run(hold_and_release()) == "Half done."


def test_timeouts_name_what_was_expected(mock):
    with pytest.raises(TimeoutError, match=r"the hold 'middle' within 0\.01 s; held: none"):
        mock.wait_for_hold("middle", timeout=0.01)
    with pytest.raises(TimeoutError, match="2"):
        mock.wait_for_requests(2, timeout=0.01)


def test_injected_fault_hits_only_the_numbered_request(mock):
    mock.inject_fault("rate-limit", request=2)
    assert [send_completion_request(mock).status for _ in range(3)] == [200, 429, 200]
    with pytest.raises(InvalidInput, match="did you mean 'rate-limit'"):
        mock.inject_fault("rate-limt")


def test_reading_an_incomplete_journal_raises_unless_the_user_set_the_limit(monkeypatch):
    with MockServer(journal={"entries": 1}) as mock:
        send_completion_request(mock)
        send_completion_request(mock)
        assert (len(mock.requests), mock.dropped) == (1, 1)
    with MockServer(no_limits=True) as mock:
        monkeypatch.setattr(mock._state.journal, "_max_entries", 1)
        send_completion_request(mock)
        send_completion_request(mock)
        for read_journal in (lambda: mock.requests, mock.log):
            with pytest.raises(JournalOverflowError, match="journal"):
                read_journal()
