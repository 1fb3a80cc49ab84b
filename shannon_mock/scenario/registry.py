"""The scenarios of one server, by name. The lookup order is uploads, files, then built-ins."""

from functools import cached_property, lru_cache
from pathlib import Path

from shannon_mock.core.exceptions import InvalidInput, MockError
from shannon_mock.core.text import format_suggestion, normalize_text, quote_user_text
from shannon_mock.parsing.documents import parse_bytes
from shannon_mock.scenario.files import get_builtin_directory, get_scenario_name, iter_scenario_files
from shannon_mock.scenario.model import Scenario
from shannon_mock.scenario.schema.document import parse_scenario

BUILT_IN = "built-in"
MAX_UPLOADS = 10_000

# Most requests look up the same name.
_normalize_name = lru_cache(16)(normalize_text)


class ScenarioRegistry:
    def __init__(self, file_scenarios: dict[str, Scenario]) -> None:
        # All three are keyed by normalized name.
        self.file_scenarios = file_scenarios
        self._uploads: dict[str, Scenario] = {}
        self._builtins: dict[str, Scenario] = {}

    @cached_property
    def _builtin_paths(self) -> dict[str, str]:
        return {get_scenario_name(path): path for path in iter_scenario_files(get_builtin_directory())}

    def find_scenario(self, name: str) -> Scenario | None:
        key = _normalize_name(name)
        return (
            self._uploads.get(key)
            or self.file_scenarios.get(key)
            or self._builtins.get(key)
            or self._load_builtin(key)
        )

    def get_scenario(self, name: str) -> Scenario:
        """Return the scenario `name`, or raise `MockError` with a suggestion."""
        scenario = self.find_scenario(name)
        if scenario is None:
            suggestion = format_suggestion(name, self.list_names())
            raise MockError(f"unknown scenario {quote_user_text(name)}; {suggestion}")
        return scenario

    def list_names(self) -> list[str]:
        return list({**self._uploads, **self.file_scenarios, **self._builtin_paths})

    def get_builtin_path(self, name: str) -> Path | None:
        path = self._builtin_paths.get(normalize_text(name))
        return None if path is None else Path(path)

    def add_upload(self, scenario: Scenario) -> None:
        key = normalize_text(scenario.name)
        if key not in self._uploads and len(self._uploads) >= MAX_UPLOADS:
            raise InvalidInput(f"the server holds up to {MAX_UPLOADS:,} uploaded scenarios; delete some")
        self._uploads[key] = scenario

    def remove_upload(self, name: str) -> Scenario | None:
        return self._uploads.pop(normalize_text(name), None)

    def _load_builtin(self, name: str) -> Scenario | None:
        path = self.get_builtin_path(name)
        if path is None:
            return None
        node = parse_bytes(path.read_bytes(), f"{name}.yaml", is_json=False)
        scenario = self._builtins[name] = parse_scenario(node, name, BUILT_IN)
        return scenario
