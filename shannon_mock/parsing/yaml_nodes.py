"""Parsing of YAML into nodes. It uses the parser's events, so that no text is silently dropped or converted."""

import re
from typing import Any

import yaml
from msgspec import Struct

from shannon_mock.core.exceptions import InvalidInput
from shannon_mock.core.text import quote_user_text
from shannon_mock.parsing.nodes import MAX_DEPTH_MESSAGE, Node, add_member, check_limits

_LINE_BREAK_PATTERN = re.compile("[\n\x85\u2028\u2029]")
# A comment with no space after `#` is probably part of the text, as in `Order #42`.
_TRAILING_COMMENT_PATTERN = re.compile(r"[ \t]+(#\S+)")
_SURROGATE_PAIR = r"\\u([dD][89abAB][0-9a-fA-F]{2})\\u([dD][c-fC-F][0-9a-fA-F]{2})"
_QUOTING_HINT = "if it is text, put it in quotes"
# A long scalar counts as several nodes, so that aliases cannot multiply it without bound.
_CHARS_PER_NODE = 128


class _Anchor(Struct):
    node: Node
    #: The size and height of the subtree, which each alias adds to the document.
    node_count: int
    height: int
    is_used: bool = False


def parse_yaml(text: str, source_name: str) -> Node:
    try:
        return _Composer(_join_surrogate_escapes(text), source_name).compose_document()
    except yaml.MarkedYAMLError as error:
        raise InvalidInput(_format_syntax_error(error, text, source_name)) from None
    except yaml.reader.ReaderError as error:
        line_number = text.encode()[: error.position].count(b"\n") + 1
        cause = "a control character; write it as an escape such as \\e, in double quotes"
        raise InvalidInput(f"{source_name}:{line_number}: {cause}") from None


def _join_surrogate_escapes(text: str) -> str:
    """Rewrite each escaped UTF-16 pair in a double-quoted scalar as one escape, since libyaml rejects a pair."""
    # A valid placeholder of equal length lets the parser locate the double-quoted scalars.
    masked_text, pair_count = re.subn(_SURROGATE_PAIR, r"\\u0020\\u0020", text)
    if not pair_count:
        return text
    parts = []
    offset = 0
    for event in yaml.parse(masked_text, yaml.CBaseLoader):
        if isinstance(event, yaml.ScalarEvent) and event.style == '"':
            start, end = _get_span(event)
            parts += [text[offset:start], re.sub(rf"\\\\|{_SURROGATE_PAIR}", _join_pair, text[start:end])]
            offset = end
    return "".join([*parts, text[offset:]])


def _get_span(event: Any) -> tuple[int, int]:
    return event.start_mark.index, event.end_mark.index


def _join_pair(match: re.Match[str]) -> str:
    if match[1] is None:
        return match[0]  # An escaped backslash.
    char = bytes.fromhex(match[1] + match[2]).decode("utf-16-be")
    return f"\\U{ord(char):08x}"


def _format_syntax_error(error: yaml.MarkedYAMLError, text: str, source_name: str) -> str:
    lines = _LINE_BREAK_PATTERN.split(text.rstrip())
    is_unterminated = error.context_mark and re.search("quoted scalar|simple key", error.context or "")
    mark = error.context_mark if is_unterminated else error.problem_mark
    line_index = min(mark.line if mark else 0, len(lines) - 1)
    location = f"{source_name}:{line_index + 1}"
    if "nesting depth" in (error.problem or ""):
        return f"{location}: {MAX_DEPTH_MESSAGE}"
    return f"{location}: not valid YAML: {error.problem}; {_get_syntax_hint(error, text, lines[line_index])}"


def _get_syntax_hint(error: yaml.MarkedYAMLError, text: str, line: str) -> str:
    if re.match(r" *\t", line):
        return "indent with spaces, not tabs"
    if line.startswith("```"):
        return "remove the Markdown fence"
    if "invalid Unicode character" in (error.problem or ""):
        return "the escape is half of a surrogate pair, or is not a character"
    if re.search(r"[{\[][^\"']*\$\{", line):
        return "inside braces or brackets, put text with ${...} in quotes"
    if re.search("escape|hexdecimal", error.problem or ""):
        return "in double quotes a backslash starts an escape, so use single quotes"
    # The parser reports a no-break space only on a later line, so search the whole text.
    no_break_space = re.search(r"(?m)^ *(?:-|(?:- )?\w+:)?\xa0", text)
    if no_break_space:
        line_number = text.count("\n", 0, no_break_space.start()) + 1
        return f"line {line_number} has a no-break space (U+00A0) instead of a space"
    return "check the indentation, and quote text that contains ': ' or starts with punctuation"


def _format_indicator_error(token: str, construct: str) -> str:
    return f"YAML parses {quote_user_text(token)} as {construct}; {_QUOTING_HINT}"


class _Composer:
    """Builds a node tree from parser events, and enforces the limits on its depth and size."""

    def __init__(self, text: str, source_name: str) -> None:
        self._get_event = yaml.CBaseLoader(text).get_event
        self._lines = _LINE_BREAK_PATTERN.split(text) if "#" in text else None
        self._source_name = source_name
        self._anchors: dict[str, _Anchor] = {}
        self._node_count = 0
        self._max_depth = 0

    def compose_document(self) -> Node:
        documents: list[Node] = []
        while not isinstance(event := self._get_event(), yaml.StreamEndEvent):
            if isinstance(event, yaml.NodeEvent):
                root = self._compose_node(event, depth=0)
                if not root.is_null:
                    documents.append(root)
        if len(documents) > 1:
            raise documents[1].make_error("a second YAML document starts here; keep one in each file")
        for anchor_name in self._anchors:
            self._check_anchor_used(anchor_name)
        return documents[0] if documents else Node("", f"{self._source_name}:1", is_plain=True)

    def _compose_node(self, event: Any, depth: int) -> Node:
        location = f"{self._source_name}:{event.start_mark.line + 1}"
        if isinstance(event, yaml.AliasEvent):
            return self._resolve_alias(str(event.anchor), location, depth)
        if event.tag is not None and event.tag != "tag:yaml.org,2002:str":
            tag = event.tag.replace("tag:yaml.org,2002:", "!!")
            raise InvalidInput(f"{location}: {_format_indicator_error(tag, 'a tag')}")
        if event.anchor is None:
            return self._compose_value(event, location, depth)
        return self._compose_anchored_value(event, location, depth)

    def _compose_anchored_value(self, event: Any, location: str, depth: int) -> Node:
        self._check_anchor_used(event.anchor)
        previous_node_count = self._node_count
        previous_max_depth = self._max_depth
        self._max_depth = depth
        node = self._compose_value(event, location, depth)
        self._anchors[event.anchor] = _Anchor(
            node, node_count=self._node_count - previous_node_count, height=self._max_depth - depth
        )
        self._max_depth = max(previous_max_depth, self._max_depth)
        return node

    def _compose_value(self, event: Any, location: str, depth: int) -> Node:
        if isinstance(event, yaml.ScalarEvent):
            self._count_nodes(location, depth, 1 + len(event.value) // _CHARS_PER_NODE)
            is_plain = not event.style and event.tag is None
            trailing_comment = self._find_trailing_comment(event) if is_plain else None
            return Node(event.value, location, is_plain, trailing_comment, is_block=event.style in ("|", ">"))
        self._count_nodes(location, depth, 1)
        if isinstance(event, yaml.MappingStartEvent):
            return Node(self._compose_members(depth + 1, is_flow_style=bool(event.flow_style)), location)
        items = []
        while not isinstance(item_event := self._get_event(), yaml.SequenceEndEvent):
            items.append(self._compose_node(item_event, depth + 1))
        return Node(items, location)

    def _compose_members(self, depth: int, *, is_flow_style: bool) -> dict[str, Node]:
        members: dict[str, Node] = {}
        merge_sources: list[Node] = []
        while not isinstance(event := self._get_event(), yaml.MappingEndEvent):
            key = self._compose_node(event, depth)
            member = self._compose_node(self._get_event(), depth)
            if not isinstance(key.value, str):
                raise key.make_error(f"a key must be text; {_QUOTING_HINT}")
            if is_flow_style and member.is_plain and member.value == "":
                raise key.make_error(
                    f"{quote_user_text(key.value)} has no value; inside braces, quote text that contains a comma"
                )
            if key.is_plain and key.value == "<<":
                merge_sources += member.value if isinstance(member.value, list) else [member]
            else:
                add_member(members, key.value, key.location, member)
        return {**_merge_mappings(merge_sources), **members} if merge_sources else members

    def _resolve_alias(self, anchor_name: str, location: str, depth: int) -> Node:
        anchor = self._anchors.get(anchor_name)
        if anchor is None:
            raise InvalidInput(f"{location}: {_format_indicator_error('*' + anchor_name, 'an alias')}")
        anchor.is_used = True
        self._count_nodes(location, depth + anchor.height, anchor.node_count)
        return anchor.node

    def _check_anchor_used(self, anchor_name: str) -> None:
        """Reject an unused anchor on a scalar, which is probably text that starts with `&`."""
        anchor = self._anchors.get(anchor_name)
        if anchor and not anchor.is_used and isinstance(anchor.node.value, str):
            raise anchor.node.make_error(_format_indicator_error("&" + anchor_name, "an anchor"))

    def _count_nodes(self, location: str, depth: int, node_count: int) -> None:
        self._node_count += node_count
        self._max_depth = max(self._max_depth, depth)
        check_limits(location, depth, self._node_count)

    def _find_trailing_comment(self, event: Any) -> str | None:
        if self._lines is None or event.end_mark.line >= len(self._lines):
            return None
        match = _TRAILING_COMMENT_PATTERN.match(self._lines[event.end_mark.line], event.end_mark.column)
        return match[1] if match else None


def _merge_mappings(sources: list[Node]) -> dict[str, Node]:
    """Return the members of all `sources`. An earlier source takes precedence over a later one."""
    members: dict[str, Node] = {}
    for source in reversed(sources):
        if not isinstance(source.value, dict):
            raise source.make_error("<< merges only mappings")
        members.update(source.value)
    return members
