"""Decides what answers a request: the scenario, the recording, a person or the upstream."""

from collections.abc import Callable
from typing import Any

from shannon_mock.engine.state import ServerState
from shannon_mock.journal.entry import ReplySource
from shannon_mock.scenario.matchers import MatchContext
from shannon_mock.scenario.model import ReplySelector, Scenario
from shannon_mock.scenario.regex_matcher import SlowRegexError
from shannon_mock.scenario.registry import BUILT_IN
from shannon_mock.scenario.selection import NoReplyError, find_reply_selector
from shannon_mock.scenario.steps import ForwardStep, Reply
lazy from shannon_mock.scenario.threads import run_in_thread

_FORWARD_SELECTOR = ReplySelector("reply", [Reply([ForwardStep()], "upstream", is_live=True)], "upstream")


def is_builtin(scenario: Scenario, name: str) -> bool:
    return scenario.source == BUILT_IN and scenario.name == name


async def run_matchers[T](function: Callable[..., T], *arguments: Any) -> T:
    """Call `function`, and repeat the call in a thread if a regex would block the event loop."""
    try:
        return function(*arguments)
    except SlowRegexError:
        return await run_in_thread(function, *arguments)


def match_request(
    state: ServerState, scenario: Scenario, context: MatchContext
) -> tuple[ReplySelector, ReplySource]:
    """Try the scenario, then the recording, then the upstream. The built-ins `auto` and `interactive` give way."""
    if state.recording is None and state.settings.upstream is None:
        return find_reply_selector(scenario, context), "script"

    is_interactive = is_builtin(scenario, "interactive")
    error_messages = []
    candidates: list[tuple[Scenario, ReplySource]] = []
    if not is_interactive and not is_builtin(scenario, "auto"):
        candidates.append((scenario, "script"))
    if state.recording is not None:
        candidates.append((state.recording, "recording"))
    if is_interactive:
        candidates.append((scenario, "script"))
    can_fail = state.settings.upstream is None and not is_interactive
    for candidate, source in candidates:
        try:
            return find_reply_selector(candidate, context, describe_mismatch=can_fail), source
        except NoReplyError as error:
            error_messages.append(str(error))
    if state.settings.upstream is None:
        raise NoReplyError("\n".join(dict.fromkeys(error_messages)))
    return _FORWARD_SELECTOR, "forwarded"


def find_recorded_selector(state: ServerState, context: MatchContext) -> ReplySelector | None:
    if state.recording is None:
        return None
    try:
        return find_reply_selector(state.recording, context, describe_mismatch=False)
    except NoReplyError:
        return None
