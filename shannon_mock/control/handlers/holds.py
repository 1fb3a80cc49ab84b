"""Handlers for held requests."""

from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request

from shannon_mock.control import schemas
from shannon_mock.control.parameters import (
    parse_body,
    read_parameter,
    resolve_account_name,
    wait_while_connected,
)
from shannon_mock.core.exceptions import InvalidInput
from shannon_mock.core.text import quote_user_text
from shannon_mock.engine.holds import HeldRequest
from shannon_mock.engine.state import ServerState
from shannon_mock.journal.records import build_record, build_summary
from shannon_mock.parsing.scalars import NAME
from shannon_mock.parsing.validators import Validator, nullable, object_of
from shannon_mock.scenario.schema.reply import REPLY

# The schema of `REPLY` refers to definitions that only the scenario schema has.
_REPLY: Validator[Any] = Validator({"description": "Text, a step or a list of steps."}, REPLY.read)
SEND_BODY = object_of({"reply": _REPLY}, required=["reply"])
RELEASE_BODY = object_of({"reply": nullable(_REPLY), "fault": nullable(NAME)})


async def list_holds(state: ServerState, request: Request) -> schemas.Holds:
    account_name = resolve_account_name(state, request)
    name = request.query_params.get("name")
    timeout = read_parameter(request, "timeout")
    if timeout is not None:
        if "request" in request.query_params:
            raise InvalidInput("timeout waits for a hold of any request, so it cannot be used with request")
        try:
            await wait_while_connected(request, state.holds.wait(account_name, name, timeout))
        except TimeoutError:
            hold_description = "a hold" if name is None else f"the hold {quote_user_text(name)}"
            raise TimeoutError(f"no request reached {hold_description} within {timeout:g} s") from None
    request_id = request.query_params.get("request")
    holds = [held for held in state.holds.list(account_name, name) if request_id in (None, held.entry.id)]
    is_brief = read_parameter(request, "brief")
    return schemas.Holds([_build_hold(state, held, is_brief=is_brief) for held in holds])


async def send_to_hold(state: ServerState, request: Request) -> schemas.HoldResult:
    body = SEND_BODY.read(await parse_body(request))
    held = _get_held_request(state, request)
    held.send(body["reply"])
    return schemas.HoldResult(is_held=state.holds.get(held.id) is not None)


async def release_hold(state: ServerState, request: Request) -> schemas.HoldResult:
    document = await parse_body(request)
    body = {} if document.is_null else RELEASE_BODY.read(document)
    _get_held_request(state, request).release(body.get("reply"), body.get("fault"))
    return schemas.HoldResult(is_held=False)


async def release_all_holds(state: ServerState, request: Request) -> schemas.HoldResult:
    state.holds.release_all(resolve_account_name(state, request))
    return schemas.HoldResult(is_held=False)


def _get_held_request(state: ServerState, request: Request) -> HeldRequest:
    held = state.holds.get(request.path_params["id"])
    if held is None:
        raise HTTPException(404, "there is no hold with that id: it was released, or its request has ended")
    return held


def _build_hold(state: ServerState, held: HeldRequest, *, is_brief: bool) -> schemas.Hold:
    entry = state.journal.find_entry(held.entry.id) or held.entry
    if is_brief:
        # `brief` omits fields of the declared type.
        summary: Any = build_summary(entry)
        return schemas.Hold(id=held.id, name=held.name, request=summary, tools=[])
    conversation = entry.request.parse_conversation()
    tools = [
        schemas.OfferedTool(tool.name, tool.namespace, tool.description, tool.schema, tool.custom)
        for tool in (conversation.tools if conversation else [])
        if not tool.hosted
    ]
    return schemas.Hold(id=held.id, name=held.name, request=build_record(entry), tools=tools)
