"""Selection of the scenario and of the reply, including cases that other mock servers get wrong."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shannon_mock import MockServer
from support.http import APIS, build_request_body, call_control_api, send_completion_request, send_request
from support.sdks import create_sdk_clients

WEATHER_SCENARIO = {
    "rules": [{"when": {"system": "write a title", "tool": False}, "reply": "Title"}],
    "turns": [
        {"expect": {"user": "weather"}, "reply": {"call": "get_weather", "args": {"city": "Madrid"}}},
        {"expect": {"result": "get_weather"}, "reply": "Sunny"},
    ],
    "reply": "Ask me",
}
TOOL_CALL = {
    "role": "assistant",
    "tool_calls": [{"id": "c1", "function": {"name": "get_weather", "arguments": "{}"}}],
}
TOOL_RESULT = {"role": "tool", "tool_call_id": "c1", "content": "21 degrees"}


def make_user_message(text):
    return {"role": "user", "content": text}


def get_reply_summary(mock, prompt="Hi", **fields):
    """Return the reply text, "call" for a tool call, the error type for a 400, or the status."""
    reply = send_completion_request(mock, prompt=prompt, **fields)
    if reply.status != 200:
        return reply.error["type"] if reply.status == 400 else reply.status
    return reply.json["choices"][0]["message"]["content"] or "call"


def test_scenario_precedence_is_header_then_prefix_then_account_then_default(mock):
    def get_selected_scenario(prefix="", **headers):
        reply = send_request(
            mock.url,
            "POST",
            f"{prefix}/v1/messages",
            build_request_body("messages"),
            {"x-api-key": "k", **headers},
        )
        return reply.headers["x-mock-scenario"]

    assert get_selected_scenario() == "auto"
    mock.use("hello")
    assert get_selected_scenario() == "hello"
    mock.account("k", scenario="thinking")
    assert get_selected_scenario() == "thinking"
    assert get_selected_scenario("/_s/flaky") == "flaky"
    assert get_selected_scenario("/_s/flaky", **{"x-mock-scenario": "Tool-Call"}) == "tool-call"


def test_user_file_shadows_builtin_and_non_ascii_name_works_in_header(tmp_path):
    for name in ("Hello", "año 2"):
        (tmp_path / f"{name}.yaml").write_text("reply: Mine")
    with MockServer(scenarios=tmp_path) as mock:
        assert (
            get_reply_summary(mock, scenario="hello")
            == get_reply_summary(mock, scenario="AÑO 2".encode())
            == "Mine"
        )
        assert (
            send_completion_request(mock, scenario="a%C3%B1o%202").headers["x-mock-scenario"]
            == "a%C3%B1o%202"
        )


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        ([make_user_message("Weather?")], "call"),
        ([make_user_message("context"), make_user_message("Weather?")], "call"),
        ([make_user_message("Weather?"), TOOL_CALL, TOOL_RESULT], "Sunny"),
        (
            [
                make_user_message("Hi"),
                {"role": "assistant", "content": "Hello"},
                make_user_message("Weather?"),
                TOOL_CALL,
                TOOL_RESULT,
            ],
            "Sunny",
        ),
        (
            [
                make_user_message("Weather?"),
                {"role": "assistant", "content": "Checking"},
                TOOL_CALL,
                TOOL_RESULT,
            ],
            "Sunny",
        ),
        (
            [
                make_user_message("Weather?"),
                TOOL_CALL,
                TOOL_RESULT,
                make_user_message("A reminder about the weather"),
            ],
            "Sunny",
        ),
        (
            [
                make_user_message("Weather?"),
                TOOL_CALL,
                TOOL_RESULT,
                {"role": "assistant", "content": "Sunny"},
                make_user_message("Thanks"),
            ],
            "Ask me",
        ),
        (
            [
                make_user_message("Weather?"),
                TOOL_CALL,
                TOOL_RESULT,
                {"role": "assistant", "content": "Sunny"},
                make_user_message("Weather again"),
            ],
            "call",
        ),
        ([make_user_message("Hi")], "Ask me"),
        ([{"role": "developer", "content": "Write a title"}, make_user_message("Weather?")], "Title"),
        ([make_user_message("Weather?"), TOOL_CALL, make_user_message("No result")], "mock_error"),
    ],
)
def test_turn_index_is_derived_from_request(mock, history, expected):
    mock.use(WEATHER_SCENARIO)
    assert [get_reply_summary(mock, history), get_reply_summary(mock, history)] == [expected, expected]


def test_turns_are_identical_in_every_format(mock):
    mock.use(WEATHER_SCENARIO)
    for client in create_sdk_clients(mock):
        assert client.send_message("Hi").text == "Ask me"
        assert client.send_message("The weather, please").calls == [("get_weather", {"city": "Madrid"})]
        assert client.send_tool_results("21").text == "Sunny"


def test_user_rule_does_not_match_again_after_tool_result(mock):
    mock.use({"rules": [{"when": {"user": "weather"}, "reply": {"call": "get_weather"}}], "reply": "Done"})
    assert (
        get_reply_summary(mock, [make_user_message("weather")]),
        get_reply_summary(mock, [make_user_message("weather"), TOOL_CALL, TOOL_RESULT]),
    ) == ("call", "Done")


@pytest.mark.parametrize(
    ("matcher", "should_match"),
    [
        ({"user": "STRASSE cafe\u0301"}, True),
        ({"user": "earlier"}, False),
        ({"history": "earlier"}, True),
        ({"user": {"equals": "Straße café"}}, True),
        ({"user": {"equals": "straße café"}}, False),
        ({"user": {"regex": r"^Stra\w+ c"}}, True),
        ({"user": {"regex": "Strax?ße"}}, True),
        ({"user": {"regex": "nope|café"}}, True),
        ({"user": {"regex": "(?i)STRA"}}, True),
        ({"user": {"regex": "STRA"}}, False),
        ({"system": "brief", "model": "shannon", "api": "chat", "stream": False}, True),
        ({"system": "brief", "api": "messages"}, False),
        ({"tool": "get_weather", "result": "get_weather", "output": "21"}, True),
        ({"tool": "get"}, False),
        ({"tool": False}, False),
        ({"result": False}, False),
        ({"header": {"X-Team": "blue"}}, True),
        ({"header": {"x-other": ""}}, False),
        ({}, True),
    ],
)
def test_matchers(mock, matcher, should_match):
    mock.use({"rules": [{"when": matcher, "reply": "yes"}], "reply": "no"})
    history = [
        {"role": "system", "content": "Be brief"},
        make_user_message("earlier"),
        TOOL_CALL,
        TOOL_RESULT,
        make_user_message("Straße café"),
    ]
    tools = [{"type": "function", "function": {"name": "get_weather"}}]
    assert get_reply_summary(mock, history, tools=tools, headers={"x-team": "Blue"}) == (
        "yes" if should_match else "no"
    )


@settings(max_examples=60)
@given(st.lists(st.text("abA ", max_size=3), min_size=1, max_size=12), st.text("abA ", max_size=12))
def test_first_matching_rule_is_selected(substrings, prompt):
    rules = [{"when": {"user": text}, "reply": str(index)} for index, text in enumerate(substrings)]
    expected = next(
        (str(index) for index, text in enumerate(substrings) if text.lower() in prompt.lower()), "none"
    )
    with MockServer({"rules": rules, "reply": "none"}) as mock:
        assert get_reply_summary(mock, prompt) == expected


def test_substring_matches_at_any_offset_in_long_prompt(mock):
    mock.use({"rules": [{"when": {"user": "target"}, "reply": "found"}]})
    assert {get_reply_summary(mock, "x" * length + "target") for length in range(65530, 65538)} == {"found"}


def test_attempts_counter_is_keyed_by_account_and_non_system_messages(mock):
    mock.use({"attempts": [{"error": "overloaded"}, "Fine"]})
    assert send_completion_request(mock, stream=True).status == 503
    assert get_reply_summary(mock, "A title, please") == get_reply_summary(mock, key="another") == 503
    assert get_reply_summary(mock, [{"role": "system", "content": "new"}, make_user_message("Hi")]) == "Fine"
    assert get_reply_summary(mock) == 503


@pytest.mark.parametrize(
    ("then", "expected_tail"), [("restart", ["a", "b"]), ("last", ["b", "b"]), ("error", ["mock_error"] * 2)]
)
def test_then_selects_behavior_after_sequence_ends(mock, then, expected_tail):
    mock.use({"sequence": ["a", "b"], "then": then})
    assert [get_reply_summary(mock, str(index)) for index in range(4)] == ["a", "b", *expected_tail]


def test_parallel_clients_have_separate_counters(mock):
    mock.use({"sequence": list("abcde")})
    with ThreadPoolExecutor(8) as pool:
        transcripts = set(
            pool.map(lambda key: "".join(get_reply_summary(mock, key=f"k{key}") for _ in range(5)), range(8))
        )
    assert transcripts == {"abcde"}


def test_counter_ignores_rejected_request_and_resets_on_reload(mock):
    call_control_api(mock, "PUT", "scenarios/s", {"sequence": ["a", "b", "c"]})
    mock.use("s")
    mock.account(quota=0, credit=0)
    assert get_reply_summary(mock) == 429
    mock.account(credit=1)
    assert (get_reply_summary(mock), get_reply_summary(mock)) == ("a", "b")
    call_control_api(mock, "PUT", "scenarios/s", {"sequence": ["a", "b", "c"]})
    assert get_reply_summary(mock) == "a"


def test_random_respects_weights_and_seed():
    scenario = {"random": [{"weight": 3, "reply": "a"}, {"reply": "b"}, {"weight": 0, "reply": "c"}]}

    def sample_replies(seed, key):
        with MockServer(scenario, seed=seed) as mock:
            return [get_reply_summary(mock, key=key) for _ in range(100)]

    assert sample_replies(1, "x") == sample_replies(1, "y") != sample_replies(2, "x")
    counts = Counter(sample_replies(1, "x"))
    assert counts["c"] == 0 and 60 < counts["a"] < 90


@pytest.mark.parametrize("api", APIS)
def test_mock_error_reports_closest_matcher_or_scenario_name(tmp_path, api):
    file = tmp_path / "shop.yaml"
    file.write_text(
        "rules:\n- when: {user: cancel}\n  reply: a\n- when: {user: refund my order}\n  reply: b\n"
    )
    with MockServer(file) as mock:
        reply = send_completion_request(mock, api, "Refund the order")
        unknown = send_completion_request(mock, api, scenario="helo")
    assert (reply.status, reply.error["type"], reply.headers["x-should-retry"]) == (
        400,
        "mock_error",
        "false",
    )
    assert (
        f"{file}:4, expected user to contain 'refund my order', but got 'Refund the order'"
        in reply.error["message"]
    )
    assert unknown.error["message"] == "unknown scenario 'helo'; did you mean 'hello'?"


def test_failed_expect_reports_turn_and_actual_values(mock):
    mock.use({"turns": [{"expect": {"tool": "search", "stream": True}, "reply": "a"}], "reply": "never"})
    assert send_completion_request(mock, tools=[{"type": "function", "function": {"name": "find"}}]).error[
        "message"
    ] == (
        "scenario.turns[0].expect: turn 1 expected the tool 'search' to be offered, but got 'find'; "
        "expected stream to be true, but got false"
    )


def test_json_echo_and_repeat_steps(mock):
    mock.reply([{"json": {"a": [1, None]}}, {"echo": "user"}, {"echo": "output"}, {"say": "ab", "repeat": 2}])
    assert (
        get_reply_summary(mock, [make_user_message("old"), TOOL_CALL, TOOL_RESULT, make_user_message("new")])
        == '{"a":[1,null]}new21 degreesabab'
    )
