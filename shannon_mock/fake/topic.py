"""Extracts a topic phrase from the user's message, for a reply to quote."""

import re

from shannon_mock.core.conversation import Conversation

_MAX_SCANNED_CHARS = 300
_MAX_TOPIC_WORDS = 7
_MAX_TOPIC_CHARS = 60

_TAG_OR_URL = re.compile(r"<[^<>]*>|\w+://\S*")
_CLAUSE_END = re.compile(r"[.?!,;:](?:\s|$)|[\n\u3002\uff01\uff0c\uff1f]")
#: Letters and digits only, so that nothing from a request can act as Markdown or HTML.
_WORD = re.compile(r"[^\W_]+(?:['-][^\W_]+)*")

_LEADING_STOP_WORDS = frozenset(
    re.findall(
        r"\S+",
        """about again am and are can could describe did do does explain give good hello help hey hi how i i'd
        i'm is it just know like me morning need now ok okay please say should show so tell thank thanks there
        to us want was we were what what's when where which who why will with would write you""",
    )
)
_TRAILING_STOP_WORDS = _LEADING_STOP_WORDS | {
    "a",
    "an",
    "as",
    "at",
    "by",
    "for",
    "from",
    "in",
    "my",
    "of",
    "on",
    "or",
    "the",
}


def extract_topic(conversation: Conversation) -> str:
    """Return a short phrase without markup from the latest user message, or "" if there is none."""
    user_texts = conversation.get_latest_texts("user")
    prefix = _TAG_OR_URL.sub(" ", user_texts[-1][:_MAX_SCANNED_CHARS]) if user_texts else ""
    return next(filter(None, map(_extract_phrase, _CLAUSE_END.split(prefix))), "")


def _extract_phrase(clause: str) -> str:
    words = _WORD.findall(clause)
    start = next(
        (index for index, word in enumerate(words) if word.lower() not in _LEADING_STOP_WORDS), len(words)
    )
    words = words[start : start + _MAX_TOPIC_WORDS]
    while words and (words[-1].lower() in _TRAILING_STOP_WORDS or len(" ".join(words)) > _MAX_TOPIC_CHARS):
        words.pop()
    return " ".join(words)
