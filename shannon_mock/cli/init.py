"""`init`: writes a starter config file and scenario."""

from collections.abc import Sequence
from pathlib import Path

import click

from shannon_mock.cli.options import PATH_TYPE
from shannon_mock.core.exceptions import InvalidInput
lazy from shannon_mock.scenario.files import SUFFIXES

_NODE_HELPER_PATH = Path(__file__).with_name("shannon-mock.mjs")

_STARTER_FILES = {
    "shannon-mock.yaml": """\
scenarios: [scenarios]  # files and directories, relative to this file
scenario: weather       # answers when a request names no scenario

# What each key's account starts with. Amounts are in USD.
account: {quota: 5, credit: unlimited, flood_limit: 120, parallel: 16}
""",
    "scenarios/weather.yaml": """\
about: Looks up the weather, then answers.
turns:
  - expect: {user: weather}
    reply:
      - think: This needs live data.
      - call: get_weather
        args: {city: Madrid}
  - expect: {result: get_weather}
    reply: It is 21 °C in Madrid.
reply: Ask me about the weather.
""",
}


@click.command()
@click.argument("directory", type=PATH_TYPE, default=".")
@click.option("--node", is_flag=True, help="Write only shannon-mock.mjs, the helper for Node test suites.")
def init(directory: Path, node: bool) -> None:
    """Write a starter config and scenario. No file is overwritten or hidden."""
    if node:
        _write_new_file(directory / _NODE_HELPER_PATH.name, _NODE_HELPER_PATH.read_text(encoding="utf-8"))
        click.echo(f'Next, in a test: import {{ startShannon }} from "./{_NODE_HELPER_PATH.name}";')
        return
    for name, content in _STARTER_FILES.items():
        # A file with another suffix has the same role, and the two would conflict.
        _write_new_file(directory / name, content, equivalent_suffixes=SUFFIXES)
    click.echo("Next: shannon-mock serve")


def _write_new_file(path: Path, content: str, equivalent_suffixes: Sequence[str] = ()) -> None:
    try:
        for existing_path in (path, *map(path.with_suffix, equivalent_suffixes)):
            if existing_path.exists(follow_symlinks=False):
                click.echo(f"Skipped {existing_path}, which already exists")
                return
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content, encoding="utf-8")
    except OSError as error:
        raise InvalidInput(f"{path}: {error.strerror}") from None
    click.echo(f"Wrote {path}")


COMMANDS = (init,)
