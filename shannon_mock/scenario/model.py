"""A loaded scenario. It is immutable, so servers can share it; the counters are in `progress`."""

from functools import cached_property
from typing import Literal
from urllib.parse import quote

from msgspec import Struct

from shannon_mock.core.delivery import Pace
from shannon_mock.core.events import ToolCallBlock
from shannon_mock.provider.limits import AccountLimits
from shannon_mock.scenario.matchers import Matcher
from shannon_mock.scenario.rule_index import RuleIndex
from shannon_mock.scenario.steps import FakeCallStep, ForwardStep, Reply, ReplyFunction, get_static_reply


class ReplySelector(Struct, eq=False):
    """A list of replies, and how one is selected for a request.

    Instances compare by identity, so that reloading a scenario resets its counters.
    """

    kind: Literal["reply", "attempts", "sequence", "random"]
    replies: list[Reply | ReplyFunction]
    location: str
    #: What follows the last reply of `attempts` or `sequence`.
    then: Literal["restart", "last", "error"] = "restart"
    weights: list[float] = []


class Rule(Struct, dict=True):
    """An entry of `rules` or of `turns`."""

    matcher: Matcher
    selector: ReplySelector

    @cached_property
    def start_matcher(self) -> Matcher:
        """For a first turn, the conditions that locate the start of the script in a conversation."""
        user_matcher = self.matcher.filter_conditions(lambda condition: condition.requires_key("user"))
        if user_matcher.conditions:
            return user_matcher
        return self.matcher.filter_conditions(lambda condition: condition.requires_key("result"))


class ScriptRule(Struct, dict=True):
    """An entry of `rules` that has its own `turns`."""

    matcher: Matcher
    turns: list[Rule]
    #: Used when no turn applies.
    selector: ReplySelector | None

    @cached_property
    def start_matcher(self) -> Matcher:
        """The conditions of `matcher` on the newest turn. They must hold only where the script starts."""
        return self.matcher.filter_conditions(lambda condition: condition.is_turn_scoped)

    @cached_property
    def request_matcher(self) -> Matcher:
        """The other conditions of `matcher`, which must hold for each request."""
        return self.matcher.filter_conditions(lambda condition: not condition.is_turn_scoped)

    @cached_property
    def called_tool_names(self) -> set[str] | None:
        """The tools that `turns` call, without namespaces, or None if they are known only at run time."""
        names = set()
        for reply in [reply for turn in self.turns for reply in turn.selector.replies]:
            static_reply = get_static_reply(reply)
            if static_reply is None or ForwardStep() in static_reply.steps:
                return None
            for step in static_reply.steps:
                if isinstance(step, ToolCallBlock | FakeCallStep):
                    names |= {step.name, step.name.rpartition(".")[2]}
        return names


class Injection(Struct):
    """An entry of `inject`: a named fault to apply to an account's requests."""

    fault: str
    location: str
    #: The number of the first affected request, counted from 1.
    request: int = 1
    #: The number of affected requests; None for `always`.
    times: int | None = 1


class Scenario(Struct, eq=False, dict=True):
    name: str
    #: The file path, or a label such as "built-in".
    source: str
    about: str = ""
    rules: list[Rule | ScriptRule] = []
    turns: list[Rule] = []
    #: Used when no rule or turn applies.
    default_selector: ReplySelector | None = None
    pace: Pace | None = None
    account: AccountLimits | None = None
    any_model: bool = False
    strict: bool = False
    context_window: int | None = None
    injections: list[Injection] = []

    @cached_property
    def rule_index(self) -> RuleIndex:
        return RuleIndex([_get_indexed_matcher(rule) for rule in self.rules])

    def add_rule(self, rule: Rule | ScriptRule) -> None:
        """Append `rule`. Only a recording, which belongs to one server, may grow."""
        self.rule_index.add_matcher(_get_indexed_matcher(rule))
        self.rules.append(rule)

    @cached_property
    def response_header(self) -> tuple[bytes, bytes]:
        return b"x-mock-scenario", quote(self.name, errors="replace").encode()


def _get_indexed_matcher(rule: Rule | ScriptRule) -> Matcher:
    """Return the conditions that hold for every request that `rule` answers."""
    return rule.request_matcher if isinstance(rule, ScriptRule) else rule.matcher
