"""Handlers for accounts, clocks and the server as a whole."""

from contextlib import suppress

from starlette.requests import Request

from shannon_mock.accounts.registry import Account, UnknownAccountError
from shannon_mock.control import schemas
from shannon_mock.control.parameters import (
    parse_body,
    read_parameter,
    require_account,
    resolve_account,
    resolve_account_name,
)
from shannon_mock.core.exceptions import InvalidInput
from shannon_mock.core.secrets import MASKED_VALUE
from shannon_mock.core.version import __version__
from shannon_mock.engine import account_control
from shannon_mock.engine.account_state import AccountState, get_account_state
from shannon_mock.engine.state import ServerState
from shannon_mock.parsing.scalars import number_in_range
from shannon_mock.parsing.validators import object_of

CLOCK_BODY = object_of({"advance": number_in_range(0).map(float)}, required=["advance"])

_HEALTH = schemas.Health(status="ok", version=__version__)


async def get_health(state: ServerState, request: Request) -> schemas.Health:
    return _HEALTH


async def list_accounts(state: ServerState, request: Request) -> schemas.Accounts:
    accounts = state.accounts.list_accounts()
    account_name = resolve_account_name(state, request)
    if account_name is not None:
        accounts = [account for account in accounts if account.name == account_name]
    search_text = request.query_params.get("contains")
    if search_text:
        accounts = _search_accounts(state, accounts, search_text)
    limit = read_parameter(request, "limit") or len(accounts)
    return schemas.Accounts(
        [get_account_state(state, account) for account in accounts[-limit:]], len(accounts)
    )


async def get_account(state: ServerState, request: Request) -> AccountState:
    return get_account_state(state, require_account(state, request), request.query_params.get("scenario"))


async def patch_account(state: ServerState, request: Request) -> AccountState:
    changes = await parse_body(request)
    query = request.query_params
    account = require_account(state, request)
    return account_control.update_account(
        state, account, changes, query.get("scenario"), query.get("balance")
    )


async def patch_all_accounts(state: ServerState, request: Request) -> AccountState:
    return account_control.update_all_accounts(state, await parse_body(request))


async def delete_account(state: ServerState, request: Request) -> schemas.Health:
    account_name = resolve_account_name(state, request)
    assert account_name is not None
    account_control.delete_account(state, account_name)
    return _HEALTH


async def advance_clock(state: ServerState, request: Request) -> schemas.Time:
    body = CLOCK_BODY.read(await parse_body(request))
    return schemas.Time(
        account_control.advance_clock(state, resolve_account(state, request), body["advance"])
    )


async def reset_state(state: ServerState, request: Request) -> schemas.Health:
    body = await parse_body(request)
    if not body.is_null and body.value:
        raise InvalidInput("reset takes no body; to reset one account, add ?account=")
    state.reset(resolve_account_name(state, request))
    return _HEALTH


def _search_accounts(state: ServerState, accounts: list[Account], text: str) -> list[Account]:
    """Return the account whose key is `text`, or else those whose name or key hint matches it."""
    with suppress(UnknownAccountError):
        owner_name = state.accounts.resolve_name(text)
        owners = [account for account in accounts if account.name == owner_name]
        if owners and owner_name != text:
            return owners
    expected = text.removeprefix(MASKED_VALUE).lower()

    def matches_account(account: Account) -> bool:
        key_hint = (account.key_hint or "").removeprefix(MASKED_VALUE).lower()
        is_key_suffix = bool(key_hint) and expected.endswith(key_hint)
        return is_key_suffix or expected in key_hint or expected in account.name.lower()

    return list(filter(matches_account, accounts))
