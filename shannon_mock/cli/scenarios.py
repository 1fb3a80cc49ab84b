"""`list`, `show`, `check` and `schema`: the commands that inspect scenarios without serving them."""

import sys
from pathlib import Path
from typing import Any, BinaryIO
lazy import json

import click

from shannon_mock.cli.options import API_TYPE, config_option, create_config_loader, paths_argument
from shannon_mock.cli.output import print_line
from shannon_mock.core.exceptions import InvalidInput
from shannon_mock.core.text import escape_control_characters
lazy from shannon_mock.config.schema import build_config_schema
lazy from shannon_mock.core.conversation import Api
lazy from shannon_mock.engine.simulator import RequestSimulator
lazy from shannon_mock.faults.catalogue import get_catalogue, get_fault
lazy from shannon_mock.faults.injection import FAULT_HEADER
lazy from shannon_mock.journal.entry import JournalEntry
lazy from shannon_mock.scenario.files import (
    CONFIG_NAME,
    SUFFIXES,
    find_config_file,
    get_builtin_directory,
    get_scenario_name,
    iter_scenario_files,
)
lazy from shannon_mock.scenario.matchers import TextCondition, ToolCondition
lazy from shannon_mock.scenario.model import Scenario, ScriptRule
lazy from shannon_mock.scenario.registry import ScenarioRegistry
lazy from shannon_mock.scenario.schema.document import build_scenario_schema


@click.command("list")
@paths_argument
@click.option("--field-reports", is_flag=True, help="Only the built-ins that replay bugs of real servers.")
@click.option("--faults", is_flag=True, help="List the named faults instead, with their classes.")
@config_option
def list_scenarios(paths: tuple[Path, ...], field_reports: bool, faults: bool, config: Path | None) -> None:
    """List scenarios with their about lines: yours, then the built-ins."""
    loaded_config = create_config_loader(paths, config).load()
    if faults:
        catalogue = get_catalogue(loaded_config.settings.faults)
        _print_table([(fault.name, fault.fault_class, fault.about) for fault in catalogue.values()])
        return
    registry = ScenarioRegistry(loaded_config.scenarios)
    if field_reports:
        files = iter_scenario_files(get_builtin_directory() / "field-reports")
        names = [get_scenario_name(file) for file in files]
    else:
        names = registry.list_names()
    scenarios = [registry.get_scenario(name) for name in names]
    _print_table([(scenario.name, scenario.about) for scenario in scenarios])


def _print_table(rows: list[tuple[str, ...]]) -> None:
    """Print `rows` with aligned columns. The last column is a description, which is joined into one line."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for *cells, description in rows:
        padded_cells = [cell.ljust(width) for cell, width in zip(cells, widths, strict=False)]
        print_line("  ".join([*padded_cells, " ".join(description.split())]).rstrip())


@click.command()
@click.argument("name")
@click.option("--api", type=API_TYPE, default="chat", show_default=True)
@click.option("--stream", is_flag=True, help="Request a streamed response.")
@click.option(
    "--user",
    "user_text",
    metavar="TEXT",
    help="The user's message.  [default: what the scenario expects first]",
)
@click.option("--model", default="shannon-3", show_default=True)
@click.option(
    "--request", "request_file", type=click.File("rb"), help="A file with the request body, or - for stdin."
)
@click.option("--fault", "fault_name", metavar="NAME", help="Lay this named fault over the reply.")
@config_option
def show(
    name: str,
    api: Api,
    stream: bool,
    user_text: str | None,
    model: str,
    request_file: BinaryIO | None,
    fault_name: str | None,
    config: Path | None,
) -> None:
    """Print what a client would receive from the scenario NAME, which may be a file. Delays are skipped."""
    paths = []
    if name.lower().endswith(SUFFIXES):
        paths.append(Path(name))
        name = get_scenario_name(name)
    loaded_config = create_config_loader(paths, config).load()
    headers = {}
    if fault_name:
        fault_name = get_fault(fault_name, loaded_config.settings.faults).name
        headers[FAULT_HEADER] = fault_name.encode()
    scenario = ScenarioRegistry(loaded_config.scenarios).get_scenario(name)
    if request_file:
        body = request_file.read()
    else:
        request = _build_request(scenario, api=api, stream=stream, user_text=user_text, model=model)
        body = json.dumps(request).encode()
    entry = RequestSimulator(scenario, loaded_config.settings).simulate_request(api, body, headers)
    _print_response(entry)
    if entry.outcome == "mock_error":
        sys.exit(1)
    if fault_name and entry.response.fault_name != fault_name:
        hint = "" if entry.request.is_streaming else "; many faults need --stream"
        raise InvalidInput(f"the fault {fault_name!r} does not apply to this reply{hint}")


def _build_request(
    scenario: Scenario, *, api: Api, stream: bool, user_text: str | None, model: str
) -> dict[str, Any]:
    """Return a request that satisfies the literal conditions of the first turn or rule of `scenario`."""
    rules = scenario.turns or ([] if scenario.default_selector else scenario.rules)
    conditions = list(rules[0].matcher.conditions) if rules else []
    if rules and isinstance(rules[0], ScriptRule):
        conditions += rules[0].turns[0].matcher.conditions

    expected_texts = {}
    tools = []
    for condition in conditions:
        if isinstance(condition, TextCondition) and condition.operator != "regex":
            expected_texts[condition.key] = condition.text
        elif isinstance(condition, ToolCondition) and condition.key == "tool" and condition.expected:
            tool_name = "tool" if condition.expected is True else condition.expected
            tools.append({"type": "function", "name": tool_name})

    if user_text is None:
        user_text = expected_texts.get("user", expected_texts.get("history", "Hello"))
    messages = [{"role": "user", "content": user_text}]
    if "system" in expected_texts:
        messages.insert(0, {"role": "system", "content": expected_texts["system"]})
    input_field = "input" if api == "responses" else "messages"
    return {"model": model, "stream": stream, input_field: messages, "tools": tools}


def _print_response(entry: JournalEntry) -> None:
    response = entry.response
    head_lines = []
    if response.status:
        head_lines = [b"HTTP/1.1 %d" % response.status, *map(b": ".join, response.headers or ()), b""]
    body = b"".join(data for _, data in response.writes)
    output = b"\n".join([*head_lines, body])
    if sys.stdout.isatty():
        lines = output.decode(errors="backslashreplace").split("\n")
        output = "\n".join(map(escape_control_characters, lines)).encode()
    click.echo(output, nl=bool(output) and not output.endswith(b"\n"))
    if response.drop:
        click.echo(f"[drop: {response.drop}]", err=True)
    elif entry.outcome == "abandoned":
        click.echo("[stalled: the connection stays open with no further data]", err=True)


@click.command()
@paths_argument
@config_option
def check(paths: tuple[Path, ...], config: Path | None) -> None:
    """Report every error in these scenario files and directories, and in the config file."""
    if not (paths or config or find_config_file(Path())):
        raise click.UsageError(f"Missing argument PATH, and there is no {CONFIG_NAME} in this directory.")
    loaded_config, error_messages = create_config_loader(paths, config).refresh()
    if loaded_config is None or error_messages:
        for message in error_messages:
            print_line(message)
        sys.exit(1)
    scenario_count = len(loaded_config.scenarios)
    noun = "scenario" if scenario_count == 1 else "scenarios"
    click.echo(f"No errors in {scenario_count} {noun}.")


@click.command("schema")
@click.argument("kind", type=click.Choice(["scenario", "config"]), default="scenario")
def print_schema(kind: str) -> None:
    """Print the JSON Schema of a scenario file, or of the config file, for editors."""
    schema = build_config_schema() if kind == "config" else build_scenario_schema()
    click.echo(json.dumps({"$schema": "http://json-schema.org/draft-07/schema#", **schema}, indent=2))


COMMANDS = (list_scenarios, show, check, print_schema)
