"""`record`: a proxy that writes a scenario file."""

import sys
from pathlib import Path

import click

from shannon_mock.cli.options import PATH_TYPE, PORT_TYPE, neutral_option
lazy from shannon_mock.cli.console import Console
lazy from shannon_mock.cli.signals import create_stop_event
lazy from shannon_mock.config.settings import DEFAULT_PORT
lazy from shannon_mock.core.text import escape_control_characters
lazy from shannon_mock.recording.recorder import Recorder
lazy from shannon_mock.server.descriptors import raise_descriptor_limit
lazy from shannon_mock.server.http_server import run_event_loop
lazy from shannon_mock.transport.upstream import Upstream


@click.command()
@click.option(
    "--upstream", "upstream_url", required=True, metavar="URL", help="The real server, with or without /v1."
)
@click.option(
    "--out",
    "output_directory",
    required=True,
    type=PATH_TYPE,
    metavar="DIR",
    help="The directory for the scenario file.",
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=PORT_TYPE, help="The port; 0 selects a free one.  [default: 8642]")
@neutral_option
def record(upstream_url: str, output_directory: Path, host: str, port: int | None, neutral: bool) -> None:
    """Proxy to a real server, and write one scenario file that replays every request.

    Clients send their own API key, which is forwarded and never stored.
    """
    upstream = Upstream(upstream_url)
    console = Console(sys.stdout)

    def print_line(line: str) -> None:
        console.log_writer.write(f"{escape_control_characters(line)}\n")

    raise_descriptor_limit()
    recorder = Recorder(
        upstream,
        output_directory=output_directory,
        host=host,
        port=DEFAULT_PORT if port is None else port,
        log_message=print_line,
        neutral=neutral,
    )
    recorder.server.on_error = console.print_error
    url = recorder.server.url

    async def record_until_signal() -> None:
        stop_event = create_stop_event()
        await recorder.server.start()
        print_line(
            f"shannon-mock is listening on {url} and recording {upstream.origin} into {output_directory}"
        )
        console.log_writer.write(f"\nexport OPENAI_BASE_URL={url}/v1\nexport ANTHROPIC_BASE_URL={url}\n\n")
        await recorder.run_until(stop_event)

    try:
        run_event_loop(record_until_signal())
    finally:
        console.flush()
