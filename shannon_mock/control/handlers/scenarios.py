"""Handlers that list, upload and choose scenarios."""

import asyncio
from pathlib import Path, PureWindowsPath
from weakref import WeakKeyDictionary

from starlette.exceptions import HTTPException
from starlette.requests import Request

from shannon_mock.config.loader import check_injections
from shannon_mock.control import schemas
from shannon_mock.control.parameters import (
    parse_body,
    parse_document,
    read_body,
    read_parameter,
    require_account,
    resolve_account,
)
from shannon_mock.core.exceptions import InvalidInput
from shannon_mock.core.text import normalize_text, quote_user_text
from shannon_mock.engine import account_control
from shannon_mock.engine.account_state import AccountState, get_account_state, get_scenario_name
from shannon_mock.engine.state import ServerState
from shannon_mock.parsing.documents import MAX_FILE_BYTES
from shannon_mock.parsing.validators import object_of
from shannon_mock.scenario.entries import list_entries
from shannon_mock.scenario.model import Scenario
from shannon_mock.scenario.registry import BUILT_IN, ScenarioRegistry
from shannon_mock.scenario.schema.document import parse_scenario

DEFAULT_SCENARIO_BODY = object_of({"scenario": account_control.SCENARIO_CHOICE}, required=["scenario"])

#: The text of each upload, by normalized name. It is freed with the registry that holds the uploads.
_upload_texts = WeakKeyDictionary[ScenarioRegistry, dict[str, bytes]]()


async def list_scenarios(state: ServerState, request: Request) -> schemas.Scenarios:
    registry = state.scenarios
    default = state.get_default_scenario()
    scenarios = [registry.get_scenario(name) for name in registry.list_names()]
    counts = {}
    if read_parameter(request, "counts"):
        progresses = account_control.list_progresses(state, resolve_account(state, request))
        for scenario in scenarios:
            entries = list_entries(scenario, progresses)
            counts[scenario.name] = schemas.EntryCounts(sum(entry.played for entry in entries), len(entries))
    return schemas.Scenarios(
        scenarios=[_build_info(state, scenario) for scenario in scenarios],
        default=get_scenario_name(default),
        errors=state.load_errors,
        warnings=_list_default_warnings(state, default) if isinstance(default, str) else [],
        counts=counts,
    )


async def get_scenario(state: ServerState, request: Request) -> schemas.ScenarioDetail:
    name = request.path_params["name"]
    account = resolve_account(state, request)
    choice = (account and state.get_account_scenario(account)) or state.get_default_scenario()
    # An inline scenario is not in the registry.
    is_inline = isinstance(choice, Scenario) and choice.name == name
    scenario = choice if isinstance(choice, Scenario) and is_inline else state.scenarios.find_scenario(name)
    if scenario is None:
        raise HTTPException(404, f"there is no scenario named {quote_user_text(name)}")
    info = _build_info(state, scenario)
    return schemas.ScenarioDetail(
        name=info.name,
        about=info.about,
        source=info.source,
        errors=info.errors,
        text=None if is_inline else await _read_source_text(state, scenario),
        entries=list_entries(scenario, account_control.list_progresses(state, account)),
    )


async def put_scenario(state: ServerState, request: Request) -> schemas.ScenarioInfo:
    name = request.path_params["name"]
    body = await read_body(request)
    scenario = await asyncio.to_thread(lambda: parse_scenario(parse_document(body, name), name, "upload"))
    errors = check_injections(scenario, state.settings)
    if errors:
        raise InvalidInput(*errors)
    state.scenarios.add_upload(scenario)
    _upload_texts.setdefault(state.scenarios, {})[normalize_text(name)] = body
    return _build_info(state, scenario)


async def put_account_scenario(state: ServerState, request: Request) -> AccountState:
    source = request.query_params.get("source") or "inline"
    if source == BUILT_IN:
        raise InvalidInput(f"source cannot be {BUILT_IN}")
    body = await read_body(request)
    name = PureWindowsPath(source).stem  # It accepts both kinds of separator.
    scenario = await asyncio.to_thread(lambda: parse_scenario(parse_document(body, source), name, source))
    account = require_account(state, request)
    account_control.choose_scenario(state, account, scenario)
    return get_account_state(state, account)


async def delete_scenario(state: ServerState, request: Request) -> schemas.ScenarioInfo:
    name = request.path_params["name"]
    scenario = state.scenarios.remove_upload(name)
    if scenario is None:
        raise HTTPException(404, f"no scenario named {quote_user_text(name)} has been uploaded")
    _upload_texts.get(state.scenarios, {}).pop(normalize_text(name), None)
    if state.scenarios.find_scenario(name) is None:
        state.scenario_overrides = {
            account_name: choice
            for account_name, choice in state.scenario_overrides.items()
            if not (isinstance(choice, str) and normalize_text(choice) == normalize_text(name))
        }
    return _build_info(state, scenario)


async def put_default(state: ServerState, request: Request) -> schemas.Default:
    body = DEFAULT_SCENARIO_BODY.read(await parse_body(request))
    account_control.set_scenario_override(state, None, body["scenario"])
    # The balance in force is now the new default's, whichever scenario an account's last request named.
    for account in state.accounts.list_accounts():
        account.requested_scenario = None
    return schemas.Default(scenario=get_scenario_name(state.get_default_scenario()))


async def list_unplayed(state: ServerState, request: Request) -> schemas.Unplayed:
    name = request.query_params.get("scenario")
    scenario = None if name is None else state.scenarios.get_scenario(name)
    return schemas.Unplayed(account_control.list_unplayed(state, resolve_account(state, request), scenario))


def _list_default_warnings(state: ServerState, name: str) -> list[str]:
    scenario = state.scenarios.find_scenario(name)
    if scenario is None:
        problem = "no longer exists, so requests get a mock_error"
    elif _is_file_scenario(state, scenario) and not Path(scenario.source).exists():
        problem = f"has lost its file {scenario.source}, so its last version plays"
    else:
        return []
    return [f"The default scenario {quote_user_text(name)} {problem}. Restore its file, or choose another."]


def _is_file_scenario(state: ServerState, scenario: Scenario) -> bool:
    return state.scenarios.file_scenarios.get(normalize_text(scenario.name)) is scenario


def _build_info(state: ServerState, scenario: Scenario) -> schemas.ScenarioInfo:
    errors = []
    if _is_file_scenario(state, scenario):
        errors = [message for message in state.load_errors if message.startswith(f"{scenario.source}:")]
    return schemas.ScenarioInfo(
        name=scenario.name, about=scenario.about, source=scenario.source, errors=errors
    )


async def _read_source_text(state: ServerState, scenario: Scenario) -> str | None:
    """Return the text of an upload, or the current text of a loaded file."""
    name = normalize_text(scenario.name)
    if _is_file_scenario(state, scenario):
        data = await asyncio.to_thread(_read_file, Path(scenario.source))
    elif scenario.source == BUILT_IN:
        data = _read_file(state.scenarios.get_builtin_path(name))
    else:
        data = _upload_texts.get(state.scenarios, {}).get(name)
    return None if data is None else data.decode("utf-8-sig", errors="replace")


def _read_file(path: Path | None) -> bytes | None:
    if path is None or not path.is_file():
        return None
    try:
        with path.open("rb") as file:
            return file.read(MAX_FILE_BYTES)
    except OSError:
        return None
