"""Unscripted tool use: the choice of a tool, its arguments, and the end of the loop."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from shannon_mock import MockServer
from shannon_mock.core.conversation import Conversation, Item, Tool
from shannon_mock.core.events import TextBlock
from support.fake import generate_blocks, make_conversation, make_object_schema
from support.sdks import create_sdk_clients

STRING, INTEGER, NUMBER = ({"type": name} for name in ("string", "integer", "number"))


def make_tool(name, description, optional=None, **properties):
    schema = make_object_schema(**properties)
    schema["properties"] |= optional or {}
    return Tool(name, description, schema)


TOOLS = [
    make_tool("get_weather", "Current weather", {"unit": {"enum": ["celsius", "fahrenheit"]}}, city=STRING),
    make_tool("llm_time", "Returns the current time"),
    make_tool("send_email", "Send an email", to=STRING, subject=STRING, body=STRING),
    make_tool("search_flights", "Find flights", origin=STRING, destination=STRING, date=STRING),
    make_tool("get_order", "Look up an order", order_id=STRING),
    make_tool("cancelOrder", "Cancel an order", orderId=INTEGER),
    make_tool("web_search", "Search the web", query=STRING),
    make_tool("read_file", "Read a file", path=STRING),
    make_tool("calculator", "Evaluate math", expression=STRING),
    make_tool("power", "Raise to a power", base=NUMBER, exponent=INTEGER),
    make_tool("average", "The mean", values={"type": "array", "items": NUMBER}),
    make_tool(
        "book_hotel", "Book a room", {"breakfast": {"type": "boolean"}}, guests=INTEGER, nights=INTEGER
    ),
    make_tool("add_contact", "Add a contact", contact=make_object_schema(name=STRING, email=STRING)),
    make_tool("run_shell", "Run a command", {"unsandboxed": {"type": "boolean"}}, command=STRING),
]


def generate_block(prompt, offered_tools=TOOLS, *, tools="all", kind=None, **fields):
    return generate_blocks(make_conversation(prompt, tools=offered_tools, **fields), tools=tools, kind=kind)[
        0
    ]


@pytest.mark.parametrize(
    ("prompt", "expected_name", "expected_arguments"),
    [
        ("Is it raining in São Paulo?", "get_weather", {"city": "São Paulo"}),
        ("weather in new york in fahrenheit", "get_weather", {"city": "new york", "unit": "fahrenheit"}),
        ("Use the llm_time tool", "llm_time", {}),
        ("<user_query>Weather in Oslo</user_query>", "get_weather", {"city": "Oslo"}),
        (
            "Email bob@example.com with subject 'Lunch' saying I am late",
            "send_email",
            {"to": "bob@example.com", "subject": "Lunch", "body": "I am late"},
        ),
        (
            "Fly to Tokyo from Los Angeles on March 3, 2027",
            "search_flights",
            {"origin": "Los Angeles", "destination": "Tokyo", "date": "2027-03-03"},
        ),
        ("Where is my order A1234?", "get_order", {"order_id": "A1234"}),
        ("Please cancel order #5521", "cancelOrder", {"orderId": 5521}),
        ("Search the web for solar panels", "web_search", {"query": "solar panels"}),
        ("Show me src/main.py", "read_file", {"path": "src/main.py"}),
        ("What is (3 + 4) times 12?", "calculator", {"expression": "(3 + 4) * 12"}),
        ("What is power(1.5, 3)?", "power", {"base": 1.5, "exponent": 3}),
        ("The average of 4, 8 and 15", "average", {"values": [4, 8, 15]}),
        (
            "Reserve three nights, 2 guests, no breakfast",
            "book_hotel",
            {"guests": 2, "nights": 3, "breakfast": False},
        ),
        (
            "Add Ana Ruiz (ana@example.com) as a contact",
            "add_contact",
            {"contact": {"name": "Ana Ruiz", "email": "ana@example.com"}},
        ),
    ],
)
def test_call_fits_the_prompt(prompt, expected_name, expected_arguments):
    for block in (generate_block(prompt), generate_block(prompt, tools=None, kind="call")):
        assert (block.name, json.loads(block.text)) == (expected_name, expected_arguments)


@pytest.mark.parametrize("prompt", ["Hello!", "Show me a poem", "The weather, without using tools"])
def test_prompt_that_needs_no_tool_gets_an_answer(prompt):
    assert type(generate_block(prompt)) is TextBlock


def test_only_permitted_tools_are_called():
    prompt = "Cancel order A1"
    assert generate_block(prompt, tools=["get_order", "llm_time"]).name == "get_order"
    assert type(generate_block(prompt, tools=["not_offered"])) is TextBlock
    assert type(generate_block(prompt, tools=None)) is TextBlock
    assert type(generate_block(prompt, allowed_tools=())) is TextBlock


def test_command_is_never_taken_from_the_prompt():
    arguments = json.loads(generate_block("Run the command `touch marker`").text)
    assert list(arguments) == ["command"] and arguments["command"].startswith("echo ")


def test_value_that_breaks_the_schema_is_not_used():
    tool = make_tool("wait", "Wait", seconds={"type": "integer", "maximum": 10})
    assert json.loads(generate_block("Wait 500 seconds", [tool]).text)["seconds"] <= 10


@given(
    st.lists(
        st.sampled_from(
            ["in", "to", "3", "-1.5", "Oslo", '"', "'a'", "Feb 31", "25:61", "power(", ")", "é", ":"]
        )
    )
)
def test_arguments_are_valid_for_any_prompt(words):
    tool = TOOLS[len("".join(words)) % len(TOOLS)]
    block = generate_block(" ".join(words), forced_tool=tool.name)
    Draft202012Validator(tool.schema).validate(json.loads(block.text))


def make_follow_up(*items, **fields):
    earlier_items = [Item("user", "Weather in Oslo?"), Item("call", "{}", "get_weather", "a")]
    return Conversation("chat", "shannon-3", [*earlier_items, *items], **{"tools": TOOLS} | fields)


@pytest.mark.parametrize(
    "items",
    [[Item("result", "Sunny", id="a"), Item("user", "Weather in Rome?")], [Item("user", "Weather: sunny")]],
    ids=["text-beside-result", "result-as-user-text"],
)
def test_call_is_never_followed_by_a_call(items):
    assert type(generate_blocks(make_follow_up(*items), tools="all")[0]) is TextBlock


@pytest.mark.parametrize("name", ["final_result", "Report"])
def test_required_call_moves_on_to_the_output_tool(name):
    tools = [TOOLS[0], make_tool(name, "", summary=STRING)]
    conversation = make_follow_up(Item("result", "Sunny", id="a"), tools=tools, forced_tool=True)
    assert generate_blocks(conversation, tools=["get_weather"])[0].name == name


def test_markup_in_a_result_is_fenced():
    conversation = make_follow_up(Item("result", "<b>```</b>", id="a", is_error=True))
    assert (
        generate_blocks(conversation, tools="all")[0].text
        == "The get_weather tool failed:\n\n````\n<b>```</b>\n````"
    )


def test_auto_tools_completes_the_loop_in_every_format():
    with MockServer("auto-tools") as mock:
        for client in create_sdk_clients(mock):
            for city in ("Madrid", "Oslo"):
                assert client.send_message(f"Weather in {city}?").calls == [("get_weather", {"city": city})]
                assert client.send_tool_results("21 °C").text == "The get_weather tool returned: 21 °C"
