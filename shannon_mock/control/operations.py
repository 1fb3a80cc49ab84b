"""The table of control API operations, from which the routes and the OpenAPI document are built."""

import re
from collections.abc import Awaitable, Callable
from typing import Any, get_type_hints

from msgspec import Struct, json
from starlette.requests import Request

from shannon_mock.control.access import CONTROL_PATH
from shannon_mock.control.handlers import accounts, faults, holds, journal, scenarios
from shannon_mock.control.parameters import PARAMETER_VALIDATORS
from shannon_mock.control.schemas import ErrorBody
from shannon_mock.core.version import __version__
from shannon_mock.engine.account_control import ACCOUNT_CHANGES, FAULT_INJECTION
from shannon_mock.engine.state import ServerState
from shannon_mock.parsing.validators import Schema

_PARAMETER_DESCRIPTIONS = {
    "account": "An account's name or one of its keys.",
    "scenario": "A scenario's name.",
    "balance": "The id of one of the account's balances.",
    "contains": "Text to search for, in any letter case.",
    "limit": "Only this many, the latest.",
    "brief": "If true, leave out headers, request, reply, notes and strict_notes, and a hold's tools.",
    "counts": "If true, count each scenario's entries, and those that have played.",
    "request": "A request's id: only its hold.",
    "since": "The cursor of an earlier listing: only the requests that are open or have ended since.",
    "before": "A request's id: only the requests that arrived before it.",
    "count": "First wait until this many requests have arrived.",
    "timeout": "The seconds to wait, after which the status is 408.",
    "source": "The file name to show in locations. The server does not open it.",
    "id": "The request's x-request-id, or the hold's id.",
    "name": "The name of the scenario or the hold.",
}
_SCENARIO_SCHEMA = {
    "type": "object",
    "description": "A scenario, as JSON or YAML. `shannon-mock schema` describes it.",
}


class Operation(Struct):
    method: str
    #: Relative to `/_mock/`.
    path: str
    handler: Callable[[ServerState, Request], Awaitable[Any]]
    summary: str
    #: The names of the allowed query parameters.
    query: tuple[str, ...] = ()
    body_schema: Schema | None = None
    #: The public OpenAPI `operationId`, which defaults to the handler's name.
    operation_id: str | None = None


OPERATIONS = (
    Operation("GET", "health", accounts.get_health, "Readiness. Needs no token.", operation_id="health"),
    Operation(
        "GET",
        "requests",
        journal.list_requests,
        "The journal, oldest first.",
        query=("account", "scenario", "contains", "limit", "brief", "since", "before", "count", "timeout"),
    ),
    Operation("GET", "requests/{id}", journal.get_request, "One request in full."),
    Operation("GET", "requests/{id}/scenario", journal.export_request, "That exchange as a scenario file."),
    Operation(
        "GET",
        "report",
        journal.get_report,
        "An account's mock errors, unplayed entries and notes.",
        query=("account",),
    ),
    Operation(
        "GET",
        "scenarios",
        scenarios.list_scenarios,
        "Every scenario, the default and load errors.",
        query=("counts", "account"),
    ),
    Operation(
        "GET",
        "scenarios/{name}",
        scenarios.get_scenario,
        "A scenario's text and entries.",
        query=("account",),
    ),
    Operation(
        "PUT",
        "scenarios/{name}",
        scenarios.put_scenario,
        "Upload a scenario.",
        body_schema=_SCENARIO_SCHEMA,
    ),
    Operation("DELETE", "scenarios/{name}", scenarios.delete_scenario, "Remove an uploaded scenario."),
    Operation(
        "PUT",
        "default",
        scenarios.put_default,
        "Set the default scenario.",
        body_schema=scenarios.DEFAULT_SCENARIO_BODY.schema,
    ),
    Operation(
        "GET",
        "unplayed",
        scenarios.list_unplayed,
        "The entries that have not played.",
        query=("account", "scenario"),
    ),
    Operation(
        "GET", "accounts", accounts.list_accounts, "Every account.", query=("account", "contains", "limit")
    ),
    Operation(
        "PATCH",
        "accounts",
        accounts.patch_all_accounts,
        "Change all present and future accounts.",
        body_schema=ACCOUNT_CHANGES.schema,
    ),
    Operation("GET", "accounts/{account}", accounts.get_account, "One account.", query=("scenario",)),
    Operation(
        "PATCH",
        "accounts/{account}",
        accounts.patch_account,
        "Change an account.",
        query=("scenario", "balance"),
        body_schema=ACCOUNT_CHANGES.schema,
    ),
    Operation(
        "PUT",
        "accounts/{account}/scenario",
        scenarios.put_account_scenario,
        "Give an account its own scenario.",
        query=("source",),
        body_schema=_SCENARIO_SCHEMA,
    ),
    Operation("DELETE", "accounts/{account}", accounts.delete_account, "Free the state of an account."),
    Operation(
        "GET",
        "holds",
        holds.list_holds,
        "The held requests, oldest first.",
        query=("account", "name", "request", "brief", "timeout"),
    ),
    Operation(
        "POST",
        "holds/{id}/send",
        holds.send_to_hold,
        "Play steps and keep holding.",
        body_schema=holds.SEND_BODY.schema,
    ),
    Operation(
        "POST",
        "holds/{id}/release",
        holds.release_hold,
        "Play the rest, or other steps in its place.",
        body_schema=holds.RELEASE_BODY.schema,
    ),
    Operation("POST", "holds/release", holds.release_all_holds, "Release every hold.", query=("account",)),
    Operation("GET", "faults", faults.list_faults, "The fault catalogue."),
    Operation(
        "POST",
        "faults",
        faults.inject_fault,
        "Inject a named fault.",
        query=("account",),
        body_schema=FAULT_INJECTION.schema,
    ),
    Operation("GET", "faults/scheduled", faults.list_scheduled_faults, "The injected faults."),
    Operation(
        "DELETE",
        "faults/scheduled",
        faults.delete_scheduled_faults,
        "Withdraw injected faults.",
        query=("account",),
    ),
    Operation(
        "POST",
        "clock",
        accounts.advance_clock,
        "Move the clock forward.",
        query=("account",),
        body_schema=accounts.CLOCK_BODY.schema,
    ),
    Operation(
        "POST",
        "reset",
        accounts.reset_state,
        "Clear state and keep scenarios.",
        query=("account",),
        operation_id="reset",
    ),
)


def build_openapi_document() -> Schema:
    return_types = [get_type_hints(operation.handler)["return"] for operation in OPERATIONS]
    schemas, components = json.schema_components(
        [ErrorBody, *return_types], ref_template="#/components/schemas/{name}"
    )
    error_schema, *response_schemas = schemas
    paths: dict[str, Schema] = {}
    for operation, return_type, schema in zip(OPERATIONS, return_types, response_schemas, strict=True):
        media_type = "application/yaml" if return_type is str else "application/json"
        responses = {
            "200": {"description": "Done.", "content": _build_content(schema, media_type)},
            "4XX": {"description": "What was wrong with the call.", "content": _build_content(error_schema)},
        }
        path_item = paths.setdefault(f"{CONTROL_PATH}/{operation.path}", {})
        path_item[operation.method.lower()] = _build_operation_object(operation, responses)
    return {
        "openapi": "3.1.0",
        "info": {"title": "shannon-mock control API", "version": __version__},
        "paths": paths,
        "security": [{}, {"token": []}],
        "components": {
            "schemas": components,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _build_operation_object(operation: Operation, responses: Schema) -> Schema:
    parameters = [_build_parameter(name, "path") for name in re.findall(r"{(\w+)}", operation.path)]
    parameters += [_build_parameter(name, "query") for name in operation.query]
    operation_object: Schema = {
        "operationId": operation.operation_id or operation.handler.__name__,
        "summary": operation.summary,
        "parameters": parameters,
        "responses": responses,
    }
    if operation.body_schema:
        is_required = operation.body_schema is not holds.RELEASE_BODY.schema
        operation_object["requestBody"] = {
            "required": is_required,
            "content": _build_content(operation.body_schema),
        }
    return operation_object


def _build_parameter(name: str, location: str) -> Schema:
    return {
        "name": name,
        "in": location,
        "required": location == "path",
        "description": _PARAMETER_DESCRIPTIONS[name],
        "schema": PARAMETER_VALIDATORS[name].schema if name in PARAMETER_VALIDATORS else {"type": "string"},
    }


def _build_content(schema: Schema, media_type: str = "application/json") -> Schema:
    return {media_type: {"schema": schema}}
