"""The config file's keys, and what the loader keeps when files change."""

import pytest

from shannon_mock import InvalidInput, MockServer
from shannon_mock.config.loader import ConfigLoader
from support.cli import run_cli


@pytest.fixture
def config_path(tmp_path):
    (tmp_path / "scenarios").mkdir()
    for name in ("main", "other"):
        (tmp_path / "scenarios" / f"{name}.yaml").write_text("about: Old\nreply: Hi")
    path = tmp_path / "shannon-mock.yaml"
    path.write_text("scenarios: scenarios\nscenario: main")
    return path


@pytest.mark.parametrize("is_path_argument", [False, True])
def test_deleting_the_default_scenario_does_not_stop_reloads(config_path, is_path_argument):
    main_path, other_path = sorted((config_path.parent / "scenarios").iterdir())
    loader = ConfigLoader([main_path, other_path]) if is_path_argument else ConfigLoader([], config_path)
    loader.load()
    main_path.unlink()
    for about in ("New", "Newer"):
        other_path.write_text(f"about: {about}\nreply: Hi")
        config, [error] = loader.refresh()
        assert (config.scenarios["main"].about, config.scenarios["other"].about) == ("Old", about)
        assert "main" in error
    main_path.write_text("about: Restored\nreply: Hi")
    config, errors = loader.refresh()
    assert (config.scenarios["main"].about, errors) == ("Restored", [])


@pytest.mark.parametrize("line", ["scenario: typo", "fault_rates: {typo: 0.1}"])
def test_unknown_name_keeps_the_last_settings_and_reloads_scenarios(config_path, line):
    loader = ConfigLoader([], config_path)
    expected_settings = loader.load().settings
    config_path.write_text(f"scenarios: scenarios\n{line}")
    (config_path.parent / "scenarios" / "other.yaml").write_text("about: New\nreply: Hi")
    config, [error] = loader.refresh()
    assert (config.settings, config.scenarios["other"].about) == (expected_settings, "New")
    assert error.startswith(f"{config_path}:2: unknown")


def test_duplicate_name_keeps_the_scenario_that_was_playing(config_path):
    loader = ConfigLoader([], config_path)
    loader.load()
    (config_path.parent / "scenarios" / "main.json").write_text('{"about": "Duplicate", "reply": "Hi"}')
    config, [error] = loader.refresh()
    assert config.scenarios["main"].about == "Old" and "is also named 'main'" in error


def test_two_config_files_are_an_error(config_path):
    config_path.with_suffix(".yml").write_text("seed: 1")
    result = run_cli("check", cwd=config_path.parent)
    assert result.returncode == 1 and "hides shannon-mock.yml" in result.stdout + result.stderr
    with pytest.raises(InvalidInput, match="hides"):
        MockServer(config=config_path)


def test_values_are_normalized_and_paths_are_relative_to_the_file(config_path):
    config_path.write_text("intercept: Provider.Test\nallow_origins: https://App.test:443/\nrecord: out.yaml")
    settings = ConfigLoader([], config_path).load().settings
    assert (settings.intercept, settings.allow_origins) == (["provider.test"], ["https://app.test"])
    assert settings.record == config_path.parent / "out.yaml"


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"intercept": "https://provider.test"}, "no scheme"),
        ({"allow_origins": "app.test"}, "expected an origin"),
        ({"upstream": "provider.test"}, "starts with http"),
        ({"upstream": "http://user:secret@provider.test"}, "cannot contain credentials"),
        ({"fault_rates": {"rate-limit": 0.6, "overloaded": 0.6}}, "add up to 1.2"),
    ],
)
def test_invalid_value_is_reported(options, expected_message):
    with pytest.raises(InvalidInput, match=expected_message):
        MockServer(**options)
