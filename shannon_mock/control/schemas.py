"""The control API's response bodies. Their class names and docstrings appear in the OpenAPI document."""

from typing import Any

from msgspec import Struct, field

from shannon_mock.engine.account_state import AccountState
from shannon_mock.journal.records import Listed, Record
from shannon_mock.scenario.entries import ScenarioEntry


class Health(Struct):
    status: str
    version: str


class Requests(Struct):
    requests: list[Listed]
    #: The `key_hint` of each account in `requests` that has one.
    key_hints: dict[str, str]
    #: The value of `since` for the next poll.
    cursor: int
    #: True if `requests` has only the changes after `since`; otherwise it replaces the client's list.
    is_delta: bool
    #: The number of the selected account's entries, or of all, that the journal has evicted.
    dropped: int


class Report(Struct):
    """What a test that used one account should report when it ends."""

    mock_errors: list[str]
    #: Empty unless a scenario that is not built in was chosen for the account.
    unplayed: list[str]
    #: The distinct notes on histories and scripted replies.
    notes: list[str]


class Unplayed(Struct):
    unplayed: list[str]


class ScenarioInfo(Struct):
    name: str
    about: str
    source: str
    #: The errors in the scenario's file. While there are any, its last valid version plays.
    errors: list[str]


class ScenarioDetail(ScenarioInfo):
    #: None for an inline scenario and for a deleted file.
    text: str | None
    entries: list[ScenarioEntry]


class Default(Struct):
    scenario: str


class EntryCounts(Struct):
    played: int
    total: int


class Scenarios(Struct):
    scenarios: list[ScenarioInfo]
    default: str
    #: The current errors in all scenario files and in the config file.
    errors: list[str]
    warnings: list[str]
    #: By scenario name. Empty unless `counts` is true.
    counts: dict[str, EntryCounts]


class Accounts(Struct):
    accounts: list[AccountState]
    #: The number of matching accounts, before `limit`.
    total: int


class OfferedTool(Struct):
    name: str
    namespace: str | None
    description: str
    schema: Any
    #: True if the tool takes free text instead of JSON arguments.
    custom: bool


class Hold(Struct):
    id: str
    name: str
    request: Record
    tools: list[OfferedTool]


class Holds(Struct):
    holds: list[Hold]


class HoldResult(Struct):
    is_held: bool


class FaultInfo(Struct):
    name: str
    fault_class: str = field(name="class")
    about: str


class Faults(Struct):
    faults: list[FaultInfo]


class ScheduledFault(Struct):
    #: None if it applies to any account.
    account: str | None
    fault: str
    #: The number of the first request that gets it, or None for the next.
    request: int | None
    #: The number of requests that get it, or None for all.
    times: int | None


class ScheduledFaults(Struct):
    scheduled: list[ScheduledFault]


class Time(Struct):
    #: A Unix timestamp.
    now: float


class Problem(Struct):
    message: str


class ErrorBody(Struct):
    error: Problem
