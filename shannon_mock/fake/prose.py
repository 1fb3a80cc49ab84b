"""Assembles answers and reasoning from whole sentences."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from random import Random

from shannon_mock.core.conversation import Conversation
from shannon_mock.core.events import Block, TextBlock
from shannon_mock.fake import sentences
from shannon_mock.fake.locales import WORDS_PER_SENTENCE, get_value_pool, is_english

_MIN_MARKDOWN_WORDS = 100
_MIN_CLOSER_WORDS = 40
_SENTENCES_PER_PARAGRAPH = 5
_PARAGRAPH_BREAK = "\n\n"


def generate_answer(
    conversation: Conversation,
    rng: Random,
    *,
    topic: str,
    locale: str,
    word_count: int | None,
    max_chars: int,
) -> str:
    """Return whole sentences of about `word_count` words and at most `max_chars` characters."""
    if not is_english(locale):
        text = _generate_localized_text(rng, locale, word_count or rng.randint(30, 60), max_chars)
        return text or sentences.SHORT_SENTENCES[0]
    opener = _choose_opener(conversation, rng, topic)
    closer = _PARAGRAPH_BREAK + rng.choice(sentences.CLOSERS)
    if word_count is None:
        body = [" " + sentence for sentence in rng.sample(sentences.BODY_SENTENCES, rng.randint(2, 3))]
        return _join_within_limit([opener, *body, closer], max_chars) or _get_short_sentence(8, max_chars)
    if word_count < _MIN_CLOSER_WORDS:
        closer = ""
    return _generate_with_word_count(rng, opener, closer, word_count, max_chars)


def generate_reasoning(rng: Random, *, topic: str, locale: str, answer: Block, max_chars: int) -> str:
    """Return reasoning that precedes `answer`, or "" if its first sentence exceeds `max_chars`."""
    if not is_english(locale):
        return _generate_localized_text(rng, locale, 2 * WORDS_PER_SENTENCE, max_chars)
    is_prose = isinstance(answer, TextBlock) and not answer.text.startswith(("{", "["))
    plan = rng.choice(sentences.TEXT_PLANS if is_prose else sentences.JSON_PLANS)
    opener = rng.choice(sentences.REASONING_OPENERS).format(topic) + " " if topic else ""
    return _join_within_limit([opener + rng.choice(sentences.REASONING_SENTENCES), " " + plan], max_chars)


def generate_sentence(rng: Random, locale: str, max_chars: int) -> str:
    """Return one sentence in `locale`, or a short English one if that exceeds `max_chars`."""
    choices = sentences.BODY_SENTENCES if is_english(locale) else get_value_pool(locale, "sentence")
    sentence = rng.choice(choices)
    return sentence if len(sentence) <= max_chars else _get_short_sentence(8, max_chars)


def _choose_opener(conversation: Conversation, rng: Random, topic: str) -> str:
    if topic:
        return rng.choice(sentences.TOPIC_OPENERS).format(topic)
    if conversation.get_latest_texts("result"):
        return rng.choice(sentences.TOOL_RESULT_OPENERS)
    return rng.choice(sentences.GENERIC_OPENERS)


def _generate_with_word_count(rng: Random, opener: str, closer: str, word_count: int, max_chars: int) -> str:
    if word_count >= _MIN_MARKDOWN_WORDS:
        body = _iter_markdown_fragments(rng)
    else:
        body = (" " + sentence for sentence in _iter_body_sentences(rng))
    word_count -= len(closer.split())
    retained = []
    for fragment in chain([opener], body):
        fragment_words = len(fragment.split())
        if fragment_words > word_count or len(fragment) > max_chars:
            break
        retained.append(fragment)
        word_count -= fragment_words
        max_chars -= len(fragment)
    if not retained:
        return _get_short_sentence(word_count, max_chars)
    filler = _PARAGRAPH_BREAK + _get_short_sentence(word_count, max_chars) if word_count else ""
    return "".join(retained) + _join_within_limit([filler, closer], max_chars)


def _iter_body_sentences(rng: Random) -> Iterator[str]:
    """Yield sentences indefinitely, each once before any repeats."""
    while True:
        yield from rng.sample(sentences.BODY_SENTENCES, len(sentences.BODY_SENTENCES))


def _iter_markdown_fragments(rng: Random) -> Iterator[str]:
    """Yield Markdown indefinitely, in fragments that each end a sentence."""
    body_sentences = _iter_body_sentences(rng)
    yield " " + next(body_sentences)
    while True:
        for section_index, heading in enumerate(rng.sample(sentences.HEADINGS, len(sentences.HEADINGS))):
            yield f"{_PARAGRAPH_BREAK}## {heading}{_PARAGRAPH_BREAK}{next(body_sentences)}"
            if section_index % 2:
                yield from (" " + sentence for sentence in islice(body_sentences, 3))
                continue
            item_indexes = sorted(rng.sample(range(len(sentences.LIST_ITEMS)), 3))
            for item_number, item_index in enumerate(item_indexes, 1):
                separator = _PARAGRAPH_BREAK if item_number == 1 else "\n"
                marker = "-" if section_index % 4 else f"{item_number}."
                yield f"{separator}{marker} {sentences.LIST_ITEMS[item_index]}"


def _generate_localized_text(rng: Random, locale: str, word_count: int, max_chars: int) -> str:
    choices = get_value_pool(locale, "sentence")
    sentence_count = max(1, round(word_count / WORDS_PER_SENTENCE))
    fragments = (_get_separator(index) + rng.choice(choices) for index in range(sentence_count))
    return _join_within_limit(fragments, max_chars)


def _get_separator(sentence_index: int) -> str:
    if sentence_index == 0:
        return ""
    return " " if sentence_index % _SENTENCES_PER_PARAGRAPH else _PARAGRAPH_BREAK


def _join_within_limit(fragments: Iterable[str], max_chars: int) -> str:
    retained = []
    for fragment in fragments:
        max_chars -= len(fragment)
        if max_chars < 0:
            break
        retained.append(fragment)
    return "".join(retained)


def _get_short_sentence(word_count: int, max_chars: int) -> str:
    candidates = [
        sentence for sentence in sentences.SHORT_SENTENCES[:word_count] if len(sentence) <= max_chars
    ]
    return candidates[-1] if candidates else sentences.SHORT_SENTENCES[0]
