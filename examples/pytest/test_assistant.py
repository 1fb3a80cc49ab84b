import pytest
from assistant import ask_assistant
from openai import RateLimitError


def test_retries(shannon):
    shannon.use({"attempts": [{"error": "overloaded"}, "Fine."]})
    assert ask_assistant("Hi") == "Fine."
    assert [request.status for request in shannon.requests] == [503, 200]


def test_tool_loop(shannon):
    call = {"call": "get_weather", "args": {"city": "Oslo"}}
    shannon.use(
        {"turns": [{"reply": call}, {"expect": {"result": "get_weather"}, "reply": {"echo": "output"}}]}
    )
    assert ask_assistant("Weather?") == "21 degrees in Oslo"


def test_credit_exhaustion_and_top_up(shannon):
    shannon.reply("Paid for.")
    shannon.account(quota=0, credit=0)
    with pytest.raises(RateLimitError, match="Quota exceeded"):
        ask_assistant("Hi")
    shannon.account(credit=1)
    assert ask_assistant("Hi") == "Paid for."
    assert shannon.account().credit < 1


def test_flood_limit_and_recovery(shannon):
    shannon.reply("Served.")
    shannon.account(flood_limit=1)
    ask_assistant("Hi")
    with pytest.raises(RateLimitError, match="Too many requests"):
        ask_assistant("Hi")
    shannon.clock.advance(60)
    assert ask_assistant("Hi") == "Served."


@pytest.mark.shannon("thinking")
def test_marker_selects_builtin_scenario():
    assert ask_assistant("What is 17 times 23?") == "17 times 23 is 391."
