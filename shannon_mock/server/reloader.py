"""Hot reload. It polls, which also works on directories mounted into containers and virtual machines."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from shannon_mock.config.loader import ConfigLoader, LoadedConfig
from shannon_mock.core.text import normalize_text
from shannon_mock.engine.state import ServerState
from shannon_mock.scenario.files import get_scenario_name

_MIN_INTERVAL_SECONDS = 0.25
_MAX_INTERVAL_SECONDS = 2
# With many files the interval grows, so that polling takes about this fraction of the time.
_POLL_TIME_FRACTION = 0.03
_MAX_LISTED_NAMES = 5
_RESTART_REQUIRED_SETTINGS = (
    "host",
    "port",
    "tls",
    "quiet",
    "control_token",
    "intercept",
    "record",
    "upstream",
)


async def reload_on_change(
    state: ServerState, loader: ConfigLoader, log_message: Callable[[str], None]
) -> None:
    """Poll `loader` until cancelled, and apply each valid change to `state`.

    An error is logged once, however many polls it persists for, and never ends the polling.
    """
    previous_errors: list[str] = []
    interval = _MIN_INTERVAL_SECONDS
    while True:
        await asyncio.sleep(interval)
        start_time = time.monotonic()
        try:
            config, errors = await asyncio.to_thread(loader.refresh)
            change_messages = [] if config is None else _apply_config(state, config)
        except Exception as error:
            errors = [f"Reload failed with {type(error).__name__}: {error}"]
            change_messages = []
        interval = _compute_interval(time.monotonic() - start_time)

        error_messages = [message for message in errors if message not in previous_errors]
        if error_messages:
            error_messages.append("Still serving the last valid version.")
        previous_errors = state.load_errors = errors
        with suppress(OSError):  # The log may be a closed pipe.
            for message in error_messages + change_messages:
                log_message(message)


def _compute_interval(poll_seconds: float) -> float:
    return min(_MAX_INTERVAL_SECONDS, max(_MIN_INTERVAL_SECONDS, poll_seconds / _POLL_TIME_FRACTION))


def _apply_config(state: ServerState, config: LoadedConfig) -> list[str]:
    """Apply `config` to `state`, and return log messages that describe the changes."""
    old_settings = state.settings
    old_scenarios = state.scenarios.file_scenarios
    changed_names = [
        name
        for name in {**old_scenarios, **config.scenarios}
        if old_scenarios.get(name) is not config.scenarios.get(name)
    ]
    if old_settings.record:  # The server itself rewrites that file.
        record_name = normalize_text(get_scenario_name(str(old_settings.record)))
        changed_names = [name for name in changed_names if name != record_name]
    if config.settings != old_settings:
        changed_names.insert(0, "the config")
    state.configure(config)

    messages = [f"Reloaded {_format_names(changed_names)}"] if changed_names else []
    for name in _RESTART_REQUIRED_SETTINGS:
        if getattr(old_settings, name) != getattr(config.settings, name):
            messages.append(f"The new {name} takes effect after a restart.")
    return messages


def _format_names(names: list[str]) -> str:
    text = ", ".join(names[:_MAX_LISTED_NAMES])
    omitted_count = len(names) - _MAX_LISTED_NAMES
    return f"{text} and {omitted_count} more" if omitted_count > 0 else text
