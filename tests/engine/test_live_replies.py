"""Held replies: the stream, the limits, the faults and the settlement."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from shannon_mock import InvalidInput, MockServer
from shannon_mock.engine.simulator import RequestSimulator
from shannon_mock.parsing.nodes import convert_to_node
from shannon_mock.scenario.schema.document import parse_scenario
from support.http import (
    APIS,
    call_control_api,
    read_until,
    send_completion_request,
    send_raw_request,
    wait_until,
)
from support.sdks import MODES, SDK_CLIENTS, SDK_ERRORS

HELD_REPLY = ["Half", {"hold": "middle"}, " done."]
STREAM_END = b"0\r\n\r\n"


@pytest.fixture
def executor(mock):
    with ThreadPoolExecutor() as thread_pool:
        yield thread_pool
        mock.reset()  # Ends a request that a failed test left held.


def get_final_record(mock):
    return wait_until(lambda: mock.requests[-1].outcome != "open" and mock.requests[-1])


def assert_settled(mock):
    account = mock.account()
    assert (account.running, account.queued, account.reserved) == (0, 0, 0)
    assert account.spent == pytest.approx(sum(record.cost for record in mock.requests))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("api", APIS)
def test_held_reply_equals_the_scripted_reply(mock, executor, api, mode):
    call = {"call": "get_weather", "args": {"city": "Oslo"}}
    mock.reply([{"think": "Let me see."}, "Half and done.", call])
    expected = SDK_CLIENTS[api](mock, mode).send_message("Hi")

    mock.reply([{"think": "Let me"}, {"hold": "first"}, "Half", {"hold": "second"}, " done.", call])
    future = executor.submit(SDK_CLIENTS[api](mock, mode).send_message, "Hi")
    first_hold = mock.wait_for_hold("first")
    first_hold.send({"think": " see."})
    first_hold.release()
    second_hold = mock.wait_for_hold("second")
    assert second_hold.request.outcome == "open" and not future.done()
    second_hold.send(" and")
    second_hold.release()
    assert future.result() == expected
    assert mock.requests[-1].source == "held"
    assert_settled(mock)


def test_output_reaches_the_client_while_the_reply_is_held(mock):
    mock.reply(HELD_REPLY)
    with send_raw_request(mock, stream=True) as connection:
        read_until(connection, b'"Half"')
        held = mock.wait_for_hold("middle")
        held.send(" sent")
        read_until(connection, b'" sent"')
        held.release(" replaced")
        assert b"done" not in read_until(connection, b"[DONE]")
    assert mock.requests[0].reply.text == "Half sent replaced"
    with pytest.raises(InvalidInput, match="no longer held"):
        held.send("late")


@pytest.mark.parametrize("api", APIS)
def test_error_is_an_http_error_only_before_the_first_output(mock, executor, api):
    for steps, expected_status in [([{"wait": 0.001}, {"hold": "middle"}], 503), (HELD_REPLY, 200)]:
        mock.reply(steps)
        future = executor.submit(send_completion_request, mock, api, stream=True)
        mock.wait_for_hold("middle").release({"error": "overloaded"})
        assert future.result().status == expected_status and b"Overloaded" in future.result().body
        assert mock.requests[-1].outcome == "error"


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("fields", "expected_text", "expected_finish"),
    [
        ({"max_tokens": 2}, "Half E N", "length"),
        ({"stop": [" E ND"]}, "Half", "stop"),
        ({"stop": [" E NX", "."]}, "Half E ND done", "stop"),
        ({"stop": [".!"]}, "Half E ND done.", "stop"),
    ],
)
def test_limits_apply_to_the_whole_reply(mock, executor, stream, fields, expected_text, expected_finish):
    mock.reply(["Half", {"hold": "a"}, " E", {"hold": "b"}, " N", {"hold": "c"}, "D done."])
    future = executor.submit(send_completion_request, mock, stream=stream, **fields)
    for name in "abc":
        mock.wait_for_hold(name).release()
    response = future.result()
    if stream:
        text = "".join(event["choices"][0]["delta"].get("content", "") for event in response.events)
    else:
        text = response.json["choices"][0]["message"]["content"]
    record = mock.requests[0]
    assert (text, record.reply.text, record.reply.finish) == (expected_text, expected_text, expected_finish)


@pytest.mark.parametrize(
    ("fields", "cause"), [({"max_tokens": 2}, "budget"), ({"stop": ["words"]}, "stop sequence")]
)
def test_note_names_the_steps_that_a_limit_removed(mock, fields, cause):
    mock.reply(["Too many words", {"hold": "middle"}, {"call": "lookup"}, {"error": "overloaded"}])
    assert send_completion_request(mock, **fields).status == 200
    [note] = [note for note in mock.requests[0].notes if "did not play" in note]
    assert "hold 'middle', call 'lookup', error overloaded" in note and cause in note


def test_finish_step_lifts_the_budget_for_the_whole_reply(mock, executor):
    mock.reply(["Over the budget", {"hold": "middle"}, " again", {"finish": "stop"}])
    future = executor.submit(send_completion_request, mock, max_tokens=1)
    mock.wait_for_hold("middle").release()
    assert b"Over the budget again" in future.result().body


@pytest.mark.parametrize("stream", [False, True])
def test_disconnect_ends_the_hold_and_settles_once(mock, stream):
    mock.reply(HELD_REPLY)
    with send_raw_request(mock, stream=stream):
        held = mock.wait_for_hold("middle")
    record = get_final_record(mock)
    assert (record.outcome, record.usage.output) == ("abandoned", int(stream))
    assert_settled(mock)
    with pytest.raises(InvalidInput, match="no longer held"):
        held.release()


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    "scenario",
    [
        {"reply": HELD_REPLY},
        {"reply": ["Half", {"wait": "forever"}]},
        {"reply": {"say": "word ", "repeat": 1000}, "pace": {"rate": 50}},
    ],
    ids=["held", "stalled", "paced"],
)
def test_reset_ends_running_and_queued_requests(mock, api, scenario):
    mock.use(scenario)
    mock.account(parallel=1)
    outcomes = []
    mock._state.listeners.append(lambda entry: outcomes.append(entry.outcome))
    with send_raw_request(mock, api, stream=True) as running:
        read_until(running, b"data:")
        with send_raw_request(mock, api, stream=True) as queued:
            wait_until(lambda: mock.account().queued)
            mock.reset()
            assert b"the account was reset" in read_until(running, STREAM_END)
            assert b"x-should-retry: false" in read_until(queued, b"the account was reset")
    assert outcomes == ["reset", "reset"]
    assert (mock.requests, mock.mistakes, mock._state.open_requests) == ([], [], {})
    assert_settled(mock)


def test_release_all_also_skips_later_holds(mock, executor):
    mock.reply([*HELD_REPLY, {"hold": "later"}, " Really."])
    future = executor.submit(send_completion_request, mock)
    mock.wait_for_hold("middle")
    assert call_control_api(mock, "POST", "holds/release").status == 200
    assert b"Half done. Really." in future.result().body
    assert_settled(mock)


def test_queue_time_is_recorded(mock, executor):
    mock.use({"sequence": [{"hold": "first"}, "Second."]})
    mock.account(parallel=1)
    futures = [executor.submit(send_completion_request, mock) for _ in range(2)]
    wait_until(lambda: mock.account().queued)
    mock.wait_for_hold("first").release("First.")
    assert [future.result().status for future in futures] == [200, 200]
    first, second = sorted(mock._state.journal.get_entries(), key=lambda entry: entry.billing.queue_seconds)
    assert first.billing.queue_seconds == 0 < second.billing.queue_seconds <= second.duration_seconds


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("mode", MODES[:2])
def test_release_with_a_fault_keeps_the_reply_for_the_retry(mock, executor, api, mode):
    mock.use({"sequence": [HELD_REPLY, "Second."]})
    client_class = SDK_CLIENTS[api]
    future = executor.submit(client_class(mock, mode).send_message, "Hi")
    held = mock.wait_for_hold("middle")
    with pytest.raises(InvalidInput, match="'overloaded'"):
        held.release(fault="overloded")
    held.release(fault="overloaded")
    with pytest.raises(SDK_ERRORS, match="Overloaded"):
        future.result()
    assert len(mock.unplayed) == 2

    future = executor.submit(client_class(mock, mode).send_message, "Hi")
    mock.wait_for_hold("middle").release(fault="split-utf8")
    assert future.result().text == "Half done."
    assert [record.fault for record in mock.requests] == ["overloaded", "split-utf8"]
    assert len(mock.unplayed) == 1


def test_fault_that_changes_only_the_delivery_leaves_the_stream_live(mock):
    mock.use({"reply": HELD_REPLY, "inject": {"fault": "cr"}})
    with send_raw_request(mock, stream=True) as connection:
        read_until(connection, b'"Half"')
        mock.wait_for_hold("middle").release()
        read_until(connection, b"[DONE]\r\r")


def test_response_cannot_be_replaced_after_the_stream_has_started(mock, executor):
    mock.reply(HELD_REPLY)
    future = executor.submit(send_completion_request, mock, stream=True)
    mock.wait_for_hold("middle").release(fault="html-error-page")
    assert "the stream has started" in future.result().events[-1]["error"]["message"]
    assert (mock.requests[0].outcome, mock.requests[0].usage.output) == ("mock_error", 1)


def test_held_response_is_stored_for_previous_response_id(mock, executor):
    mock.reply(HELD_REPLY)
    future = executor.submit(send_completion_request, mock, "responses", stream=True)
    mock.wait_for_hold("middle").release()
    response_id = future.result().events[-1]["response"]["id"]
    mock.reply(lambda conversation: conversation.items[1].text)
    assert b"Half done." in send_completion_request(mock, "responses", previous_response_id=response_id).body


def test_listeners_get_a_typed_reply_before_its_fault(executor):
    with MockServer("interactive") as mock:
        typed_texts = []
        mock._state.live_reply_listeners.append(
            lambda _, output, headers: typed_texts.append(output.content[0].text)
        )
        future = executor.submit(send_completion_request, mock, stream=True)
        held = mock.wait_for_hold("interactive")
        held.send("Typed")
        held.release(" reply.", fault="overloaded")
        assert b"Overloaded" in future.result().body
        assert typed_texts == ["Typed reply."]


def test_simulator_skips_holds_and_does_not_forward():
    document = {"reply": [*HELD_REPLY, {"forward": {}}]}
    simulator = RequestSimulator(parse_scenario(convert_to_node(document, "test"), "held", "test"))
    for stream in (b"true", b"false"):
        entry = simulator.simulate_request(
            "responses", b'{"model":"shannon-3","input":"Hi","stream":%b}' % stream
        )
        assert entry.outcome == "complete"
        assert entry.response.content[0].text == "Half done.[the upstream's reply]"
