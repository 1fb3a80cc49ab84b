import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from shannon_mock.core.conversation import Conversation, Item, Tool
from shannon_mock.core.events import TextBlock, ToolCallBlock
from shannon_mock.core.exceptions import MockError
from shannon_mock.core.tokens import estimate_tokens
from shannon_mock.fake import generate_tool_arguments, get_supported_locales
from support.fake import (
    generate_blocks,
    generate_json_text,
    generate_value,
    make_conversation,
    make_object_schema,
)

STRING = {"type": "string"}
WEATHER_TOOL = Tool("weather", schema=make_object_schema(city=STRING), namespace="live")
PERSON_SCHEMA = make_object_schema(
    name=STRING,
    email=STRING,
    city=STRING,
    state=STRING,
    address=STRING,
    company=STRING,
    job=STRING,
    bio=STRING,
)


def test_auto_calls_no_tool_unless_forced():
    assert all(
        type(generate_blocks(make_conversation(tools=[WEATHER_TOOL]), seed)[0]) is TextBlock
        for seed in range(20)
    )


@pytest.mark.parametrize(("forced", "kind"), [(True, None), ("weather", None), (False, "call")])
def test_tool_call_has_arguments_for_its_schema(forced, kind):
    (call,) = generate_blocks(
        make_conversation(tools=[WEATHER_TOOL], forced_tool=forced, output_schema={}), kind=kind
    )
    assert (type(call), call.name, call.namespace) == (ToolCallBlock, "weather", "live")
    assert list(json.loads(call.text)) == ["city"]


def test_tool_call_requires_an_offered_tool():
    with pytest.raises(MockError, match="offers no tools"):
        generate_blocks(make_conversation(), kind="call")
    with pytest.raises(MockError, match="did you mean 'weather'"):
        generate_blocks(make_conversation(tools=[WEATHER_TOOL], forced_tool="wether"))


def test_kind_overrides_the_request():
    assert json.loads(generate_blocks(make_conversation(), kind="json")[0].text)["title"]
    assert generate_value({})["summary"]
    assert (
        "rainbows"
        in generate_blocks(make_conversation(output_schema=PERSON_SCHEMA, forced_tool=True), kind="text")[
            0
        ].text
    )


def test_arguments_differ_between_parallel_calls():
    tool = Tool("search", schema=make_object_schema(query=STRING, id=STRING))
    calls = [
        json.loads(generate_tool_arguments(make_conversation(), tool, 0, call_index=call_index))
        for call_index in range(5)
    ]
    assert calls[0]["query"] == "rainbows form"
    assert len({call["id"] for call in calls}) == 5


@pytest.mark.parametrize("schema", [None, {}, {"type": "object"}, {"type": "object", "properties": {}}])
def test_tool_without_parameters_gets_empty_arguments(schema):
    assert generate_tool_arguments(make_conversation(), Tool("now", schema=schema), 0) == "{}"


def test_custom_tool_gets_free_text():
    (call,) = generate_blocks(make_conversation(tools=[Tool("note", custom=True)], forced_tool=True))
    assert call.custom
    assert call.text[0].isupper()


def test_json_shrinks_to_output_token_limit():
    schema = make_object_schema(bio=STRING)
    schema["properties"]["friends"] = {"type": "array", "items": PERSON_SCHEMA}
    tool = Tool("save", schema=schema)
    for max_output_tokens in range(4, 400, 7):
        blocks = generate_blocks(
            make_conversation(tools=[tool], forced_tool=True, max_output_tokens=max_output_tokens),
            include_reasoning=True,
        )
        assert estimate_tokens(sum(len(block.text) for block in blocks) + len("save")) <= max_output_tokens
        assert "bio" in json.loads(blocks[-1].text)
    assert len(generate_value(schema)["friends"]) >= 2
    assert generate_json_text(schema, max_output_tokens=1) == '{"bio":""}'


def test_content_is_independent_of_api_streaming_and_call_ids():
    def make_tool_conversation(api, stream):
        items = [Item("user", "Weather?"), Item("call", "{}", "weather", api), Item("result", "21", id=api)]
        return Conversation(api, "m", items, stream=stream)

    assert generate_blocks(make_tool_conversation("chat", False), include_reasoning=True) == generate_blocks(
        make_tool_conversation("messages", True), include_reasoning=True
    )


def test_content_is_the_same_in_any_order_and_thread():
    def generate_person(seed):
        return generate_json_text(PERSON_SCHEMA, seed, locale=("fr_FR", "pt_BR", None)[seed % 3])

    with ThreadPoolExecutor(8) as executor:
        concurrent_results = list(executor.map(generate_person, range(200)))
    assert concurrent_results == [generate_person(seed) for seed in reversed(range(200))][::-1]
    assert len(set(concurrent_results)) == 200


def run_in_subprocess(code, hash_seed):
    env = {**os.environ, "PYTHONHASHSEED": hash_seed}
    command = [sys.executable, "-c", f"from support.fake import *\n{code}"]
    return subprocess.check_output(command, cwd=Path(__file__).parents[1], env=env, text=True).strip()


def test_content_is_the_same_in_another_process():
    code = f"print(ascii([generate_value({PERSON_SCHEMA}, locale=locale) for locale in ('en_US', 'it_IT')]))"
    expected = ascii([generate_value(PERSON_SCHEMA, locale=locale) for locale in ("en_US", "it_IT")])
    assert run_in_subprocess(code, "1") == run_in_subprocess(code, "2") == expected


def test_english_prose_and_plain_values_do_not_import_faker():
    code = (
        "import sys; generate_blocks(make_conversation()); generate_value({}); "
        "print('faker' in sys.modules, 'regex' in sys.modules)"
    )
    assert run_in_subprocess(code, "0") == "False False"


def test_values_follow_the_locale():
    person = generate_value(PERSON_SCHEMA, locale="ja_JP")
    assert not any(person[field].isascii() for field in ("name", "city", "company", "bio"))
    assert person["email"].isascii()
    assert not generate_blocks(make_conversation(), locale="ru_RU")[0].text.isascii()


def test_unknown_locale_raises_mock_error():
    assert {"en_US", "de_DE", "ja_JP"} <= set(get_supported_locales())
    with pytest.raises(MockError, match="Unknown locale 'xx_XX'"):
        generate_blocks(make_conversation(), locale="xx_XX")
