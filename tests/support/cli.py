"""Run the command line in a subprocess."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "shannon_mock"]


def build_environment(**variables):
    """Return `os.environ` without the SHANNON_MOCK_* variables, updated with `variables`."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("SHANNON_MOCK_")}
    return {**inherited, "PYTHONUTF8": "1", **variables}


def run_cli(*args, cwd=None, **variables):
    return subprocess.run(
        [*COMMAND, *map(str, args)],
        cwd=cwd,
        env=build_environment(**variables),
        capture_output=True,
        encoding="utf-8",
        timeout=120,
    )


class ServerProcess:
    """A running `shannon-mock serve`. The constructor blocks until the banner is printed."""

    api_key = "sk-test"

    def __init__(self, process):
        self.process = process
        self.banner = self.read_output_until("ANTHROPIC_API_KEY") + self.read_output_until("\n")
        self.url = re.search(r"listening on (\S+)", self.banner)[1]

    def read_output_until(self, marker):
        """Read and return lines of output, up to and including the line that contains `marker`."""
        output = ""
        while marker not in output:
            line = self.process.stdout.readline()
            assert line, f"the server exited before printing {marker!r}; output: {output}"
            output += line
        return output


@contextmanager
def start_server_process(*args, cwd=None, command=COMMAND, **variables):
    """Run `serve` on a free port, with stderr redirected to stdout, and yield a ServerProcess."""
    with subprocess.Popen(
        [*command, "serve", "--port", "0", *map(str, args)],
        cwd=cwd,
        env=build_environment(**variables),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    ) as process:
        try:
            yield ServerProcess(process)
        finally:
            process.kill()
