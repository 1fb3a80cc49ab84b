"""Snapshots of an account and its balances, for the control API and `MockServer`."""

from typing import Any, Literal

from msgspec import Struct

from shannon_mock.accounts.admission import AdmissionController
from shannon_mock.accounts.registry import Account
from shannon_mock.core.conversation import DEFAULT_MAX_OUTPUT_TOKENS
from shannon_mock.core.exceptions import MockError
from shannon_mock.core.text import format_suggestion, quote_user_text
from shannon_mock.engine.state import ServerState
from shannon_mock.provider.limits import UNLIMITED
from shannon_mock.provider.models import DEFAULT_MODEL, MODELS, UNITS_PER_USD
from shannon_mock.scenario.model import Scenario
from shannon_mock.scenario.steps import ErrorStep, Reply

Unlimited = Literal["unlimited"]

OWN_BALANCE_ID = "own"


class BalanceFigures(Struct, kw_only=True):
    """One balance, with its flood limit and its queue. Amounts are in USD.

    Attributes:
        quota: What remains of today's quota.
        daily_quota: The amount to which `quota` is refilled each day.
        credit: The remaining credit.
        reserved: The amount reserved by open requests.
        spent: The total charged.
        flood_limit: The maximum number of requests per minute.
        flood_used: The number of requests in the last minute.
        parallel: The maximum number of concurrent requests.
        running: The number of requests that hold a concurrency slot.
        queued: The number of requests that wait for a slot.
        balance_of: The scenario whose separate balance these figures describe, if any.
        rejection_reason: The reason why the next request would be refused, if any.
    """

    quota: float | Unlimited
    daily_quota: float | Unlimited
    credit: float | Unlimited
    reserved: float
    spent: float
    flood_limit: int | Unlimited
    flood_used: int
    parallel: int | Unlimited
    running: int
    queued: int
    balance_of: str | None
    rejection_reason: str | None


class Balance(BalanceFigures, kw_only=True):
    """An account's own balance, or its separate balance under a scenario.

    Attributes:
        id: "own", or "scenario:" followed by the scenario's name.
    """

    id: str


class AccountState(BalanceFigures, kw_only=True):
    """A snapshot of one account. Amounts are in USD.

    The balance in force supplies `quota`, `daily_quota`, `credit`, `reserved`, `spent`, `flood_limit`,
    `flood_used`, `parallel`, `running`, `queued`, `balance_of` and `rejection_reason`; see `BalanceFigures`.

    Attributes:
        name: The account's name.
        key_hint: The last characters of the account's key, or None if the key is unknown.
        scenario: The scenario selected for this account, if any.
        clock_offset: The seconds by which the account's clock is ahead of real time.
        balances: The account's own balance, then each separate balance.
    """

    name: str
    key_hint: str | None
    scenario: str | None
    clock_offset: float
    balances: list[Balance]


def get_scenario_name(choice: str | Scenario) -> str:
    return choice if isinstance(choice, str) else choice.name


def get_account_state(state: ServerState, account: Account, scenario_name: str | None = None) -> AccountState:
    """Return a snapshot of `account`, with the balance that applies under `scenario_name`."""
    scenario = resolve_next_scenario(state, account, scenario_name)
    figures = _build_figures(state, account, scenario)
    figures["rejection_reason"] = figures["rejection_reason"] or _describe_scenario_rejection(
        state, account, scenario
    )
    choice = state.get_account_scenario(account)
    return AccountState(
        **figures,
        name=account.name,
        key_hint=account.key_hint,
        scenario=None if choice is None else get_scenario_name(choice),
        clock_offset=account.clock.offset + state.clock.offset,
        balances=[
            Balance(id=balance_id, **_build_figures(state, account, owner))
            for balance_id, owner in _get_balance_owners(state, account).items()
        ],
    )


def resolve_next_scenario(state: ServerState, account: Account, scenario_name: str | None) -> Scenario | None:
    """Return the scenario that would answer the account's next request, or None if it does not exist.

    `scenario_name` defaults to the scenario that the account's last request named. An unknown one is a `MockError`.
    """
    try:
        return state.resolve_scenario(account, scenario_name or account.requested_scenario)
    except MockError:
        if scenario_name:
            raise
        return None


def get_balance_owner(state: ServerState, account: Account, balance_id: str) -> Scenario | None:
    """Return the scenario that owns the balance `balance_id`, or None for the account's own balance."""
    owners = _get_balance_owners(state, account)
    if balance_id not in owners:
        raise MockError(
            f"unknown balance {quote_user_text(balance_id)}; {format_suggestion(balance_id, owners)}"
        )
    return owners[balance_id]


def _get_balance_owners(state: ServerState, account: Account) -> dict[str, Scenario | None]:
    """Return the scenario of each balance that the account has used or would use next, by balance id."""
    choices = [
        *account.scenario_admissions,
        state.get_account_scenario(account) or state.get_default_scenario(),
    ]
    owners: dict[str, Scenario | None] = {OWN_BALANCE_ID: None}
    for choice in choices:
        scenario = state.scenarios.find_scenario(choice) if isinstance(choice, str) else choice
        if scenario is not None and scenario.account is not None:
            owners[f"scenario:{scenario.name}"] = scenario
    return owners


def _build_figures(state: ServerState, account: Account, scenario: Scenario | None) -> dict[str, Any]:
    admission = account.default_admission
    owner_name = None
    if scenario is not None and scenario.account is not None:
        admission = account.peek_admission(scenario.name, scenario.account)
        owner_name = scenario.name
    now = account.clock.now()
    ledger = admission.ledger
    ledger.refill(now)
    return {
        "quota": _convert_to_usd(ledger.quota),
        "daily_quota": _convert_to_usd(ledger.daily_quota),
        "credit": _convert_to_usd(ledger.credit),
        "reserved": ledger.reserved / UNITS_PER_USD,
        "spent": ledger.spent / UNITS_PER_USD,
        "flood_limit": _convert_to_count(admission.rate_limiter.limit),
        "flood_used": admission.rate_limiter.count_requests(now),
        "parallel": _convert_to_count(admission.concurrency.limit),
        "running": admission.concurrency.running_count,
        "queued": len(admission.concurrency.waiters),
        "balance_of": owner_name,
        "rejection_reason": _describe_admission_rejection(state, admission, now),
    }


def _describe_admission_rejection(
    state: ServerState, admission: AdmissionController, now: float
) -> str | None:
    flood_limit = admission.rate_limiter.limit
    if flood_limit == 0:
        return "The flood limit is 0, so every request is refused."
    if admission.rate_limiter.count_requests(now) >= flood_limit:
        return f"The flood limit of {flood_limit:,.0f} a minute is reached."
    reservation = admission.last_reservation
    request_description = "the last request"
    if reservation is None:
        model = state.settings.models.get(DEFAULT_MODEL, MODELS[DEFAULT_MODEL])
        reservation = DEFAULT_MAX_OUTPUT_TOKENS * model.output
        request_description = f"a request to {model.id} with the default output budget"
    ledger = admission.ledger
    available = max(0, ledger.quota + ledger.credit - ledger.reserved)
    if reservation <= available:
        return None
    return (
        f"The balance is too low: ${available / UNITS_PER_USD:.6f} is available, "
        f"and {request_description} must reserve ${reservation / UNITS_PER_USD:.6f}."
    )


def _describe_scenario_rejection(
    state: ServerState, account: Account, scenario: Scenario | None
) -> str | None:
    """Describe why `scenario` answers no request, whatever the balance: it is missing, or it is only an error."""
    if scenario is None:
        choice = (
            account.requested_scenario or state.get_account_scenario(account) or state.get_default_scenario()
        )
        return f"The scenario {quote_user_text(get_scenario_name(choice))} does not exist."
    selector = scenario.default_selector
    if scenario.rules or scenario.turns or selector is None or selector.kind != "reply":
        return None
    [reply] = selector.replies
    if not isinstance(reply, Reply) or reply.steps or not isinstance(reply.fault, ErrorStep):
        return None
    return (
        f"The scenario {quote_user_text(scenario.name)} answers every request with the error "
        f"{reply.fault.name}, whatever the balance."
    )


def _convert_to_usd(units: float) -> float | Unlimited:
    return "unlimited" if units == UNLIMITED else units / UNITS_PER_USD


def _convert_to_count(limit: float) -> int | Unlimited:
    return "unlimited" if limit == UNLIMITED else int(limit)
