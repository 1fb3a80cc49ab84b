"""Run third-party clients with only loopback networking and none of the developer's credentials."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from support.cli import ROOT

EXAMPLES_DIRECTORY = ROOT / "examples"
INSTALL_DIRECTORY = ROOT / ".cache" / "clients"

_TIMEOUT_SECONDS = 300


@dataclass
class ClientRun:
    exit_code: int
    stdout: str
    stderr: str
    #: The journal entries of the requests to the three APIs.
    requests: list[dict]


class Sandbox:
    """A temporary copy of `examples/<example_name>`, with an empty home directory."""

    def __init__(self, temporary_directory: Path, example_name: str, venv_name: str = "current"):
        self.directory = shutil.copytree(
            EXAMPLES_DIRECTORY / example_name,
            temporary_directory / example_name,
            ignore=shutil.ignore_patterns("node_modules"),
        )
        isolated_directories = {"HOME": temporary_directory / "home", "TMPDIR": temporary_directory / "tmp"}
        for directory in isolated_directories.values():
            directory.mkdir()
        self._environment = {"PATH": _build_search_path(venv_name), "LANG": "C.UTF-8", **isolated_directories}
        self._journal_path = temporary_directory / "journal.json"
        (temporary_directory / "node_modules").symlink_to(INSTALL_DIRECTORY / "npm" / "node_modules")

    def run_shell(self, command_line: str) -> subprocess.CompletedProcess:
        """Run a command line in a network namespace that has only loopback."""
        user_options = [] if os.geteuid() == 0 else ["--map-root-user"]
        timeout_command = ["timeout", "--kill-after=10", str(_TIMEOUT_SECONDS)]
        result = subprocess.run(
            [
                *timeout_command,
                "unshare",
                "--net",
                *user_options,
                "sh",
                "-ec",
                f"ip link set lo up; exec {command_line}",
            ],
            cwd=self.directory,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
        )
        # pytest shows this output when the test fails.
        print(f"$ {command_line}", result.stdout, result.stderr, sep="\n")
        return result

    def run_client(self, options: str, command: str) -> ClientRun:
        """Run `shannon-mock run OPTIONS -- COMMAND`, and return its result with the journal."""
        save_journal = f"{build_script_command('save_journal')} {shlex.quote(str(self._journal_path))}"
        # With --quiet, any error message on stderr comes from the client.
        result = self.run_shell(f"shannon-mock run --quiet {options} -- {save_journal} {command}")
        assert self._journal_path.exists(), (
            f"the mock did not start, or the client timed out: exit code {result.returncode}"
        )
        requests = json.loads(self._journal_path.read_bytes())
        return ClientRun(result.returncode, result.stdout, result.stderr, requests)


def build_script_command(name: str) -> str:
    """Return the shell command that runs the module `support.<name>` as a script."""
    # Not run by path, which would let support/http.py shadow the standard library's `http`.
    bootstrap = (
        f"import runpy, sys; sys.path.append({str(ROOT / 'tests')!r}); "
        f"runpy.run_module('support.{name}', run_name='__main__')"
    )
    return shlex.join([sys.executable, "-P", "-c", bootstrap])


def _build_search_path(venv_name: str) -> str:
    python_bin = INSTALL_DIRECTORY / venv_name / "bin"
    npm_bin = INSTALL_DIRECTORY / "npm" / "node_modules" / ".bin"
    # A missing program would otherwise resolve to the developer's own copy, later in PATH.
    programs = [python_bin / "python", *(npm_bin / name for name in ("claude", "codex", "opencode"))]
    missing = [str(program) for program in programs if not program.exists()]
    assert not missing, f"scripts/test-clients has not installed {missing}"
    directories = [python_bin, npm_bin, INSTALL_DIRECTORY / "node" / "bin", Path(sys.executable).parent]
    return os.pathsep.join([*map(str, directories), os.environ["PATH"], "/usr/sbin", "/sbin"])
