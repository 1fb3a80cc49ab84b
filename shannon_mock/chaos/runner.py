"""Runs the command: for the baseline, and once for each planned fault."""

import asyncio
import re
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from shannon_mock.chaos.observation import (
    Interruption,
    RunObservation,
    mask_volatile_values,
    observe_requests,
)
from shannon_mock.chaos.plan import PlannedRun
from shannon_mock.chaos.traffic_checks import find_error_line
from shannon_mock.config.loader import LoadedConfig
from shannon_mock.config.settings import get_valid_key
from shannon_mock.core.secrets import redact_key_in_text
from shannon_mock.engine.state import ServerState
from shannon_mock.journal.entry import JournalEntry
from shannon_mock.journal.request_log import format_entry
from shannon_mock.server.command import run_command

#: A run is stopped as a loop after this many requests, or this many for each request of the baseline if more.
MIN_REQUEST_LIMIT = 100
REQUEST_LIMIT_FACTOR = 30
_MAX_LOGGED_REQUESTS = 10


class BaselineError(Exception):
    """The command fails or makes no request without any fault, so there is nothing to compare with."""


class CommandRunner(Struct):
    """Runs `command` against a new server each time, so that no run sees the state of another."""

    config: LoadedConfig
    command: Sequence[str]
    error_pattern: re.Pattern[str] | None
    intercept: bool

    async def run_baseline(self, timeout: float) -> RunObservation:
        """Run the command with no fault. Raise `BaselineError` if the run is no usable baseline."""
        state = self._create_state()
        run = await self._run_command(state, timeout, stop_event=None)
        entries = state.journal.get_entries()
        mock_errors = [entry.response.error for entry in entries if entry.outcome == "mock_error"]
        if run.interruption is not None:
            problem = f"it was still running after {timeout:g} s"
        elif mock_errors and mock_errors[0] is not None:
            problem = f"it received a mock_error: {mock_errors[0].message}"
        elif run.failure is not None:
            problem = f"it failed with {run.failure}"
        elif not run.requests:
            problem = "it made no request that the mock answered with a reply"
        else:
            return run
        details = [*map(format_entry, entries[-_MAX_LOGGED_REQUESTS:]), find_error_line(run.stderr)]
        lines = [f"The command must succeed with no fault, but {problem}", *filter(None, details)]
        raise BaselineError("\n  ".join(lines))

    async def run_with_fault(
        self, plan: PlannedRun, timeout: float, baseline: RunObservation
    ) -> RunObservation:
        state = self._create_state()
        state.fault_injector.schedule(
            None, plan.fault, plan.request_number, None if plan.is_persistent else 1
        )
        remaining_requests = max(MIN_REQUEST_LIMIT, REQUEST_LIMIT_FACTOR * len(baseline.requests))
        stop_event = asyncio.Event()

        def count_request(entry: JournalEntry) -> None:
            nonlocal remaining_requests
            remaining_requests -= 1
            if remaining_requests == 0:
                stop_event.set()

        state.listeners.append(count_request)
        return await self._run_command(state, timeout, stop_event)

    def _create_state(self) -> ServerState:
        # No run may sleep less than it would in production, get a second fault, or reach an upstream.
        settings = replace(
            self.config.settings, fast_retries=False, fault_rates={}, upstream=None, record=None
        )
        return ServerState(replace(self.config, settings=settings))

    async def _run_command(
        self, state: ServerState, timeout: float, stop_event: asyncio.Event | None
    ) -> RunObservation:
        result = await run_command(
            state, self.command, timeout=timeout, stop_event=stop_event, intercept=self.intercept
        )
        api_key = get_valid_key(state.settings).encode()
        stdout, stderr = (
            redact_key_in_text(data.decode(errors="replace"), api_key)
            for data in (result.stdout, result.stderr)
        )
        interruption: Interruption | None = None
        if stop_event is not None and stop_event.is_set():
            interruption = "request_limit"
        elif result.is_timed_out:
            interruption = "timeout"
        failure = None
        if result.exit_code != 0:
            failure = f"exit code {result.exit_code}"
        elif self.error_pattern and (self.error_pattern.search(stdout) or self.error_pattern.search(stderr)):
            failure = "output that matches --error-pattern"
        return RunObservation(
            requests=observe_requests(state.journal.get_entries()),
            duration_seconds=result.duration_seconds,
            interruption=interruption,
            failure=failure,
            stdout=mask_volatile_values(stdout),
            stderr=stderr,
        )
