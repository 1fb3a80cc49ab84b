"""Any input gives a response or a located error, never a crash. FUZZ_EXAMPLES sets the number of examples."""

import json
import os

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from shannon_mock import InvalidInput
from shannon_mock.config.schema import read_options
from shannon_mock.core.frames import EVENT_NAMES
from shannon_mock.engine.simulator import RequestSimulator
from shannon_mock.faults.catalogue import get_catalogue
from shannon_mock.journal.records import build_record
from shannon_mock.parsing.documents import parse_bytes
from shannon_mock.scenario.registry import ScenarioRegistry
from shannon_mock.scenario.schema.document import parse_scenario
from support.cli import ROOT
from support.http import APIS, build_request_body

fuzz_settings = settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", 150)))
REGISTRY = ScenarioRegistry({})

WORDS = """type role content text name id input output call_id arguments function custom namespace tools tool_use
tool_result tool_use_id tool_calls parameters input_schema item_reference function_call function_call_output message
additional_tools reasoning user assistant tool system image json_schema json_object schema format mode required any
allowed_tools properties""".split()  # noqa: SIM905
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
TEXT = st.text(st.characters(codec="utf-8"), max_size=8)


def make_json_strategy(words):
    word = st.sampled_from(words)
    return st.recursive(
        SCALARS | word | TEXT,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(word, inner, max_size=5),
        max_leaves=12,
    )


VALUE = make_json_strategy(WORDS)
OBJECT = st.fixed_dictionaries({}, optional={"type": st.sampled_from(WORDS)}).flatmap(
    lambda type_field: st.dictionaries(st.sampled_from(WORDS), VALUE, max_size=4).map(
        lambda fields: {**fields, **type_field}
    )
)
OBJECTS = st.lists(OBJECT, max_size=3)
MESSAGE = st.fixed_dictionaries(
    {"role": st.sampled_from(WORDS)},
    optional={"content": TEXT | OBJECTS, "tool_calls": st.lists(VALUE | OBJECT)},
)
REQUEST = st.fixed_dictionaries(
    {"model": st.just("shannon-3"), "messages": st.lists(MESSAGE, min_size=1, max_size=3), "input": OBJECTS},
    optional={
        "stream": st.booleans(),
        "tools": OBJECTS,
        **dict.fromkeys(
            ["tool_choice", "response_format", "text", "output_config", "thinking", "reasoning"], OBJECT
        ),
        **dict.fromkeys(["system", "stop", "stop_sequences"], st.lists(VALUE, max_size=3)),
        **dict.fromkeys(["max_tokens", "max_output_tokens"], st.integers(-1, 20) | SCALARS),
    },
)

JSON = make_json_strategy(["a", "0", "choices", "type"])
PATH = st.lists(
    st.sampled_from(["*", "0", "-1", "1", "choices", "delta", "type", "error", "x"]), min_size=1
).map(".".join)
CHUNKS = TEXT | st.lists(TEXT, min_size=1, max_size=3)
EVENT = st.sampled_from(EVENT_NAMES)
STEP = st.one_of(
    st.fixed_dictionaries({key: CHUNKS}, optional={"repeat": st.integers(1, 3)}) for key in ("say", "think")
) | st.one_of(
    st.fixed_dictionaries({"call": TEXT}, optional={"args": CHUNKS | JSON, "id": TEXT}),
    *(
        st.fixed_dictionaries({key: value})
        for key, value in {
            "json": JSON,
            "raw": TEXT,
            "wait": st.sampled_from([0, 1, "forever"]),
            "echo": st.sampled_from(["user", "system", "output"]),
            "fake": st.fixed_dictionaries({}, optional={"as": st.sampled_from(["text", "json", "call"])}),
            "finish": st.sampled_from(["stop", "length", "tool_calls", "content_filter"]),
            "omit": EVENT,
            "hold": st.just("pause"),
            "forward": st.just({}),
            "patch": st.fixed_dictionaries(
                {"event": EVENT, "set": st.dictionaries(PATH, JSON, min_size=1)},
                optional={"delete": st.lists(PATH), "nth": st.integers(0, 2)},
            ),
            "wire": st.dictionaries(st.sampled_from(["ids", "ascii", "events", "stream"]), st.booleans()),
            "http": st.fixed_dictionaries(
                {}, optional={"status": st.integers(200, 599), "body": TEXT | JSON}
            ),
        }.items()
    ),
)
FAULT_HEADERS = st.just({}) | st.sampled_from(
    [{b"x-mock-fault": name.encode()} for name in get_catalogue({})]
)
TEXT_FORM = TEXT | st.sampled_from(
    ["${value}", {"regex": "${value}"}, {"equals": "${value}"}, {"regex": "."}]
)
MATCHER = st.recursive(
    st.dictionaries(st.sampled_from(["user", "history", "system", "output"]), TEXT_FORM, min_size=1)
    | st.dictionaries(st.sampled_from(["tool", "result", "output_schema"]), st.booleans(), min_size=1)
    | st.fixed_dictionaries({"body": st.dictionaries(PATH, TEXT_FORM | JSON, min_size=1, max_size=2)}),
    lambda inner: (
        st.fixed_dictionaries({"not": inner})
        | st.fixed_dictionaries({"any": st.lists(inner, min_size=1, max_size=2)})
    ),
    max_leaves=3,
)
VARIABLE = st.sampled_from(
    [{"from": "user"}, {"from": "history"}, {"from": "output"}, {"result": "name"}]
).flatmap(
    lambda source: st.fixed_dictionaries(
        {}, optional={"path": PATH, "regex": st.sampled_from([".*", "(x)?", r"\d+"])}
    ).map(lambda fields: source | fields)
)
FINAL_STEPS = st.sampled_from([[], [{"error": "overloaded"}], [{"drop": "close"}], [{"drop": "reset"}]])

SAMPLES = [file.read_bytes() for file in sorted((ROOT / "scenarios").rglob("*.yaml"))]
SAMPLES.append(
    b"seed: 1\naccounts: {a: {keys: [k], credit: 0.5}}\nmodels: {m: {input: 1, output: 2e1}}\npace: 4"
)
SAMPLES += [json.dumps(yaml.safe_load(sample), indent=1).encode() for sample in SAMPLES]
EDITS = st.lists(
    st.tuples(
        st.integers(0, 600),
        st.integers(0, 6),
        st.binary(max_size=2)
        | st.sampled_from(b"&a *a <<: ! # [ ] { } , : - ? | \" ' \\ --- null 1_ .5 1e99".split()),
    ),
    min_size=1,
    max_size=3,
)


def create_simulator(document):
    """Return a simulator for the scenario `document`, or None if loading it reports a located error."""
    try:
        node = parse_bytes(json.dumps(document).encode(), "s", is_json=True)
        return RequestSimulator(parse_scenario(node, "s", "s"))
    except InvalidInput as error:
        assert error.mistakes[0].startswith("s:1: ")
        return None


@fuzz_settings
@given(st.sampled_from(APIS), REQUEST, st.sampled_from(["auto", "auto-tools", "tool-call", "flaky"]))
def test_arbitrary_request_gets_a_response(api, body, name):
    entry = RequestSimulator(REGISTRY.get_scenario(name)).simulate_request(api, json.dumps(body).encode())
    assert build_record(entry).status in (200, 400, 422, 503)


@fuzz_settings
@given(st.sampled_from(APIS), REQUEST, MATCHER, VARIABLE, st.booleans())
def test_arbitrary_matcher_and_variable_get_a_response(api, body, matcher, variable, is_strict):
    reply = ["${value}", {"call": "name", "args": {"a": "${value}"}}]
    rules = [{"when": matcher, "reply": reply}]
    simulator = create_simulator({"vars": {"value": variable}, "rules": rules, "strict": is_strict})
    for request_body in (body, build_request_body(api, '{"choices": [{"type": 1.10}]}')) if simulator else ():
        entry = simulator.simulate_request(api, json.dumps(request_body).encode())
        assert build_record(entry).status in (200, 400, 422)


@fuzz_settings
@given(st.lists(STEP, max_size=5), FINAL_STEPS, st.integers(1, 9), st.sampled_from([None, 50]), FAULT_HEADERS)
def test_arbitrary_steps_complete_in_every_format(steps, final_steps, max_tokens, rate, headers):
    simulator = create_simulator({"reply": steps + final_steps, **({"pace": rate} if rate else {})})
    if simulator is None:
        return
    for api in APIS:
        for stream in (False, True):
            body = build_request_body(
                api, stream=stream, max_tokens=max_tokens, max_output_tokens=max_tokens, stop="0"
            )
            entry = simulator.simulate_request(api, json.dumps(body).encode(), headers)
            assert build_record(entry).outcome != "open"


@fuzz_settings
@given(st.sampled_from(SAMPLES), EDITS)
@pytest.mark.parametrize(
    "read", [lambda node: parse_scenario(node, "s", "s"), lambda node: read_options(node, ROOT)]
)
def test_corrupted_file_reports_located_errors(read, sample, edits):
    data = sample
    for start, length, inserted in edits:
        start %= len(data) + 1
        data = data[:start] + inserted + data[start + length :]
    try:
        read(parse_bytes(data, "file", is_json=sample.startswith(b"{")))
    except InvalidInput as error:
        for message in error.mistakes:
            source_name, line_number, *_ = message.split(":")
            assert source_name == "file" and line_number.isdigit()
