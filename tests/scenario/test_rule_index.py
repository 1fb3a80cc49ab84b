"""The rule index only narrows the search: it never changes which rule is selected."""

import re

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from shannon_mock.core.text import normalize_text
from shannon_mock.scenario.regex_matcher import RegexMatcher
from support.http import send_completion_request

REGEX_TOKENS = [
    *"abAB -?*+|()^$.]{}",
    *(r"\.", r"\(", r"\d", r"\\", r"\x41", r"\101", r"\b", r"\N{DIGIT ONE}"),
    *("{2}", "{0,2}", "[a|]", "[]a]", "[^(]", "(?:", "(?!b)", "(?i)", "(?#|)", "(b|a)"),
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(REGEX_TOKENS), max_size=8).map("".join), st.data())
def test_every_regex_match_contains_required_literal(source, data):
    try:
        pattern = re.compile(source)
    except re.error, FutureWarning, DeprecationWarning:
        assume(False)
    text = data.draw(st.from_regex(pattern))
    assert RegexMatcher(source).required_literal in normalize_text(text)


def test_first_matching_rule_is_selected_with_rule_index(mock):
    filler_rules = [{"when": {"user": f"filler {number}."}, "reply": "filler"} for number in range(50)]
    matchers = [
        {"user": {"regex": r"\b(order|ticket) no\. 7-\d+"}},
        {"user": "TICKET", "stream": True},
        {"user": {"regex": "cafe"}},
        {"user": {"equals": "no"}},
        {"user": "ticket"},
        {"tool": False},
    ]
    mock.use(
        {"rules": filler_rules + [{"when": when, "reply": str(index)} for index, when in enumerate(matchers)]}
    )
    expected_replies = {
        "My ticket no. 7-12": "0",
        "cafe\u0301": "2",
        "no": "3",
        "Ticket no. 7-": "4",
        "No": "5",
    }
    for prompt in expected_replies:
        send_completion_request(mock, prompt=prompt)
    assert [request.reply.text for request in mock.requests] == list(expected_replies.values())
