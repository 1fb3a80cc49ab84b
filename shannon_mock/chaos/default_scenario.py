"""The scenario that `chaos` plays when it is given none."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from shannon_mock.capture.yaml_dumper import dump_yaml
from shannon_mock.config.loader import LoadedConfig
from shannon_mock.parsing.documents import parse_bytes
from shannon_mock.scenario.schema.document import parse_scenario

_SCENARIO_NAME = "chaos-default"

# It has characters of two, three and four bytes, JSON escapes, a blank line, and equal consecutive chunks.
_REPLY_TEXT = (
    "The forecast for Zürich is 21 °C — very very mild. 晴れ 🌤\n\n"
    'The "data: {}" line is in C:\\temp\\notes.txt.'
)
_FORCES_TOOL = [
    {"body": {"tool_choice": "required"}},
    {"body": {"tool_choice.type": {"regex": "^(any|tool|function|custom)$"}}},
]


def build_default_scenario(tool_names: Sequence[str]) -> str:
    """Return the YAML text of a scenario that first calls each of `tool_names` that a request offers."""
    rules: list[dict[str, Any]] = []
    for index, name in enumerate(tool_names):
        # A tool is called at the start of a turn, or after the result of an earlier one in the list.
        triggers = [{"result": False}, *({"result": earlier_name} for earlier_name in tool_names[:index])]
        rules.append({"when": {"tool": name, "any": triggers}, "reply": [{"call": name}, {"call": name}]})
    rules.append({"when": {"any": [{"output_schema": True}, *_FORCES_TOOL]}, "reply": {"fake": {}}})
    return dump_yaml({"rules": rules, "reply": _REPLY_TEXT})


def add_default_scenario(config: LoadedConfig, text: str) -> LoadedConfig:
    """Return `config` with the YAML `text` as its default scenario."""
    node = parse_bytes(text.encode(), _SCENARIO_NAME, is_json=False)
    scenario = parse_scenario(node, _SCENARIO_NAME, _SCENARIO_NAME)
    return replace(
        config,
        settings=replace(config.settings, scenario=_SCENARIO_NAME),
        scenarios={**config.scenarios, _SCENARIO_NAME: scenario},
    )
