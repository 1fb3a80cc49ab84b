"""Translation of an aimock fixture file to a scenario's rules."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

from msgspec import Struct

from shannon_mock.capture.conversion.patches import Step
from shannon_mock.capture.conversion.replay import load_scenario_yaml
from shannon_mock.capture.conversion.scenario_builder import build_comments
from shannon_mock.capture.conversion.steps import shorten_reply
from shannon_mock.capture.importers.aimock_replies import build_reply_steps
from shannon_mock.capture.importers.file_input import encode_json
from shannon_mock.capture.redaction import SecretRedactor
from shannon_mock.capture.yaml_dumper import dump_yaml
from shannon_mock.core.exceptions import InvalidInput
from shannon_mock.core.json_values import JsonObject, coerce_dict, coerce_str, decode_json_or
from shannon_mock.core.text import quote_user_text

_INDEX_KEYS = ("sequenceIndex", "turnIndex")
#: Conditions without an equivalent that only narrow a rule. Any other unknown condition skips its fixture.
_IGNORED_MATCH_KEYS = ("requestHash", "responseFormat", "toolNamespace")
_TEXT_MATCH_KEYS = ("userMessage", "toolResultContains", "toolCallId", "toolName", "model", "context")
_MATCH_KEYS = (*_TEXT_MATCH_KEYS, "systemMessage", "hasToolResult", "endpoint", *_INDEX_KEYS)
_REGEX_METACHARACTER_PATTERN = re.compile(r"[\\.^$*+?()\[\]{}|]")
_MAX_LISTED_FIXTURES = 5


class _Fixture(Struct):
    number: int
    match: JsonObject
    steps: list[Step]
    redaction_notes: list[str]

    @property
    def index(self) -> int | None:
        return next((self.match[key] for key in _INDEX_KEYS if type(self.match.get(key)) is int), None)

    @property
    def has_call(self) -> bool:
        return any("call" in step for step in self.steps)


def convert_fixtures(entries: list[JsonObject], on_warning: Callable[[str], None]) -> str:
    """Return the YAML of a scenario with a rule for each distinct `match` in `entries`."""
    translator = _FixtureTranslator()
    document = translator.build_document(entries)
    for message, numbers in translator.fixture_numbers_by_warning.items():
        listed_numbers = ", ".join(map(str, numbers[:_MAX_LISTED_FIXTURES]))
        if len(numbers) > _MAX_LISTED_FIXTURES:
            listed_numbers += f" and {len(numbers) - _MAX_LISTED_FIXTURES:,} more"
        on_warning(f"fixture{'s' if len(numbers) > 1 else ''} {listed_numbers}: {message}")
    if not document:
        raise InvalidInput("the file contains no fixture for a chat request")
    text = dump_yaml({"about": "Imported from aimock fixtures.", "any_model": True, **document})
    load_scenario_yaml(text)
    return text


class _FixtureTranslator:
    def __init__(self) -> None:
        self.fixture_numbers_by_warning: defaultdict[str, list[int]] = defaultdict(list)
        #: The tool name and the `userMessage` of the fixture that makes each call.
        self._origins_by_call_id: dict[str, tuple[str, str]] = {}

    def build_document(self, entries: list[JsonObject]) -> JsonObject:
        groups: defaultdict[bytes, list[_Fixture]] = defaultdict(list)
        for fixture in self._parse_fixtures(entries):
            conditions = {key: value for key, value in fixture.match.items() if key not in _INDEX_KEYS}
            groups[encode_json(sorted(conditions.items()))].append(fixture)
        calling_prompts = {
            fixture.match.get("userMessage")
            for group in groups.values()
            for fixture in group
            if fixture.has_call
        }
        rules: dict[bytes, JsonObject] = {}
        for group in groups.values():
            can_follow_call = group[0].match.get("userMessage") in calling_prompts
            for fixtures, matcher in self._split_group(group, can_follow_call=can_follow_call):
                if encode_json(matcher) in rules:
                    self._add_warning(
                        fixtures[0].number, "skipped, because an earlier rule has the same conditions"
                    )
                else:
                    rules[encode_json(matcher)] = {"when": matcher, **self._build_selector(fixtures)}
        default_rule = rules.pop(encode_json({}), {})
        default_rule.pop("when", None)
        return ({"rules": list(rules.values())} if rules else {}) | default_rule

    def _add_warning(self, number: int, message: str) -> None:
        self.fixture_numbers_by_warning[message].append(number)

    def _parse_fixtures(self, entries: list[JsonObject]) -> Iterator[_Fixture]:
        for number, entry in enumerate(entries, 1):
            ignored_keys: list[str] = []
            redactor = SecretRedactor()
            # This also covers `match`, so that the notes include the secrets that become wildcards.
            redacted_entry = coerce_dict(
                decode_json_or(redactor.redact_text(encode_json(entry).decode()), None)
            )
            try:
                if not redacted_entry:
                    raise InvalidInput("it is not an object of valid JSON values")
                match = _parse_match(entry.get("match"), ignored_keys.append)
                steps = build_reply_steps(redacted_entry, ignored_keys.append)
            except InvalidInput as error:
                self._add_warning(number, f"skipped, because {error}")
                continue
            for note in redactor.notes:
                self._add_warning(number, note)
            for key in ignored_keys:
                self._add_warning(number, f"{quote_user_text(key)} has no equivalent and is ignored")
            for step in steps:
                if "id" in step:
                    self._origins_by_call_id.setdefault(
                        step["id"], (step["call"], match.get("userMessage", ""))
                    )
            yield _Fixture(number, match, steps, redactor.notes)

    def _split_group(
        self, group: list[_Fixture], *, can_follow_call: bool
    ) -> Iterator[tuple[list[_Fixture], JsonObject]]:
        """Yield the fixtures and the matcher of each rule for `group`, whose matches differ only by index.

        `userMessage` also matches while a tool result is pending, but `user` does not, so that case needs
        a second rule.
        """
        fixtures = self._order_fixtures(group)
        match = fixtures[0].match
        requires_result = match.get("hasToolResult") or "toolCallId" in match or "toolResultContains" in match
        if requires_result or "hasToolResult" in match or not match.get("userMessage"):
            yield fixtures, self._build_matcher(fixtures[0], has_result=bool(requires_result))
            return
        prompt_fixtures = fixtures[:1]
        result_fixtures: list[_Fixture] = []
        for previous, fixture in pairwise(fixtures):
            (result_fixtures if previous.has_call else prompt_fixtures).append(fixture)
        if can_follow_call and not result_fixtures and not fixtures[-1].has_call:
            result_fixtures = fixtures[-1:]
        yield prompt_fixtures, self._build_matcher(fixtures[0], has_result=False)
        if result_fixtures:
            yield result_fixtures, self._build_matcher(fixtures[0], has_result=True)

    def _order_fixtures(self, group: list[_Fixture]) -> list[_Fixture]:
        """Return the fixtures that have an index in its order, followed by the first that has none."""
        fixtures_by_index: dict[int | None, _Fixture] = {}
        for fixture in group:
            if fixtures_by_index.setdefault(fixture.index, fixture) is not fixture:
                self._add_warning(fixture.number, "skipped, because an earlier rule has the same conditions")
        fixtures = sorted(fixtures_by_index.values(), key=lambda item: (item.index is None, item.index))
        for expected_index, fixture in enumerate(fixtures):
            if "turnIndex" in fixture.match and len(fixtures) > 1:
                self._add_warning(
                    fixture.number, "'turnIndex' has no equivalent, so it only orders the replies"
                )
            elif "sequenceIndex" in fixture.match and fixture.index != expected_index:
                self._add_warning(fixture.number, "'sequenceIndex' has a gap, so it only orders the replies")
        return fixtures

    def _build_selector(self, fixtures: list[_Fixture]) -> JsonObject:
        replies = [shorten_reply(fixture.steps) for fixture in fixtures]
        comments = build_comments(note for fixture in fixtures for note in fixture.redaction_notes)
        if len(replies) == 1:
            return {**comments, "reply": replies[0]}
        return {
            **comments,
            "sequence": replies,
            "then": "error" if "sequenceIndex" in fixtures[-1].match else "last",
        }

    def _build_matcher(self, fixture: _Fixture, *, has_result: bool) -> JsonObject:
        match = fixture.match
        matcher: JsonObject = {}
        prompt = match.get("userMessage")
        if has_result or "hasToolResult" in match:
            matcher["result"] = has_result
        if "toolCallId" in match:
            if match["toolCallId"] in self._origins_by_call_id:
                matcher["result"], calling_prompt = self._origins_by_call_id[match["toolCallId"]]
                prompt = prompt or calling_prompt
            else:
                self._add_warning(
                    fixture.number, "no fixture makes the call 'toolCallId', so any result matches"
                )
        if prompt:
            matcher = {"history" if has_result else "user": _build_substring_test([prompt])} | matcher
        if match.get("systemMessage"):
            matcher["system"] = _build_substring_test(match["systemMessage"])
        if match.get("toolResultContains"):
            matcher["output"] = _build_substring_test([match["toolResultContains"]])
        if "toolName" in match:
            matcher["tool"] = match["toolName"]
        if "model" in match:
            matcher["model"] = {"regex": rf"^{_escape_regex(match['model'])}(-\d|$)"}  # Also a dated version.
        if "context" in match:
            matcher["header"] = {"x-aimock-context": {"equals": match["context"]}}
        return matcher


def _parse_match(value: Any, on_ignored: Callable[[str], None]) -> JsonObject:
    """Return the conditions that have an equivalent, with `systemMessage` as a list."""
    if type(value) is not dict:
        raise InvalidInput("'match' is not an object")
    match = dict(value)
    if match.pop("endpoint", "chat") != "chat":
        raise InvalidInput("its endpoint is not chat")
    for key in value:
        if key in _IGNORED_MATCH_KEYS:
            on_ignored(f"match.{key}")
            del match[key]
        elif key not in _MATCH_KEYS:
            raise InvalidInput(f"{quote_user_text(f'match.{key}')} has no equivalent")
        elif key in _TEXT_MATCH_KEYS and type(match[key]) is not str:
            raise InvalidInput(f"'match.{key}' is not a string")
    if "systemMessage" in match:
        texts = match["systemMessage"]
        match["systemMessage"] = list(
            filter(None, map(coerce_str, texts if type(texts) is list else [texts]))
        )
    return match


def _build_substring_test(texts: list[str]) -> JsonObject:
    """Return a test that each of `texts` occurs. It is a regex because `contains` ignores letter case."""
    if len(texts) == 1:
        return {"regex": _build_literal_pattern(texts[0])}
    return {"regex": r"(?s)\A" + "".join(f"(?=.*?{_build_literal_pattern(text)})" for text in texts)}


def _build_literal_pattern(text: str) -> str:
    """Return a regex for `text`, with a wildcard for each character of a secret."""
    masked_text = SecretRedactor().redact_text(text)
    if masked_text == text:
        return _escape_regex(text)
    pairs = zip(text, masked_text, strict=True)
    return "".join(_escape_regex(char) if char == masked_char else "." for char, masked_char in pairs)


def _escape_regex(text: str) -> str:
    # `re.escape` also escapes spaces, which makes a sentence hard to read.
    return _REGEX_METACHARACTER_PATTERN.sub(r"\\\g<0>", text)
