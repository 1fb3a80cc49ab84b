"""`import`: converts captured traffic to a scenario."""

from typing import BinaryIO

import click

from shannon_mock.cli.options import API_TYPE, neutral_option
from shannon_mock.cli.output import print_error
from shannon_mock.core.exceptions import InvalidInput
lazy from shannon_mock.capture.importers.dispatch import MAX_CAPTURE_BYTES, import_scenario
lazy from shannon_mock.cli.progress import report_progress
lazy from shannon_mock.core.conversation import Api


@click.command("import")
@click.argument("file", type=click.File("rb"))
@click.option(
    "--api",
    type=API_TYPE,
    help="The response's format, if it cannot be detected; in a HAR file or a cassette, the only format to import.",
)
@neutral_option
def import_capture(file: BinaryIO, api: Api | None, neutral: bool) -> None:
    """Print a scenario made from captured traffic, a transcript or aimock fixtures.

    FILE is a HAR file, a VCR cassette, curl -i or -v output, server-sent events, JSON events, a JSON reply,
    a transcript or an aimock fixture file. It may be gzipped, or - for standard input.
    """
    file_name = getattr(file, "name", "<stdin>")
    data = file.read(MAX_CAPTURE_BYTES + 1)

    def print_note(message: str) -> None:
        print_error(f"{file_name}: {message}")

    try:
        with report_progress("reading the file", print_note) as set_status:
            scenario_yaml = import_scenario(
                data, print_note, api=api, neutral=neutral, on_progress=set_status
            )
    except InvalidInput as error:
        raise InvalidInput(*(f"{file_name}: {message}" for message in error.mistakes)) from None
    # A scenario file is UTF-8, regardless of the terminal's encoding.
    click.echo(scenario_yaml.encode(), nl=False)
