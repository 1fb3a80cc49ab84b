"""Writes the scenario file that reproduces a finding under `run`."""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import yaml

from shannon_mock.chaos.observation import RunObservation
from shannon_mock.chaos.plan import PlannedRun
from shannon_mock.config.loader import LoadedConfig
from shannon_mock.core.exceptions import InvalidInput
from shannon_mock.core.text import normalize_text
from shannon_mock.scenario.registry import ScenarioRegistry


class ReproductionWriter(msgspec.Struct, kw_only=True):
    """Copies the scenario that served the faulted request, and adds the fault under `inject`."""

    output_directory: Path
    config: LoadedConfig
    #: The text of the default scenario, if `chaos` generated it.
    generated_text: str | None
    #: The options of `chaos` that `run` needs too.
    run_options: Sequence[str]
    command: Sequence[str]

    def write_reproduction(self, plan: PlannedRun, run: RunObservation) -> str:
        """Write the file for `run`, and return the shell command that plays it."""
        name = run.faulted_requests[0].entry.scenario or ""
        injection: dict[str, Any] = {"fault": plan.fault.name, "request": plan.request_number}
        if plan.is_persistent:
            injection["times"] = "always"
        text, suffix = self._read_scenario(name)
        text = _inject_into_json(text, injection) if suffix == ".json" else _inject_into_yaml(text, injection)

        arguments = self._list_other_files(run, name)
        if self._is_default(name):
            path = self.output_directory / f"{plan.name}{suffix}"
            arguments.insert(0, str(path))
        else:
            # The client or its account selects this scenario by name, so the copy must keep it.
            path = self.output_directory / plan.name / f"{name}{suffix}"
            arguments.append(str(path))
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        except OSError as error:
            raise InvalidInput(f"{path}: {error.strerror}") from None
        return shlex.join(["shannon-mock", "run", *arguments, *self.run_options, "--", *self.command])

    def _is_default(self, name: str) -> bool:
        return normalize_text(name) == normalize_text(self.config.settings.scenario or "")

    def _list_other_files(self, run: RunObservation, copied_name: str) -> list[str]:
        """Return the files of the other scenarios that the run used, the default scenario's first."""
        names = {request.entry.scenario or copied_name for request in run.requests} - {copied_name}
        paths = []
        for name in sorted(names, key=lambda name: (not self._is_default(name), name)):
            scenario = self.config.scenarios.get(normalize_text(name))
            if scenario is not None and Path(scenario.source).is_file():
                paths.append(scenario.source)
        return paths

    def _read_scenario(self, name: str) -> tuple[str, str]:
        """Return the text of the scenario `name`, and the file suffix for its syntax."""
        if self.generated_text is not None and self._is_default(name):
            return self.generated_text, ".yaml"
        scenario = self.config.scenarios.get(normalize_text(name))
        path = Path(scenario.source) if scenario else ScenarioRegistry({}).get_builtin_path(name)
        if path is None:
            raise InvalidInput(f"the command uploaded the scenario {name}, so there is no file to copy")
        data = path.read_bytes()
        return data.decode(json.detect_encoding(data)), ".json" if path.suffix.lower() == ".json" else ".yaml"


def _inject_into_json(text: str, injection: dict[str, Any]) -> str:
    # Raw values keep the digits of numbers as they were typed.
    document: dict[str, Any] = msgspec.json.decode(text, type=dict[str, msgspec.Raw])
    existing = json.loads(bytes(document.get("inject", b"[]")))
    document["inject"] = [injection, *(existing if isinstance(existing, list) else [existing])]
    return msgspec.json.format(msgspec.json.encode(document)).decode() + "\n"


def _inject_into_yaml(text: str, injection: dict[str, Any]) -> str:
    # The base classes resolve no types, so each scalar keeps its text and its quoting.
    documents = yaml.compose_all(text, yaml.CBaseLoader)
    document = next(node for node in documents if isinstance(node, yaml.MappingNode))
    [addition] = yaml.compose_all(yaml.safe_dump({"inject": [injection]}), yaml.CBaseLoader)
    [(key, injections)] = addition.value
    members = []
    for member_key, member in document.value:
        if member_key.value != "inject":
            members.append((member_key, member))
        else:
            injections.value += member.value if isinstance(member, yaml.SequenceNode) else [member]
    document.value = [(key, injections), *members]
    serialized_text: str = yaml.serialize(document, Dumper=yaml.BaseDumper, allow_unicode=True, width=1 << 30)
    return serialized_text
