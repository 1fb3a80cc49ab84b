"""The `regex` operator: `re` syntax, with a match timeout and a required literal for the rule index."""

import re
import warnings
from functools import cached_property

lazy import regex

from shannon_mock.core.exceptions import MockError
from shannon_mock.core.text import quote_user_text
from shannon_mock.scenario.threads import find_running_loop

MAX_MATCH_SECONDS = 2
_MAX_EVENT_LOOP_MATCH_SECONDS = 0.002

_TOKEN = re.compile(
    r"""
    (?P<literal> (?: [A-Za-z0-9 _,:;#@/'"=<>!%&~-] | \\[.?+*()\[\]{}|$^\\/ -] ) (?! [?*{] ) )
    | \[\^? \]? (?: \\. | [^\]\\] )* \]
    | \{ [0-9,]* \}
    | \\ (?: N\{[^}]*\} | [0-9xuU][0-9a-fA-F]* | . )
    | .
    """,
    re.VERBOSE | re.DOTALL,
)


class SlowRegexError(MockError):
    """A match is too slow for the event loop. The caller must repeat its call in a thread."""


class RegexMatcher:
    def __init__(self, source: str) -> None:
        # In a double-quoted string, YAML, JSON and Python all turn the word boundary \b into a backspace.
        source = source.replace("\b", r"\b")
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                pattern = re.compile(source)
        except (re.error, RecursionError, OverflowError) as error:
            raise ValueError(f"not a valid regular expression: {error}") from None
        self.source = source
        #: Normalized text that every match contains.
        self.required_literal = _extract_required_literal(pattern)

    def matches_text(self, text: str) -> bool:
        return self.search_text(text) is not None

    def search_text(self, text: str) -> regex.Match[str] | None:
        """Return the first match in `text`. On an event loop, a slow search raises `SlowRegexError`."""
        try:
            return self._pattern.search(text, timeout=_MAX_EVENT_LOOP_MATCH_SECONDS)
        except TimeoutError:
            if find_running_loop() is not None:
                raise SlowRegexError(f"the regex {quote_user_text(self.source)} is slow") from None
        try:
            return self._pattern.search(text, timeout=MAX_MATCH_SECONDS, concurrent=True)
        except TimeoutError:
            raise MockError(
                f"the regex {quote_user_text(self.source)} took over {MAX_MATCH_SECONDS} s on "
                f"{len(text):,} characters; simplify it, for example by removing a leading .* "
                "or a nested quantifier"
            ) from None

    @cached_property
    def _pattern(self) -> regex.Pattern[str]:
        # `re` has no timeout, and holds the GIL while it matches.
        try:
            return regex.compile(self.source)
        except regex.error as error:
            raise MockError(f"the regex {quote_user_text(self.source)} cannot be compiled: {error}") from None


def _extract_required_literal(pattern: re.Pattern[str]) -> str:
    """Return the longest ASCII literal outside any group, in lower case, or "" if none is required."""
    if pattern.flags & re.VERBOSE or re.search(r"\(\?(#|[a-zA-Z]*x)|\[:|\{[^0-9,]", pattern.pattern):
        return ""  # `_TOKEN` cannot tokenize comments, or syntax specific to the `regex` package.
    literals = [""]
    group_depth = 0
    for token in _TOKEN.finditer(pattern.pattern):
        text = token[0]
        if text == "(":
            group_depth += 1
        elif text == ")":
            group_depth -= 1
        if group_depth == 0 and text == "|":
            return ""
        if group_depth == 0 and token["literal"]:
            literals[-1] += text[-1]
        elif literals[-1]:
            literals.append("")
    literal = max(literals, key=len).lower()
    # NFC normalization may compose the last character with a combining mark that follows it.
    last_char = literal[-1:]
    return literal[:-1] if last_char.isalpha() or last_char in "<=>" else literal
