"""Export of a journal entry as a scenario file."""

from collections.abc import Sequence

from msgspec import Struct

from shannon_mock.capture.conversion.converter import ConvertedCapture, convert_capture
from shannon_mock.capture.conversion.replay import build_capture_from_entry
from shannon_mock.capture.conversion.scenario_builder import build_scenario_yaml
from shannon_mock.core.exceptions import InvalidInput
from shannon_mock.core.json_values import decode_json_or
from shannon_mock.journal.entry import JournalEntry
from shannon_mock.journal.records import find_export_problem
from shannon_mock.journal.store import Journal


class _ChainLink(Struct):
    previous_response_id: str | None = None


def list_response_chain(entry: JournalEntry, journal: Journal) -> list[JournalEntry]:
    """Return the entries that `entry` continues by `previous_response_id`, oldest first.

    The list is empty if one of them is no longer in `journal`.
    """
    chain: list[JournalEntry] = []
    while response_id := decode_json_or(
        entry.request.body, _ChainLink(), type=_ChainLink
    ).previous_response_id:
        # A response id and its request id have the same suffix.
        previous = journal.find_entry("req_" + response_id.removeprefix("resp_"))
        if previous is None or previous.account != entry.account or previous.is_truncated:
            return []
        chain.append(previous)
        entry = previous
    return chain[::-1]


def export_journal_entry(entry: JournalEntry, earlier_entries: Sequence[JournalEntry] = ()) -> str:
    """Return the YAML of a scenario that reproduces the response in `entry`.

    With `earlier_entries`, it has their turns too, without which a client has no response id to refer to.
    """
    captures = [_convert_entry(turn_entry) for turn_entry in (*earlier_entries, entry)]
    starts_at_first_turn = captures[0].conversation.turn_count == 1
    return build_scenario_yaml(captures, "turns" if starts_at_first_turn else "auto")


def _convert_entry(entry: JournalEntry) -> ConvertedCapture:
    problem = find_export_problem(entry)
    if problem:
        raise InvalidInput(f"cannot export request {entry.id}: {problem}")
    assert entry.request.route is not None
    return convert_capture(build_capture_from_entry(entry, entry.request.route.api))
