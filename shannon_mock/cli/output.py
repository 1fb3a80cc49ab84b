"""Terminal output for text that may come from a request or a file."""

import click

from shannon_mock.core.text import escape_control_characters


def print_line(line: str) -> None:
    """Print `line` to stdout, with its control characters escaped."""
    click.echo(escape_control_characters(line))


def print_error(line: str) -> None:
    """Print `line` to stderr, with its control characters escaped."""
    click.echo(escape_control_characters(line), err=True)
