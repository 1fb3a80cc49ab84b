"""The command line. Its modules import the rest of the package lazily, so that `--help` stays fast."""

import sys
from typing import Any, override

import click

from shannon_mock.cli import chaos, import_command, init, record, scenarios, serve, verify
from shannon_mock.cli.output import print_error
from shannon_mock.core.exceptions import InvalidInput, MockError
from shannon_mock.core.version import __version__


class _ErrorHandlingGroup(click.Group):
    """Prints each input error as one line, with no traceback and no usage text."""

    @override
    def invoke(self, ctx: click.Context) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if hasattr(stream, "reconfigure"):
                stream.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            click.echo(f"Error: {error.format_message()}", err=True)
            ctx.exit(2)
        except InvalidInput as error:
            for message in error.mistakes:
                print_error(message)
            ctx.exit(1)
        except MockError as error:
            print_error(str(error))
            ctx.exit(1)


@click.group(
    cls=_ErrorHandlingGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="shannon-mock")
def main() -> None:
    """An unofficial local mock of the Shannon AI API."""


for command in (
    *serve.COMMANDS,
    *scenarios.COMMANDS,
    *init.COMMANDS,
    chaos.chaos,
    record.record,
    import_command.import_capture,
    verify.verify,
):
    main.add_command(command)
