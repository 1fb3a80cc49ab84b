"""`create_app`, and the argument handling that it shares with `MockServer`."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, TypeGuard

lazy from starlette.applications import Starlette
lazy from starlette.routing import Route
lazy from starlette.types import Receive, Scope, Send

from shannon_mock.config.loader import ConfigLoader, LoadedConfig
from shannon_mock.config.schema import read_options
from shannon_mock.core.exceptions import InvalidInput, MockError
from shannon_mock.engine import account_control
from shannon_mock.engine.state import ServerState
from shannon_mock.parsing.nodes import convert_to_node
from shannon_mock.scenario.files import SUFFIXES, load_scenario
from shannon_mock.server.app import MockApp, is_control_path

type StrPath = str | PathLike[str]
#: A scenario's name, file path or content.
type ScenarioLike = StrPath | Mapping[str, Any]


def load_config(
    scenario_paths: StrPath | Sequence[StrPath], config_path: StrPath | None, options: Mapping[str, Any]
) -> LoadedConfig:
    """Load `scenario_paths` and the config file at `config_path`, whose keys `options` overrides."""
    if isinstance(scenario_paths, str | PathLike):
        scenario_paths = [scenario_paths]
    loader = ConfigLoader(
        paths=[Path(path) for path in scenario_paths],
        config_path=None if config_path is None else Path(config_path),
        options=read_options(convert_to_node(options, "options"), Path()),
    )
    return loader.load()


def is_scenario_path(scenario: ScenarioLike | None) -> TypeGuard[StrPath]:
    return isinstance(scenario, PathLike) or (
        isinstance(scenario, str) and scenario.lower().endswith(SUFFIXES)
    )


def set_default_scenario(state: ServerState, scenario: ScenarioLike | None) -> None:
    """Make `scenario` the default of `state`. None restores the default from the settings."""
    if is_scenario_path(scenario):
        account_control.set_scenario_override(state, None, load_scenario(Path(scenario)))
        return
    try:
        choice = account_control.SCENARIO_CHOICE.read(convert_to_node(scenario, "scenario"))
        account_control.set_scenario_override(state, None, choice)
    except MockError as error:
        raise InvalidInput(str(error)) from None


class _MountableEndpoint:
    """Adapts a `MockApp` to a Starlette route, where `scope["path"]` may begin with a mount's prefix."""

    def __init__(self, app: MockApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        route_path = "/" + scope["path_params"]["path"]
        if is_control_path(route_path):
            # The control app needs `root_path` for its redirects and its cookie's path.
            await self._app.control_app({**scope, "path_params": {}}, receive, send)
        else:
            await self._app({**scope, "path": route_path, "root_path": ""}, receive, send)


def create_app(
    scenario: ScenarioLike | None = None,
    *,
    scenarios: StrPath | Sequence[StrPath] = (),
    config: StrPath | None = None,
    **options: Any,
) -> Starlette:
    """Return the mock as a Starlette application, to mount in another app or run under any ASGI server.

    Args:
        scenario: The default scenario: a name, a file path, or a dict with the keys of a scenario file.
        scenarios: Scenario files and directories to load.
        config: The path of a config file. No config file is read by default.
        **options: Keys of the config file, such as `seed=1`. They take precedence over `config`.

    Raises:
        InvalidInput: An argument, or a file that it names, is invalid.
    """
    state = ServerState(load_config(scenarios, config, options))
    set_default_scenario(state, scenario)
    endpoint = _MountableEndpoint(MockApp(state, state.settings.control_token))
    return Starlette(routes=[Route("/{path:path}", endpoint)])
