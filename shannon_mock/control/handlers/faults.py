"""Handlers that list and inject named faults."""

from starlette.requests import Request

from shannon_mock.control import schemas
from shannon_mock.control.parameters import parse_body, resolve_account, resolve_account_name
from shannon_mock.engine import account_control
from shannon_mock.engine.state import ServerState
from shannon_mock.faults.model import Fault
lazy from shannon_mock.faults.catalogue import get_catalogue, get_fault


async def list_faults(state: ServerState, request: Request) -> schemas.Faults:
    return schemas.Faults([_build_info(fault) for fault in get_catalogue(state.settings.faults).values()])


async def inject_fault(state: ServerState, request: Request) -> schemas.FaultInfo:
    body = account_control.FAULT_INJECTION.read(await parse_body(request))
    account = resolve_account(state, request)
    account_control.inject_fault(state, account, body["fault"], body.get("request"), body.get("times", 1))
    return _build_info(get_fault(body["fault"], state.settings.faults))


async def list_scheduled_faults(state: ServerState, request: Request) -> schemas.ScheduledFaults:
    return schemas.ScheduledFaults(
        [schemas.ScheduledFault(*fields) for fields in state.fault_injector.list_scheduled()]
    )


async def delete_scheduled_faults(state: ServerState, request: Request) -> schemas.ScheduledFaults:
    state.fault_injector.reset(resolve_account_name(state, request))
    return await list_scheduled_faults(state, request)


def _build_info(fault: Fault) -> schemas.FaultInfo:
    return schemas.FaultInfo(name=fault.name, fault_class=fault.fault_class, about=fault.about)
