"""Insertion of rules into the text of a scenario file, which preserves every other character of it."""

import re
from typing import Any

import yaml
from msgspec import json

from shannon_mock.capture.yaml_dumper import Comment, dump_yaml
from shannon_mock.core.exceptions import InvalidInput

_DEFAULT_INDENT = 2
#: Unindented comments that precede a top-level key describe that key.
_TRAILING_COMMENTS_PATTERN = re.compile(r"^(?:#.*\n)+\Z", re.MULTILINE)


class DocumentEditor:
    """Edits `text`, a valid scenario in YAML or JSON, or a text with no value. It is parsed only once."""

    def __init__(self, text: str, source_name: str, *, is_json: bool) -> None:
        self._newline = "\r\n" if "\r\n" in text else "\n"
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        if is_json and not text.strip():
            text = "{}\n"
        # These substitutions preserve offsets, and make any JSON text valid YAML.
        root: Any = yaml.compose(
            re.sub(r"\\u|[^\n -~]", _blank_out, text) if is_json else text, yaml.CBaseLoader
        )
        members = (
            {key.value: value for key, value in root.value} if isinstance(root, yaml.MappingNode) else {}
        )
        self._keys = set(members)
        self._is_flow_document = isinstance(root, yaml.MappingNode) and bool(root.flow_style)
        self._start_offset = root.start_mark.index if members or self._is_flow_document else len(text)
        self._key_indent = root.start_mark.column if members else 0
        #: The column of each rule's dash, or None if the rules are in flow style.
        self._rule_indent: int | None = None
        self._needs_comma = False
        #: The text of each new rule, which is inserted between `_head` and `_tail`.
        self._fragments: list[str] = []
        self._head, self._tail = self._split_text(text, root, members.get("rules"), source_name)

    @property
    def text(self) -> str:
        return "".join([self._head, *self._fragments, self._tail]).replace("\n", self._newline)

    def add_rule(self, rule: dict[str, Any]) -> None:
        """Append `rule` to the `rules` list."""
        if self._rule_indent is None:
            fields = {key: value for key, value in rule.items() if not isinstance(key, Comment)}
            fragment = f"{',' * self._needs_comma}\n    {json.encode(fields).decode()}"
            # YAML would parse these as line breaks, or reject them.
            fragment = re.sub("[\x7f-\x9f\u2028\u2029\ufeff-\uffff]", _escape_character, fragment)
            self._needs_comma = True
        else:
            fragment = dump_yaml([rule], self._rule_indent)
        self._fragments.append(fragment.replace("${", "$${") if "vars" in self._keys else fragment)

    def enable_option(self, key: str) -> None:
        """Add the top-level member `key: true`, unless the document has that key."""
        if key in self._keys:
            return
        self._keys.add(key)
        offset = self._start_offset + self._is_flow_document
        member = f'"{key}": true, ' if self._is_flow_document else f"{key}: true\n{' ' * self._key_indent}"
        self._head = self._head[:offset] + member + self._head[offset:]

    def _split_text(self, text: str, root: Any, rules: Any, source_name: str) -> tuple[str, str]:
        if rules is None and self._is_flow_document:
            offset = self._start_offset + 1
            return text[:offset] + '"rules": [', "\n]" + "," * bool(self._keys) + text[offset:]
        if rules is None:
            head, tail = _split_before_line(text, root.end_mark.index if self._keys else len(text))
            self._start_offset = self._start_offset if self._keys else len(head)
            self._rule_indent = self._key_indent + _DEFAULT_INDENT
            return f"{head}{' ' * self._key_indent}rules:\n", tail
        start, end = rules.start_mark.index, rules.end_mark.index
        if text[start] not in "[-":
            raise InvalidInput(f"{source_name}: cannot append to rules that have an anchor; remove it")
        if not rules.flow_style:
            self._rule_indent = rules.start_mark.column
            head, tail = _split_before_line(text, end)
            comments = _TRAILING_COMMENTS_PATTERN.search(head, max(start, len(head) - 10_000))
            offset = comments.start() if comments else len(head)
            return head[:offset], head[offset:] + tail
        if rules.value or self._is_flow_document:
            self._needs_comma = bool(rules.value)
            offset = rules.value[-1].end_mark.index if rules.value else start + 1
            return text[:offset], text[offset:]
        # `rules: []` becomes a block list, which can hold comments.
        self._rule_indent = self._key_indent + _DEFAULT_INDENT
        line_end, _, tail = text[end:].partition("\n")
        return f"{text[:start].rstrip(' ')}{line_end}\n", tail


def _split_before_line(text: str, offset: int) -> tuple[str, str]:
    """Split `text` at the start of the line that contains `offset`, or after its last line."""
    if offset >= len(text):
        return (text + "\n" if text and not text.endswith("\n") else text), ""
    line_start = text.rfind("\n", 0, offset) + 1
    return text[:line_start], text[line_start:]


def _blank_out(match: re.Match[str]) -> str:
    return " " * len(match[0]) if match[0] != "\\u" else "\\n"


def _escape_character(match: re.Match[str]) -> str:
    return f"\\u{ord(match[0]):04x}"
