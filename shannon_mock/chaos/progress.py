"""What `chaos` prints before and during the fault runs."""

import time
from collections.abc import Collection, Iterator
from typing import Self, TextIO

from shannon_mock.chaos.findings import format_count
from shannon_mock.chaos.output_comparison import OutputComparator
from shannon_mock.chaos.plan import PlannedRun
from shannon_mock.chaos.reports import format_totals
from shannon_mock.chaos.session import ChaosSession, RunResult
from shannon_mock.core.text import quote_user_text

#: In a log file, progress is printed at most this often.
_LOG_INTERVAL_SECONDS = 10
_CLEAR_LINE = "\r\x1b[K"
_MAX_LISTED_TOOLS = 5


def describe_plan(
    session: ChaosSession, plans: list[PlannedRun], called_tool_names: Collection[str] | None
) -> Iterator[str]:
    """Yield the size of the plan, and what it cannot test. `called_tool_names` is None for a user's scenario."""
    requests = session.baselines[0].requests
    fault_count = len({plan.fault.name for plan in plans})
    yield (
        f"The command makes {format_count(len(requests), 'request')}. It will now run "
        f"{format_count(len(plans), 'time')}, for {format_count(fault_count, 'fault')}, with a timeout of "
        f"{session.timeout:g} s. Its tools really execute; Ctrl-C stops it."
    )
    comparator = OutputComparator(session.baselines)
    if not comparator.can_detect_wrong_result:
        yield "Its stdout shows nothing of the replies, so a wrong final answer cannot be detected."
    elif not comparator.is_stable:
        yield "Its stdout varies between runs, so only the reply text in it is compared."
    if called_tool_names is None:
        return
    offered_names = list(
        dict.fromkeys(tool.name for request in requests for tool in request.conversation.tools)
    )
    for name in called_tool_names:
        if not any(request.conversation.find_tool(name) for request in requests):
            yield f"It offers no tool named {quote_user_text(name)}."
    if offered_names and not any(request.call_count for request in requests):
        names = ", ".join(map(quote_user_text, offered_names[:_MAX_LISTED_TOOLS]))
        yield f"Tool handling is not tested. Add --tool NAME for a tool that is safe to run; it offers {names}."


class ProgressPrinter:
    """Rewrites one line on a terminal, and otherwise prints a line at intervals."""

    def __init__(self, run_count: int, stream: TextIO) -> None:
        self._run_count = run_count
        self._stream = stream
        self._finished_count = 0
        self._severities: list[str] = []
        self._last_print_time = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        if self._stream.isatty():
            print(_CLEAR_LINE, end="", file=self._stream, flush=True)

    def record_result(self, result: RunResult) -> None:
        self._finished_count += 1
        if result.finding is not None:
            self._severities.append(result.finding.severity)
        line = f"{self._finished_count} of {format_totals(self._run_count, self._severities)}"
        if self._stream.isatty():
            print(f"{_CLEAR_LINE}{line} Last: {result.plan.name}", end="", file=self._stream, flush=True)
        elif time.monotonic() - self._last_print_time >= _LOG_INTERVAL_SECONDS:
            self._last_print_time = time.monotonic()
            print(line, file=self._stream, flush=True)
