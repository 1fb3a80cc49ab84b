"""Reduces prompts, names and descriptions to comparable terms."""

import re
from functools import lru_cache

_WORD = re.compile(r"[A-Z]+s?(?![a-z])|[^\W\d_][^\W\d_A-Z]*")
_SUFFIX = re.compile(r"(?<=...)(?:ations?|ating|ated|ates?|ions?|ings?|ies|ers?|ors?|ed|es|(?<!s)s|e|y)$")
_DOUBLED_CONSONANT = re.compile(r"(?<=..([bdglmnprt]))\1$")


def split_vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())


STOP_WORDS = split_vocabulary(
    """a about after again all also am an and any are as at be before but by can could d did do does for from
    given good had has have he hello her here hey hi him his how i if in into is it its just let like ll m may me
    morning much my need no not now of ok okay on or our please re s she should so some t than thank thanks that
    the their them then there these they this those to us use using ve very want was we were what when where
    which who why will with would yes you your"""
)

#: Each line holds words that a prompt may use for a tool that is described with another of them.
_SYNONYM_GROUPS = """
    get fetch retrieve read show view display open load check lookup
    search find lookup look query browse google
    list enumerate show
    create add new make insert register open
    update edit change modify rename set
    write save store
    delete remove erase drop forget
    cancel stop abort
    send notify post
    run execute launch start
    calculate calculator compute evaluate math arithmetic plus minus times divided
    add sum plus total
    subtract minus difference
    multiply times product
    book reserve reservation
    buy purchase order
    refund reimburse money
    weather forecast temperature rain snow sunny hot cold warm umbrella
    time clock date hour
    email mail inbox
    calendar meeting event appointment schedule
    price cost quote worth
    file document
    directory folder
    customer user account client
    ticket issue bug
    image picture photo draw
    flight fly
    web internet online
"""


@lru_cache(maxsize=4096)
def get_word_stem(word: str) -> str:
    """Return `word` in lower case without an English suffix, so that "booking" equals "books"."""
    return _DOUBLED_CONSONANT.sub("", _SUFFIX.sub("", word.lower()))


def split_name(text: str) -> list[str]:
    """Return the words of `text` in lower case. It splits camelCase and snake_case names too."""
    return [word.lower() for word in _WORD.findall(text)]


def extract_terms(text: str) -> list[str]:
    """Return the stems of the words of `text` that are not stop words."""
    return [get_word_stem(word) for word in split_name(text) if word not in STOP_WORDS]


def _index_synonyms() -> dict[str, set[str]]:
    synonyms: dict[str, set[str]] = {}
    for line in _SYNONYM_GROUPS.splitlines():
        stems = set(map(get_word_stem, line.split()))
        for stem in stems:
            synonyms.setdefault(stem, set()).update(stems)
    return synonyms


SYNONYMS = _index_synonyms()
#: Verbs that begin the names of many tools. One of them alone is no reason to call a tool.
GENERIC_TERMS = frozenset(
    extract_terms(
        "get fetch retrieve read show view display open load check lookup list create make new set write give"
    )
)
