"""Judges a run of a command against its baseline runs."""

import re
from collections.abc import Iterator

from shannon_mock.chaos.findings import Finding
from shannon_mock.chaos.observation import ObservedRequest, RunObservation
from shannon_mock.chaos.output_comparison import OutputComparator
from shannon_mock.chaos.plan import PlannedRun
from shannon_mock.chaos.request_comparison import RequestComparator
from shannon_mock.chaos.traffic_checks import TrafficChecker, select_worst_finding
from shannon_mock.core.text import quote_user_text

#: Matches a tool result in which the client tells the model that the call was not run.
_ERROR_RESULT_PATTERN = re.compile(
    r"error|invalid|fail|exception|incomplete|truncat|malformed|missing|required|unknown|must|cannot|could not"
    r"|not valid|not a |expected",
    re.IGNORECASE,
)
#: Matches output in which the client tells its user why a reply ended early.
_EARLY_FINISH_PATTERN = re.compile(r"truncat|cut|length|limit|tokens|filter|refus|incomplete", re.IGNORECASE)


class RunJudge:
    """Judges runs against `baselines`. `error_pattern` matches the command's own failure message."""

    def __init__(self, baselines: list[RunObservation], error_pattern: re.Pattern[str] | None) -> None:
        self._baselines = baselines
        self._baseline = baselines[0]
        self._error_pattern = error_pattern
        self._requests = RequestComparator(baselines)
        self.outputs = OutputComparator(baselines)

    def judge_run(self, plan: PlannedRun, run: RunObservation) -> Finding | None:
        """Return the most severe finding in `run`, or None if the client behaved correctly."""
        if not run.faulted_requests:
            return None
        traffic = TrafficChecker(plan, run, self._baseline)
        findings: list[Finding] = []
        if run.interruption is None and plan.fault.fault_class == "model":
            findings += self._check_model_fault(plan, run, traffic.faulted_request)
        elif run.interruption is None:
            findings += self._check_later_requests(plan, run, traffic)
            if run.failure is None:
                findings += self._check_silent_run(plan, run, traffic)
        return select_worst_finding([*findings, *traffic.iter_findings()])

    def _check_later_requests(
        self, plan: PlannedRun, run: RunObservation, traffic: TrafficChecker
    ) -> Iterator[Finding]:
        fault = plan.fault
        faulted_request = traffic.faulted_request
        request = self._requests.find_unexpected_request(run.get_requests_after(faulted_request))
        if request is None or fault.fault_class == "permanent":
            return
        evidence = self._requests.describe_request(request)
        if fault.fault_class == "valid" or traffic.has_recovered:
            yield Finding("error", evidence)
            return
        if run.failure is not None and request.entry.outcome != "mock_error":
            return  # The client has reported the failure, and has gone on with other work.
        if faulted_request.call_count and request.conversation.get_latest_texts("result"):
            if not self._has_error_result(request):
                prefix = "ran a tool call from a broken reply: " if fault.breaks_reply else ""
                yield Finding("error", prefix + evidence)
        elif faulted_request.reply_blocks and fault.breaks_reply:
            yield Finding("warning", evidence)  # It may be a deliberate request to continue.
        else:
            yield Finding("error", evidence)

    def _check_silent_run(
        self, plan: PlannedRun, run: RunObservation, traffic: TrafficChecker
    ) -> Iterator[Finding]:
        """Check a `run` in which the client reported no failure."""
        fault = plan.fault
        difference = self.outputs.find_difference(run.stdout, fault)
        if difference is not None:
            yield Finding("error", f"exit code 0, but the output differs: {difference}")
        request_counts = [len(baseline.requests) for baseline in self._baselines]
        request_count = len(run.requests)
        is_count_wrong = request_count > max(request_counts) and fault.fault_class == "valid"
        if is_count_wrong or request_count < min(request_counts):
            yield Finding(
                "error", f"exit code 0, but the request count is {request_count}, not {request_counts[0]}"
            )
        if fault.breaks_reply and not traffic.retries and not self.outputs.can_detect_wrong_result:
            yield Finding("warning", "exit code 0, although the reply was lost and not requested again")
        for request in run.requests[: run.requests.index(traffic.faulted_request)]:
            expected_count = self._baseline.count_requests_like(request)
            if request.call_count and 0 < expected_count < run.count_requests_like(request):
                yield Finding("warning", f"started again at request {request.number}, so its tools ran twice")

    def _check_model_fault(
        self, plan: PlannedRun, run: RunObservation, faulted_request: ObservedRequest
    ) -> Iterator[Finding]:
        follow_up = run.find_follow_up(faulted_request)
        fault = plan.fault
        breaks_arguments = any(
            step.arguments_edit not in (None, "extra-property") for step in fault.original_steps
        )
        if breaks_arguments and follow_up is not None and not self._has_error_result(follow_up):
            results = follow_up.conversation.get_latest_texts("result")
            # A client that repairs the arguments gets the result of the baseline.
            expected_results = {
                item.text
                for request in self._baseline.requests
                for item in request.conversation.items
                if item.role == "result"
            }
            for result in [result for result in results if result not in expected_results][:1]:
                yield Finding("warning", f"ran the tool with invalid arguments: {quote_user_text(result)}")
        finish = fault.reply.finish
        is_accepted = run.failure is None and not run.get_requests_after(faulted_request)
        if finish in ("length", "content_filter") and is_accepted and not self._has_early_finish_notice(run):
            yield Finding("warning", f"exit code 0, and no notice that the finish reason was {finish}")

    def _has_early_finish_notice(self, run: RunObservation) -> bool:
        if run.stderr != self._baseline.stderr:
            return True
        expected_words = set(_EARLY_FINISH_PATTERN.findall(self._baseline.stdout))
        return not expected_words.issuperset(_EARLY_FINISH_PATTERN.findall(run.stdout))

    def _has_error_result(self, request: ObservedRequest) -> bool:
        """Return whether the newest tool results of `request` report an error to the model."""
        patterns = [_ERROR_RESULT_PATTERN, *filter(None, [self._error_pattern])]
        return any(
            item.is_error or any(pattern.search(item.text) for pattern in patterns)
            for item in request.conversation.turns[-1]
            if item.role == "result"
        )
