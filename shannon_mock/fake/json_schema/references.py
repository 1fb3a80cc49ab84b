"""Resolves `$ref` within one schema document, by the rules of the document's draft."""

import re
from typing import Any
from urllib.parse import unquote, urljoin

_LEGACY_DRAFT_PATTERN = re.compile(r"json-schema\.org/draft-0([3-7])/")
#: The values of these keywords are instances, in which `$id` has no meaning.
_INSTANCE_KEYWORDS = ("const", "enum", "default", "example", "examples")
#: The keys in the values of these keywords are names, not keywords.
_MAP_KEYWORDS = (
    "properties",
    "patternProperties",
    "dependentSchemas",
    "dependencies",
    "$defs",
    "definitions",
)
_MAX_URI_CHARS = 2000


class RemoteReferenceError(LookupError):
    """The reference names another document."""


class ReferenceResolver:
    def __init__(self, document: Any) -> None:
        self._document = document
        dialect = document.get("$schema") if isinstance(document, dict) else None
        legacy_draft = _LEGACY_DRAFT_PATTERN.search(dialect) if isinstance(dialect, str) else None
        self._is_legacy_draft = legacy_draft is not None
        self._id_keyword = "id" if legacy_draft and legacy_draft[1] <= "4" else "$id"
        self._schemas_by_uri: dict[str, Any] = {}
        #: The base URI of each subschema, keyed by its `id()`.
        self._base_uris: dict[int, str] = {}

    def get_effective_keywords(self, raw_schema: dict[str, Any]) -> dict[str, Any]:
        """Return the keywords of `raw_schema` that apply. Up to draft 7, a `$ref` disables its siblings."""
        if self._is_legacy_draft and isinstance(raw_schema.get("$ref"), str):
            return {"$ref": raw_schema["$ref"]}
        return raw_schema

    def resolve_reference(self, ref: str, referrer: dict[str, Any]) -> Any:
        """Return the target of `ref`, which stands in the subschema `referrer`, or raise LookupError."""
        if not self._schemas_by_uri:
            self._index_document()
        relative_uri, _, fragment = ref.partition("#")
        uri = _join_uri(self._base_uris.get(id(referrer), ""), relative_uri)
        if uri not in self._schemas_by_uri:
            raise RemoteReferenceError(ref)
        if fragment and not fragment.startswith("/"):
            return self._schemas_by_uri[f"{uri}#{fragment}"]
        try:
            return _resolve_pointer(self._schemas_by_uri[uri], fragment)
        except TypeError, ValueError:
            raise LookupError(ref) from None

    def _index_document(self) -> None:
        self._schemas_by_uri[""] = self._document
        stack: list[tuple[Any, str]] = [(self._document, "")]
        while stack:
            value, base_uri = stack.pop()
            children = value
            if isinstance(value, dict):
                base_uri = self._index_subschema(value, base_uri)
                children = [
                    list(child.values()) if keyword in _MAP_KEYWORDS and isinstance(child, dict) else child
                    for keyword, child in value.items()
                    if keyword not in _INSTANCE_KEYWORDS
                ]
            stack += [(child, base_uri) for child in children if isinstance(child, dict | list)]

    def _index_subschema(self, raw_schema: dict[str, Any], base_uri: str) -> str:
        """Register the identifier and the anchors of `raw_schema`, and return its base URI."""
        keywords = self.get_effective_keywords(raw_schema)
        anchors = [keywords.get("$anchor"), keywords.get("$dynamicAnchor")]
        identifier = keywords.get(self._id_keyword)
        if isinstance(identifier, str):
            relative_uri, _, fragment = identifier.partition("#")
            base_uri = _join_uri(base_uri, relative_uri)
            self._schemas_by_uri.setdefault(base_uri, raw_schema)
            anchors.append(fragment)
        for anchor in anchors:
            if anchor and isinstance(anchor, str):
                self._schemas_by_uri.setdefault(f"{base_uri}#{anchor}", raw_schema)
        self._base_uris[id(raw_schema)] = base_uri
        return base_uri


def _join_uri(base_uri: str, uri: str) -> str:
    if not uri:
        return base_uri
    try:
        return urljoin(base_uri, uri)[-_MAX_URI_CHARS:]
    except ValueError:
        return uri


def _resolve_pointer(raw_schema: Any, pointer: str) -> Any:
    for segment in unquote(pointer).split("/")[1:]:
        if isinstance(raw_schema, list):
            raw_schema = raw_schema[int(segment)]
        else:
            raw_schema = raw_schema[segment.replace("~1", "/").replace("~0", "~")]
    return raw_schema
