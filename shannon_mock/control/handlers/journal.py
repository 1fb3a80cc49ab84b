"""Handlers that read the journal."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request

from shannon_mock.control import schemas
from shannon_mock.control.parameters import (
    read_parameter,
    require_account,
    resolve_account,
    resolve_account_name,
    wait_while_connected,
)
from shannon_mock.core.exceptions import InvalidInput
from shannon_mock.core.text import normalize_text
from shannon_mock.engine import account_control
from shannon_mock.engine.state import ServerState
from shannon_mock.journal import records
from shannon_mock.journal.entry import JournalEntry
from shannon_mock.journal.notes import get_strict_notes
from shannon_mock.journal.search import matches_search_text
from shannon_mock.journal.store import Journal, StoredEntry
from shannon_mock.scenario.registry import BUILT_IN
lazy from shannon_mock.capture.export import export_journal_entry, list_response_chain

_DEFAULT_TIMEOUT_SECONDS = 5
_MAX_BLOCKING_SECONDS = 0.005


async def list_requests(state: ServerState, request: Request) -> schemas.Requests:
    journal = state.journal
    account_name = resolve_account_name(state, request)
    limit = read_parameter(request, "limit")
    since = read_parameter(request, "since")
    is_brief = read_parameter(request, "brief")
    await _wait_for_count(state, request)
    if limit is None and since is None:
        loss_message = journal.describe_loss(account_name)
        if loss_message is not None:
            raise HTTPException(409, f"{loss_message}. To read the latest entries, pass limit")

    cursor = journal.revision
    is_delta = since is not None and journal.last_clear_revision <= since <= cursor
    stored_entries = journal.list_stored_entries(account_name, since if is_delta else 0)
    if is_delta and limit is not None and len(stored_entries) > limit:
        # A delta that `limit` cuts would leave a gap in the client's copy.
        is_delta = False
        stored_entries = journal.list_stored_entries(account_name)
    dropped = journal.get_evicted_count(account_name)

    # `brief` omits fields of the declared item type.
    newest_first: list[Any] = []
    async for stored_entry in _iter_matching_entries(journal, stored_entries, request):
        if is_brief:
            newest_first.append(_get_summary(journal, stored_entry))
        else:
            newest_first.append(records.build_listed_record(journal.load_entry(stored_entry)))
        if len(newest_first) == limit:
            break
    accounts = map(state.accounts.find_account, {record.account for record in newest_first if record.account})
    return schemas.Requests(
        requests=newest_first[::-1],
        key_hints={account.name: account.key_hint for account in accounts if account and account.key_hint},
        cursor=cursor,
        is_delta=is_delta,
        dropped=dropped,
    )


async def get_request(state: ServerState, request: Request) -> records.Record:
    return records.build_record(_get_entry(state, request))


async def export_request(state: ServerState, request: Request) -> str:
    entry = _get_entry(state, request)
    return await asyncio.to_thread(export_journal_entry, entry, list_response_chain(entry, state.journal))


async def get_report(state: ServerState, request: Request) -> schemas.Report:
    account = require_account(state, request)
    journal = state.journal
    choice = state.scenario_overrides.get(account.name)
    scenario = state.scenarios.find_scenario(choice) if isinstance(choice, str) else choice
    is_required = scenario is not None and scenario.source != BUILT_IN
    notes: dict[str, None] = {}
    async for stored_entry in _iter_cooperatively(journal.list_stored_entries(account.name)):
        entry = journal.load_entry(stored_entry)
        notes |= dict.fromkeys([*get_strict_notes(entry), *entry.response.notes])
    return schemas.Report(
        mock_errors=journal.get_mock_errors(account.name),
        unplayed=account_control.list_unplayed(state, account, scenario) if is_required else [],
        notes=list(notes),
    )


async def _wait_for_count(state: ServerState, request: Request) -> None:
    count = read_parameter(request, "count")
    timeout = read_parameter(request, "timeout")
    if count is None:
        if timeout is not None:
            raise InvalidInput("timeout needs count, the number of requests to wait for")
        return
    if "scenario" in request.query_params or "contains" in request.query_params:
        raise InvalidInput(
            "count counts all requests of an account, so it cannot be used with scenario or contains"
        )
    timeout = _DEFAULT_TIMEOUT_SECONDS if timeout is None else timeout
    account = resolve_account(state, request)
    await wait_while_connected(request, account_control.wait_for_requests(state, account, count, timeout))


async def _iter_matching_entries(
    journal: Journal, stored_entries: list[StoredEntry], request: Request
) -> AsyncIterator[StoredEntry]:
    """Yield those of `stored_entries` that pass the filters in the query of `request`, newest first."""
    scenario_name = normalize_text(request.query_params.get("scenario", ""))
    search_text = request.query_params.get("contains")
    before_id = request.query_params.get("before")
    if before_id is not None:
        # If that entry was evicted, so were those before it.
        boundary = journal.find_entry(before_id)
        end = boundary.sequence_number if boundary else 0
        stored_entries = [
            stored_entry for stored_entry in stored_entries if stored_entry.sequence_number < end
        ]
    async for stored_entry in _iter_cooperatively(reversed(stored_entries)):
        if scenario_name and scenario_name != normalize_text(stored_entry.scenario or ""):
            continue
        if not search_text or matches_search_text(stored_entry.decode_entry(), search_text):
            yield stored_entry


async def _iter_cooperatively(stored_entries: Iterable[StoredEntry]) -> AsyncIterator[StoredEntry]:
    """Yield `stored_entries`, suspending at intervals so that a long listing does not delay API requests."""
    deadline = time.monotonic() + _MAX_BLOCKING_SECONDS
    for stored_entry in stored_entries:
        yield stored_entry
        if time.monotonic() > deadline:
            await asyncio.sleep(0)
            deadline = time.monotonic() + _MAX_BLOCKING_SECONDS


def _get_summary(journal: Journal, stored_entry: StoredEntry) -> records.Summary:
    # The `StoredEntry` of an open request is temporary, so its summary is not reused.
    summary: records.Summary | None = stored_entry.cached_summary
    if summary is None:
        summary = stored_entry.cached_summary = records.build_summary(journal.load_entry(stored_entry))
    return summary


def _get_entry(state: ServerState, request: Request) -> JournalEntry:
    entry = state.journal.find_entry(request.path_params["id"])
    if entry is None:
        raise HTTPException(404, "the journal has no request with that id")
    return entry
