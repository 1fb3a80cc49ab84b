"""Options that several commands share."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, override

import click
from click.core import ParameterSource

lazy from shannon_mock.config.loader import ConfigLoader
lazy from shannon_mock.config.schema import parse_origin, read_options
lazy from shannon_mock.core.delivery import Pace
lazy from shannon_mock.parsing.nodes import convert_to_node
lazy from shannon_mock.scenario.files import CONFIG_NAMES, find_config_file

type Callback = Callable[..., Any]

API_TYPE = click.Choice(["chat", "responses", "messages"])
PATH_TYPE = click.Path(path_type=Path)
PORT_TYPE = click.IntRange(0, 65535)


class RunCommand(click.Command):
    """Passes the arguments after `--` as the parameter `command`, separately from `paths`."""

    @override
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        separator_index = args.index("--") if "--" in args else len(args)
        remaining_args = super().parse_args(ctx, args[:separator_index])
        ctx.params["command"] = args[separator_index + 1 :]
        return remaining_args


def make_option(
    name: str, help_text: str, parameter: str | None = None, **attributes: Any
) -> Callable[[Callback], Callback]:
    """Return the option `--NAME`, which falls back to `SHANNON_MOCK_NAME`, and then to None.

    `name` may end with `/--NEGATION`, and `parameter` names the command's parameter if it differs.
    """
    variable_name = "SHANNON_MOCK_" + name.partition("/")[0].upper().replace("-", "_")
    declarations = [f"--{name}", parameter] if parameter else [f"--{name}"]
    return click.option(*declarations, envvar=variable_name, default=None, help=help_text, **attributes)


def _make_value_parser(parse: Callable[[Any], Any]) -> Callback:
    """Return an option callback that applies `parse` to a given value, and reports its `ValueError`."""

    def parse_value(_context: click.Context, _parameter: click.Parameter, value: Any) -> Any:
        try:
            return None if value is None or value == () else parse(value)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    return parse_value


def _parse_fault_rates(texts: Sequence[str]) -> dict[str, float]:
    rates = {}
    for text in texts:
        name, _, rate_text = text.partition("=")
        try:
            rates[name] = float(rate_text)
        except ValueError:
            rates[name] = math.nan
        if not name or not 0 <= rates[name] <= 1:
            raise ValueError(
                f"expected NAME=RATE with a RATE from 0 to 1, as in overloaded=0.1; found {text!r}"
            )
    return rates


paths_argument = click.argument("paths", nargs=-1, type=PATH_TYPE, metavar="[PATH]...")
config_option = make_option(
    "config", "The config file.  [default: ./shannon-mock.yaml, if present]", type=PATH_TYPE
)

#: The options that decide how requests are answered, which `chaos` shares.
_REPLY_OPTIONS = (
    config_option,
    make_option("scenario", "The default scenario.", metavar="NAME"),
    make_option("seed", "The seed for fake content and random replies.", type=int),
    make_option("no-limits", "No flood limit and no queue, unless a scenario sets them.", is_flag=True),
    make_option("any-model", "Serve unknown model ids, priced as shannon-3.", is_flag=True),
    make_option("strict", "Make each note on a history or a scripted call a mock_error.", is_flag=True),
    make_option(
        "intercept/--no-intercept",
        "Answer for the providers' hosts, through a proxy.  [default: on, except for serve]",
    ),
)
_SERVER_OPTIONS = (
    *_REPLY_OPTIONS,
    make_option("host", "The address to listen on.  [default: 127.0.0.1]"),
    make_option(
        "port", "The port; 0 selects a free one.  [default: 8642 for serve, 0 for run]", type=PORT_TYPE
    ),
    make_option(
        "pace", "The pace of scenarios that set none.", type=click.FloatRange(0), metavar="TOKENS_PER_SECOND"
    ),
    make_option("tls", "Serve HTTPS with a local certificate authority.", is_flag=True),
    make_option("quiet", "Do not log requests.", is_flag=True),
    make_option("fast-retries", "Tell the SDKs not to sleep before a retry.", is_flag=True),
    make_option(
        "control-token", "The token for /_mock/.  [default: generated if not on loopback]", metavar="TOKEN"
    ),
    make_option(
        "allow-origin",
        "Let web pages from ORIGIN call the API, besides those on loopback. Repeatable.",
        parameter="allow_origins",
        metavar="ORIGIN",
        multiple=True,
        callback=_make_value_parser(lambda origins: list(map(parse_origin, origins))),
    ),
    make_option(
        "upstream",
        "Forward the requests that nothing scripted answers to this server.",
        metavar="URL",
    ),
    make_option("upstream-model", "The model to request from the upstream.", metavar="NAME"),
    make_option(
        "record",
        "Add each forwarded or typed reply to this scenario file, and replay it from there.",
        type=click.Path(path_type=Path, dir_okay=False),
    ),
    make_option(
        "fault",
        "Apply the named fault to this fraction of the requests, from 0 to 1. Repeatable.",
        parameter="fault_rates",
        metavar="NAME=RATE",
        multiple=True,
        callback=_make_value_parser(_parse_fault_rates),
    ),
)


def add_server_options(callback: Callback) -> Callback:
    """Decorate `callback` with the options of `serve` and `run`."""
    return _add_options(callback, _SERVER_OPTIONS)


def add_reply_options(callback: Callback) -> Callback:
    """Decorate `callback` with the options that decide how requests are answered."""
    return _add_options(callback, _REPLY_OPTIONS)


def _add_options(callback: Callback, options: Sequence[Callable[[Callback], Callback]]) -> Callback:
    for option in reversed(options):
        callback = option(callback)
    return callback


def create_config_loader(paths: Sequence[Path], config: Path | None, **options: Any) -> ConfigLoader:
    """Return a loader for a command's `paths` and `--config`. `options` that are not None override the file."""
    overrides = {name: value for name, value in options.items() if value is not None}
    if "pace" in overrides:
        if not math.isfinite(overrides["pace"]):
            raise click.BadParameter(f"{overrides['pace']} is not a finite number.", param_hint="'--pace'")
        overrides["pace"] = Pace(rate=overrides["pace"])
    if "upstream" in overrides:
        overrides |= read_options(convert_to_node({"upstream": overrides["upstream"]}, "options"), Path())

    scenario_paths = [path for path in paths if path.name not in CONFIG_NAMES]
    record_path = overrides.get("record")
    if record_path and not record_path.exists():  # The first run creates it.
        scenario_paths = [path for path in scenario_paths if path.resolve() != record_path.resolve()]
    scenario_source = click.get_current_context().get_parameter_source("scenario")
    if scenario_source is ParameterSource.ENVIRONMENT and any(path.is_file() for path in scenario_paths):
        # Like a flag, a file on the command line takes precedence over SHANNON_MOCK_SCENARIO.
        del overrides["scenario"]

    config_argument = next((path for path in paths if path.name in CONFIG_NAMES), None)
    config_path = config or config_argument or find_config_file(Path())
    return ConfigLoader(scenario_paths, config_path, overrides)


neutral_option = click.option(
    "--neutral", is_flag=True, help="Keep the content, and drop the chunking, extra fields and framing."
)
