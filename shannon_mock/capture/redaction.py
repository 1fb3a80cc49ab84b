"""Masking of API keys, passwords and cookies in captured traffic."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Self
from urllib.parse import parse_qsl, quote, unquote

from ahocorasick_rs import AhoCorasick, Implementation, MatchKind

from shannon_mock.capture.secret_patterns import SecretSpan, find_secret_spans
from shannon_mock.capture.traffic import Capture, HeaderPairs
from shannon_mock.core.secrets import is_secret_header, mask_same_length

_URL_USERINFO_PATTERN = re.compile(r"//([^/:@]*):?([^/@]*)@")
_MIN_SECRET_LENGTH = 6
# A short word, such as the placeholder key "ollama", can occur in a response as ordinary text.
_MIN_ALPHABETIC_SECRET_LENGTH = 12
# Shorter cookies without both letters and digits are preferences, such as a time zone or a window width.
_MIN_PLAIN_COOKIE_LENGTH = 20
_MAX_NOTES = 50


class SecretRedactor:
    """Masks the credentials in `url` and `headers`, and each secret that a pattern finds, wherever they recur.

    A mask has the length of its secret, so sizes, token counts and chunk boundaries do not change.
    """

    def __init__(self, url: str = "", headers: Sequence[tuple[str, str]] = ()) -> None:
        #: The kind of each known secret, by each of its encodings.
        self._kinds_by_secret: dict[str, str] = {}
        self._masked_kinds_by_secret: dict[str, str] = {}
        self._add_secrets(_find_url_secrets(url), "a credential from the URL")
        self._add_secrets(_find_header_secrets(list(headers)), "a credential from a header")

    @classmethod
    def from_capture(cls, capture: Capture) -> Self:
        redactor = cls(capture.url, [*capture.request_headers, *(capture.headers or ())])
        redactor.collect_secrets(capture.request_body.decode("latin-1"))
        return redactor

    @property
    def notes(self) -> list[str]:
        """One description for each distinct secret that has been masked."""
        notes = [
            f"masked {kind} ({len(secret)} characters)"
            for secret, kind in self._masked_kinds_by_secret.items()
        ]
        if len(notes) > _MAX_NOTES:
            notes[_MAX_NOTES:] = [f"masked {len(notes) - _MAX_NOTES:,} more secrets"]
        return notes

    def collect_secrets(self, text: str) -> list[SecretSpan]:
        """Return the secrets that a pattern finds in `text`, and mask them in all later texts."""
        spans = list(find_secret_spans(text))
        for start, end, kind in spans:
            self._add_secrets([text[start:end]], kind)
        return spans

    def has_secret(self, text: str) -> bool:
        """Return whether `redact_text` would change `text`, without adding a note."""
        return bool(self._find_spans(text))

    def redact_text(self, text: str) -> str:
        segments = []
        offset = 0
        for start, end, kind in sorted(self._find_spans(text), key=lambda span: (span.start, -span.end)):
            if end <= offset:
                continue
            secret = text[max(start, offset) : end]
            if start >= offset:
                self._masked_kinds_by_secret.setdefault(secret, kind)
            # A secret can equal a number in the response, which must remain valid JSON.
            segments += [
                text[offset:start],
                "9" * len(secret) if secret.isdecimal() else mask_same_length(secret),
            ]
            offset = end
        return "".join([*segments, text[offset:]])

    def redact_bytes(self, data: bytes) -> bytes:
        return self.redact_text(data.decode("latin-1")).encode("latin-1")

    def _find_spans(self, text: str) -> list[SecretSpan]:
        spans = self.collect_secrets(text)
        if self._kinds_by_secret:
            for _, start, end in self._automaton.find_matches_as_indexes(text):
                spans.append(SecretSpan(start, end, self._kinds_by_secret[text[start:end]]))
        return [span for span in spans if text[span.start : span.end].strip("9")]

    def _add_secrets(self, secrets: Iterable[str], kind: str) -> None:
        for secret in secrets:
            if _has_secret_length(secret) and secret not in self._kinds_by_secret:
                self._kinds_by_secret.update(dict.fromkeys(_list_encodings(secret), kind))
                vars(self).pop("_automaton", None)

    @cached_property
    def _automaton(self) -> AhoCorasick:
        return AhoCorasick(
            list(self._kinds_by_secret),
            matchkind=MatchKind.LeftmostLongest,
            store_patterns=False,
            implementation=Implementation.NoncontiguousNFA,
        )


def find_labelled_secrets(data: bytes) -> list[str]:
    """Return each secret that a pattern finds in `data`."""
    text = data.decode("latin-1")
    return [text[start:end] for start, end, _ in find_secret_spans(text)]


def _has_secret_length(value: str) -> bool:
    return len(value) >= (_MIN_ALPHABETIC_SECRET_LENGTH if value.isalpha() else _MIN_SECRET_LENGTH)


def _list_encodings(value: str) -> tuple[str, ...]:
    return value, unquote(value), quote(value, safe="", errors="replace"), value.replace("/", "\\/")


def _find_url_secrets(url: str) -> Iterator[str]:
    base_url, _, query = url.partition("?")
    userinfo = _URL_USERINFO_PATTERN.match(base_url, max(0, base_url.find("//")))
    if userinfo:
        yield from userinfo.groups()
    for name, value in parse_qsl(query):
        if is_secret_header(name.lower()) or name.lower() in ("sig", "code"):
            yield value


def _find_header_secrets(headers: HeaderPairs) -> Iterator[str]:
    for name, value in headers:
        if name == "cookie":
            yield from _find_cookie_secrets(value.split(";"))
        elif name == "set-cookie":
            yield from _find_cookie_secrets(line.partition(";")[0] for line in value.split("\n"))
        elif is_secret_header(name) and not name.startswith((":", "www-")) and "ratelimit" not in name:
            yield value.strip().rpartition(" ")[2]


def _find_cookie_secrets(cookies: Iterable[str]) -> Iterator[str]:
    for cookie in cookies:
        value = cookie.partition("=")[2].strip(' "')
        if len(value) >= _MIN_PLAIN_COOKIE_LENGTH or (
            re.search("[0-9]", value) and re.search("[A-Za-z]", value)
        ):
            yield value
