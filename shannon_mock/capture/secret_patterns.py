"""Detection of secrets in text: by a provider's prefix, by their position in a URL, or by their label.

One Aho-Corasick pass finds the keywords, and a pattern is tried only at those offsets. The text can be JSON, so
each pattern allows escaped quotes and line breaks.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ahocorasick_rs import AhoCorasick


class SecretSpan(NamedTuple):
    start: int
    end: int
    #: A noun phrase for notes, such as "a GitHub token".
    kind: str


class _Detector(NamedTuple):
    kind: str
    #: Lowercase texts with which a match starts.
    keywords: tuple[str, ...]
    #: Its last matched group is the secret.
    pattern: re.Pattern[str]
    is_secret: Callable[[str], bool]


_WORD_START = r"(?:(?<![\w-])|(?<=\\[nrt]))"
_QUOTE = r"\\{0,7}[\"'`]"
_ASSIGNMENT = rf"(?:{_QUOTE}|\*\*)? {{0,4}}(?:=>|[:=])(?:\*\*)? {{0,4}}"
_TOKEN_CHARS = r"[\w.~+/=%-]"
#: A token with one of these prefixes is a position in a result set, not a credential.
_CURSOR_LABEL_PATTERN = re.compile(
    r"(?:page|paging|pagination|next|prev|previous|continuation|continue|cursor|sync|delta|resume|resumption"
    r"|scroll|idempotency|client|request)[_ -]?\Z",
    re.IGNORECASE,
)
_PLACEHOLDER_PATTERN = re.compile(
    r"[$<{\[%].*|[*x.]+|(?:your|my|the|db|user|example|new|old)?[_-]?(?:pass(?:word|wd)?|secret)(?:[_-]?here)?"
    r"|string|required|optional|(?:sha|base|utf|aes|md|argon|pbkdf|oauth|win|ed)-?\d+(?:id|[id])?",
    re.IGNORECASE,
)
_PRIVATE_KEY_KEYWORD = "private key-----"
_PRIVATE_KEY_LINE_PATTERN = re.compile(
    r"(?:\\+[rn]|\s){1,40}((?:[A-Za-z0-9+/=]|\\/){4,})(?=\\+[rn\"]|[\r\n\"-]| [\w+/-]|\Z)"
)
_MIN_PRIVATE_KEY_LINE_CHARS = 40


def is_random_looking(value: str) -> bool:
    """Return whether `value` has a segment that is unlike a word, as in a key but not in `sk-learn-extra`."""
    for segment in re.findall(r"[A-Za-z0-9]{8,}", value):
        if not segment.isalpha() or len(segment) >= 20:
            return True
    return len(re.findall(r"\d[A-Za-z]|[a-z][A-Z]\d", value)) >= 3


def _is_labelled_token(value: str) -> bool:
    return is_random_looking(value) and any(char.isdigit() for char in value)


def _is_password(value: str) -> bool:
    return not _PLACEHOLDER_PATTERN.fullmatch(value)


def _is_unquoted_password(value: str) -> bool:
    """Require a digit, because an unquoted word after the label is usually prose or a variable name."""
    return _is_password(value) and any(char.isdigit() for char in value)


def _make_prefix_detector(kind: str, prefixes: str, body: str = r"[\w-]{16,}") -> _Detector:
    """Return a detector of tokens that start with one of the space-separated `prefixes`."""
    alternatives = "|".join(map(re.escape, prefixes.split()))
    pattern = re.compile(rf"{_WORD_START}((?:{alternatives}){body})", re.ASCII)
    return _Detector(kind, tuple(prefixes.lower().split()), pattern, is_random_looking)


def _make_label_detector(kind: str, labels: str, suffix: str, is_secret: Callable[[str], bool]) -> _Detector:
    """Return a detector of the last group of `suffix`, after one of the `|`-separated `labels`."""
    keywords = tuple(labels.split("|"))
    pattern = re.compile(rf"(?:{'|'.join(map(re.escape, keywords))}){suffix}", re.ASCII | re.IGNORECASE)
    return _Detector(kind, keywords, pattern, is_secret)


_PASSWORD_LABELS = "password|passwd|passphrase|pwd"
_DETECTORS = (
    _make_prefix_detector("an API key", "sk- gsk_ xai- pplx- nvapi- csk- tvly- r8_ hf_ fw_ lsv2_ pcsk_"),
    _make_prefix_detector("an AWS access key", "AKIA ASIA ABIA ACCA", r"[A-Z0-9]{16}\b"),
    _make_prefix_detector("a Google credential", "AIza GOCSPX- ya29."),
    _make_prefix_detector("a GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_"),
    _make_prefix_detector("a GitLab token", "glpat- glrt- gldt-"),
    _make_prefix_detector("a Slack token", "xoxb- xoxp- xoxa- xoxr- xoxs- xapp-"),
    _make_prefix_detector("a Stripe key", "sk_live_ sk_test_ rk_live_ rk_test_ whsec_"),
    _make_prefix_detector("an access token", "npm_ pypi- dop_v1_ shpat_ dckr_pat_ hvs. sntrys_ lin_api_"),
    _make_prefix_detector("a SendGrid key", "SG.", r"[\w-]{16,}\.[\w-]{16,}"),
    _make_prefix_detector("a JSON Web Token", "eyJ", r"[\w-]{8,}\.[\w-]{8,}\.?[\w-]*(?<!\.)"),
    _make_label_detector("a webhook URL", "hooks.slack.com/services/", r"([\w/]{20,})", is_random_looking),
    _make_label_detector(
        "a password in a URL",
        "://|:\\/\\/",
        r"[^\s:/@\"'\\]{0,100}:([!$-&(-.0-;=@-\[\]-_a-~]{1,200})@",
        _is_password,
    ),
    _make_label_detector("a bearer token", "bearer ", rf"({_TOKEN_CHARS}{{16,}})(?<!\.)", is_random_looking),
    _make_label_detector(
        "a labelled credential",
        "api_key|api-key|apikey|api key|?key|&key|access_key|accesskey|account_key|accountkey|secret_key"
        "|secretkey|secret key|private_key|token|secret|authorization|cookie",
        rf"(?:{_ASSIGNMENT}| is )(?:{_QUOTE})?(?:(?:bearer|basic|token) )?({_TOKEN_CHARS}{{16,}})(?<!\.)",
        _is_labelled_token,
    ),
    _make_label_detector(
        "a password",
        _PASSWORD_LABELS,
        rf"(?:{_ASSIGNMENT}| is ){_QUOTE}([!#-&(-\[\]-_a-~]{{6,200}}){_QUOTE}",
        _is_password,
    ),
    _make_label_detector(
        "a password",
        _PASSWORD_LABELS,
        rf"(?:{_ASSIGNMENT}(?<![\"']:)(?<![\"']: )| is | )([\w!#$%*+/=?@^~.-]{{6,200}}+(?![(\[]))",
        _is_unquoted_password,
    ),
)
_KEYWORD_DETECTORS = [(keyword, detector) for detector in _DETECTORS for keyword in detector.keywords]
_find_keywords = AhoCorasick(
    [*(keyword for keyword, _ in _KEYWORD_DETECTORS), _PRIVATE_KEY_KEYWORD]
).find_matches_as_indexes


def find_secret_spans(text: str) -> Iterator[SecretSpan]:
    """Yield the secrets in `text`. Their spans can overlap, and contain only ASCII characters."""
    # Unlike `str.lower`, this preserves every offset.
    lowercase_text = text.encode("ascii", errors="replace").lower().decode()
    scanned_offsets: dict[int, int] = {}
    for keyword_index, start, end in _find_keywords(lowercase_text, overlapping=True):
        if keyword_index == len(_KEYWORD_DETECTORS):
            yield from _find_private_key_lines(text, end)
            continue
        keyword, detector = _KEYWORD_DETECTORS[keyword_index]
        # Keywords inside a matched value are skipped, which keeps the time linear.
        if start < scanned_offsets.get(keyword_index, 0):
            continue
        if keyword == "token" and _CURSOR_LABEL_PATTERN.search(text, max(0, start - 16), start):
            continue
        match = detector.pattern.match(text, start)
        if match is None:
            continue
        scanned_offsets[keyword_index] = match.end()
        value = match[1].rstrip(".")
        if detector.is_secret(value):
            yield SecretSpan(match.start(1), match.start(1) + len(value), detector.kind)


def _find_private_key_lines(text: str, offset: int) -> Iterator[SecretSpan]:
    """Yield each base64 line of the PEM block whose header ends at `offset`."""
    line = _PRIVATE_KEY_LINE_PATTERN.match(text, offset)
    if line is None or len(line[1]) < _MIN_PRIVATE_KEY_LINE_CHARS:
        return
    while line:
        yield SecretSpan(*line.span(1), "a private key")
        line = _PRIVATE_KEY_LINE_PATTERN.match(text, line.end())
