"""Injects a fault while a test runs in this process, and interrupts the test if it hangs or loops."""

import asyncio
import signal
import sys
import threading
import time
from typing import Self

from msgspec.structs import replace

from shannon_mock.chaos.observation import Interruption, RunObservation, observe_requests
from shannon_mock.chaos.plan import PlannedRun
from shannon_mock.chaos.runner import MIN_REQUEST_LIMIT
from shannon_mock.engine.state import ServerState
from shannon_mock.faults.overlay import describe_skipped_fault
from shannon_mock.journal.entry import JournalEntry
from shannon_mock.testing.mock_server import MockServer

#: How long a client gets to return after its connections were ended, before a signal interrupts it.
_SIGNAL_DELAY_SECONDS = 2


class RunInterrupted(BaseException):
    """Raised in the test's thread. It is no `Exception`, which a client's retry loop would catch."""


class InProcessRun:
    """A context manager that applies `plan` to `server`. Afterwards, `observation` describes the requests."""

    observation: RunObservation

    def __init__(self, server: MockServer, plan: PlannedRun, timeout: float) -> None:
        self._server = server
        self._plan = plan
        self._timeout = timeout
        self._start_time = time.monotonic()
        self._remaining_requests = MIN_REQUEST_LIMIT
        self._is_observed = False
        self._is_running = True
        self._can_signal = sys.platform != "win32" and threading.current_thread() is threading.main_thread()

    def __enter__(self) -> Self:
        if self._can_signal:
            # pytest-timeout uses SIGALRM.
            self._previous_handler = signal.signal(signal.SIGUSR2, self._raise_interruption)
        self._server._call_with_state(self._start_injection)
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._is_running = False
        self._server._call_with_state(self._stop_injection)
        if self._can_signal:
            signal.signal(signal.SIGUSR2, self._previous_handler)

    def _start_injection(self, state: ServerState) -> None:
        self._state = state
        self._fast_retries = state.settings.fast_retries
        state.settings = replace(state.settings, fast_retries=False)
        state.listeners.append(self._handle_entry)
        self._schedule_fault()
        self._timer = asyncio.get_running_loop().call_later(self._timeout, self._interrupt_test, "timeout")

    def _stop_injection(self, state: ServerState) -> None:
        self._timer.cancel()
        state.listeners.remove(self._handle_entry)
        state.fault_injector.reset()
        state.settings = replace(state.settings, fast_retries=self._fast_retries)
        self._record_observation(interruption=None)

    def _schedule_fault(self) -> None:
        plan = self._plan
        # A valid form may be used for every reply, so one case covers all requests.
        is_always = plan.is_persistent or (plan.fault.fault_class == "valid" and plan.request_number is None)
        self._waits_for_request = plan.request_number is None and not is_always
        self._state.fault_injector.schedule(None, plan.fault, plan.request_number, None if is_always else 1)

    def _handle_entry(self, entry: JournalEntry) -> None:
        if self._waits_for_request and describe_skipped_fault(self._plan.fault) in entry.response.notes:
            self._schedule_fault()
        if self._plan.is_persistent and entry.response.fault_name is not None:
            self._remaining_requests -= 1
            if self._remaining_requests == 0:
                self._timer.cancel()
                self._timer = asyncio.get_running_loop().call_later(0, self._interrupt_test, "request_limit")

    def _interrupt_test(self, interruption: Interruption) -> None:
        """End the open requests and the fault, which lets most clients return, even in other threads."""
        self._record_observation(interruption)
        self._state.fault_injector.reset()
        self._state.reset()
        main_thread_id = threading.main_thread().ident
        if self._can_signal and main_thread_id is not None:
            self._timer = asyncio.get_running_loop().call_later(
                _SIGNAL_DELAY_SECONDS, signal.pthread_kill, main_thread_id, signal.SIGUSR2
            )

    def _raise_interruption(self, *_: object) -> None:
        if self._is_running:
            raise RunInterrupted(f"the test was still running after {self._timeout:g} s")

    def _record_observation(self, interruption: Interruption | None) -> None:
        if not self._is_observed:
            self._is_observed = True
            self.observation = RunObservation(
                requests=observe_requests(self._state.journal.get_entries()),
                duration_seconds=time.monotonic() - self._start_time,
                interruption=interruption,
            )
