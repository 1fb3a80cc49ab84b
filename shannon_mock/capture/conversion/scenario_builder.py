"""Assembly of converted captures into one scenario file."""

from collections import Counter
from collections.abc import Iterable
from statistics import median
from typing import Any, Literal

from shannon_mock.capture.conversion.converter import ConvertedCapture
from shannon_mock.capture.conversion.grouping import RecordedExchange, group_into_rules, group_into_turns
from shannon_mock.capture.conversion.patches import Step
from shannon_mock.capture.conversion.response_chain import ResponseChain
from shannon_mock.capture.conversion.response_parser import MIN_DELAY_SECONDS
from shannon_mock.capture.conversion.steps import shorten_reply
from shannon_mock.capture.conversion.timing import format_duration
from shannon_mock.capture.yaml_dumper import Comment, dump_yaml
from shannon_mock.parsing.documents import MAX_FILE_BYTES, parse_bytes
from shannon_mock.parsing.nodes import MAX_NODES
from shannon_mock.provider.models import MODELS

#: "turns" makes each capture one turn, "rules" identifies each request, and "auto" selects by the content.
type Layout = Literal["auto", "turns", "rules"]

_API_NAMES = {"chat": "Chat Completions", "responses": "Responses", "messages": "Messages"}
_STEP_DESCRIPTIONS = {
    "think": "reasoning",
    "call": "a tool call",
    "error": "an error",
    "drop": "a broken reply",
    "raw": "raw bytes",
    "patch": "patched events",
}
#: A reply whose initial delay exceeds `pace.first` by at least this much gets a `wait` step.
_MIN_EXTRA_DELAY_SECONDS = 1.0


class ScenarioBuilder:
    """Accumulates captures, in the order of their requests."""

    def __init__(self) -> None:
        self.exchanges: list[RecordedExchange] = []
        self._response_chain = ResponseChain()

    def add_capture(self, converted: ConvertedCapture) -> None:
        request = self._response_chain.resolve_references(converted.conversation)
        if request is not None and converted.output_items:
            self._response_chain.add_response(converted.decoded.id, request, converted.output_items)
        self.exchanges.append(RecordedExchange.from_capture(converted, request))

    def build_yaml(self, layout: Layout = "auto") -> str:
        """Return the scenario, or raise `InvalidInput` if it exceeds a limit of the loader."""
        exchanges = self.exchanges
        base_delay, pace = _infer_pace(exchanges)
        document: dict[str, Any] = {"about": _describe_exchanges(exchanges)}
        if any(exchange.model.lower() not in MODELS for exchange in exchanges):
            document["any_model"] = True
        if pace:
            document["pace"] = pace

        turns = group_into_turns(exchanges) if layout == "auto" else None
        if layout == "turns":
            turns = [[exchange] for exchange in exchanges]
        if turns is None:
            document.update(_build_rules(exchanges, base_delay))
        elif len(turns) == 1:
            document.update(_build_reply_selector(turns[0], base_delay))
        else:
            document["turns"] = [
                _build_expectation(attempts[0]) | _build_reply_selector(attempts, base_delay)
                for attempts in turns
            ]
        text = dump_yaml(document)
        ensure_loadable(text)
        return text


def build_scenario_yaml(captures: Iterable[ConvertedCapture], layout: Layout = "auto") -> str:
    """Return a scenario that replays `captures`, of which there must be at least one."""
    builder = ScenarioBuilder()
    for converted in captures:
        builder.add_capture(converted)
    return builder.build_yaml(layout)


def ensure_loadable(text: str, source_name: str = "the scenario") -> None:
    """Raise `InvalidInput` if the YAML `text` exceeds the loader's limit on bytes or values."""
    data = text.encode()
    # Parsing is slow, so it is skipped if an upper bound of the node count is within the limit.
    separator_count = sum(map(data.count, (b",", b"[", b"- "))) + 2 * data.count(b":")
    if len(data) > MAX_FILE_BYTES or separator_count + len(data) // 64 > MAX_NODES:
        parse_bytes(data, source_name, is_json=False)


def build_comments(notes: Iterable[str]) -> dict[str, None]:
    """Return the keys that write `notes` as comments."""
    counts = Counter(notes)
    return dict.fromkeys(
        Comment(note if count == 1 else f"{note}, {count} times") for note, count in counts.items()
    )


def _describe_exchanges(exchanges: list[RecordedExchange]) -> str:
    api_names = " and ".join(dict.fromkeys(_API_NAMES[exchange.api] for exchange in exchanges))
    step_keys = {key for exchange in exchanges for step in exchange.steps for key in step}
    features = [description for key, description in _STEP_DESCRIPTIONS.items() if key in step_keys]
    subject = "One request" if len(exchanges) == 1 else f"{len(exchanges)} requests"
    suffix = f", with {', '.join(features)}" if features else ""
    return f"{subject} captured through {api_names}{suffix}."


def _infer_pace(exchanges: list[RecordedExchange]) -> tuple[float, dict[str, Any]]:
    """Return the minimum initial delay, and the value of the `pace` key."""
    # Failures are excluded, so that one slow failure does not slow every reply.
    successful_exchanges = [exchange for exchange in exchanges if not exchange.is_failure]
    timings = [exchange.timing for exchange in successful_exchanges or exchanges]
    base_delay = min(timing.initial_delay for timing in timings)
    pace: dict[str, Any] = {}
    if base_delay >= MIN_DELAY_SECONDS:
        pace["first"] = format_duration(base_delay)
    rates = [timing.tokens_per_second for timing in timings if timing.tokens_per_second]
    if rates:
        rate = median(rates)
        pace["rate"] = round(rate) if rate >= 3 else max(0.1, round(rate, 1))
    return base_delay, pace


def _build_rules(exchanges: list[RecordedExchange], base_delay: float) -> dict[str, Any]:
    """Return the `rules` key, and a top-level reply if some requests were not captured."""
    groups = group_into_rules([exchange for exchange in exchanges if exchange.matcher])
    if not groups:
        return _build_reply_selector(exchanges, base_delay)
    fields = {
        "rules": [{"when": matcher, **_build_reply_selector(group, base_delay)} for matcher, group in groups]
    }
    unidentified_exchanges = [
        exchange for exchange in exchanges if not (exchange.matcher or exchange.is_rejected)
    ]
    if unidentified_exchanges:
        fields.update(_build_reply_selector(unidentified_exchanges, base_delay))
    return fields


def _build_expectation(exchange: RecordedExchange) -> dict[str, Any]:
    """Expect the turn's tool result by name, which detects a diverging client without quoting the prompt."""
    tool_name = exchange.matcher.get("result")
    return {"expect": {"result": tool_name}} if tool_name else {}


def _build_reply_selector(exchanges: list[RecordedExchange], base_delay: float) -> dict[str, Any]:
    comments = build_comments(note for exchange in exchanges for note in exchange.notes)
    replies = [_build_reply(exchange, base_delay) for exchange in exchanges]
    if all(reply == replies[0] for reply in replies):
        return {**comments, "reply": replies[0]}
    are_retries = all(
        exchange.matcher and exchange.retry_hash == exchanges[0].retry_hash for exchange in exchanges
    )
    return {**comments, "attempts" if are_retries else "sequence": replies}


def _build_reply(exchange: RecordedExchange, base_delay: float) -> str | Step | list[Step]:
    steps = exchange.steps
    extra_delay = exchange.timing.initial_delay - base_delay
    if extra_delay >= _MIN_EXTRA_DELAY_SECONDS:
        steps = [{"wait": format_duration(extra_delay)}, *steps]
    return shorten_reply(steps)
