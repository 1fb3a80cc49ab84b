"""Runs the examples in docs/import.md verbatim."""

import re

from support.capture import import_capture
from support.cli import ROOT

CODE_BLOCKS = re.findall(
    r"^```(\w+)\n(.*?)^```", (ROOT / "docs" / "import.md").read_text("utf-8"), re.M | re.S
)


def test_each_input_produces_documented_scenario():
    inputs = [code for language, code in CODE_BLOCKS if language in ("text", "json")]
    scenarios = [code for language, code in CODE_BLOCKS if language == "yaml"]
    assert len(scenarios) == 2
    assert list(map(import_capture, inputs)) == scenarios
