"""docs/clients.md matches the tested recipes. These tests need no client, so they have no `clients` marker."""

import re
from textwrap import dedent

from support.cli import ROOT
from support.recipes import CODEX_MODELS, HEADLESS_COMMANDS, LIBRARY_RECIPES, NODE_SUITE_ARGUMENTS, PROMPT

DOCS = ROOT / "docs"
RUN_PREFIX = "shannon-mock run "
LINK_PATTERN = re.compile(r"\]\(([^)]+)\)")
CODE_BLOCK_PATTERN = re.compile(r"^```\w+\n(.*?)^```", re.MULTILINE | re.DOTALL)
SCRIPT_PATTERN = re.compile(r"\S+\.(?:py|mjs|sh)\b")

TESTED_SECTIONS, _ = (DOCS / "clients.md").read_text(encoding="utf-8").split("## In a container")
TESTED_COMMANDS = {
    *(f"{RUN_PREFIX}weather.yaml -- {command}" for command, _, _ in LIBRARY_RECIPES),
    *(f"{RUN_PREFIX}{tool}.yaml -- {command} {PROMPT}" for tool, command in HEADLESS_COMMANDS.items()),
    RUN_PREFIX + NODE_SUITE_ARGUMENTS,
}


def test_documented_commands_are_tested_and_cover_every_client():
    documented_commands = {line for line in TESTED_SECTIONS.splitlines() if line.startswith(RUN_PREFIX)}

    assert documented_commands <= TESTED_COMMANDS
    assert set(SCRIPT_PATTERN.findall(" ".join(documented_commands))) == set(
        SCRIPT_PATTERN.findall(" ".join(TESTED_COMMANDS))
    )


def test_excerpts_match_preceding_linked_file():
    excerpts = [
        block for block in CODE_BLOCK_PATTERN.finditer(TESTED_SECTIONS) if not block[1].startswith(RUN_PREFIX)
    ]

    assert excerpts
    for block in excerpts:
        path = DOCS / LINK_PATTERN.findall(TESTED_SECTIONS, 0, block.start())[-1]
        assert block[1] in get_line_windows(path, line_count=block[1].count("\n")), path.name


def get_line_windows(path, line_count):
    lines = path.read_text(encoding="utf-8").splitlines(keepends=True)
    return [dedent("".join(lines[start : start + line_count])) for start in range(len(lines))]


def test_documented_codex_models_match_tested_models():
    assert dict(re.findall(r"/(codex-[\w-]+\.yaml)\) \| `(.+)` \|", TESTED_SECTIONS)) == CODEX_MODELS


def test_link_targets_exist():
    assert [link for link in LINK_PATTERN.findall(TESTED_SECTIONS) if not (DOCS / link).exists()] == []
