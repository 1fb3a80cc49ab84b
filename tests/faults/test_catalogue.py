"""The built-in faults, laid over scripted replies in every format."""

import json
import math
from collections import Counter
from itertools import pairwise
from typing import get_args

import pytest

from shannon_mock.config.settings import Settings
from shannon_mock.engine.simulator import RequestSimulator
from shannon_mock.faults.catalogue import get_catalogue
from shannon_mock.faults.model import FaultClass
from shannon_mock.faults.overlay import MAX_SPLIT_WRITES
from shannon_mock.parsing.nodes import convert_to_node
from shannon_mock.scenario.schema.document import parse_scenario
from support.cli import ROOT
from support.http import APIS, build_request_body, read_raw_response, send_completion_request
from support.sdks import SDK_CLIENTS

CATALOGUE = get_catalogue({})
VALID_NAMES = {name for name, fault in CATALOGUE.items() if fault.fault_class == "valid"}
#: The legal SSE that the Python SDKs cannot parse.
SDK_BUGS = {"chat": {"empty-events"}, "responses": {"empty-events"}, "messages": {"byte-order-mark"}}
TEXT = "It is 21 °C in Zürich."
ARGUMENTS = {"city": "Zürich", "unit": "celsius"}
CALL = {"call": "get_weather", "args": ARGUMENTS}
SCHEMA = {"type": "object", "properties": {"unit": {"enum": ["celsius"]}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "get_weather", "parameters": SCHEMA}}]
CALL_HISTORY = [
    {"role": "user", "content": "Hi"},
    {
        "role": "assistant",
        "tool_calls": [{"id": "a", "function": {"name": "get_weather", "arguments": "{}"}}],
    },
    {"role": "tool", "tool_call_id": "a", "content": "21"},
]


def simulate_fault(name, reply, api="chat", **fields):
    scenario = parse_scenario(convert_to_node({"reply": reply}, "test"), "test", "test")
    body = json.dumps(build_request_body(api, **fields)).encode()
    return RequestSimulator(scenario, Settings()).simulate_request(
        api, body, {b"x-mock-fault": name.encode()}
    )


def get_body(entry):
    return b"".join(data for _, data in entry.response.writes)


def test_every_class_has_faults_and_every_field_report_is_one():
    class_sizes = Counter(fault.fault_class for fault in CATALOGUE.values())
    assert set(class_sizes) == set(get_args(FaultClass)) and class_sizes.total() >= 40
    assert all(
        "A correct client" in fault.about or "a correct client" in fault.about for fault in CATALOGUE.values()
    )
    assert {path.stem for path in (ROOT / "scenarios" / "field-reports").iterdir()} <= set(CATALOGUE)


@pytest.mark.parametrize("name", CATALOGUE)
def test_fault_is_applied_or_skipped_with_a_note(name):
    replies = [
        TEXT,
        "",
        [{"think": "Hmm."}, TEXT, CALL, CALL],
        {**CALL, "args": {}},
        [TEXT, {"drop": "close"}],
    ]
    entries = [
        simulate_fault(name, reply, api, stream=stream)
        for reply in replies
        for api in APIS
        for stream in (False, True)
    ]
    entries.append(simulate_fault(name, CALL, prompt=CALL_HISTORY, tools=TOOLS))
    assert any(entry.response.fault_name == name for entry in entries)
    for entry in entries:
        assert entry.outcome != "mock_error"
        assert (entry.response.fault_name is None) == any(
            "was skipped" in note for note in entry.response.notes
        )


@pytest.mark.parametrize("api", APIS)
def test_valid_faults_leave_the_result_of_the_sdk_unchanged(mock, api):
    mock.reply([TEXT, CALL])
    client = SDK_CLIENTS[api](mock, "stream helper")
    client.client._strict_response_validation = False  # It refuses an event type that is new.
    expected = client.send_message("Hi")
    for name in sorted(VALID_NAMES - SDK_BUGS[api]):
        client.history.clear()
        mock.inject_fault(name)
        result = client.send_message("Hi")
        assert (result.text, result.calls, result.usage) == (expected.text, expected.calls, expected.usage), (
            name
        )


def test_valid_faults_add_no_wait():
    for name in VALID_NAMES:
        assert simulate_fault(name, TEXT, "messages", stream=True).duration_seconds == 0, name


@pytest.mark.parametrize(
    ("name", "expected_arguments"),
    [
        ("arguments-trailing-comma", '{"city":"Zürich","unit":"celsius",}'),
        ("arguments-single-quotes", "{'city':'Zürich','unit':'celsius'}"),
        ("arguments-not-object", '[{"city":"Zürich","unit":"celsius"}]'),
        ("arguments-missing-required", '{"unit":"celsius"}'),
        ("arguments-wrong-type", '{"city":12345,"unit":"celsius"}'),
        ("arguments-extra-property", '{"city":"Zürich","unit":"celsius","unexpected_property":true}'),
        ("arguments-enum-mismatch", '{"city":"Zürich","unit":"not_in_the_enum"}'),
        ("arguments-cut-mid-json", '{"city":"Zürich",'),
    ],
)
def test_argument_edits(mock, name, expected_arguments):
    mock.reply(CALL)
    response = send_completion_request(mock, tools=TOOLS, headers={"x-mock-fault": name})
    [call] = response.json["choices"][0]["message"]["tool_calls"]
    assert call["function"] == {"name": "get_weather", "arguments": expected_arguments}


def test_invalid_json_is_skipped_where_the_format_needs_an_object():
    assert simulate_fault("arguments-trailing-comma", CALL, "messages").response.fault_name is None


def test_duplicate_call_id():
    calls = json.loads(get_body(simulate_fault("duplicate-call-id", CALL)))["choices"][0]["message"][
        "tool_calls"
    ]
    assert [call["id"] for call in calls] == ["call_duplicate"] * 2


def test_half_of_the_reply_precedes_the_break():
    entry = simulate_fault("error-mid-stream", "one two three four", stream=True)
    assert b" two" in get_body(entry) and b" three" not in get_body(entry)
    assert entry.response.error.name == "server_error"


def test_fault_keeps_the_framing_of_the_original():
    body = get_body(simulate_fault("cr", [TEXT, {"wire": {"space": False}}], stream=True))
    assert body.startswith(b"data:{") and b"\n" not in body


@pytest.mark.parametrize(("word_count", "is_bytewise"), [(40, True), (3000, False)])
def test_split_is_bounded_in_a_long_reply(mock, word_count, is_bytewise):
    mock.reply({"say": "word ", "repeat": word_count})
    mock.inject_fault("split-utf8")
    response = read_raw_response(mock, stream=True)
    assert (len(response.chunks) == len(response.body)) == is_bytewise
    assert len(response.chunks) < 2 * MAX_SPLIT_WRITES


def test_slow_stream_outlasts_a_total_timeout():
    entry = simulate_fault("healthy-stream-for-minutes", TEXT, stream=True)
    write_times = [seconds for seconds, _ in entry.response.writes]
    assert entry.outcome == "complete" and math.isclose(entry.duration_seconds, 720, rel_tol=0.05)
    assert all(later - earlier < 1.01 for earlier, later in pairwise(write_times))


def test_the_manual_lists_each_fault_in_its_class():
    lines = (ROOT / "docs" / "faults.md").read_text(encoding="utf-8").splitlines()
    for fault_class in get_args(FaultClass):
        [row] = [line for line in lines if line.startswith(f"| `{fault_class}` |")]
        expected_names = [name for name, fault in CATALOGUE.items() if fault.fault_class == fault_class]
        assert row.split("|")[3].replace("`", "").strip().split(", ") == expected_names
