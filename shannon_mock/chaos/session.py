"""One invocation of `chaos`: the baseline runs, the plan, the fault runs and their verdicts."""

import asyncio
from collections.abc import Callable

from msgspec import Struct

from shannon_mock.chaos.findings import Finding
from shannon_mock.chaos.observation import RunObservation
from shannon_mock.chaos.plan import PlannedRun
from shannon_mock.chaos.runner import CommandRunner
from shannon_mock.chaos.verdict import RunJudge

#: The timeout of a baseline run, unless the user sets one.
BASELINE_TIMEOUT_SECONDS = 300
#: Unless the user sets a timeout, a fault run may take this much longer than twice the baseline.
EXTRA_TIMEOUT_SECONDS = 12


class RunResult(Struct):
    plan: PlannedRun
    duration_seconds: float
    #: False if the fault applied to no request, which happens if the order of the requests varies.
    is_applied: bool
    finding: Finding | None
    #: Kept only with a finding, since it holds every request body.
    run: RunObservation | None
    #: The shell command that reproduces `finding`.
    reproduction_command: str | None = None


class ChaosSession:
    def __init__(self, runner: CommandRunner, timeout: float | None) -> None:
        self._runner = runner
        self._requested_timeout = timeout
        self.baselines: list[RunObservation] = []
        self._results: dict[int, RunResult] = {}

    @property
    def timeout(self) -> float:
        """The time limit of a fault run, in seconds."""
        baseline_seconds = min(baseline.duration_seconds for baseline in self.baselines)
        return self._requested_timeout or round(EXTRA_TIMEOUT_SECONDS + 2 * baseline_seconds)

    @property
    def results(self) -> list[RunResult]:
        """The finished fault runs, in the order of the plan."""
        return [self._results[index] for index in sorted(self._results)]

    @property
    def has_error(self) -> bool:
        return any(result.finding and result.finding.severity == "error" for result in self._results.values())

    async def add_baseline(self) -> None:
        """Run the command with no fault, and judge the findings again with what that shows about its variation."""
        self.baselines.append(
            await self._runner.run_baseline(self._requested_timeout or BASELINE_TIMEOUT_SECONDS)
        )
        judge = self._create_judge()
        for result in self._results.values():
            if result.run is not None:
                result.finding = judge.judge_run(result.plan, result.run)

    async def run_plan(
        self, plans: list[PlannedRun], job_count: int, on_result: Callable[[RunResult], None]
    ) -> None:
        """Execute `plans`, `job_count` at a time, and call `on_result` after each."""
        judge = self._create_judge()
        timeout = self.timeout
        pending_plans = enumerate(plans)

        async def run_pending_plans() -> None:
            for index, plan in pending_plans:
                run = await self._runner.run_with_fault(plan, timeout, self.baselines[0])
                finding = judge.judge_run(plan, run)
                result = self._results[index] = RunResult(
                    plan=plan,
                    duration_seconds=run.duration_seconds,
                    is_applied=bool(run.faulted_requests),
                    finding=finding,
                    run=run if finding else None,
                )
                on_result(result)

        await asyncio.gather(*(run_pending_plans() for _ in range(job_count)))
        if self.has_error:
            # Output that changes slowly, such as the date, was the same in the first two baseline runs.
            await self.add_baseline()

    def _create_judge(self) -> RunJudge:
        return RunJudge(self.baselines, self._runner.error_pattern)
