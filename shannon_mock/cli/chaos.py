"""`chaos`."""

import math
import re
import sys
from collections.abc import Awaitable
from pathlib import Path
from typing import Any
lazy import asyncio

import click

from shannon_mock.cli.options import PATH_TYPE, RunCommand, add_reply_options, create_config_loader
from shannon_mock.cli.output import print_error, print_line
from shannon_mock.core.exceptions import InvalidInput
lazy from shannon_mock.chaos.default_scenario import add_default_scenario, build_default_scenario
lazy from shannon_mock.chaos.plan import plan_runs, select_faults
lazy from shannon_mock.chaos.progress import ProgressPrinter, describe_plan
lazy from shannon_mock.chaos.reports import format_results, write_report
lazy from shannon_mock.chaos.reproduction import ReproductionWriter
lazy from shannon_mock.chaos.runner import BaselineError, CommandRunner
lazy from shannon_mock.chaos.session import ChaosSession, RunResult
lazy from shannon_mock.cli.signals import create_stop_event
lazy from shannon_mock.faults.model import Fault
lazy from shannon_mock.scenario.files import CONFIG_NAMES
lazy from shannon_mock.server.http_server import run_event_loop

_EXIT_CODE_NOT_RUN = 2
_EXIT_CODE_INTERRUPTED = 130


def _compile_pattern(
    _context: click.Context, _parameter: click.Parameter, text: str | None
) -> re.Pattern[str] | None:
    try:
        return None if text is None else re.compile(text, re.MULTILINE)
    except re.error as error:
        raise click.BadParameter(f"not a valid regular expression: {error}") from None


@click.command(cls=RunCommand)
@click.argument("paths", nargs=-1, type=PATH_TYPE, metavar="[PATH]... -- COMMAND...")
@click.option("--only", multiple=True, metavar="NAME", help="Run only this fault or class. Repeatable.")
@click.option("--skip", multiple=True, metavar="NAME", help="Do not run this fault or class. Repeatable.")
@click.option(
    "--tool",
    "tool_names",
    multiple=True,
    metavar="NAME",
    help="With no scenario: call this tool, which COMMAND then executes. Repeatable.",
)
@click.option(
    "--error-pattern",
    metavar="REGEX",
    callback=_compile_pattern,
    help="Output that matches it counts as a reported failure, even with exit code 0.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    metavar="SECONDS",
    help="The time limit of each run.  [default: 12 more than twice the baseline's duration]",
)
@click.option(
    "--jobs",
    "job_count",
    type=click.IntRange(1, 256),
    default=1,
    metavar="N",
    help="Runs at the same time. They share the working directory.  [default: 1]",
)
@click.option(
    "--max-requests",
    "max_request_count",
    type=click.IntRange(1),
    default=4,
    metavar="N",
    help="Inject each fault into at most N requests, spread over the conversation.  [default: 4]",
)
@click.option(
    "--report",
    "report_path",
    type=click.Path(path_type=Path, dir_okay=False),
    help="Write every run's result: as JUnit XML if FILE ends in .xml, else as JSON.",
)
@click.option(
    "--out",
    "output_directory",
    type=click.Path(path_type=Path, file_okay=False),
    default=Path("chaos"),
    metavar="DIR",
    help="Where the scenarios that reproduce the findings go.  [default: chaos]",
)
@add_reply_options
def chaos(**options: Any) -> None:
    """Find bugs in a client: run COMMAND once for each fault at each request, and compare with a normal run.

    Each PATH is a scenario file or directory, as for run. Exits with 0 if there is no error, with 1 if there
    is any, and with 2 if COMMAND fails or makes no request without a fault.
    """
    try:
        exit_code = _run_chaos(**options)
    except (BaselineError, InvalidInput) as error:
        for line in str(error).split("\n"):
            print_error(line)
        exit_code = _EXIT_CODE_NOT_RUN
    sys.exit(exit_code)


def _run_chaos(
    *,
    paths: tuple[Path, ...],
    command: list[str],
    only: tuple[str, ...],
    skip: tuple[str, ...],
    tool_names: tuple[str, ...],
    error_pattern: re.Pattern[str] | None,
    timeout: float | None,
    job_count: int,
    max_request_count: int,
    report_path: Path | None,
    output_directory: Path,
    intercept: bool | None,
    **reply_options: Any,
) -> int:
    if not command:
        raise click.UsageError("Missing COMMAND after --, as in: shannon-mock chaos -- python app.py")
    if timeout is not None and not math.isfinite(timeout):
        raise click.BadParameter(f"{timeout} is not a finite number.", param_hint="'--timeout'")
    config = create_config_loader(paths, **reply_options).load()
    faults = select_faults(config.settings.faults, only, skip)
    generated_text = None
    if config.settings.scenario is None:
        generated_text = build_default_scenario(tool_names)
        config = add_default_scenario(config, generated_text)
    elif tool_names:
        raise click.UsageError(
            "--tool applies only with no scenario; script the call in the scenario instead."
        )

    runner = CommandRunner(config, command, error_pattern, intercept=intercept is not False)
    session = ChaosSession(runner, timeout)
    called_tool_names = None if generated_text is None else tool_names
    is_complete = run_event_loop(
        _run_until_signal(_run_session(session, faults, max_request_count, job_count, called_tool_names))
    )

    results = session.results
    writer = ReproductionWriter(
        output_directory=output_directory,
        config=config,
        generated_text=generated_text,
        run_options=_build_run_options(paths, intercept, reply_options),
        command=command,
    )
    _report_results(results, writer, report_path)
    if not is_complete:
        print_error("Interrupted; the remaining runs were not made.")
        return _EXIT_CODE_INTERRUPTED
    return int(session.has_error)


async def _run_session(
    session: ChaosSession,
    faults: list[Fault],
    max_request_count: int,
    job_count: int,
    called_tool_names: tuple[str, ...] | None,
) -> None:
    print_error("Running the command twice with no fault, for a baseline.")
    await session.add_baseline()
    await session.add_baseline()
    plans = plan_runs(faults, session.baselines[0].requests, max_request_count)
    if not plans:
        raise InvalidInput("none of the selected faults applies to the command's requests")
    for line in describe_plan(session, plans, called_tool_names):
        print_error(line)
    with ProgressPrinter(len(plans), sys.stderr) as progress:
        await session.run_plan(plans, job_count, progress.record_result)


async def _run_until_signal(coroutine: Awaitable[None]) -> bool:
    """Await `coroutine`, and return True, or cancel it at a stop signal and return False."""
    task = asyncio.ensure_future(coroutine)
    signal_task = asyncio.ensure_future(create_stop_event().wait())
    signal_task.add_done_callback(lambda _: task.cancel())
    await asyncio.wait([task])
    signal_task.cancel()
    if not task.cancelled():
        task.result()
    return not task.cancelled()


def _report_results(results: list[RunResult], writer: ReproductionWriter, report_path: Path | None) -> None:
    try:
        for result in results:
            if result.finding is not None and result.run is not None:
                result.reproduction_command = writer.write_reproduction(result.plan, result.run)
    finally:  # The findings are printed even if a file cannot be written.
        for line in format_results(results):
            print_line(line)
    if report_path is not None:
        write_report(report_path, results)


def _build_run_options(paths: tuple[Path, ...], intercept: bool | None, options: dict[str, Any]) -> list[str]:
    """Return the arguments that make `run` answer as `chaos` did, except for the scenario."""
    config_path = options["config"] or next((path for path in paths if path.name in CONFIG_NAMES), None)
    arguments = ["--no-intercept"] if intercept is False else []
    for name, value in {**options, "config": config_path, "scenario": None}.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            arguments.append(flag)
        elif value is not None and value is not False:
            arguments += [flag, str(value)]
    return arguments
