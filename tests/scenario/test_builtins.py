"""Every built-in scenario, in three formats and three modes, through the official SDKs."""

from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from support.cli import ROOT
from support.http import APIS, send_completion_request
from support.sdks import SDK_ERRORS, create_sdk_clients

EXPECTED_TEXTS = {
    "auto": "",
    "demo": "**",
    "hello": "Hello! This is a scripted reply",
    "thinking": "17 times 23 is 391.",
    "low-balance": "running low",
    "slow": "one word after another",
    "queued": "Thank you for waiting.",
    "flaky": "third attempt",
}
TOOL_LOOPS = {"tool-call": ["Madrid"], "parallel-tools": ["Madrid", "Oslo"]}
REJECTION_STATUSES = {"exhausted-balance": 429, "exhausted-balance-402": 402, "flood-limit": 429}
FAULT_MESSAGES = {"mid-stream-error": "Overloaded", "dropped-connection": None, "stall": None}


def assert_clients_agree(clients, run_turn):
    with ThreadPoolExecutor(len(clients)) as pool:
        first, *rest = pool.map(run_turn, clients)
    assert rest == [first] * 8
    return first


def test_every_builtin_scenario_has_a_test():
    names = {file.stem for file in (ROOT / "scenarios").glob("*.yaml")}
    assert names == {
        *EXPECTED_TEXTS,
        *TOOL_LOOPS,
        *REJECTION_STATUSES,
        *FAULT_MESSAGES,
        "auto-tools",
        "interactive",
    }


@pytest.mark.parametrize("name", EXPECTED_TEXTS)
def test_reply_is_identical_for_all_clients(mock, name):
    mock.use(name)
    result = assert_clients_agree(
        create_sdk_clients(mock, max_retries=2), lambda client: client.send_message("How do tides work?")
    )
    assert result.text and EXPECTED_TEXTS[name] in result.text
    assert bool(result.thinking) == (name in ("auto", "demo", "thinking"))
    assert not result.calls


@pytest.mark.parametrize("name", TOOL_LOOPS)
def test_tool_loop_is_identical_for_all_clients_and_repeatable(mock, name):
    mock.use(name)
    clients = create_sdk_clients(mock)
    for question in ("Weather?", "And now?"):
        call_result = assert_clients_agree(
            clients, lambda client, question=question: client.send_message(question)
        )
        assert call_result.calls == [("get_weather", {"city": city}) for city in TOOL_LOOPS[name]]
        final_result = assert_clients_agree(clients, lambda client: client.send_tool_results("21"))
        assert "21 °C" in final_result.text and not final_result.calls


@pytest.mark.parametrize("name", REJECTION_STATUSES)
def test_rejected_request_has_expected_status_and_no_cost(mock, name):
    mock.use(name)
    for client in create_sdk_clients(mock):
        with pytest.raises(SDK_ERRORS) as exc_info:
            client.send_message("Hi")
        assert exc_info.value.status_code == REJECTION_STATUSES[name]
    assert {record.cost for record in mock.requests} == {0}


@pytest.mark.parametrize("name", FAULT_MESSAGES)
def test_fault_raises_in_every_client(mock, name):
    mock.use(name)
    for client in create_sdk_clients(mock, timeout=0.2 if name == "stall" else 30):
        with pytest.raises((*SDK_ERRORS, httpx2.TransportError), match=FAULT_MESSAGES[name]):
            client.send_message("Hi")


@pytest.mark.parametrize("api", APIS)
def test_low_balance_serves_three_requests_then_requires_lower_max_tokens(mock, api):
    mock.use("low-balance")
    assert [send_completion_request(mock, api).status for _ in range(4)] == [200, 200, 200, 429]
    assert send_completion_request(mock, api, max_tokens=100, max_output_tokens=100).status == 200


@pytest.mark.parametrize("api", APIS)
def test_interactive_plays_released_reply(mock, api):
    mock.use("interactive")
    with ThreadPoolExecutor() as pool:
        response = pool.submit(send_completion_request, mock, api)
        mock.wait_for_hold("interactive", timeout=20).release("Typed.")
        assert b"Typed." in response.result().body


def test_auto_tools_calls_tool_then_answers(mock):
    mock.use("auto-tools")
    clients = create_sdk_clients(mock)
    call_result = assert_clients_agree(clients, lambda client: client.send_message("Weather in Madrid?"))
    assert call_result.calls == [("get_weather", {"city": "Madrid"})]
    final_result = assert_clients_agree(clients, lambda client: client.send_tool_results("21 degrees"))
    assert final_result.text and not final_result.calls


def test_demo_serves_unknown_model_with_zero_balance(mock):
    mock.account(quota=0, credit=0, flood_limit=0)
    assert (
        send_completion_request(mock, prompt="", scenario="demo", model="gpt-4o", max_tokens=5).status == 200
    )
