"""`verify`: compares a real server with the mock."""

import sys
from pathlib import Path

import click

from shannon_mock.cli.options import (
    config_option,
    create_config_loader,
)
from shannon_mock.cli.output import print_line
lazy from shannon_mock.transport.upstream import Upstream
lazy from shannon_mock.verify.comparison import format_config_yaml, verify_upstream


@click.command()
@click.argument("url")
@click.option(
    "--key",
    "api_key",
    envvar="SHANNON_MOCK_VERIFY_KEY",
    show_envvar=True,
    help="An API key for that server. Prompted for if omitted.",
)
@click.option("--skip-size", is_flag=True, help="Skip the three probes that each upload 32 MiB.")
@config_option
def verify(url: str, api_key: str | None, skip_size: bool, config: Path | None) -> None:
    """Probe the server at URL with requests that should cost nothing, and report where the mock differs.

    Exits with 0 if there is no difference.
    """
    upstream = Upstream(url)
    settings = create_config_loader([], config).load().settings
    api_key = api_key or click.prompt(f"API key for {upstream.origin}", hide_input=True, err=True)
    differences = verify_upstream(upstream, api_key.strip(), settings, include_size_probes=not skip_size)
    for difference in differences:
        if difference.setting_path:
            print_line(difference.description)
        else:
            print_line(f"{difference.description} ({difference.advice})")
    config_yaml = format_config_yaml(differences)
    if config_yaml:
        click.echo(f"\n# Add to shannon-mock.yaml:\n{config_yaml}", nl=False)
    if differences:
        sys.exit(1)
    print_line(f"No differences between {upstream.origin} and the mock.")
