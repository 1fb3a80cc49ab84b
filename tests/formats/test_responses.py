"""The fields that a Responses response echoes, and stored responses."""

import pytest

from shannon_mock.core.conversation import Conversation, Item
from shannon_mock.core.events import TextBlock
from shannon_mock.core.items import History
from shannon_mock.formats.responses import store
from support.http import send_completion_request

SET_FIELDS = {
    "parallel_tool_calls": False,
    "store": False,
    "temperature": 0,
    "truncation": "auto",
    "max_output_tokens": 500,
    "max_tool_calls": 3,
    "metadata": {"run": "7"},
    "prompt_cache_key": "cache",
    "reasoning": {"effort": "low", "summary": "auto"},
    "text": {"format": {"type": "json_object"}, "verbosity": "low"},
}


def create_response(mock, prompt="Hi", **fields):
    return send_completion_request(mock, "responses", prompt, **fields)


def test_response_echoes_the_request(mock):
    events = create_response(mock, stream=True, **SET_FIELDS).events
    for response in (create_response(mock, **SET_FIELDS).json, events[0]["response"], events[-1]["response"]):
        assert {name: response[name] for name in SET_FIELDS} == SET_FIELDS
        assert type(response["max_output_tokens"]) is int
        assert (response["completed_at"] is None) == (response["status"] == "in_progress")


def test_response_has_defaults_for_omitted_fields(mock):
    response = mock.openai(_strict_response_validation=True).responses.create(
        model="shannon-3", input="Hi", tools=[{"type": "function", "name": "look"}]
    )
    assert (response.text.format.type, response.temperature, response.top_p) == ("text", 1, 1)
    assert response.tools[0].model_fields_set >= {"strict", "description", "parameters"}
    assert (response.parallel_tool_calls, response.truncation, response.metadata) == (True, "disabled", {})


def test_large_conversations_of_many_accounts_all_continue(mock):
    mock.reply("Fine.")
    keys = [f"sk-user-{index}" for index in range(100)]
    response_ids = [create_response(mock, "a" * 200_000, key=key).json["id"] for key in keys]
    for key, response_id in zip(keys, response_ids, strict=True):
        response = create_response(mock, key=key, previous_response_id=response_id)
        assert response.json["usage"]["input_tokens"] == 50_002


def test_chain_gets_the_same_reply_as_the_full_history(mock):
    history, response_id = [], None
    for prompt in ("First", "Second", "Third"):
        history.append({"role": "user", "content": prompt})
        expected = create_response(mock, history).json
        chained = create_response(mock, prompt, previous_response_id=response_id).json
        assert chained["output"][-1]["content"] == expected["output"][-1]["content"]
        assert chained["usage"] == expected["usage"]
        history += chained["output"]
        response_id = chained["id"]


@pytest.mark.parametrize("scenario", ["auto", "auto-tools", "tool-call"])
def test_chained_turn_does_not_load_the_history(mock, monkeypatch, scenario):
    monkeypatch.delattr(History, "load_items")
    first = create_response(mock, scenario=scenario).json
    call_ids = [item["call_id"] for item in first["output"] if "call_id" in item]
    results = [{"type": "function_call_output", "call_id": call_id, "output": "1"} for call_id in call_ids]
    second = create_response(mock, results or "Again", scenario=scenario, previous_response_id=first["id"])
    assert second.status == 200


def test_account_evicts_only_its_own_least_recently_used_chain(mock, monkeypatch):
    monkeypatch.setattr(store, "MAX_STORED_BYTES", 30_000)
    mock.reply("Fine.")
    other_id = create_response(mock, "a" * 10_000, key="sk-other").json["id"]
    active_id, idle_id = (create_response(mock, "a" * 10_000).json["id"] for _ in range(2))
    create_response(mock, previous_response_id=active_id)
    create_response(mock, "a" * 10_000)
    assert create_response(mock, previous_response_id=active_id).status == 200
    assert create_response(mock, previous_response_id=other_id, key="sk-other").status == 200
    assert (
        "evicted at the mock's limit" in create_response(mock, previous_response_id=idle_id).error["message"]
    )


def test_total_limit_spares_earlier_accounts(mock, monkeypatch):
    monkeypatch.setattr(store, "MAX_TOTAL_STORED_BYTES", 18_000)
    mock.reply("Fine.")
    early_id, late_id = (create_response(mock, "a" * 10_000, key=key).json["id"] for key in ("sk-a", "sk-b"))
    assert create_response(mock, previous_response_id=early_id, key="sk-a").status == 200
    assert (
        "for all accounts" in create_response(mock, previous_response_id=late_id, key="sk-b").error["message"]
    )


def test_dropped_store_frees_a_long_chain():
    budget = store.StorageBudget()
    response_store = store.ResponseStore(budget)
    response_id = None
    for index in range(20_000):
        conversation = Conversation("responses", "m", [Item("user", "Hi")], previous_response_id=response_id)
        response_store.resolve_conversation(conversation)
        id_suffix = f"{index:020x}0000"
        response_store.store_response(id_suffix, conversation, [TextBlock("Fine.")])
        response_id = "resp_" + id_suffix
    assert conversation.turn_count == len(conversation.turns) == 20_000
    del response_store, conversation
    assert budget.used_bytes == 0
