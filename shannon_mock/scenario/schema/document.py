"""The validator for a scenario file."""

from typing import Any

from shannon_mock.parsing.nodes import Node
from shannon_mock.parsing.provider_fields import ACCOUNT_LIMITS
from shannon_mock.parsing.scalars import (
    BOOLEAN,
    NAME,
    choice_of,
    integer_in_range,
    number_in_range,
)
from shannon_mock.parsing.validators import (
    Schema,
    Validator,
    list_of,
    object_of,
    one_or_list_of,
)
from shannon_mock.scenario.matchers import Matcher
from shannon_mock.scenario.model import Injection, ReplySelector, Rule, Scenario, ScriptRule
from shannon_mock.scenario.schema.delivery import PACE
from shannon_mock.scenario.schema.matcher import MATCHER
from shannon_mock.scenario.schema.reply import REPLY, STEP, STEP_HINTS
from shannon_mock.scenario.schema.variables import VARIABLES, declare_variables
from shannon_mock.scenario.steps import FakeStep, Reply

_SELECTOR_KINDS = ("reply", "attempts", "sequence", "random")
_CONFIG_KEYS = ("scenarios", "scenario", "accounts", "models", "errors")


_REPLY = REPLY.as_reference("reply")
_WEIGHTED_REPLY = object_of(
    {"weight": number_in_range(0, 10**9).map(float), "reply": _REPLY}, required=["reply"]
)
_SELECTOR_FIELDS: dict[str, Validator[Any]] = {
    "reply": _REPLY,
    "attempts": list_of(_REPLY).with_description("The next entry each time the same messages are sent."),
    "sequence": list_of(_REPLY).with_description("The next entry for each request."),
    "random": list_of(_WEIGHTED_REPLY).with_description("One entry, chosen at random from the seed."),
    "then": choice_of("ending", ("restart", "last", "error")).with_description(
        "What follows the last entry."
    ),
}


def _build_selector(fields: dict[str, Any], location: str) -> ReplySelector | None:
    kinds = [kind for kind in _SELECTOR_KINDS if kind in fields]
    if len(kinds) > 1:
        raise ValueError(f"{kinds[0]} and {kinds[1]} are two answers; keep one")
    if "then" in fields and kinds not in (["attempts"], ["sequence"]):
        raise ValueError("then belongs beside attempts or sequence")
    if "reply" in fields:
        return ReplySelector("reply", [fields["reply"]], location)
    if "random" in fields:
        weights = [entry.get("weight", 1.0) for entry in fields["random"]]
        if not any(weights):
            raise ValueError("at least one weight must be above 0")
        replies = [entry["reply"] for entry in fields["random"]]
        return ReplySelector("random", replies, location, weights=weights)
    for kind in ("attempts", "sequence"):
        if kind in fields:
            return ReplySelector(kind, fields[kind], location, then=fields.get("then", "restart"))
    return None


def _build_rule(fields: dict[str, Any], location: str) -> Rule:
    selector = _build_selector(fields, location)
    if selector is None:
        raise ValueError(f"this entry needs an answer: one of {', '.join(_SELECTOR_KINDS)}")
    return Rule(fields.get("when") or fields.get("expect") or Matcher([], location), selector)


def _build_rule_or_script(fields: dict[str, Any], location: str) -> Rule | ScriptRule:
    if "turns" not in fields:
        return _build_rule(fields, location)
    matcher = fields.get("when") or Matcher([], location)
    return ScriptRule(matcher, fields["turns"], _build_selector(fields, location))


_MATCHER = MATCHER.as_reference("matcher")
_RULE_HINTS = {**STEP_HINTS, **dict.fromkeys(("when", "expect"), "a rule has when, and a turn has expect")}
_TURN = (
    object_of({"expect": _MATCHER, **_SELECTOR_FIELDS}, hints=_RULE_HINTS)
    .with_location()
    .map(lambda located: _build_rule(*located))
)
_RULE_FIELDS: dict[str, Validator[Any]] = {
    "when": _MATCHER,
    **_SELECTOR_FIELDS,
    "turns": list_of(_TURN).with_description("The script of the conversations that match this rule."),
}
_RULE = (
    object_of(_RULE_FIELDS, hints=_RULE_HINTS)
    .with_location()
    .map(lambda located: _build_rule_or_script(*located))
)


def _add_default_selector(located: tuple[dict[str, Any], str]) -> tuple[dict[str, Any], ReplySelector | None]:
    fields, location = located
    return fields, _build_selector(fields, location)


_REQUEST_COUNT = integer_in_range(1, 10**9)


def _read_times(node: Node) -> int | None:
    if isinstance(node.value, str) and node.value.lower() == "always":
        return None
    return int(number_in_range(1, 10**9, is_integer=True, message_suffix=", or always").read(node))


_INJECTION_FIELDS: dict[str, Validator[Any]] = {
    "fault": NAME.with_description("A name from `shannon-mock list --faults`."),
    "request": _REQUEST_COUNT.with_description("The first affected request of each account, from 1."),
    "times": Validator({"anyOf": [_REQUEST_COUNT.schema, {"const": "always"}]}, _read_times),
}
_INJECTION = (
    object_of(_INJECTION_FIELDS, required=["fault"])
    .with_location()
    .map(lambda located: Injection(**located[0], location=located[1]))
)

_DOCUMENT_FIELDS: dict[str, Validator[Any]] = {
    "reply": _REPLY,
    "rules": list_of(_RULE, allow_empty=True).with_description("Tried first, in order."),
    "turns": list_of(_TURN, allow_empty=True).with_description(
        "Tried next, by position in the conversation."
    ),
    "about": NAME.with_description("One line for listings."),
    **_SELECTOR_FIELDS,
    "vars": VARIABLES.with_description("Values read from the request, for use as ${name}."),
    "pace": PACE.with_description("Tokens per second, or {first, rate, jitter}."),
    "account": ACCOUNT_LIMITS.with_description("A separate balance for each caller of this scenario."),
    "any_model": BOOLEAN.with_description("Serve model ids that the service does not have."),
    "strict": BOOLEAN.with_description("Make an invalid history or scripted call a mock_error."),
    "context_window": integer_in_range(1, 10**12).with_description("The limit on input and output tokens."),
    "inject": one_or_list_of(_INJECTION).with_description("Named faults to apply to the replies."),
    "$schema": NAME,
}
_DOCUMENT_HINTS = {
    **STEP_HINTS,
    **dict.fromkeys(_CONFIG_KEYS, "if this is a config file, name it with --config"),
}
_DOCUMENT = object_of(_DOCUMENT_FIELDS, hints=_DOCUMENT_HINTS).with_location().map(_add_default_selector)


def parse_scenario(node: Node, name: str, source: str) -> Scenario:
    """Validate the document `node` and return its scenario, or raise `InvalidInput`."""
    if node.is_null:
        raise node.make_error("the scenario is empty; the smallest is `reply: Hello`")
    with declare_variables(node):
        fields, default_selector = _DOCUMENT.read(node)
    rules = fields.get("rules", [])
    turns = fields.get("turns", [])
    if not (default_selector or rules or turns):
        default_selector = ReplySelector("reply", [Reply([FakeStep()], node.location)], node.location)
    return Scenario(
        name=name,
        source=source,
        about=fields.get("about", ""),
        rules=rules,
        turns=turns,
        default_selector=default_selector,
        pace=fields.get("pace"),
        account=fields.get("account"),
        any_model=fields.get("any_model", False),
        strict=fields.get("strict", False),
        context_window=fields.get("context_window"),
        injections=fields.get("inject", []),
    )


def build_scenario_schema() -> Schema:
    """Return the JSON Schema of a scenario file."""
    definitions = {"reply": REPLY.schema, "step": STEP.schema, "matcher": MATCHER.schema}
    return {"title": "shannon-mock scenario", **_DOCUMENT.schema, "definitions": definitions}
