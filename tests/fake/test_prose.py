import re
from itertools import groupby

import pytest

from shannon_mock.core.conversation import Conversation, Item
from shannon_mock.core.events import ReasoningBlock, TextBlock
from shannon_mock.core.tokens import estimate_tokens
from support.fake import generate_blocks, make_conversation


def generate_answer(conversation, seed=0, **options):
    return generate_blocks(conversation, seed, **options)[-1].text


@pytest.mark.parametrize(
    ("prompt", "topic"),
    [
        ("Hi! What is the capital of France?", "the capital of France"),
        ("Can you tell me about black holes, please?", "black holes"),
        ("<context>\nExplain photosynthesis", "photosynthesis"),
    ],
)
def test_prose_mentions_the_topic(prompt, topic):
    assert f'"{topic}"' in generate_answer(make_conversation(prompt))


@pytest.mark.parametrize("prompt", ["", "hello", "???", "x" * 100_000, "\ud800"])
def test_prompt_without_topic_gets_generic_answer(prompt):
    text = generate_answer(make_conversation(prompt))
    assert '"' not in text
    assert len(text.split()) > 20


@pytest.mark.parametrize(
    "prompt", ["<img src=x onerror=f()", "[a](javascript:b) **c** `d` _e_ {0}", "see www.example.com | # x"]
)
def test_quoted_prompt_text_contains_no_markup(prompt):
    for block in generate_blocks(make_conversation(prompt), include_reasoning=True):
        assert re.fullmatch(r'[A-Za-z0-9 ,.?"\n-]+', block.text)
        assert "example.com" not in block.text


def test_tool_results_are_acknowledged():
    items = [Item("user", "Weather?"), Item("call", "{}", "weather", "1"), Item("result", "21", id="1")]
    opener = generate_answer(Conversation("chat", "m", items)).split(".")[0]
    assert re.search("results|tool|lookup", opener)


def test_prompts_and_seeds_vary_the_answer():
    assert len({generate_answer(make_conversation("hi"), seed) for seed in range(50)}) == 50
    assert len({generate_answer(make_conversation("hi" + " " * count)) for count in range(50)}) == 50


@pytest.mark.parametrize("locale", [None, "de_DE", "ja_JP"])
@pytest.mark.parametrize("word_count", [None, 3, 500])
def test_prose_and_reasoning_end_with_a_sentence_within_token_limit(word_count, locale):
    for max_output_tokens in range(1, 200):
        blocks = generate_blocks(
            make_conversation(max_output_tokens=max_output_tokens),
            max_output_tokens,
            word_count=word_count,
            locale=locale,
            include_reasoning=True,
        )
        assert sum(estimate_tokens(len(block.text)) for block in blocks) <= max_output_tokens
        assert all(block.text.endswith((".", "?", "\u3002")) for block in blocks)


def test_reasoning_precedes_answer_without_changing_it():
    reasoning, answer = generate_blocks(make_conversation(), include_reasoning=True)
    assert (type(reasoning), type(answer)) == (ReasoningBlock, TextBlock)
    assert generate_blocks(make_conversation()) == [answer]
    assert [
        type(block)
        for block in generate_blocks(make_conversation(max_output_tokens=16), include_reasoning=True)
    ] == [TextBlock]


@pytest.mark.parametrize("word_count", [1, 5, 12, 50, 300, 100_000])
def test_word_count_sets_answer_length(word_count):
    for seed in range(3):
        count = len(
            generate_answer(make_conversation(max_output_tokens=10**6), seed, word_count=word_count).split()
        )
        assert word_count - 15 <= count <= word_count
        assert count >= min(word_count, 8)


def test_long_answer_has_markdown_and_no_repeated_chunks():
    (answer,) = generate_blocks(make_conversation(max_output_tokens=10**6), word_count=5000)
    assert all(marker in answer.text for marker in ("\n\n## ", "\n1. **", "\n- **"))
    assert max(len(list(run)) for _, run in groupby(answer.chunks)) <= 2
