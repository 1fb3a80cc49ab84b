"""Operations on accounts, for the control API and `MockServer`."""

import asyncio

from shannon_mock.accounts.registry import Account
from shannon_mock.config.loader import check_injections
from shannon_mock.config.settings import get_valid_key
from shannon_mock.core.exceptions import InvalidInput
from shannon_mock.engine.account_state import AccountState as AccountState
from shannon_mock.engine.account_state import get_account_state, get_balance_owner, resolve_next_scenario
from shannon_mock.engine.state import ServerState
from shannon_mock.parsing.nodes import Node, convert_to_node
from shannon_mock.parsing.provider_fields import ACCOUNT_LIMIT_FIELDS
from shannon_mock.parsing.scalars import NAME, integer_in_range
from shannon_mock.parsing.validators import Validator, nullable, object_of, union_of
from shannon_mock.provider.limits import AccountLimits
from shannon_mock.scenario.model import Scenario
from shannon_mock.scenario.progress import ScenarioProgress
from shannon_mock.scenario.schema.document import parse_scenario
lazy from shannon_mock.faults.catalogue import get_fault
lazy from shannon_mock.scenario import entries

_POLL_INTERVAL_SECONDS = 0.005

_INLINE_SCENARIO = Validator({"type": "object"}, lambda node: parse_scenario(node, "inline", node.location))
#: A scenario name, an inline scenario, or null to remove the override.
SCENARIO_CHOICE: Validator[str | Scenario | None] = nullable(union_of(NAME, dict=_INLINE_SCENARIO))
ACCOUNT_CHANGES = object_of({**ACCOUNT_LIMIT_FIELDS, "scenario": SCENARIO_CHOICE})


def set_scenario_override(
    state: ServerState, account_name: str | None, choice: str | Scenario | None
) -> None:
    """Set an account's scenario, or the default if `account_name` is None. `choice=None` removes the override."""
    if choice is None:
        state.scenario_overrides.pop(account_name, None)
    elif isinstance(choice, str):
        state.scenario_overrides[account_name] = state.scenarios.get_scenario(choice).name
    else:
        errors = check_injections(choice, state.settings)
        if errors:
            raise InvalidInput(*errors)
        state.scenario_overrides[account_name] = choice


def update_account(
    state: ServerState,
    account: Account,
    changes: Node,
    scenario_name: str | None = None,
    balance_id: str | None = None,
) -> AccountState:
    """Validate `changes` against `ACCOUNT_CHANGES`, apply them to `account`, and return its new state.

    The limits go to the balance `balance_id`, or else to the one that applies under `scenario_name`.
    """
    fields = ACCOUNT_CHANGES.read(changes)
    # Resolved first, so that an unknown name changes nothing.
    if balance_id is None:
        owner = resolve_next_scenario(state, account, scenario_name)
    else:
        owner = get_balance_owner(state, account, balance_id)
    if "scenario" in fields:
        choose_scenario(state, account, fields.pop("scenario"))
        if balance_id is None:
            owner = resolve_next_scenario(state, account, scenario_name)
    if fields:
        _apply_limits(account, owner, AccountLimits(**fields))
    return get_account_state(state, account, scenario_name)


def update_all_accounts(state: ServerState, changes: Node) -> AccountState:
    """Apply `changes` to every account, and to each that is created before the next reset.

    Returns the state of the account of `get_valid_key`. If only other accounts have sent requests, it returns
    the state of the first of those.
    """
    fields = ACCOUNT_CHANGES.read(changes)
    default_account = state.accounts.get_account(get_valid_key(state.settings))
    accounts = state.accounts.list_accounts()
    if "scenario" in fields:
        choice = fields.pop("scenario")
        for account in accounts:
            choose_scenario(state, account, choice)
        # The name is not looked up again: a missing scenario is reported by the request that needs it.
        override = state.scenario_overrides.get(default_account.name)
        state.accounts.initializers.append(lambda account: _copy_override(state, account, override))
    if fields:
        limits = AccountLimits(**fields)
        for account in accounts:
            _apply_limits(account, resolve_next_scenario(state, account, None), limits)
        # A new account gets the change in the balance that is in force now, as the present accounts do.
        owner = resolve_next_scenario(state, default_account, None)
        state.accounts.initializers.append(lambda account: _apply_limits(account, owner, limits))
    used_accounts = (account for account in (default_account, *accounts) if account.has_requests)
    return get_account_state(state, next(used_accounts, default_account))


def delete_account(state: ServerState, account_name: str) -> None:
    """End the account's open requests, and free its state and its choice of scenario. Its journal entries stay."""
    if state.accounts.find_account(account_name) is not None:
        state.reset(account_name, keep_journal=True)
        state.accounts.remove_account(account_name)
    state.journal.clear_mock_errors(account_name)
    state.scenario_overrides.pop(account_name, None)


def advance_clock(state: ServerState, account: Account | None, seconds: float) -> float:
    """Advance the clock of `account`, or every clock if it is None. Return the new Unix time."""
    clock = account.clock if account else state.clock
    clock.advance(seconds)
    return clock.now()


def list_progresses(state: ServerState, account: Account | None) -> list[ScenarioProgress]:
    """Return the progress of `account`, or of every account that has sent a request if it is None."""
    accounts = state.accounts.list_accounts() if account is None else [account]
    return [account.progress for account in accounts if account.has_requests]


def list_unplayed(state: ServerState, account: Account | None, scenario: Scenario | None = None) -> list[str]:
    """Return the locations of the entries of `scenario` that have not played for `account`, or for any if None.

    `scenario` defaults to the account's scenario, or else to the default one.
    """
    if scenario is None:
        choice = (account and state.get_account_scenario(account)) or state.get_default_scenario()
        scenario = state.scenarios.get_scenario(choice) if isinstance(choice, str) else choice
    return entries.list_unplayed(scenario, list_progresses(state, account))


def _read_times(node: Node) -> int | None:
    return None if node.value == "always" else _COUNT.read(node)


_COUNT = integer_in_range(1, 10**9)
_TIMES = Validator({"anyOf": [_COUNT.schema, {"const": "always"}]}, _read_times)
FAULT_INJECTION = object_of({"fault": NAME, "request": nullable(_COUNT), "times": _TIMES}, required=["fault"])


def inject_fault(
    state: ServerState,
    account: Account | None,
    name: str,
    request: int | None = None,
    times: int | str | None = 1,
) -> None:
    """Apply the fault `name` to `times` requests of `account`, or of any account if it is None.

    `request` is the number of the first one, from 1; None is the next request. `times` may be "always" or None.
    """
    arguments = {"fault": name, "request": request, "times": "always" if times is None else times}
    fields = FAULT_INJECTION.read(convert_to_node(arguments, "inject_fault"))
    fault = get_fault(fields["fault"], state.settings.faults)
    state.fault_injector.schedule(
        account.name if account else None, fault, fields["request"], fields["times"]
    )


async def wait_for_requests(state: ServerState, account: Account | None, count: int, timeout: float) -> None:
    """Wait until `count` requests of `account`, or of all accounts if it is None, were admitted or have ended."""
    account_name = account.name if account else None
    loop = asyncio.get_running_loop()
    deadline = loop.time() + timeout
    # Polling keeps the cost off the request path.
    while (request_count := state.journal.count_requests(account_name)) < count:
        if loop.time() >= deadline:
            raise TimeoutError(
                f"expected {count} requests within {timeout:g} s; the mock received {request_count}"
            )
        await asyncio.sleep(_POLL_INTERVAL_SECONDS)


def choose_scenario(state: ServerState, account: Account, choice: str | Scenario | None) -> None:
    set_scenario_override(state, account.name, choice)
    account.requested_scenario = None


def _copy_override(state: ServerState, account: Account, override: str | Scenario | None) -> None:
    if override is None:
        state.scenario_overrides.pop(account.name, None)
    else:
        state.scenario_overrides[account.name] = override


def _apply_limits(account: Account, scenario: Scenario | None, limits: AccountLimits) -> None:
    """Apply `limits` to the balance that `account` has under `scenario`."""
    admission = (
        account.get_admission(scenario.name, scenario.account) if scenario else account.default_admission
    )
    admission.apply_limits(limits, account.clock.now())
