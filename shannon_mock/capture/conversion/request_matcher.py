"""The matcher that identifies one recorded request, for `record`, `--record` and `import` alike.

A matcher depends only on its own request, so a rule can be appended to a file without revising the others.
Digests make it exact. A few words make it readable, if they cannot be a secret.
"""

import re
from itertools import takewhile
from typing import Any
from unicodedata import category

from shannon_mock.capture.redaction import SecretRedactor
from shannon_mock.core.conversation import Conversation
from shannon_mock.core.events import Finish
from shannon_mock.scenario.digests import compute_digest

#: The value of a rule's `when` key.
type MatcherSpec = dict[str, Any]

_MAX_QUOTED_WORDS = 8
_MAX_WORD_CHARS = 20
#: This much text on either side of the start of the prompt is searched for a sensitive word.
_CONTEXT_CHARS = 300
_SENSITIVE_WORD_PATTERN = re.compile(
    r"pass(?:word|wd|phrase|code)|secret|token|credential|confidential|private|mnemonic|api.?key"
    r"|\b(?:pass|pwd?|pin|keys?|login|otp|cvv|ssn|seed phrase|recovery)\b"
    r"|contrase[ñn]a|\bclave\b|senha|mot de passe|passwort|kennwort|wachtwoord"
    r"|hasło|парол|密[码碼钥]|パスワード|비밀번호",
    re.IGNORECASE,
)
_PUNCTUATION = ".,:;!?\"'()¿¡。、\N{FULLWIDTH COMMA}\N{FULLWIDTH QUESTION MARK}\N{FULLWIDTH EXCLAMATION MARK}"


def build_request_matcher(
    request: Conversation, redactor: SecretRedactor, *, has_history: bool = True
) -> MatcherSpec:
    """Return the matcher of `request`. `has_history` is False if it refers to turns that were not captured."""
    matcher: MatcherSpec = {}
    words = _select_safe_words(request)
    if words and not redactor.has_secret(words):
        matcher["user"] = words
    tool_name = _get_result_name(request)
    if tool_name:
        matcher["result"] = tool_name
    if not redactor.has_secret(request.model):
        matcher["model"] = {"equals": request.model}

    parts = ["messages", "replies", "system", "tools", "options"]
    if not has_history:
        parts[:2] = ["last_turn"]
    elif _has_secret_in_replies(request, redactor):
        parts.remove("replies")  # In a replay, the client sends back the masked text instead.
    matcher["digest"] = {part: compute_digest(request, part) for part in parts}
    return matcher


def add_digest_condition(matcher: MatcherSpec, part: str, digest: str) -> MatcherSpec:
    return {**matcher, "digest": {**matcher["digest"], part: digest}}


def is_cut_at_budget(request: Conversation, finish: Finish | None, output_tokens: int) -> bool:
    """Return whether the reply would differ with another output budget. Some servers report no such finish."""
    return finish == "length" or output_tokens == request.max_output_tokens


def _get_result_name(request: Conversation) -> str:
    """Return the name of a tool whose result is in the last turn, the same in whatever order they arrive."""
    return min(filter(None, request.results), default="")


def list_reply_texts(request: Conversation) -> list[str]:
    """Return the assistant texts and the call arguments in the history of `request`."""
    return [item.text for item in request.items if item.role in ("assistant", "call") and item.text]


def _has_secret_in_replies(request: Conversation, redactor: SecretRedactor) -> bool:
    replies = "\n".join(list_reply_texts(request))
    # The text is already masked if it was resolved from a captured or recorded response.
    return "******" in replies or redactor.has_secret(replies)


def _select_safe_words(request: Conversation) -> str:
    """Return the ordinary words that the prompt starts with, or "" if their context mentions a secret."""
    prompt = request.user[:_CONTEXT_CHARS].lstrip()
    # A one-word prompt can be the answer to "What is your password?".
    question = "".join(list_reply_texts(request)[-1:])[-_CONTEXT_CHARS:]
    if _SENSITIVE_WORD_PATTERN.search(f"{question}\n{prompt}"):
        return ""
    words = prompt.partition("\n")[0].rstrip().split(" ")[:_MAX_QUOTED_WORDS]
    if not words[0].isascii():
        words[0], remainder = words[0][:_MAX_WORD_CHARS], words[0][_MAX_WORD_CHARS:]
        if remainder:  # Some languages have no spaces between words.
            del words[1:]
    return " ".join(takewhile(_is_ordinary_word, words))


def _is_ordinary_word(word: str) -> bool:
    core = word.strip(_PUNCTUATION)
    if not core or len(word) > _MAX_WORD_CHARS:
        return False
    if core.isdecimal():
        return len(core) <= 2
    separators = "'-" if core.isascii() else "'-\N{RIGHT SINGLE QUOTATION MARK}" + _PUNCTUATION
    has_only_letters = all(category(char)[0] in "LM" or char in separators for char in core)
    has_word_case = core[1:] == core[1:].lower() or (core.isupper() and len(core) <= 5)
    return has_only_letters and has_word_case and core.count("-") <= 1
