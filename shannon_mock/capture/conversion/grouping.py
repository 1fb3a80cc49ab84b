"""Grouping of recorded exchanges: into the turns of one conversation, or into one rule for each request."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, Self

from msgspec import Struct, json

from shannon_mock.capture.conversion.converter import ConvertedCapture
from shannon_mock.capture.conversion.patches import Step
from shannon_mock.capture.conversion.request_matcher import (
    MatcherSpec,
    add_digest_condition,
    build_request_matcher,
    is_cut_at_budget,
)
from shannon_mock.capture.conversion.timing import ResponseTiming
from shannon_mock.core.conversation import Api, Conversation
from shannon_mock.scenario.digests import DIGEST_PARTS, compute_digest, list_client_turns

#: Conditions that a rule gets only if its request was recorded with several values, and different replies.
_VARIANT_KEYS = ("api", "stream", "budget", "timestamps")


class RecordedExchange(Struct, eq=False, kw_only=True):
    """What a scenario needs of one capture. It does not retain the request, which can be large."""

    api: Api
    model: str
    #: Empty if the request was not captured.
    matcher: MatcherSpec
    #: The request's value for each of `_VARIANT_KEYS`.
    variant: dict[str, Any]
    #: The hash of the client's turns.
    turns_hash: int
    #: The `turns_hash` of the previous turn; None in the first.
    parent_hash: int | None
    #: The hash of the messages with their ids, by which `attempts` recognizes a retry.
    retry_hash: int
    steps: list[Step]
    timing: ResponseTiming
    notes: list[str]
    is_failure: bool
    is_rejected: bool
    is_cut_at_budget: bool

    @classmethod
    def from_capture(cls, converted: ConvertedCapture, resolved_request: Conversation | None) -> Self:
        """`resolved_request` is None if the request refers to turns that were not captured."""
        request = resolved_request or converted.conversation
        has_history = resolved_request is not None
        matcher = {}
        if converted.has_request:
            matcher = build_request_matcher(request, converted.redactor, has_history=has_history)
        turns = tuple(map(tuple, list_client_turns(request)))
        decoded = converted.decoded
        return cls(
            api=request.api,
            model=request.model,
            matcher=matcher,
            variant={
                key: compute_digest(request, key) if key in DIGEST_PARTS else getattr(request, key)
                for key in _VARIANT_KEYS
            },
            turns_hash=hash(turns),
            parent_hash=None if has_history and len(turns) == 1 else hash(turns[:-1]),
            retry_hash=hash(tuple(item for item in request.items if item.role != "system")),
            steps=converted.steps,
            timing=converted.timing,
            notes=converted.notes,
            is_failure=converted.is_failure,
            is_rejected=converted.is_rejected,
            is_cut_at_budget=is_cut_at_budget(request, decoded.finish, decoded.usage.get("output", 0)),
        )


def group_into_turns(exchanges: list[RecordedExchange]) -> list[list[RecordedExchange]] | None:
    """Return the attempts of each turn, or None unless `exchanges` are a single conversation."""
    turns = [exchanges[:1]]
    for exchange in exchanges[1:]:
        previous = turns[-1][-1]
        if _is_retry(previous, exchange):
            turns[-1].append(exchange)
        elif _is_next_turn(previous, exchange):
            turns.append([exchange])
        else:
            return None
    # If the capture began mid-conversation, its turn indexes would not match.
    return turns if len(turns) == 1 or exchanges[0].parent_hash is None else None


def _is_retry(previous: RecordedExchange, exchange: RecordedExchange) -> bool:
    if previous.is_failure and previous.retry_hash == exchange.retry_hash:
        return True  # After a failure, a client can retry with a different system prompt or model.
    if not exchange.matcher:
        return not previous.matcher
    return previous.matcher == exchange.matcher and previous.variant == exchange.variant


def _is_next_turn(previous: RecordedExchange, exchange: RecordedExchange) -> bool:
    if exchange.parent_hash != previous.turns_hash or not (previous.matcher and exchange.matcher):
        return False
    # An agent can change its system prompt or its tools between turns, but a side call changes both.
    digests, previous_digests = exchange.matcher["digest"], previous.matcher["digest"]
    return any(digests[part] == previous_digests[part] for part in ("system", "tools"))


def group_into_rules(exchanges: list[RecordedExchange]) -> list[tuple[MatcherSpec, list[RecordedExchange]]]:
    """Return the matcher of each distinct request, with its exchanges, in an order in which none is shadowed."""
    groups: defaultdict[bytes, list[RecordedExchange]] = defaultdict(list)
    for exchange in exchanges:
        groups[json.encode(exchange.matcher)].append(exchange)
    ordered_groups = sorted(groups.values(), key=lambda group: -len(group[0].matcher["digest"]))
    ordered_groups.sort(key=lambda group: "last_turn" in group[0].matcher["digest"])
    return [
        rule for group in ordered_groups for rule in _split_variants(group[0].matcher, group, _VARIANT_KEYS)
    ]


def _split_variants(
    matcher: MatcherSpec, exchanges: list[RecordedExchange], keys: tuple[str, ...]
) -> Iterator[tuple[MatcherSpec, list[RecordedExchange]]]:
    if not keys:
        yield matcher, exchanges
        return
    key = keys[0]
    groups: defaultdict[Any, list[RecordedExchange]] = defaultdict(list)
    for exchange in exchanges:
        groups[exchange.variant[key]].append(exchange)
    has_distinct_replies = any(exchange.steps != exchanges[0].steps for exchange in exchanges)
    # A reply that was cut at the output budget is wrong for any other budget.
    depends_on_budget = key == "budget" and any(exchange.is_cut_at_budget for exchange in exchanges)
    if not depends_on_budget and not (len(groups) > 1 and has_distinct_replies):
        yield from _split_variants(matcher, exchanges, keys[1:])
        return
    for value, group in groups.items():
        variant_matcher = (
            add_digest_condition(matcher, key, value) if key in DIGEST_PARTS else {key: value, **matcher}
        )
        yield from _split_variants(variant_matcher, group, keys[1:])
    if key == "timestamps":
        yield matcher, exchanges  # A replay at another time gets the replies in their recorded order.
