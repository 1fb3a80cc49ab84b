"""`serve` and `run`."""

import gc
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
lazy import shlex

import click

from shannon_mock.cli.options import (
    PATH_TYPE,
    RunCommand,
    add_server_options,
    create_config_loader,
    make_option,
    paths_argument,
)
from shannon_mock.cli.output import print_error
from shannon_mock.core.text import escape_control_characters
lazy from shannon_mock.cli.child import ChildProcess
lazy from shannon_mock.cli.console import Console
lazy from shannon_mock.cli.signals import create_stop_event, set_on_stdin_close
lazy from shannon_mock.config.settings import DEFAULT_API_KEY, DEFAULT_PORT, get_valid_key
lazy from shannon_mock.engine.account_control import list_unplayed
lazy from shannon_mock.engine.state import ServerState
lazy from shannon_mock.journal.request_log import MockErrorCollector
lazy from shannon_mock.scenario.files import CONFIG_NAMES, get_scenario_name
lazy from shannon_mock.scenario.model import Scenario
lazy from shannon_mock.server import environment
lazy from shannon_mock.server.descriptors import raise_descriptor_limit
lazy from shannon_mock.server.factory import ApiServer, create_server
lazy from shannon_mock.server.http_server import run_event_loop
lazy from shannon_mock.server.reloader import reload_on_change
lazy from shannon_mock.server.thread import ServerThread

# Accounts and open streams keep many objects alive, which the default threshold would scan too often.
_GC_THRESHOLD = 20_000


@click.command()
@paths_argument
@add_server_options
@click.option("--watch-stdin", is_flag=True, help="Stop when standard input closes, as when a parent dies.")
def serve(paths: tuple[Path, ...], intercept: bool | None, watch_stdin: bool, **options: Any) -> None:
    """Serve the API. Each PATH is a scenario file or directory; the first file is the default scenario."""
    gc.disable()  # Startup creates almost no cyclic garbage.
    loader = create_config_loader(paths, **options)
    state = ServerState(loader.load())
    settings = state.settings
    port = DEFAULT_PORT if settings.port is None else settings.port
    server = create_server(state, settings.host, port, intercept=bool(intercept))
    console = Console(sys.stdout)
    server.on_error = console.print_error
    raise_descriptor_limit()

    async def serve_until_stopped() -> None:
        stop_event = create_stop_event()
        if watch_stdin:
            set_on_stdin_close(stop_event)
        await server.start()
        console.log_writer.write(_format_banner(server, state))
        await server.serve_until(stop_event, partial(reload_on_change, state, loader, console.print_error))

    with console.attach_listeners(state):
        gc.freeze()
        gc.set_threshold(_GC_THRESHOLD)
        gc.enable()
        run_event_loop(serve_until_stopped())


@click.command(cls=RunCommand)
@click.argument("paths", nargs=-1, type=PATH_TYPE, metavar="[PATH]... -- COMMAND...")
@add_server_options
@make_option(
    "require-played", "Fail unless each scenario file given as a PATH plays to its end.", is_flag=True
)
def run(
    paths: tuple[Path, ...],
    command: list[str],
    intercept: bool | None,
    require_played: bool | None,
    **options: Any,
) -> None:
    """Run COMMAND with its requests to the providers' hosts, and the SDKs' variables, pointing at the mock.

    Exits with the command's exit code, or with 1 if it succeeded but received a mock_error.
    """
    if not command:
        raise click.UsageError("Missing COMMAND after --, as in: shannon-mock run -- npm test")
    loader = create_config_loader(paths, **options)
    state = ServerState(loader.load())
    required_scenarios = _get_file_scenarios(state, paths) if require_played else []
    # The config file's port is ignored, because `serve` may be listening on it.
    server = create_server(state, state.settings.host, options["port"] or 0, intercept=intercept is not False)
    server_errors: dict[str, None] = {}
    console = Console(sys.stderr)

    def report_server_error(message: str) -> None:
        if message not in server_errors:
            server_errors[message] = None
            console.print_error(f"shannon-mock: {message}")

    server.on_error = report_server_error
    error_collector = MockErrorCollector()
    state.listeners.append(error_collector)
    variables = environment.build_client_variables(server, get_valid_key(state.settings))
    with console.attach_listeners(state):
        if not state.settings.quiet:
            _print_run_banner(server)
        with ChildProcess(command, os.environ | variables) as child:
            raise_descriptor_limit()  # Only now, so that the child keeps the user's limit.
            thread = ServerThread(server, partial(reload_on_change, state, loader, console.print_error))
            exit_code = child.wait()
        thread.stop()

    failures = [f"mock_error: {message}" for message in dict.fromkeys(error_collector.messages)]
    for scenario in required_scenarios:
        # The file may have been reloaded since.
        current_scenario = state.scenarios.find_scenario(scenario.name) or scenario
        failures += [f"unplayed: {location}" for location in list_unplayed(state, None, current_scenario)]
    for failure in failures:
        console.print_error(failure)
    console.flush()
    sys.exit(exit_code or int(bool(failures or server_errors)))


def _get_file_scenarios(state: ServerState, paths: Sequence[Path]) -> list[Scenario]:
    names = [
        get_scenario_name(str(path)) for path in paths if path.is_file() and path.name not in CONFIG_NAMES
    ]
    if not names:
        raise click.UsageError("--require-played needs a scenario file as a PATH.")
    return [state.scenarios.get_scenario(name) for name in dict.fromkeys(names)]


def _build_inspector_url(server: ApiServer) -> str:
    query = f"?token={server.control_token}" if server.is_token_generated else ""
    return f"{server.url}/_mock/{query}"


def _print_run_banner(server: ApiServer) -> None:
    # Printed directly, so that it precedes the child's output and starts no thread before the fork.
    with suppress(OSError):
        inspector_url = _build_inspector_url(server)
        print_error(f"shannon-mock is listening on {server.url}; its inspector is at {inspector_url}")
        if server.is_tls:
            print_error(f"Its certificate authority is {server.certificate_authority.certificate_path}")


def _format_banner(server: ApiServer, state: ServerState) -> str:
    lines = [
        f"shannon-mock is listening on {server.url}",
        f"  Inspector: {_build_inspector_url(server)}",
        f"  Default scenario: {state.get_default_scenario()}",
    ]
    if server.is_token_generated:
        lines.append(f"  Control token: {server.control_token}")
    if server.is_tls:
        lines.append(f"  Certificate authority: {server.certificate_authority.certificate_path}")
    if state.settings.record:
        lines.append(f"  Recording to: {state.settings.record}")
    variables = environment.build_trust_variables(server)
    if server.proxy:
        lines.append(f"  Intercepting: {', '.join(sorted(server.intercepted_hosts))}")
        variables |= environment.build_proxy_variables(server)
    api_key = "KEY-FROM-YOUR-CONFIG" if state.settings.accounts else DEFAULT_API_KEY
    variables |= environment.build_sdk_variables(server.url, api_key)
    exports = [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
    return "".join(f"{escape_control_characters(line)}\n" for line in [*lines, "", *exports, ""])


COMMANDS = (serve, run)
