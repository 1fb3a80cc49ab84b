"""Matchers: the conditions that `when` and `expect` put on a request, and their mismatch messages."""

from collections.abc import Callable, Mapping
from typing import Literal, Self, override

from msgspec import Struct

from shannon_mock.core.conversation import Conversation, Item, get_texts
from shannon_mock.core.secrets import is_secret_header
from shannon_mock.core.text import normalize_newlines, normalize_text, quote_user_text
from shannon_mock.scenario.regex_matcher import RegexMatcher
from shannon_mock.scenario.variables import MissingValueError

type TextOperator = Literal["contains", "equals", "regex"]

_OPERATOR_VERBS = {"contains": "contain", "equals": "equal", "regex": "match"}
_MAX_LISTED_TOOLS = 10


class MatchField(Struct, gc=False):
    """The request text that one matcher key is compared with."""

    parts: list[str]
    #: `parts` joined with newlines.
    text: str
    normalized_text: str

    @classmethod
    def from_parts(cls, parts: list[str]) -> Self:
        text = "\n".join(parts)
        return cls(parts, text, normalize_text(text))


class MatchContext(Struct, gc=False):
    """The request being matched, with a cache of its fields."""

    conversation: Conversation
    headers: Mapping[bytes, bytes]
    #: For a view of an earlier turn: the context of the whole request.
    parent: MatchContext | None = None
    #: For a view of an earlier turn: a conversation whose newest turn is that one.
    earlier_turn: Conversation | None = None
    _fields: dict[str, MatchField] = {}

    def view_turn(self, items: list[Item]) -> MatchContext:
        """Return a context in which `user`, `output` and `result` read the turn that `items` end with."""
        turn = Conversation(self.conversation.api, self.conversation.model, items)
        return MatchContext(self.conversation, self.headers, self, turn)

    def get_field(self, key: str) -> MatchField:
        """Return the field for the matcher key `key`, building it on first use."""
        if key in self._fields:
            return self._fields[key]
        if key == "user":
            parts = (self.earlier_turn or self.conversation).get_latest_texts("user")
        elif key == "output":
            parts = (self.earlier_turn or self.conversation).get_latest_texts("result")
        elif self.parent is not None:
            return self.parent.get_field(key)
        elif key == "history":
            parts = get_texts(self.conversation.items, "user")
        elif key == "system":
            parts = get_texts(self.conversation.items, "system")
        elif key == "model":
            parts = [self.conversation.model]
        else:
            value = self.headers.get(key.removeprefix("header ").encode())
            parts = [] if value is None else [value.decode(errors="replace")]
        field = self._fields[key] = MatchField.from_parts(parts)
        return field


class Condition(Struct):
    """One test of a request."""

    #: The matcher key, followed by the name for `header`, `body` and `digest`.
    key: str

    @property
    def is_turn_scoped(self) -> bool:
        """True if the condition tests what the client has added since the last assistant turn."""
        return self.key in ("user", "output", "result")

    def requires_key(self, key: str) -> bool:
        """Return whether the condition holds only for a turn that has user text or a result, as `key` says."""
        return self.key == key

    def matches_request(self, context: MatchContext) -> bool:
        raise NotImplementedError

    def describe_expectation(self, context: MatchContext) -> str:
        """Return a phrase that can follow "expected"."""
        raise NotImplementedError

    def describe_actual(self, context: MatchContext) -> str:
        """Return a phrase that can follow "but got"."""
        raise NotImplementedError

    def describe_mismatch(self, context: MatchContext) -> str:
        return f"expected {self.describe_expectation(context)}, but got {self.describe_actual(context)}"


class TextCondition(Condition):
    operator: TextOperator
    text: str
    #: Normalized text that every matching field contains; empty if none is known.
    required_literal: str = ""
    regex: RegexMatcher | None = None
    #: True if `equals` disregards the final newlines of the request's text.
    ignores_final_newlines: bool = False

    @classmethod
    def from_operand(cls, key: str, operator: TextOperator, text: str, *, is_block: bool) -> Self:
        """Raise ValueError if `operator` is `regex` and `text` is not a valid one."""
        if operator == "regex":
            regex = RegexMatcher(text)
            return cls(key, operator, regex.source, regex.required_literal, regex)
        return cls(key, operator, text, normalize_text(text), ignores_final_newlines=is_block)

    @override
    def matches_request(self, context: MatchContext) -> bool:
        return self.matches_field(context.get_field(self.key))

    def matches_field(self, field: MatchField) -> bool:
        if self.operator == "contains":
            return self.required_literal in field.normalized_text and field.parts != []
        text = field.text
        if self.regex is not None:
            return self.regex.matches_text(text) or (
                "\r" in text and self.regex.matches_text(normalize_newlines(text))
            )
        if self.text == text or self.text in field.parts:
            return True
        if not (self.ignores_final_newlines or "\r" in text):
            return False
        candidates = map(normalize_newlines, [text, *field.parts])
        if self.ignores_final_newlines:
            return any(candidate.rstrip("\n") == self.text for candidate in candidates)
        return self.text in candidates

    @property
    def is_secret(self) -> bool:
        return self.key.startswith(("header ", "body ")) and is_secret_header(self.key.lower())

    @override
    def describe_expectation(self, context: MatchContext) -> str:
        expected = "its text" if self.is_secret else quote_user_text(self.text)
        return f"{self.key} to {_OPERATOR_VERBS[self.operator]} {expected}"

    @override
    def describe_actual(self, context: MatchContext) -> str:
        field = context.get_field(self.key)
        if not field.parts:
            return "none"
        return "something else" if self.is_secret else quote_user_text(field.text)


class ToolCondition(Condition):
    """The key `tool` or `result`."""

    #: A tool name, True for any tool, or False for none.
    expected: str | bool

    @override
    def requires_key(self, key: str) -> bool:
        return self.key == key and self.expected is not False

    @override
    def matches_request(self, context: MatchContext) -> bool:
        if isinstance(self.expected, bool):
            return bool(self._get_tool_names(context)) == self.expected
        if self.key == "tool":
            return context.conversation.find_tool(self.expected) is not None
        return (context.earlier_turn or context.conversation).has_result(self.expected)

    @override
    def describe_expectation(self, context: MatchContext) -> str:
        if isinstance(self.expected, bool):
            tool = "any tool" if self.expected else "no tool"
        else:
            tool = f"the tool {quote_user_text(self.expected)}"
        return f"{tool} to be offered" if self.key == "tool" else f"a result of {tool}"

    @override
    def describe_actual(self, context: MatchContext) -> str:
        names = self._get_tool_names(context)
        actual = ", ".join(map(quote_user_text, names[:_MAX_LISTED_TOOLS]))
        return f"{actual}, ..." if len(names) > _MAX_LISTED_TOOLS else actual or "none"

    def _get_tool_names(self, context: MatchContext) -> list[str]:
        if self.key == "tool":
            return [tool.name for tool in context.conversation.tools]
        return (context.earlier_turn or context.conversation).results


class Matcher(Struct):
    """A conjunction of conditions."""

    conditions: list[Condition]
    location: str

    def matches_request(self, context: MatchContext) -> bool:
        for condition in self.conditions:  # noqa: SIM110 - all() with a generator takes twice as long
            if not condition.matches_request(context):
                return False
        return True

    def filter_conditions(self, predicate: Callable[[Condition], bool]) -> Matcher:
        return Matcher(list(filter(predicate, self.conditions)), self.location)

    def get_failed_conditions(self, context: MatchContext) -> list[Condition]:
        """Return the conditions that do not hold, including those whose variable has no value."""
        failed_conditions = []
        for condition in self.conditions:
            try:
                is_match = condition.matches_request(context)
            except MissingValueError:
                is_match = False
            if not is_match:
                failed_conditions.append(condition)
        return failed_conditions

    def describe_expectation(self, context: MatchContext) -> str:
        return " and ".join(condition.describe_expectation(context) for condition in self.conditions)

    def describe_mismatch(self, context: MatchContext) -> str:
        descriptions = []
        for condition in self.get_failed_conditions(context):
            try:
                descriptions.append(condition.describe_mismatch(context))
            except MissingValueError as error:
                descriptions.append(f"could not be tested, because {error.cause}")
        return "; ".join(descriptions)
