"""Reading of the query parameters and the body of a control API request."""

import asyncio
from collections.abc import Awaitable
from typing import Any

from msgspec import Raw
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from shannon_mock.accounts.registry import Account
from shannon_mock.core.exceptions import InvalidInput
from shannon_mock.core.json_values import decode_json_or
from shannon_mock.engine.state import ServerState
from shannon_mock.parsing.documents import MAX_FILE_BYTES, parse_bytes
from shannon_mock.parsing.nodes import Node
from shannon_mock.parsing.scalars import BOOLEAN, integer_in_range, number_in_range
from shannon_mock.parsing.validators import Validator

MAX_TIMEOUT_SECONDS = 3600
# Without a limit, the paths of the values under a long key would take quadratic memory.
_MAX_LOCATION_CHARS = 200

#: The query parameters that are not text.
PARAMETER_VALIDATORS: dict[str, Validator[Any]] = {
    "brief": BOOLEAN,
    "counts": BOOLEAN,
    "count": integer_in_range(0, 10**9),
    "limit": integer_in_range(1, 10**9),
    "since": integer_in_range(0),
    "timeout": number_in_range(0, MAX_TIMEOUT_SECONDS).map(float),
}


def read_parameter(request: Request, name: str) -> Any:
    """Return the validated value of the query parameter `name`, or None if it is absent."""
    text = request.query_params.get(name)
    return None if text is None else PARAMETER_VALIDATORS[name].read(Node(text, name))


def resolve_account_name(state: ServerState, request: Request) -> str | None:
    """Return the name of the account in the path or the query, if any, without creating the account."""
    name_or_key = _get_account_parameter(request)
    return None if name_or_key is None else state.accounts.resolve_name(name_or_key)


def resolve_account(state: ServerState, request: Request) -> Account | None:
    """Return the account in the path or the query, if any, creating it if necessary."""
    name_or_key = _get_account_parameter(request)
    return None if name_or_key is None else state.accounts.get_account(name_or_key)


def require_account(state: ServerState, request: Request) -> Account:
    account = resolve_account(state, request)
    if account is None:
        raise InvalidInput("account is missing; pass a name or a key")
    return account


async def read_body(request: Request) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_FILE_BYTES:
            raise HTTPException(413, f"the body is larger than {MAX_FILE_BYTES >> 20} MiB")
    return bytes(body)


def parse_document(body: bytes, source_name: str) -> Node:
    """Parse `body` as JSON if it is valid JSON, and otherwise as YAML. Content-Type is ignored."""
    is_json = decode_json_or(body, None, type=Raw) is not None
    document = parse_bytes(body, source_name, is_json=is_json)
    if is_json and b"\n" not in body.strip():
        _set_path_locations(document, source_name)
    return document


async def parse_body(request: Request) -> Node:
    return await asyncio.to_thread(parse_document, await read_body(request), "body")


async def wait_while_connected(request: Request, awaitable: Awaitable[object]) -> None:
    """Wait for `awaitable`. If the client disconnects first, cancel it and raise ClientDisconnect."""

    async def wait_for_disconnect() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    task = asyncio.ensure_future(awaitable)
    disconnect_task = asyncio.create_task(wait_for_disconnect())
    try:
        await asyncio.wait([task, disconnect_task], return_when=asyncio.FIRST_COMPLETED)
        if not task.done():
            raise ClientDisconnect
        task.result()
    finally:
        task.cancel()
        disconnect_task.cancel()


def _get_account_parameter(request: Request) -> str | None:
    name_or_key: str | None = request.path_params.get("account", request.query_params.get("account"))
    if name_or_key == "":
        raise InvalidInput("account is empty; pass a name or a key, or omit it to select all accounts")
    return name_or_key


def _set_path_locations(node: Node, location: str) -> None:
    """Replace line numbers, which are all 1 in a one-line document, with paths such as `body.turns[1]`."""
    node.location = location
    if isinstance(node.value, list):
        for index, item in enumerate(node.value):
            _set_path_locations(item, f"{location}[{index}]")
    elif isinstance(node.value, dict):
        for key, member in node.value.items():
            member.key_location = location
            _set_path_locations(member, f"{location}.{key}"[:_MAX_LOCATION_CHARS])
