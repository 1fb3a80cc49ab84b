"""Loading of the config file and the scenario files, at start-up and whenever they change."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from shannon_mock.config.schema import read_options
from shannon_mock.config.settings import Settings
from shannon_mock.core.exceptions import InvalidInput, MockError
from shannon_mock.core.text import normalize_text, quote_user_text
from shannon_mock.parsing.documents import parse_file
from shannon_mock.scenario.files import (
    CONFIG_NAMES,
    SUFFIXES,
    get_scenario_name,
    iter_scenario_files,
    load_scenario,
)
from shannon_mock.scenario.model import Scenario
from shannon_mock.scenario.registry import ScenarioRegistry
lazy from shannon_mock.faults.catalogue import check_fault_rates, get_fault

_RECORDING_FILE_PATTERN = re.compile(r"(?<![^/\\])recording-([0-9]+)\.yaml$")
_NAME_IS_FILE_MESSAGE = (
    "scenario takes a name, with no directory or suffix; pass a file as a PATH or list it under scenarios"
)


class LoadedConfig(Struct, frozen=True):
    settings: Settings
    #: The scenarios from the user's files, by normalized name.
    scenarios: dict[str, Scenario]


class _CachedFile[T]:
    """A file's last valid content, and the errors in its current content."""

    def __init__(self, path: Path, load: Callable[[Path], T]) -> None:
        self._path = path
        self._load = load
        self._signature: tuple[int, ...] | None = None
        self.content: T | None = None
        self.errors: Sequence[str] = ()

    def refresh(self) -> None:
        """Load the file if its timestamps or size have changed."""
        try:
            stat = self._path.stat()
            signature: tuple[int, ...] = stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size
        except OSError:
            signature = ()
        if signature == self._signature:
            return
        self._signature = signature
        self.errors = ()
        try:
            self.content = self._load(self._path)
        except InvalidInput as error:
            self.errors = error.mistakes


def check_injections(scenario: Scenario, settings: Settings) -> list[str]:
    """Return an error message for each unknown fault that `scenario` injects."""
    errors = []
    for injection in scenario.injections:
        try:
            get_fault(injection.fault, settings.faults)
        except MockError as error:
            errors.append(f"{injection.location}: {error}")
    return errors


def _load_options(config_path: Path) -> dict[str, Any]:
    return read_options(parse_file(config_path), config_path.parent)


class ConfigLoader:
    """Loads settings and scenarios, and caches each file until it changes.

    Args:
        paths: Scenario files and directories. The first file is the default scenario.
        config_path: The config file, if any.
        options: Keyword arguments of Settings, which take precedence over the config file.
    """

    def __init__(
        self,
        paths: Sequence[Path] = (),
        config_path: Path | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self._paths = paths
        self._config_path = config_path
        self._config_file = None if config_path is None else _CachedFile(config_path, _load_options)
        self._options = dict(options or {})
        first_file = next((path for path in paths if path.is_file()), None)
        if first_file is not None:
            self._options.setdefault("scenario", get_scenario_name(str(first_file)))
        self._scenario_files: dict[str, _CachedFile[Scenario]] = {}
        self._last_config: LoadedConfig | None = None

    def load(self) -> LoadedConfig:
        """Load all files. Raise InvalidInput if there is any error."""
        config, errors = self.refresh()
        if config is None or errors:
            raise InvalidInput(*errors)
        return config

    def refresh(self) -> tuple[LoadedConfig | None, list[str]]:
        """Reload the changed files, and return the result with the error messages.

        Whatever has an error keeps its last valid version, and everything else is reloaded. The result is None
        only if the settings name an unknown scenario or fault, and no earlier settings were valid.
        """
        file_options: dict[str, Any] = {}
        errors: list[str] = []
        if self._config_file is not None:
            self._config_file.refresh()
            file_options = self._config_file.content or {}
            errors += self._config_file.errors
        settings = Settings(**(file_options | self._options))
        errors += self._refresh_scenario_files([*self._paths, *settings.scenarios])
        # A name may be unknown only because its file is invalid, which is already reported.
        has_file_errors = bool(errors)
        errors += self._check_hidden_config_files()
        scenarios, duplicate_errors = self._collect_scenarios()
        errors += duplicate_errors
        if settings.scenario is None:
            settings = replace(settings, scenario=self._find_latest_recording())

        last_config = self._last_config
        name_errors = self._check_scenario_names(settings, scenarios)
        rate_errors = self._check_fault_rates(settings)
        if not has_file_errors:
            errors += [*name_errors.values(), *rate_errors]
            for scenario in scenarios.values():
                errors += check_injections(scenario, settings)
        if name_errors or rate_errors:
            if last_config is None:
                return None, errors
            if rate_errors or not all(name in last_config.scenarios for name in name_errors):
                settings = last_config.settings
            for name in self._check_scenario_names(settings, scenarios):
                scenarios[name] = last_config.scenarios[name]
        self._last_config = LoadedConfig(settings, scenarios)
        return self._last_config, errors

    def _refresh_scenario_files(self, paths: list[Path]) -> list[str]:
        """Reload the scenario files under `paths`, and return the errors. A missing path keeps its files."""
        previous_files, self._scenario_files = self._scenario_files, {}
        errors: list[str] = []
        for path in paths:
            try:
                file_names = list(iter_scenario_files(path))
            except InvalidInput as error:
                errors += error.mistakes
                for file_name, file in previous_files.items():
                    if Path(file_name).is_relative_to(path):
                        self._scenario_files[file_name] = file
                continue
            for file_name in file_names:
                if file_name in self._scenario_files or self._is_config_file(file_name):
                    continue
                file = previous_files.get(file_name) or _CachedFile(Path(file_name), load_scenario)
                file.refresh()
                errors += file.errors
                self._scenario_files[file_name] = file
        return errors

    def _collect_scenarios(self) -> tuple[dict[str, Scenario], list[str]]:
        """Return the loaded scenarios by normalized name, and an error for each duplicate name."""
        scenarios: dict[str, Scenario] = {}
        errors = []
        for file in self._scenario_files.values():
            scenario = file.content
            if scenario is None:
                continue
            name = normalize_text(scenario.name)
            first = scenarios.setdefault(name, scenario)
            if first is not scenario and os.path.realpath(first.source) != os.path.realpath(scenario.source):
                errors.append(
                    f"{scenario.source}:1: {first.source} is also named {quote_user_text(scenario.name)}"
                )
                last_scenario = self._last_config.scenarios.get(name) if self._last_config else None
                if last_scenario is not None and last_scenario.source == scenario.source:
                    scenarios[name] = scenario
        return scenarios, errors

    def _find_latest_recording(self) -> str | None:
        """Return the last scenario that `record` wrote into a directory among the paths, if there is one.

        Filler from `auto` would otherwise pass for a replay.
        """
        names_by_number = {}
        for file_name, file in self._scenario_files.items():
            match = _RECORDING_FILE_PATTERN.search(file_name)
            if match and file.content is not None and Path(file_name).parent in self._paths:
                names_by_number[int(match[1])] = file.content.name
        return names_by_number[max(names_by_number)] if names_by_number else None

    def _check_hidden_config_files(self) -> list[str]:
        """Return an error if the config file has a default name, and so does another file in its directory."""
        if self._config_path is None or self._config_path.name not in CONFIG_NAMES:
            return []
        sibling_paths = [self._config_path.with_name(name) for name in CONFIG_NAMES]
        return [
            f"{self._config_path}:1: this config file hides {path}; merge the two into one file"
            for path in sibling_paths
            if path.is_file() and path.resolve() != self._config_path.resolve()
        ]

    def _check_fault_rates(self, settings: Settings) -> list[str]:
        try:
            if settings.fault_rates:
                check_fault_rates(settings.fault_rates, settings.faults)
        except InvalidInput as error:
            return [self._add_option_location(str(error), ("fault_rates",))]
        return []

    def _is_config_file(self, file_name: str) -> bool:
        if self._config_path is None or not file_name.endswith(self._config_path.name):
            return False
        return Path(file_name).resolve() == self._config_path.resolve()

    def _check_scenario_names(self, settings: Settings, scenarios: dict[str, Scenario]) -> dict[str, str]:
        """Return an error message for each unknown scenario that `settings` refers to, by normalized name."""
        names_by_key_path: dict[tuple[str, ...], str | None] = {("scenario",): settings.scenario}
        for account_name, account in (settings.accounts or {}).items():
            names_by_key_path["accounts", account_name, "scenario"] = account.scenario
        registry = ScenarioRegistry(scenarios)
        errors: dict[str, str] = {}
        for key_path, name in names_by_key_path.items():
            if name is None:
                continue
            try:
                registry.get_scenario(name)
            except MockError as error:
                message = _NAME_IS_FILE_MESSAGE if name.lower().endswith(SUFFIXES) else str(error)
                errors.setdefault(normalize_text(name), self._add_option_location(message, key_path))
        return errors

    def _add_option_location(self, message: str, key_path: tuple[str, ...]) -> str:
        """Prefix `message` with the location of `key_path` in the config file, if that is the value's source."""
        if self._config_path is None or key_path[0] in self._options:
            return message
        if self._config_file is not None and self._config_file.errors:
            return message
        node = parse_file(self._config_path)
        for key in key_path:
            if isinstance(node.value, dict):
                node = node.value.get(key, node)
        return f"{node.location}: {message}"
