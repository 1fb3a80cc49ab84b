"""Selects the fault for a request: from its header, from an injection, or at random by rate."""

from collections.abc import Mapping
from random import Random
from typing import Protocol

from msgspec import Struct

from shannon_mock.core.conversation import Conversation
from shannon_mock.core.exceptions import InvalidInput
from shannon_mock.faults.model import Fault
from shannon_mock.scenario.model import Scenario
lazy from shannon_mock.faults.catalogue import get_fault

FAULT_HEADER = b"x-mock-fault"
MAX_SCHEDULED_FAULTS = 10_000


class FaultSettings(Protocol):
    """The part of the server's settings that selects faults."""

    @property
    def faults(self) -> Mapping[str, Fault]: ...
    @property
    def fault_rates(self) -> Mapping[str, float]: ...
    @property
    def seed(self) -> int: ...


class _ScheduledFault(Struct, eq=False):
    fault: Fault
    #: The number of the first request that gets the fault. None is the next request.
    request_number: int | None
    #: The number of consecutive requests that get the fault, or None for all.
    times: int | None


class FaultInjector:
    """The faults that the Python API and the control API have scheduled on one server."""

    def __init__(self) -> None:
        #: Keyed by account name. The faults under None apply to every account.
        self._scheduled: dict[str | None, list[_ScheduledFault]] = {}
        self._scheduled_count = 0
        #: True if any fault is scheduled.
        self.is_active = False

    def schedule(
        self, account_name: str | None, fault: Fault, request: int | None = None, times: int | None = 1
    ) -> None:
        """Inject `fault` into `times` requests (None for all) from number `request` (None for the next)."""
        if self._scheduled_count >= MAX_SCHEDULED_FAULTS:
            raise InvalidInput(f"the server holds up to {MAX_SCHEDULED_FAULTS:,} injected faults; reset it")
        self._scheduled.setdefault(account_name, []).append(_ScheduledFault(fault, request, times))
        self._update_count(1)

    def reset(self, account_name: str | None = None) -> None:
        """Remove the scheduled faults of one account, or all of them if `account_name` is None."""
        for key in list(self._scheduled) if account_name is None else [account_name]:
            self._update_count(-len(self._scheduled.pop(key, ())))

    def list_scheduled(self) -> list[tuple[str | None, str, int | None, int | None]]:
        """Return the account name, fault name, request number and `times` of each scheduled fault."""
        return [
            (account_name, scheduled.fault.name, scheduled.request_number, scheduled.times)
            for account_name, scheduled_faults in self._scheduled.items()
            for scheduled in scheduled_faults
        ]

    def select_fault(
        self,
        account_name: str,
        request_number: int,
        conversation: Conversation,
        headers: Mapping[bytes, bytes],
        scenario: Scenario,
        settings: FaultSettings,
    ) -> Fault | None:
        """Return the fault for the account's admitted request `request_number`, which counts from 1.

        The order of precedence is the header, a scheduled fault, the scenario's `inject`, and the rates.
        Raises `MockError` if the header or the scenario names an unknown fault.
        """
        header_value = headers.get(FAULT_HEADER)
        if header_value:
            return get_fault(header_value.decode(errors="replace"), settings.faults)
        for key in (account_name, None):
            fault = self._take_scheduled_fault(key, request_number)
            if fault is not None:
                return fault
        for injection in scenario.injections:
            if _is_in_range(request_number, injection.request, injection.times):
                return get_fault(injection.fault, settings.faults)
        if not settings.fault_rates:
            return None
        # Seeded for each request, so that the traffic of other accounts cannot change the result.
        sample = Random(f"{settings.seed} {account_name} {request_number}").random()
        for name, rate in settings.fault_rates.items():
            sample -= rate
            if sample < 0:
                fault = get_fault(name, settings.faults)
                return fault if fault.condition.matches_request(conversation) else None
        return None

    def _take_scheduled_fault(self, account_name: str | None, request_number: int) -> Fault | None:
        scheduled_faults = self._scheduled.get(account_name, [])
        for scheduled in scheduled_faults:
            first_number = scheduled.request_number
            if first_number is not None and _is_in_range(request_number, first_number, scheduled.times):
                return scheduled.fault
        # A fault for "the next request" yields to one for a numbered request, and applies after it.
        for scheduled in scheduled_faults:
            if scheduled.request_number is not None:
                continue
            if scheduled.times is not None:
                scheduled.times -= 1
            if scheduled.times == 0:
                scheduled_faults.remove(scheduled)
                self._update_count(-1)
            return scheduled.fault
        return None

    def _update_count(self, change: int) -> None:
        self._scheduled_count += change
        self.is_active = self._scheduled_count > 0


def _is_in_range(request_number: int, first_number: int, times: int | None) -> bool:
    return request_number >= first_number and (times is None or request_number < first_number + times)
