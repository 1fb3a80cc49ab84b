"""Parses a schema's regular expression, both to match text and to generate matching text."""

import re
from functools import lru_cache
from math import inf
from random import Random
from time import thread_time
from typing import Any

lazy import regex

from shannon_mock.fake.json_schema.limits import (
    MATCH_TIMEOUT_SECONDS,
    MAX_DEPTH,
    MAX_PATTERN_CHARS,
    MAX_STEPS,
)
from shannon_mock.fake.json_schema.sampling import (
    Alternation,
    Backreference,
    CharacterSet,
    Concatenation,
    RegexNode,
    Repetition,
    Sampler,
)

#: The matcher unrolls counted repeats, so these and the patterns' length are capped for a whole schema.
_MAX_EXPANDED_SIZE = 100_000
_CHARS_PER_STEP = 64
_SLOW_MATCH_SECONDS = 0.0001
#: The matcher's tables for a literal take cubic time, which its timeout does not cover. A lookahead
#: that always matches keeps literals short.
_MAX_LITERAL_CHARS = 100
_ANY_CHAR_LOOKAHEAD = r"(?=[\s\S])"

_TOKEN = re.compile(
    r"""(?P<flags>\(\?[imsu]+\))
    | (?P<open>\((?:\?(?:<?[=!]|P?<(?P<name>\w+)>|[imsu-]*:|>))?)
    | (?P<quantifier>(?:[*+?]|\{(?P<minimum>\d{1,9})(?P<range>,(?P<maximum>\d{0,9}))?\})[?+]?)
    | (?P<anchor>[$^]|\\[bBAZz])
    | (?P<backreference>\\(?P<number>[1-9])|\\k<(?P<js_name>\w+)>|\(\?P=(?P<py_name>\w+)\))
    | \[(?:\[:\w+:\]|\\.|[^\]\\])*(?:\]|\\?\Z)
    | \\(?:[pPux]\{[^{}]*\}|[pPc]\w|u[dD][89abAB]\w\w\\u\w{4}|u\w{4}|x\w\w|.)
    | .""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"-?\\[dw]|\\[ux]\{\w{1,6}\}|\\u[dD][89abAB]\w\w\\u\w{4}|\\c[A-Za-z]|\\.", re.DOTALL)
#: JSON Schema's dialect is JavaScript's, where these are ASCII only.
_ASCII_CLASSES = {"d": "0-9", "w": "A-Za-z_0-9"}
_TOKEN_TRANSLATIONS = {"[^]": r"[\s\S]", "[]": r"[^\s\S]", "{": r"\{", "$": r"\Z", r"\z": r"\Z"}


class InvalidPatternError(Exception):
    """A pattern is malformed, unsupported or too large."""


class Pattern:
    def __init__(self, source: str, previous_patterns_size: int = 0) -> None:
        if len(source) > MAX_PATTERN_CHARS:
            raise InvalidPatternError(f"it exceeds the limit of {MAX_PATTERN_CHARS:,} characters")
        try:
            parser = _PatternParser(source)
            self.tree = parser.parse_pattern()
            self.expanded_size = self.tree.expanded_size + len(source)
            if previous_patterns_size + self.expanded_size > _MAX_EXPANDED_SIZE:
                raise InvalidPatternError(
                    f"the schema's patterns exceed {_MAX_EXPANDED_SIZE:,} characters with repetitions unrolled"
                )
            self._compiled = _compile_regex("".join(parser.translated_tokens))
        except ValueError as error:
            raise InvalidPatternError(str(error)) from None

    def search(self, text: str) -> tuple[bool, int]:
        """Return whether `text` contains a match, and the steps to charge. May raise TimeoutError."""
        start_time = thread_time()
        is_match = self._compiled.search(text, timeout=MATCH_TIMEOUT_SECONDS, concurrent=False) is not None
        elapsed_seconds = thread_time() - start_time
        # Many matches that each stop just short of the timeout must not add up to a hang.
        penalty = int(elapsed_seconds * MAX_STEPS) if elapsed_seconds > _SLOW_MATCH_SECONDS else 0
        return is_match, 1 + len(text) // _CHARS_PER_STEP + penalty

    def sample(self, rng: Random, length: int, mix_character_groups: bool) -> tuple[str, int]:
        """Return text of about `length` characters that is likely to match, and the steps to charge."""
        sampler = Sampler(rng, mix_character_groups, _get_character_groups)
        return self.tree.sample(sampler, length), sampler.steps


def _compile_regex(source: str) -> Any:
    try:
        return regex.compile(source, cache_pattern=False)
    except (regex.error, OverflowError, KeyError) as error:
        raise ValueError(str(error)) from None


@lru_cache(maxsize=1024)
def _get_character_groups(source: str) -> tuple[str, ...]:
    """Return the characters that the class `source` matches, grouped by category, most readable first."""
    try:
        find_all = _compile_regex(source).findall
    except ValueError:
        return ()
    alphanumeric_groups = ("abcdefghijklmnopqrstuvwxyz", "0123456789", "ABCDEFGHIJKLMNOPQRSTUVWXYZ")
    groups = [
        "".join(find_all(chars)) for chars in (*alphanumeric_groups, " !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~")
    ]
    # Digits have the Emoji property, but are not useful samples of such a class.
    if any(groups) and "Emoji" not in source and "Pictographic" not in source:
        return tuple(filter(None, groups))
    for start, stop in ((0x1F600, 0x1F640), (0xC0, 0x3000), (0, 0xD800), (0xE000, 0x20000)):
        members = "".join(find_all(_get_code_point_range(start, stop))[:500])
        if members:
            return (members,)
    return ()


@lru_cache
def _get_code_point_range(start: int, stop: int) -> str:
    return "".join(map(chr, range(start, stop)))


def _translate_token(token: str) -> str:
    """Translate a JavaScript character or class to the syntax of the `regex` package."""
    in_class = token.startswith("[")

    def translate_escape(match: re.Match[str]) -> str:
        text = match[0]
        if text.lstrip("-")[1:] in _ASCII_CLASSES:
            members = _ASCII_CLASSES[text[-1]]
            return (r"\-" if text[0] == "-" else "") + (members if in_class else f"[{members}]")
        if len(text) == 2:
            if text[1].isalpha() and text[1] not in "bBDWsSfnrtvpPuUxAZ":
                raise ValueError(f"the escape {text} is not supported")
            return text
        if text[1] == "c":
            return f"\\x{ord(text[2]) % 32:02x}"
        if text[2] == "{":
            return f"\\U{int(text[3:-1], 16):08x}"
        return bytes.fromhex(text.replace("\\u", "")).decode("utf-16-be")

    return _TOKEN_TRANSLATIONS.get(token) or _ESCAPE.sub(translate_escape, token)


class _PatternParser:
    def __init__(self, source: str) -> None:
        self.tokens = list(_TOKEN.finditer(source))[::-1]
        self.translated_tokens: list[str] = []
        self.groups: dict[str, Alternation] = {}
        self.group_count = self.char_count = 0

    def parse_pattern(self) -> Alternation:
        tree = self._parse_alternation(0)
        if self.tokens:
            raise ValueError("it has an unbalanced parenthesis")
        return tree

    def _parse_alternation(self, depth: int) -> Alternation:
        if depth > MAX_DEPTH:
            raise ValueError(f"it nests more than {MAX_DEPTH} groups")
        branches: list[list[RegexNode]] = [[]]
        while self.tokens and self.tokens[-1][0] != ")":
            token = self.tokens.pop()
            if token[0] == "|":
                self.translated_tokens.append("|")
                branches.append([])
            elif token["quantifier"]:
                if not branches[-1]:
                    raise ValueError(f"{token[0]} has nothing to repeat")
                self.translated_tokens.append(token[0])
                branches[-1].append(Repetition(branches[-1].pop(), *_parse_quantifier(token)))
            else:
                branches[-1].append(self._parse_atom(token, depth))
        return Alternation([Concatenation(children) for children in branches])

    def _parse_atom(self, token: re.Match[str], depth: int) -> RegexNode:
        if token["open"]:
            return self._parse_group(token, depth)
        if token["backreference"]:
            name = token["number"] or token["js_name"] or token["py_name"]
            self.translated_tokens.append(f"\\g<{name}>")
            return Backreference(self.groups[name]) if name in self.groups else Concatenation([])
        if token["flags"] or token["anchor"]:
            self.translated_tokens.append(_translate_token(token[0]))
            return Concatenation([])
        self.char_count += 1
        if self.char_count % _MAX_LITERAL_CHARS == 0:
            self.translated_tokens.append(_ANY_CHAR_LOOKAHEAD)
        self.translated_tokens.append(_translate_token(token[0]))
        return CharacterSet(self.translated_tokens[-1])

    def _parse_group(self, token: re.Match[str], depth: int) -> RegexNode:
        self.translated_tokens.append(token[0])
        names = []
        if token[0] == "(" or token["name"]:
            self.group_count += 1
            names = [str(self.group_count), token["name"] or ""]
        body = self._parse_alternation(depth + 1)
        if not self.tokens:
            raise ValueError("it has an unclosed group")
        self.translated_tokens.append(self.tokens.pop()[0])
        self.groups.update(dict.fromkeys(names, body))
        # A lookaround adds no text. Samples are drawn until one happens to satisfy it.
        return Repetition(body, 0, 0) if token[0][-1] in "=!" else body


def _parse_quantifier(token: re.Match[str]) -> tuple[int, float]:
    """Return the minimum and the maximum number of repetitions."""
    if token["minimum"] is None:
        return {"*": (0, inf), "+": (1, inf), "?": (0, 1)}[token[0][0]]
    minimum = int(token["minimum"])
    if not token["range"]:
        return minimum, minimum
    return minimum, int(token["maximum"]) if token["maximum"] else inf
