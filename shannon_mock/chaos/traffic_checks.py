"""The checks that need no baseline output: hangs, loops, retries, unanswered calls and crashes."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from shannon_mock.chaos.findings import Finding, format_count
from shannon_mock.chaos.observation import ObservedRequest, RunObservation
from shannon_mock.chaos.plan import PlannedRun
from shannon_mock.core.text import quote_user_text
from shannon_mock.parsing.scalars import parse_duration

#: A client that is stopped at this number of attempts counts as retrying without end. Some make up to 11.
MIN_ENDLESS_ATTEMPTS = 12
#: Timers fire early by a few milliseconds, and the clocks of the client and the server differ in resolution.
_TIMER_TOLERANCE_SECONDS = 0.03
_MIN_BACKOFF_SECONDS = 0.05
#: The last line of a traceback that shows a bug in the client, as opposed to an error that it raised on purpose.
_CRASH_PATTERN = re.compile(
    r"(?:[\w.]+\.)?(?:Key|Index|Type|Attribute|Name|UnboundLocal|JSONDecode|UnicodeDecode|Syntax|Reference)"
    r"Error\b|StopIteration|panic: "
)
_ERROR_LINE_PATTERN = re.compile(r"[\w.]*(?:Error|Exception|StopIteration)\b|panic: ")


class TrafficChecker:
    """Judges one `run`, in which `plan.fault` was applied to at least one request.

    `baseline` tells retries from requests that the client sends twice anyway. Without it, none is assumed.
    """

    def __init__(self, plan: PlannedRun, run: RunObservation, baseline: RunObservation | None) -> None:
        self._plan = plan
        self._run = run
        self.faulted_request = first = run.faulted_requests[0]
        self._baseline_request_count = len(baseline.requests) if baseline else first.number
        self._expected_copy_count = max(1, baseline.count_requests_like(first)) if baseline else 1
        #: The later requests with the same conversation as the faulted one.
        self.retries: list[ObservedRequest] = []
        if run.count_requests_like(first) > self._expected_copy_count:
            self.retries = [
                request for request in run.get_requests_after(first) if request.items == first.items
            ]

    @property
    def has_recovered(self) -> bool:
        """True if a retry was answered with the complete original reply."""
        return any(
            retry.entry.outcome == "complete" and retry.entry.response.fault_name is None
            for retry in self.retries
        )

    def iter_findings(self) -> Iterator[Finding]:
        fault_class = self._plan.fault.fault_class
        if fault_class == "transient":
            yield from self._check_retry_delays()
        elif fault_class == "permanent":
            yield from self._check_not_retried()
        elif fault_class == "model":
            yield from self._check_calls_answered()
        if self._run.interruption is not None:
            yield self._judge_interruption()
        elif self._run.failure is not None:
            yield from self._judge_failure()

    def _check_retry_delays(self) -> Iterator[Finding]:
        if self._expected_copy_count > 1:
            return  # A retry cannot be told from another copy of the request.
        for request, retry in pairwise([self.faulted_request, *self.retries]):
            response = request.entry.response
            if response.fault_name is None or (response.status or 0) < 400:
                continue
            delay = retry.start_time - request.end_time
            headers = {name: value.decode(errors="replace") for name, value in response.headers or ()}
            required_delay = parse_duration(headers.get(b"retry-after", ""))
            if b"retry-after-ms" in headers:
                required_delay = parse_duration(headers[b"retry-after-ms"] + "ms")
            if required_delay is not None and delay < required_delay - _TIMER_TOLERANCE_SECONDS:
                yield Finding("error", f"retried after {delay:.2f} s; Retry-After was {required_delay:g} s")
            elif b"retry-after" not in headers and delay < _MIN_BACKOFF_SECONDS:
                yield Finding("warning", f"retried with no backoff, after {delay:.3f} s")

    def _check_not_retried(self) -> Iterator[Finding]:
        request = self.faulted_request.entry.request
        # A request with another model or other options is a fallback, which may succeed.
        if any(retry.entry.request.body == request.body for retry in self.retries):
            status = self.faulted_request.entry.response.status
            # The official SDKs retry every 429.
            evidence = f"retried the same request after a permanent {status}"
            yield Finding("warning" if status == 429 else "error", evidence)

    def _check_calls_answered(self) -> Iterator[Finding]:
        request = self._run.find_follow_up(self.faulted_request)
        if request is None:
            return
        result_indexes = {item.call_index for item in request.items if item.role == "result"}
        for item in request.items:
            if item.role == "call" and item.call_index not in result_indexes:
                name = quote_user_text(item.name)
                yield Finding("error", f"request {request.number} has a call to {name} with no result")
        call_count = self.faulted_request.call_count
        result_count = len(request.conversation.get_latest_texts("result"))
        has_distinct_ids = not any(step.call_id for step in self._plan.fault.original_steps)
        if has_distinct_ids and 0 < result_count < call_count:
            yield Finding("warning", f"answered {result_count} of {call_count} tool calls")

    def _judge_interruption(self) -> Finding:
        run = self._run
        elapsed = f"{run.duration_seconds:.0f} s"
        is_model_fault = self._plan.fault.fault_class == "model"
        if run.interruption == "request_limit":
            behavior = "loops" if is_model_fault or not self.retries else "retries without end"
            return Finding("error", f"{behavior}: stopped after {len(run.requests)} requests")
        faulted_requests = run.faulted_requests
        attempt_count = max(
            *Counter(request.items for request in faulted_requests).values(),
            # Each attempt may have a different conversation.
            len(faulted_requests) // max(1, self._baseline_request_count - self.faulted_request.number + 1),
        )
        if attempt_count >= MIN_ENDLESS_ATTEMPTS and not is_model_fault:
            return Finding("error", f"retries without end: {attempt_count} attempts in {elapsed}")
        if self._plan.is_persistent and len(faulted_requests) > 1:
            progress = format_count(len(faulted_requests), "request")
            return Finding(
                "warning", f"still trying after {progress} in {elapsed}; raise the timeout to see it end"
            )
        return Finding("error", f"hangs: still running after {elapsed}")

    def _judge_failure(self) -> Iterator[Finding]:
        fault = self._plan.fault
        error_line = find_error_line(self._run.stderr)
        failure = f"{self._run.failure}: {quote_user_text(error_line)}" if error_line else self._run.failure
        if fault.fault_class == "valid":
            yield Finding("error", f"failed on a valid reply, with {failure}")
        elif fault.fault_class in ("transient", "incomplete") and self.has_recovered:
            if not self._plan.is_persistent:
                yield Finding("error", f"failed although its retry succeeded, with {failure}")
        elif fault.fault_class == "transient" and not self.retries:
            if not self._plan.is_persistent:  # The run with one fault reports it.
                yield Finding("warning", f"failed without a retry, with {failure}")
        elif fault.fault_class == "nonstandard" and not fault.breaks_reply:
            yield Finding("warning", f"failed with {failure}")
        elif _CRASH_PATTERN.match(error_line):
            yield Finding("warning", f"crashed with {failure}")


def find_error_line(stderr: str) -> str:
    """Return the line of `stderr` that most likely states the cause of a failure."""
    lines = [line for line in stderr.splitlines() if line.strip()]
    error_line = next((line for line in reversed(lines) if _ERROR_LINE_PATTERN.match(line)), None)
    return (error_line or (lines[-1] if lines else "")).strip()


def select_worst_finding(findings: list[Finding]) -> Finding | None:
    """Return the first error in `findings`, or else the first warning."""
    return min(findings, key=lambda finding: finding.severity != "error", default=None)
