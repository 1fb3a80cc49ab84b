"""The conditions on a request's options, body and digests, and those that combine other conditions."""

from collections.abc import Callable
from typing import Any, override

from msgspec import json

from shannon_mock.core.conversation import Conversation
from shannon_mock.core.json_paths import find_path_values, parse_path
from shannon_mock.core.secrets import MASKED_VALUE, is_secret_header
from shannon_mock.core.text import format_json_value, quote_user_text
from shannon_mock.scenario.matchers import Condition, MatchContext, Matcher, MatchField, TextCondition
from shannon_mock.scenario.variables import TemplateRenderer
lazy from shannon_mock.scenario.digests import compute_digest

_MAX_LISTED_ALTERNATIVES = 5
_MAX_LISTED_MEMBERS = 10
_MAX_LISTED_DEPTH = 3


class ValueCondition(Condition):
    """The key `api` or `stream`, which is an attribute of `Conversation`."""

    expected: str | bool

    @override
    def matches_request(self, context: MatchContext) -> bool:
        return bool(getattr(context.conversation, self.key) == self.expected)

    @override
    def describe_expectation(self, context: MatchContext) -> str:
        return f"{self.key} to be {self.expected}".lower()

    @override
    def describe_actual(self, context: MatchContext) -> str:
        return str(getattr(context.conversation, self.key)).lower()


class OutputSchemaCondition(Condition):
    #: A schema's name or title, True for any schema, or False for none.
    expected: str | bool

    @override
    def matches_request(self, context: MatchContext) -> bool:
        if isinstance(self.expected, bool):
            return (context.conversation.output_schema is not None) == self.expected
        return self.expected in _get_schema_names(context.conversation)

    @override
    def describe_expectation(self, context: MatchContext) -> str:
        if isinstance(self.expected, bool):
            return "an output schema" if self.expected else "no output schema"
        return f"the output schema {quote_user_text(self.expected)}"

    @override
    def describe_actual(self, context: MatchContext) -> str:
        if context.conversation.output_schema is None:
            return "none"
        names = _get_schema_names(context.conversation)
        return " with the title ".join(map(quote_user_text, names)) or "one with no name or title"


def _get_schema_names(conversation: Conversation) -> list[str]:
    names = (conversation.output_schema_name, (conversation.output_schema or {}).get("title"))
    return list(dict.fromkeys(name for name in names if name and isinstance(name, str)))


class DigestCondition(Condition):
    part: str
    digest: str

    @override
    def matches_request(self, context: MatchContext) -> bool:
        return compute_digest(context.conversation, self.part) == self.digest

    @override
    def describe_expectation(self, context: MatchContext) -> str:
        return f"the digest of {self.part} to be {self.digest}"

    @override
    def describe_actual(self, context: MatchContext) -> str:
        return compute_digest(context.conversation, self.part)


class BodyCondition(Condition):
    """Holds if any value that `path` matches in the request body is as expected."""

    path: str
    #: A text form, or a JSON value. None also matches an absent field.
    expected: TextCondition | Any

    @override
    def matches_request(self, context: MatchContext) -> bool:
        values = self._find_values(context)
        if not isinstance(self.expected, TextCondition):
            return any(_is_equal_json(self.expected, value) for value in values or [None])
        texts = (value if isinstance(value, str) else json.encode(value).decode() for value in values)
        return any(self.expected.matches_field(MatchField.from_parts([text])) for text in texts)

    @override
    def describe_expectation(self, context: MatchContext) -> str:
        if isinstance(self.expected, TextCondition):
            return self.expected.describe_expectation(context)
        return f"{self.key} to be {self._format_value(self.expected)}"

    @override
    def describe_actual(self, context: MatchContext) -> str:
        values = self._find_values(context)[:_MAX_LISTED_ALTERNATIVES]
        return ", ".join(map(self._format_value, values)) or "none"

    def _find_values(self, context: MatchContext) -> list[Any]:
        return find_path_values(context.conversation.body_json, parse_path(self.path))

    def _format_value(self, value: Any) -> str:
        return format_json_value(_abbreviate_json(value, self.path, _MAX_LISTED_DEPTH))


def _abbreviate_json(value: Any, path: str, remaining_depth: int) -> Any:
    """Return the start of `value`, without the strings that `path` marks as secret."""
    if not isinstance(value, dict | list):
        is_secret = isinstance(value, str) and (is_secret_header(path.lower()) or "headers" in path)
        return MASKED_VALUE if is_secret else value
    if not remaining_depth:
        return MASKED_VALUE
    if isinstance(value, list):
        return [_abbreviate_json(item, path, remaining_depth - 1) for item in value[:_MAX_LISTED_MEMBERS]]
    keys = list(value)[:_MAX_LISTED_MEMBERS]
    return {key: _abbreviate_json(value[key], f"{path}.{key}", remaining_depth - 1) for key in keys}


def _is_equal_json(expected: Any, actual: Any) -> bool:
    """Compare as JSON does: 1 equals 1.0, but not true."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        return expected.keys() == actual.keys() and all(
            _is_equal_json(member, actual[key]) for key, member in expected.items()
        )
    if isinstance(expected, list) and isinstance(actual, list):
        return len(expected) == len(actual) and all(map(_is_equal_json, expected, actual, strict=True))
    return isinstance(expected, bool) == isinstance(actual, bool) and bool(expected == actual)


class TemplateCondition(Condition):
    """A condition whose operand refers to variables, so it is built for each request."""

    build_condition: Callable[[TemplateRenderer], Condition]

    @override
    def matches_request(self, context: MatchContext) -> bool:
        return self._render(context).matches_request(context)

    @override
    def describe_expectation(self, context: MatchContext) -> str:
        return self._render(context).describe_expectation(context)

    @override
    def describe_actual(self, context: MatchContext) -> str:
        return self._render(context).describe_actual(context)

    def _render(self, context: MatchContext) -> Condition:
        return self.build_condition(TemplateRenderer(context.conversation))


class NotCondition(Condition):
    matcher: Matcher

    @property
    @override
    def is_turn_scoped(self) -> bool:
        return any(condition.is_turn_scoped for condition in self.matcher.conditions)

    @override
    def matches_request(self, context: MatchContext) -> bool:
        return not self.matcher.matches_request(context)

    @override
    def describe_expectation(self, context: MatchContext) -> str:
        return f"not ({self.matcher.describe_expectation(context)})"

    @override
    def describe_mismatch(self, context: MatchContext) -> str:
        return f"did not expect {self.matcher.describe_expectation(context)}"


class AnyCondition(Condition):
    alternatives: list[Matcher]

    @property
    @override
    def is_turn_scoped(self) -> bool:
        return any(
            condition.is_turn_scoped for matcher in self.alternatives for condition in matcher.conditions
        )

    @override
    def requires_key(self, key: str) -> bool:
        return all(
            any(condition.requires_key(key) for condition in matcher.conditions)
            for matcher in self.alternatives
        )

    @override
    def matches_request(self, context: MatchContext) -> bool:
        return any(matcher.matches_request(context) for matcher in self.alternatives)

    @override
    def describe_expectation(self, context: MatchContext) -> str:
        return self._join_alternatives(lambda matcher: matcher.describe_expectation(context))

    @override
    def describe_mismatch(self, context: MatchContext) -> str:
        mismatches = self._join_alternatives(lambda matcher: matcher.describe_mismatch(context))
        return f"matched no alternative of any: {mismatches}"

    def _join_alternatives(self, describe_matcher: Callable[[Matcher], str]) -> str:
        listed = [
            f"({describe_matcher(matcher)})" for matcher in self.alternatives[:_MAX_LISTED_ALTERNATIVES]
        ]
        if len(self.alternatives) > _MAX_LISTED_ALTERNATIVES:
            listed.append("...")
        return " or ".join(listed)
