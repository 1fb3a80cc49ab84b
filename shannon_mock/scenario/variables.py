"""Variables: values that are read from the request, and the templates that refer to them."""

from collections.abc import Callable
from typing import Any

from msgspec import UNSET, DecodeError, Raw, Struct, json

from shannon_mock.core.conversation import Conversation, get_texts
from shannon_mock.core.exceptions import MockError
from shannon_mock.core.json_paths import find_path_values, parse_path
from shannon_mock.core.json_values import exceeds_json_depth
from shannon_mock.core.text import normalize_newlines, quote_user_text
from shannon_mock.scenario.regex_matcher import RegexMatcher
from shannon_mock.scenario.reply_limits import MAX_REPLY_CHARS

#: The texts that each value of `from` reads.
TEXT_SOURCES: dict[str, Callable[[Conversation], list[str]]] = {
    "user": lambda conversation: conversation.get_latest_texts("user"),
    "history": lambda conversation: get_texts(conversation.items, "user"),
    "system": lambda conversation: get_texts(conversation.items, "system"),
    "output": lambda conversation: conversation.get_latest_texts("result"),
}
_MAX_LISTED_TOOLS = 10
# A float keeps its digits, so that a price of 19.90 is not said as 19.9.
_JSON_DECODER = json.Decoder(float_hook=Raw)


class MissingValueError(MockError):
    """The request has no value for a variable."""

    def __init__(self, location: str, cause: str) -> None:
        super().__init__(f"{location}: {cause}")
        self.cause = cause


class Variable(Struct, eq=False):
    name: str
    #: A key of `TEXT_SOURCES`; empty if `tool_name` is set.
    source: str = ""
    #: The tool whose newest result is read.
    tool_name: str | None = None
    path: str | None = None
    regex: RegexMatcher | None = None

    def read_value(self, conversation: Conversation) -> Any:
        """Return a JSON value, or raise LookupError with a description of what was searched."""
        if self.tool_name is None:
            label = f"the {self.source} text"
            texts = TEXT_SOURCES[self.source](conversation)
            if not texts:
                raise LookupError(f"the request has no {self.source} text")
        else:
            label = f"the result of {quote_user_text(self.tool_name)}"
            texts = [_get_result(conversation, self.tool_name)]
        value: Any = "\n".join(texts)
        if self.path is not None:
            value = _find_json_value(conversation, texts, self.path, label)
            label = f"{quote_user_text(self.path)} of {label}"
        if self.regex is None:
            return value
        text = _format_value(value)
        match = self.regex.search_text(normalize_newlines(text))
        if match is None and "\r" in text:
            match = self.regex.search_text(text)
        captured_text = match and match[1 if match.re.groups else 0]
        if captured_text is None:
            outcome = "does not match" if match is None else "has an unmatched first group in"
            regex_source = quote_user_text(self.regex.source)
            raise LookupError(f"the regex {regex_source} {outcome} {label}, which is {quote_user_text(text)}")
        return captured_text


def _get_result(conversation: Conversation, tool_name: str) -> str:
    result = conversation.get_result(tool_name)
    if result is not None:
        return result
    result_ids = {item.id for item in conversation.items if item.role == "result"}
    names = {item.name for item in conversation.items if item.role == "call" and item.id in result_ids}
    listed_names = ", ".join(map(quote_user_text, sorted(names)[:_MAX_LISTED_TOOLS]))
    other_results = f", only of {listed_names}" if names else ""
    raise LookupError(f"the conversation has no result of {quote_user_text(tool_name)}{other_results}")


def _decode_document(text: str) -> Any:
    data = text.encode(errors="replace")
    try:
        return UNSET if exceeds_json_depth(data) else _JSON_DECODER.decode(data)
    except DecodeError:
        return UNSET


def _find_json_value(conversation: Conversation, texts: list[str], path: str, label: str) -> Any:
    """Return the value at `path` in the newest of `texts` that has one."""
    # Several variables tend to read the same text.
    documents: dict[str, Any] = vars(conversation).setdefault("_decoded_documents", {})
    has_json = False
    for text in reversed(texts):
        if text not in documents:
            documents[text] = _decode_document(text)
        document = documents[text]
        if document is UNSET:
            continue
        has_json = True
        values = find_path_values(document, parse_path(path))
        if values:
            return values[0]
    searched_text = quote_user_text("\n".join(texts))
    if has_json:
        raise LookupError(f"the path {quote_user_text(path)} is not in {label}, which is {searched_text}")
    raise LookupError(f"path needs JSON, but {label} is {searched_text}; use regex for other text")


def _format_value(value: Any) -> str:
    return value if isinstance(value, str) else json.encode(value).decode()


class Template(Struct, eq=False):
    """Text with at least one `${name}`."""

    parts: list[str | Variable]
    location: str


def contains_template(value: Any) -> bool:
    """Return whether the JSON-like `value` has a `Template` at any depth."""
    if isinstance(value, dict):
        return any(map(contains_template, [*value, *value.values()]))
    return any(map(contains_template, value)) if isinstance(value, list) else isinstance(value, Template)


class TemplateRenderer:
    """Substitutes the variables of one reply or one condition. With no conversation, it leaves `${name}`."""

    def __init__(self, conversation: Conversation | None) -> None:
        self._conversation = conversation
        # Cached on the conversation, since many conditions may read one large result.
        self._values: dict[Variable, tuple[Any, str]] = (
            {} if conversation is None else vars(conversation).setdefault("_variable_values", {})
        )
        self._char_count = 0

    def render_text(self, template: Template | str, escape: Callable[[str], str] = str) -> str:
        """Return the text of `template`. `escape` is applied to each substituted value."""
        if isinstance(template, str):
            return template
        return "".join(
            part if isinstance(part, str) else escape(self._read_variable(part, template.location)[1])
            for part in template.parts
        )

    def render_json(self, value: Any) -> Any:
        """Return `value` with its templates rendered. One that is a single variable keeps its JSON type."""
        if isinstance(value, dict):
            return {self.render_text(key): self.render_json(member) for key, member in value.items()}
        if isinstance(value, list):
            return list(map(self.render_json, value))
        if not isinstance(value, Template):
            return value
        match value.parts:
            case [Variable() as variable]:
                return self._read_variable(variable, value.location)[0]
            case _:
                return self.render_text(value)

    def _read_variable(self, variable: Variable, location: str) -> tuple[Any, str]:
        """Return the value of `variable`, and the same as text."""
        reference = f"${{{variable.name}}}"
        if self._conversation is None:
            return reference, reference
        if variable not in self._values:
            try:
                value = variable.read_value(self._conversation)
            except LookupError as error:
                raise MissingValueError(location, f"{reference} has no value: {error}") from None
            self._values[variable] = value, _format_value(value)
        value, text = self._values[variable]
        self._char_count += len(text)
        if self._char_count > MAX_REPLY_CHARS:
            raise MockError(f"{location}: variables may add up to {MAX_REPLY_CHARS:,} characters")
        return value, text
