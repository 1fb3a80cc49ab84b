"""Finds the spans of a prompt that could be argument values."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal

from msgspec import Struct

from shannon_mock.fake.tool_use.terms import STOP_WORDS, split_name, split_vocabulary

type SpanKind = Literal[
    "quoted",
    "url",
    "email",
    "date",
    "time",
    "path",
    "id",
    "number",
    "code",
    "name",
    "expression",
    "phrase",
    "word",
]

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MONTH = (
    r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)(?:uary|ruary|ch|il|e|y|ust|tember|t|ober|ember)?\b"
)
#: Like other faked dates, a date without a year is in a fixed one.
_DEFAULT_YEAR = "2026"
_NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_CAPITALIZED = r"[A-Z\xc0-\xde\u0391-\u03a9\u0410-\u042f][^\W\d_A-Z][^\W\d_]*(?:-[^\W\d_]+)*"
#: Capitalized words that are not the name of a person, place or thing.
_NON_NAMES = STOP_WORDS | split_vocabulary("monday tuesday wednesday thursday friday saturday sunday")

#: In order of precedence: a span never overlaps an earlier one.
_SPAN_PATTERNS: list[tuple[SpanKind, re.Pattern[str]]] = [
    (
        "quoted",
        re.compile(
            r"""(?<!\w)(?:"([^"]+)"|'((?:[^'\n]|(?<=\w)'(?=\w))+)'(?!\w)|`+([^`]+)`+|[\u201c\xab\u300c]([^\u201d\xbb\u300d]+).)"""
        ),
    ),
    ("url", re.compile(r"\b(?:[a-z]{2,10}://|www\.)[^\s<>]*[\w/]")),
    ("email", re.compile(r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+")),
    ("date", re.compile(r"\b\d{4}-\d\d-\d\d(?:T[\d:.]+\d(?:Z|[+-]\d\d:\d\d)?)?")),
    (
        "date",
        re.compile(
            rf"\b(?:{_MONTH} \d\d?(?:st|nd|rd|th)?|\d\d?(?:st|nd|rd|th)? (?:of )?{_MONTH})(?:,? \d{{4}})?\b"
        ),
    ),
    ("time", re.compile(r"(?i)\b\d\d?(?::\d\d)? ?[ap]m\b|\b\d\d?:\d\d\b")),
    (
        "path",
        re.compile(
            r"(?<![\w./~-])(?=[\w./~-]*[A-Za-z])(?:[\w.~-]*(?:/[\w.-]*[\w-])+/?|[\w-]{2,}(?:\.[A-Za-z]\w*)+)"
        ),
    ),
    ("id", re.compile(r"(?<![\w-])(?:[A-Za-z][\w-]*\d|\d+(?:[A-Za-z_-]+\d+)+|\+\d{7})[\w-]*")),
    (
        "number",
        re.compile(rf"(?i)(?<![\w.)])-?\d{{1,18}}(?:,\d{{3}})*(?:\.\d+)?|\b(?:{'|'.join(_NUMBER_WORDS)})\b"),
    ),
    ("code", re.compile(r"\b[A-Z]{2,6}\b")),
]
_NAME = re.compile(rf"\b{_CAPITALIZED}\b(?: (?:(?:de|del|la|van|von) )?{_CAPITALIZED}\b)*")
_WORD = re.compile(r"[^\W\d][\w-]*")
_OPERATORS_BY_WORD = {"plus": "+", "minus": "-", "times": "*", "multiplied by": "*", "divided by": "/"}
_OPERATOR_WORD = re.compile("|".join(_OPERATORS_BY_WORD))
# A minus needs spaces, which a date or a range lacks.
_EXPRESSION = re.compile(
    rf"(?<![\w.(])[(\d][\d.()]*+(?:(?: - | ?(?:\*\*|[+*/^]|{_OPERATOR_WORD.pattern}) ?)\(*\d+(?:\.\d+)?\)*)+"
)
_TIME_ADVERBS = split_vocabulary("today tomorrow tonight yesterday right next last currently")
_SENTENCE_START = re.compile(r"(?:^|[.!?\n])[\s\xbf\xa1]*\Z")


class Span(Struct, frozen=True):
    kind: SpanKind
    #: The span's text, with quotes removed, and dates, times and numbers in their standard form.
    text: str
    start: int
    end: int


def find_spans(prompt: str) -> list[Span]:
    """Return the spans of `prompt` in order. Only an expression or a two-word phrase overlaps others."""
    spans = []
    remainder = prompt
    for kind, pattern in _SPAN_PATTERNS:
        for match in pattern.finditer(remainder):
            text = _normalize_text(kind, match[match.lastindex or 0])
            spans.append(Span(_classify_quoted_text(text) if kind == "quoted" else kind, text, *match.span()))
        remainder = pattern.sub(_mask_match, remainder)
    for span in _iter_names(remainder):
        spans.append(span)
        remainder = remainder[: span.start] + "\0" * (span.end - span.start) + remainder[span.end :]
    words = [
        Span("word", match[0], *match.span())
        for match in _WORD.finditer(remainder)
        if match[0].lower() not in STOP_WORDS and match[0] not in _TIME_ADVERBS
    ]
    spans += [
        Span("phrase", prompt[first.start : second.end], first.start, second.end)
        for first, second in pairwise(words)
        if prompt[first.end : second.start] == " "
    ]
    spans += words
    for match in _EXPRESSION.finditer(prompt):
        expression = _OPERATOR_WORD.sub(lambda word: _OPERATORS_BY_WORD[word[0]], match[0])
        spans.append(Span("expression", expression, *match.span()))
    return sorted(spans, key=lambda span: span.start)


def _mask_match(match: re.Match[str]) -> str:
    return "\0" * len(match[0])


def _classify_quoted_text(text: str) -> SpanKind:
    kinds = (kind for kind, pattern in _SPAN_PATTERNS if pattern.fullmatch(text))
    return next((kind for kind in kinds if kind in ("url", "email", "path")), "quoted")


def _iter_names(text: str) -> Iterator[Span]:
    for match in _NAME.finditer(text):
        words = match[0].split(" ")
        # The first word of a sentence is capitalized whatever it is, unless it is the whole prompt.
        if _SENTENCE_START.search(text[: match.start()][-8:]) and match[0] != text.strip(" .!?"):
            del words[0]
        while words and words[0].lower() in _NON_NAMES:
            del words[0]
        if words:
            name = " ".join(words)
            yield Span("name", name, match.end() - len(name), match.end())


def _normalize_text(kind: SpanKind, text: str) -> str:
    if kind == "number":
        return (
            str(_NUMBER_WORDS.index(text.lower())) if text.lower() in _NUMBER_WORDS else text.replace(",", "")
        )
    if kind == "date" and "-" not in text:
        day, *years = re.findall(r"\d+", text)
        month = next(_MONTHS.index(word[:3]) + 1 for word in split_name(text) if word[:3] in _MONTHS)
        return f"{years[0] if years else _DEFAULT_YEAR}-{month:02}-{int(day):02}"
    if kind == "time":
        hour, minute, *_ = [*map(int, re.findall(r"\d+", text)), 0]
        if text.lower().endswith("m"):
            hour = hour % 12 + (12 if "p" in text.lower() else 0)
        return f"{hour:02}:{minute:02}"
    return text
