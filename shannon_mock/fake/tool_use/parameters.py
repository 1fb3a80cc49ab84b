"""Describes a tool's parameters, and rates how well a span of the prompt suits each."""

import re
from typing import Any

from msgspec import Struct

from shannon_mock.fake.json_schema.nodes import SchemaNode, get_constraint_values
from shannon_mock.fake.tool_use.spans import Span, SpanKind
from shannon_mock.fake.tool_use.terms import extract_terms, get_word_stem, split_name, split_vocabulary

MAX_PARAMETERS = 32
_MAX_OBJECT_DEPTH = 2
_MAX_BRANCHES = 16
_MAX_LABEL_CHARS = 80
_MAX_CONTEXT_CHARS = 60

type _KindScores = dict[SpanKind, float]

_TEXT_SCORES: _KindScores = {"quoted": 4}
_DEFAULT_SCORES: _KindScores = {
    "quoted": 3,
    "name": 2,
    **dict.fromkeys(("id", "code", "path", "url", "email"), 1.5),
    "number": 0.5,
    "word": 0,
}
#: The kinds of span that suit a string parameter, by a word of its name. A score of 0 needs a cue in the prompt.
_SCORES_BY_WORDS: dict[str, _KindScores] = {
    # A client may execute these, so they keep their harmless faked values.
    "command cmd script sql": {},
    "email mail cc bcc": {"email": 5},
    "url uri link website endpoint": {"url": 5, "path": 1},
    "path file filename filepath directory dir folder": {"path": 5, "quoted": 3, "code": 1, "word": 0},
    "date day deadline checkin checkout due": {"date": 5},
    "time datetime timestamp": {"time": 5, "date": 4},
    "id number sku reference code key phone": {"id": 5, "number": 3, "quoted": 3, "code": 3, "word": 0},
    "currency symbol ticker airport": {"code": 5, "quoted": 3, "name": 2, "word": 0},
    "expression formula equation": {"expression": 5, "quoted": 3},
    "timezone tz zone": {"path": 5, "code": 4, "quoted": 3},
    "city location place country destination origin address": {
        "name": 4,
        "quoted": 3,
        "code": 2,
        "phrase": 0,
        "word": 0,
    },
    "recipient to": {"email": 5, "name": 3, "code": 2, "id": 2, "word": 0},
    "query q question prompt input text message body content topic description request task": _TEXT_SCORES,
    "note comment reason summary title subject search keywords": _TEXT_SCORES,
}
_SCORES_BY_WORD = {word: scores for words, scores in _SCORES_BY_WORDS.items() for word in words.split()}
_FORMAT_WORDS = {"date-time": "datetime", "uuid": "id"}

_SOURCE_WORDS = split_vocabulary("from source src origin departure sender start")
_TARGET_WORDS = split_vocabulary("to target destination dest arrival recipient end")
_LOCATION_WORDS = split_vocabulary("city location place country region room")
#: The preposition that introduces a value, with the words in the names of the parameters that take it.
_WORDS_BY_PREPOSITION = {
    "from": _SOURCE_WORDS,
    **dict.fromkeys(("to", "into", "until"), _TARGET_WORDS),
    **dict.fromkeys(("in", "near"), _LOCATION_WORDS),
    **dict.fromkeys(("named", "called", "titled"), split_vocabulary("name title")),
    **dict.fromkeys(("top", "first", "last"), split_vocabulary("limit count max top n k")),
}
_LINKING_WORDS = split_vocabulary("is of as to be the a an equals")


class Parameter(Struct, eq=False):
    name: str
    #: The keys from the root of the arguments to this parameter.
    path: tuple[str, ...]
    is_required: bool
    is_array: bool
    #: The schema of the value, or of each item if `is_array`.
    node: SchemaNode
    types: set[str]
    format: str
    options: list[Any]
    kind_scores: _KindScores

    @property
    def is_free_text(self) -> bool:
        return self.kind_scores is _TEXT_SCORES

    @property
    def is_numeric(self) -> bool:
        return not self.types.isdisjoint(("integer", "number"))

    def score_span(self, span: Span, prompt: str) -> float:
        """Return how well `span` suits this parameter; 0 or less if it does not."""
        kind_score = self.kind_scores.get(span.kind)
        if kind_score is None:
            return 0
        cue_score = self.score_cues(
            span.start, span.end, prompt, is_bare_word=span.kind in ("word", "phrase")
        )
        # An optional parameter takes a value only on evidence.
        return kind_score + cue_score - (0 if self.is_required else 2)

    def score_cues(self, start: int, end: int, prompt: str, *, is_bare_word: bool = False) -> float:
        """Rate the words around `prompt[start:end]`: this parameter's name, or a preposition that implies it."""
        name_words = split_name(self.name[:_MAX_LABEL_CHARS])
        name_stems = set(map(get_word_stem, name_words))
        preceding_text = prompt[max(0, start - _MAX_CONTEXT_CHARS) : start]
        if re.search(rf"(?i)\b{re.escape(self.name[:_MAX_LABEL_CHARS])}\W? ?[:=] ?\Z", preceding_text):
            return 10
        words = re.findall(r"[^\W_]+|[,.;]", preceding_text.lower())
        if words[-1:] == ["the"]:
            words.pop()
        score = 0.0
        if words and not _WORDS_BY_PREPOSITION.get(words[-1], frozenset()).isdisjoint(name_words):
            score = 3
        while words and words[-1] in _LINKING_WORDS:
            words.pop()
        if words and get_word_stem(words[-1]) in name_stems:
            score = 2.5 if is_bare_word else 4
        following_word = re.match(r"[ -]?([^\W\d_]+)", prompt[end : end + _MAX_CONTEXT_CHARS])
        if following_word and name_stems.intersection(extract_terms(following_word[1])):
            # "3 nights" names its parameter, and outranks the "nights 2" in "3 nights 2 guests".
            score = max(score, 5 if self.is_numeric else 1 if is_bare_word else 2)
        return score


def list_parameters(
    node: SchemaNode, path: tuple[str, ...] = (), is_required: bool = True
) -> list[Parameter]:
    """Return the scalar and array parameters of the object schema `node`, with those of the objects in it."""
    nodes = _flatten_schema(node)
    required_names = {name for names in get_constraint_values(nodes, "required") for name in names}
    properties = {
        name: child for group in get_constraint_values(nodes, "properties") for name, child in group.items()
    }
    parameters = []
    for name, child in list(properties.items())[:MAX_PARAMETERS]:
        is_child_required = is_required and name in required_names
        if not get_constraint_values(_flatten_schema(child), "properties"):
            parameters.append(_describe_parameter(child, (*path, name), is_child_required))
        elif len(path) < _MAX_OBJECT_DEPTH and name in required_names:
            parameters += list_parameters(child, (*path, name), is_child_required)
        if len(parameters) >= MAX_PARAMETERS:
            break
    return parameters


def _describe_parameter(node: SchemaNode, path: tuple[str, ...], is_required: bool) -> Parameter:
    item_schemas = get_constraint_values(_flatten_schema(node), "items")
    nodes = _flatten_schema(item_schemas[0] if item_schemas else node)
    types = {name for names in get_constraint_values(nodes, "type") for name in names} - {"null"}
    format_name = next(iter(get_constraint_values(nodes, "format")), "")
    options = [option for enum in get_constraint_values(nodes, "enum") for option in enum.values()]
    kind_scores: _KindScores = {}
    if "string" in types or not types:
        kind_scores = _get_string_scores(path[-1], format_name, node.annotations.get("description"))
    if not types.isdisjoint(("integer", "number")):
        kind_scores = kind_scores | {"number": 2}
    return Parameter(
        name=path[-1],
        path=path,
        is_required=is_required,
        is_array=bool(item_schemas),
        node=nodes[0],
        types=types,
        format=format_name,
        options=options,
        kind_scores=kind_scores,
    )


def _get_string_scores(name: str, format_name: str, description: Any) -> _KindScores:
    # The last word of a name is its head: `file_id` is an id, and `start_date` a date.
    words = [_FORMAT_WORDS.get(format_name, format_name), *reversed(split_name(name[:_MAX_LABEL_CHARS]))]
    for word in words:
        for candidate in (word, word.removesuffix("s"), word.removesuffix("ies") + "y"):
            if candidate in _SCORES_BY_WORD:
                return _SCORES_BY_WORD[candidate]
    if isinstance(description, str):
        for word in split_name(description[:_MAX_LABEL_CHARS])[:3]:
            if word != "to" and word in _SCORES_BY_WORD:
                return _SCORES_BY_WORD[word]
    return _DEFAULT_SCORES


def _flatten_schema(node: SchemaNode) -> list[SchemaNode]:
    """Return `node` with the subschemas that describe the same value."""
    nodes = [node]
    for current in nodes:
        if len(nodes) > _MAX_BRANCHES:
            break
        constraints = current.constraints
        nodes += (*current.get_conjuncts(), *constraints.get("anyOf", ()), *constraints.get("oneOf", ()))
    return nodes[:_MAX_BRANCHES]
