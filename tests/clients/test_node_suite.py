import json
import re

import pytest

from support.cli import ROOT
from support.recipes import NODE_SUITE_ARGUMENTS
from support.sandbox import EXAMPLES_DIRECTORY, Sandbox

pytestmark = pytest.mark.clients


@pytest.mark.parametrize(("option", "scheme"), [("", "http"), ("--tls", "https")])
def test_example_suite_passes(tmp_path, option, scheme):
    result = Sandbox(tmp_path, "node").run_shell(f"shannon-mock run {option} {NODE_SUITE_ARGUMENTS}")

    assert result.returncode == 0
    assert re.search(r"\bpass 6\n", result.stdout)
    assert f"listening on {scheme}://" in result.stderr


@pytest.mark.parametrize("prefix", ["", "shannon-mock run --"])
def test_refund_example_passes_under_vitest(tmp_path, prefix):
    result = Sandbox(tmp_path, "refund").run_shell(f"env NO_COLOR=1 {prefix} npm test -- --maxWorkers 2")

    assert result.returncode == 0
    assert re.search(r"Test Files +2 passed.*\n +Tests +3 passed", result.stdout)


def test_documented_example_passes(tmp_path):
    sandbox = Sandbox(tmp_path, "node")
    code = re.search(r"```js\n(.*?)```", (ROOT / "docs" / "node.md").read_text(encoding="utf-8"), re.DOTALL)[
        1
    ]
    (sandbox.directory / "documented.mjs").write_text(code)

    assert sandbox.run_shell("shannon-mock init --node").returncode == 0
    assert re.search(r"\bpass 1\n", sandbox.run_shell("node documented.mjs").stdout)


def test_node_trusts_certificate_only_with_ca_variables(tmp_path):
    fetch = "node --eval 'fetch(`${process.env.SHANNON_MOCK_URL}/_mock/health`)'"
    sandbox = Sandbox(tmp_path, "node")

    assert sandbox.run_shell(f"shannon-mock run --tls -- {fetch}").returncode == 0
    untrusted_result = sandbox.run_shell(
        f"shannon-mock run --tls -- env -u NODE_EXTRA_CA_CERTS -u SSL_CERT_FILE {fetch}"
    )
    assert untrusted_result.returncode == 1
    assert "certificate" in untrusted_result.stderr.partition("fetch failed")[2]


@pytest.mark.parametrize("example_name", ["node", "refund"])
def test_example_dependencies_match_installed_versions(example_name):
    required, installed = (
        json.loads((EXAMPLES_DIRECTORY / directory / "package.json").read_text())["dependencies"]
        for directory in (example_name, "clients")
    )
    assert required.items() <= installed.items()
