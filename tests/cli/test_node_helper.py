"""The helper that `init --node` writes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.cli import COMMAND, build_environment, run_cli
from support.http import open_connection, wait_until

pytestmark = pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")

NODE_TEST_PATH = Path(__file__).with_name("node_helper.test.mjs")
SEARCH_PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])


@pytest.fixture
def run_in_project(tmp_path):
    """Return a function that runs a command in a directory with the helper."""
    assert run_cli("init", "--node", cwd=tmp_path).returncode == 0
    assert [path.name for path in tmp_path.iterdir()] == ["shannon-mock.mjs"]
    (tmp_path / "shannon-mock.yaml").write_text("intercept: [provider.test]")

    def run_command(*command, **variables):
        environment = build_environment(PATH=SEARCH_PATH, **variables)
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=120
        )

    return run_command


def build_node_command(statements):
    script = f'import {{ startShannon }} from "./shannon-mock.mjs"; {statements}'
    return ["node", "--input-type=module", "--eval", script]


def is_listening(url):
    try:
        open_connection(url).close()
    except ConnectionError:
        return False
    return True


@pytest.mark.parametrize(
    "prefix", [[], [*COMMAND, "run", "--tls", "--control-token", "secret", "--"]], ids=["own server", "run"]
)
def test_node_suite_passes(run_in_project, tmp_path, prefix):
    shutil.copy(NODE_TEST_PATH, tmp_path)
    result = run_in_project(*prefix, "node", "--test-reporter=tap", NODE_TEST_PATH.name)
    assert "# pass 9\n# fail 0\n" in result.stdout, result.stdout + result.stderr


@pytest.mark.parametrize("last_statement", ["", 'process.kill(process.pid, "SIGKILL");'])
def test_own_server_does_not_outlive_the_process(run_in_project, last_statement):
    result = run_in_project(*build_node_command(f"console.log((await startShannon()).url); {last_statement}"))
    assert result.stdout.startswith("http://127.0.0.1:")
    wait_until(lambda: not is_listening(result.stdout.strip()))


def test_startup_failure_names_the_cause(run_in_project, tmp_path):
    command = build_node_command("await startShannon();")
    assert (
        "set SHANNON_MOCK_COMMAND" in run_in_project(*command, SHANNON_MOCK_COMMAND="no-such-program").stderr
    )
    (tmp_path / "shannon-mock.yaml").write_text("sede: 1")
    assert "shannon-mock.yaml:1" in run_in_project(*command).stderr


def test_declared_account_needs_its_key(run_in_project, tmp_path):
    (tmp_path / "shannon-mock.yaml").write_text("accounts: {team: {keys: sk-team}}")
    statements = """
        await startShannon().catch((error) => console.log(error.message));
        for (const attempt of [1, 2]) {
          await using shannon = await startShannon("hello", { apiKey: "sk-team" });
          console.log((await shannon.account()).name);
        }"""
    result = run_in_project(*build_node_command(statements))
    assert result.stdout.endswith("pass one of its keys as apiKey\nteam\nteam\n"), (
        result.stdout + result.stderr
    )
