"""examples/refund under pytest. Its vitest half runs in tests/clients."""

import subprocess
import sys

from support.cli import ROOT, build_environment


def test_refund_example_passes_under_pytest(tmp_path):
    (tmp_path / "pytest.ini").touch()
    options = ["-c", tmp_path / "pytest.ini", "-p", "no:cacheprovider", "--quiet"]
    command = [sys.executable, "-m", "pytest", *options, ROOT / "examples" / "refund"]
    result = subprocess.run(command, env=build_environment(), capture_output=True, text=True, timeout=120)
    assert "2 passed" in result.stdout, result.stdout + result.stderr
