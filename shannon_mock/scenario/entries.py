"""The entries of a scenario, and which of them have played."""

from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct

from shannon_mock.scenario.model import ReplySelector, Rule, Scenario, ScriptRule
from shannon_mock.scenario.progress import ScenarioProgress
from shannon_mock.scenario.steps import Reply, ReplyFunction
from shannon_mock.scenario.summaries import summarize_reply

type EntryKind = Literal["rule", "turn", "default", "attempts", "sequence"]


class ScenarioEntry(Struct):
    """A rule, a turn, a top-level reply, or one entry of `attempts` or `sequence`."""

    location: str
    kind: EntryKind
    summary: str
    #: True if the entry has played to its end.
    played: bool
    #: True if the entry was required to play and has not.
    unplayed: bool


class _EntryLister:
    def __init__(self, progresses: Iterable[ScenarioProgress]) -> None:
        self._selected_ids: set[int] = set()
        self._played_ids: set[int] = set()
        for progress in progresses:
            self._selected_ids |= progress.selected_entry_ids
            self._played_ids |= progress.played_entry_ids

    def iter_rule_entries(self, rule: Rule | ScriptRule) -> Iterator[ScenarioEntry]:
        turn_selectors = [turn.selector for turn in rule.turns] if isinstance(rule, ScriptRule) else []
        own_selectors = [rule.selector] if rule.selector else []
        has_matched = any(
            reply.entry_id in self._selected_ids
            for selector in turn_selectors + own_selectors
            for reply in selector.replies
        )
        for selector in turn_selectors:
            yield from self.iter_selector_entries(selector, "turn", is_exempt=not has_matched)
        for selector in own_selectors:
            yield from self.iter_selector_entries(selector, "rule", is_exempt=not has_matched)

    def iter_selector_entries(
        self, selector: ReplySelector, kind: EntryKind, *, is_exempt: bool = False
    ) -> Iterator[ScenarioEntry]:
        if selector.kind == "attempts" or selector.kind == "sequence":
            for reply in selector.replies:
                played = self._has_played(reply)
                unplayed = not (played or is_exempt)
                yield ScenarioEntry(reply.location, selector.kind, summarize_reply(reply), played, unplayed)
            return
        summary = summarize_reply(selector.replies[0])
        if selector.kind == "random":
            summary = f"random, such as {summary}"
        played = any(map(self._has_played, selector.replies))
        unplayed = kind == "turn" and not (played or is_exempt)
        yield ScenarioEntry(selector.location, kind, summary, played, unplayed)

    def _has_played(self, reply: Reply | ReplyFunction) -> bool:
        return reply.entry_id in self._played_ids


def list_entries(scenario: Scenario, progresses: Iterable[ScenarioProgress]) -> list[ScenarioEntry]:
    """Return the entries of `scenario`. An entry has played if it has in any of `progresses`."""
    lister = _EntryLister(progresses)
    entries = [entry for rule in scenario.rules for entry in lister.iter_rule_entries(rule)]
    for turn in scenario.turns:
        entries += lister.iter_selector_entries(turn.selector, "turn")
    if scenario.default_selector is not None:
        entries += lister.iter_selector_entries(scenario.default_selector, "default")
    return entries


def list_unplayed(scenario: Scenario, progresses: Iterable[ScenarioProgress]) -> list[str]:
    """Return the location of each turn, and each entry of `attempts` and `sequence`, that never played."""
    return [entry.location for entry in list_entries(scenario, progresses) if entry.unplayed]
