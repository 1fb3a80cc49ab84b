"""Decides which faults are injected into which requests."""

from collections.abc import Collection, Mapping
from typing import get_args

from msgspec import Struct

from shannon_mock.chaos.observation import ObservedRequest
from shannon_mock.core.delivery import Delivery
from shannon_mock.core.exceptions import InvalidInput, MockError
from shannon_mock.faults.catalogue import get_catalogue, get_fault
from shannon_mock.faults.model import Fault, FaultClass
from shannon_mock.faults.overlay import apply_fault
from shannon_mock.scenario.evaluation import evaluate_reply
from shannon_mock.scenario.steps import Reply


class PlannedRun(Struct, frozen=True):
    fault: Fault
    #: The number of the request that gets the fault, or None for the first one to which it applies.
    request_number: int | None
    #: True if every later request gets the fault too.
    is_persistent: bool

    @property
    def name(self) -> str:
        """A name that is unique in the plan, and valid as a file name and as a pytest id."""
        parts = [self.fault.name, self.request_number, "always" if self.is_persistent else None]
        return "-".join(str(part) for part in parts if part is not None)


def select_faults(
    custom_faults: Mapping[str, Fault], only: Collection[str], skip: Collection[str]
) -> list[Fault]:
    """Return the faults to run. `only` and `skip` hold names of faults or of classes.

    Raises `InvalidInput` for an unknown name.
    """
    for name in (*only, *skip):
        if name not in get_args(FaultClass):
            try:
                get_fault(name, custom_faults)
            except MockError as error:
                raise InvalidInput(str(error)) from None
    faults = []
    for fault in get_catalogue(custom_faults).values():
        is_in_class = fault.chaos.requests != "none" and (not only or fault.fault_class in only)
        if (is_in_class or fault.name in only) and fault.name not in skip and fault.fault_class not in skip:
            faults.append(fault)
    return faults


def list_persistence_modes(fault: Fault) -> list[bool]:
    """Return the values of `PlannedRun.is_persistent` with which `fault` is run."""
    return {"once": [False], "always": [True], "both": [False, True]}[fault.chaos.times]


def plan_runs(
    faults: list[Fault], baseline_requests: list[ObservedRequest], max_request_count: int
) -> list[PlannedRun]:
    """Return a run for each of `faults` at each request to which it applies, up to `max_request_count`."""
    runs = []
    for fault in faults:
        requests = [request for request in baseline_requests if _can_apply_fault(fault, request)]
        for is_persistent in list_persistence_modes(fault):
            is_slow = is_persistent or fault.chaos.requests != "each"
            numbers = _list_request_numbers(requests, one_for_each_mode=is_slow)
            for number in _sample_evenly(numbers, max_request_count):
                runs.append(PlannedRun(fault, number, is_persistent))
    return runs


def _can_apply_fault(fault: Fault, request: ObservedRequest) -> bool:
    entry = request.entry
    model = entry.request.model
    if model is None or entry.outcome not in ("complete", "abandoned"):
        return False
    reply = Reply(list(request.reply_blocks), location="", finish="stop")
    output = evaluate_reply(reply, request.conversation, model, 0, {})
    return apply_fault(fault, (output, Delivery()), request.conversation, model, 0, {}) is not None


def _list_request_numbers(requests: list[ObservedRequest], *, one_for_each_mode: bool) -> list[int]:
    if one_for_each_mode:
        # A client usually has one code path for each format and streaming mode.
        last_by_mode = {
            (request.conversation.api, request.conversation.stream): request for request in requests
        }
        requests = list(last_by_mode.values())
    return sorted({request.number for request in requests})


def _sample_evenly(numbers: list[int], max_count: int) -> list[int]:
    """Return up to `max_count` of `numbers`, including the first and, unless `max_count` is 1, the last."""
    if len(numbers) <= max_count or max_count == 1:
        return numbers[:max_count]
    stride = (len(numbers) - 1) / (max_count - 1)
    return [numbers[round(index * stride)] for index in range(max_count)]
