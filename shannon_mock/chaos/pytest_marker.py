"""`@pytest.mark.shannon_chaos`: one case of a test for each fault, with the test as the oracle."""

from collections.abc import Callable, Generator, Mapping, Sequence

import pytest

from shannon_mock.chaos.findings import Finding
from shannon_mock.chaos.in_process import InProcessRun, RunInterrupted
from shannon_mock.chaos.observation import RunObservation
from shannon_mock.chaos.plan import PlannedRun, list_persistence_modes, select_faults
from shannon_mock.chaos.reports import format_table, format_totals
from shannon_mock.chaos.session import EXTRA_TIMEOUT_SECONDS
from shannon_mock.chaos.traffic_checks import TrafficChecker, select_worst_finding
from shannon_mock.core.exceptions import InvalidInput
from shannon_mock.core.text import escape_control_characters, quote_user_text
from shannon_mock.faults.model import Fault
from shannon_mock.testing.mock_server import MockServer

_MARKER_NAME = "shannon_chaos"
_PARAMETER_NAME = "shannon_chaos_run"
_PLUGIN_NAME = "shannon-mock-chaos"
_MARKER_KEYS = ("only", "skip", "requests", "timeout")
#: In an item's stash after its call phase: the severity ("passed" if none), the fault's case name, the evidence.
_RESULT_KEY: pytest.StashKey[list[str]] = pytest.StashKey()


def parametrize_faults(
    metafunc: pytest.Metafunc,
    custom_faults: Mapping[str, Fault],
    get_server: Callable[[pytest.Item], MockServer],
) -> None:
    """Give the marked test a case with no fault, and a case for each fault that its marker selects."""
    marker = metafunc.definition.get_closest_marker(_MARKER_NAME)
    assert marker is not None
    try:
        plans = _plan_cases(marker, custom_faults)
    except InvalidInput as error:
        pytest.fail(f"{metafunc.definition.nodeid}: {_MARKER_NAME}: {error}", pytrace=False)
    plugins = metafunc.config.pluginmanager
    if not plugins.has_plugin(_PLUGIN_NAME):
        plugins.register(_ChaosPlugin(get_server), _PLUGIN_NAME)
    metafunc.fixturenames.append(_PARAMETER_NAME)
    metafunc.parametrize(_PARAMETER_NAME, [None, *plans], ids=["no-fault", *(plan.name for plan in plans)])


def write_summary(terminal_reporter: pytest.TerminalReporter) -> None:
    """Write the findings, ordered by fault. They travel on the reports, so they also arrive from xdist."""
    rows = [
        [*result[:2], report.nodeid, result[2]]
        for reports in terminal_reporter.stats.values()
        for report in reports
        if (result := getattr(report, "shannon_chaos_result", None))
    ]
    if not rows:
        return
    terminal_reporter.section("shannon-mock chaos")
    for line in format_table(sorted(row for row in rows if row[0] != "passed")):
        terminal_reporter.line(escape_control_characters(line))
    terminal_reporter.line(format_totals(len(rows), (row[0] for row in rows)))


def _plan_cases(marker: pytest.Mark, custom_faults: Mapping[str, Fault]) -> list[PlannedRun]:
    options = marker.kwargs
    if marker.args or not set(options) <= set(_MARKER_KEYS):
        raise InvalidInput(f"the marker takes only the keyword arguments {', '.join(_MARKER_KEYS)}")
    timeout = options.get("timeout", EXTRA_TIMEOUT_SECONDS)
    if not isinstance(timeout, int | float) or not 0 < timeout <= 86_400:
        raise InvalidInput(f"timeout must be a number of seconds above 0 and up to 86,400; found {timeout!r}")
    request_numbers = _read_list(options, "requests", int)
    if min(request_numbers, default=1) < 1:
        raise InvalidInput(f"requests count from 1; found {min(request_numbers)}")
    faults = select_faults(custom_faults, _read_list(options, "only", str), _read_list(options, "skip", str))
    targets: Sequence[int | None] = request_numbers or (None,)
    return [
        PlannedRun(fault, number, is_persistent)
        for fault in faults
        for is_persistent in list_persistence_modes(fault)
        for number in targets
    ]


def _read_list[T](options: Mapping[str, object], key: str, item_type: type[T]) -> list[T]:
    value = options.get(key, [])
    values = value if isinstance(value, Sequence) and not isinstance(value, str) else [value]
    items = [item for item in values if isinstance(item, item_type)]
    if len(items) != len(values):
        raise InvalidInput(f"{key} must be one {item_type.__name__} or a list of them; found {value!r}")
    return list(dict.fromkeys(items))


class _ChaosPlugin:
    def __init__(self, get_server: Callable[[pytest.Item], MockServer]) -> None:
        self._get_server = get_server

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        plan = item.callspec.params.get(_PARAMETER_NAME) if hasattr(item, "callspec") else None
        marker = item.get_closest_marker(_MARKER_NAME)
        if plan is None or marker is None:
            yield
            return
        exception: BaseException | None = None
        timeout = marker.kwargs.get("timeout", EXTRA_TIMEOUT_SECONDS)
        in_process_run = InProcessRun(self._get_server(item), plan, timeout)
        try:
            with in_process_run:
                yield
        except pytest.exit.Exception, pytest.xfail.Exception:
            raise
        except (Exception, pytest.fail.Exception, RunInterrupted) as error:
            exception = error

        run = in_process_run.observation
        if not run.faulted_requests:
            if exception is not None:
                raise exception
            pytest.skip("the fault applies to no request of this test")
        finding = _judge_test(plan, run, exception)
        item.stash[_RESULT_KEY] = (
            [finding.severity, plan.name, finding.evidence] if finding else ["passed", "", ""]
        )
        if finding is not None and finding.severity == "error":
            message = f"{plan.name}: {finding.evidence}\n{plan.fault.about}"
            raise pytest.fail.Exception(message, pytrace=exception is not None) from exception

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if report.when == "call" and _RESULT_KEY in item.stash:
            report.__dict__["shannon_chaos_result"] = item.stash[_RESULT_KEY]
        return report


def _judge_test(plan: PlannedRun, run: RunObservation, exception: BaseException | None) -> Finding | None:
    """A failed assertion is a wrong result, and any other `exception` is a visible failure."""
    findings = []
    if exception is not None and run.interruption is None:
        message = str(exception).partition("\n")[0]
        if not isinstance(exception, AssertionError | pytest.fail.Exception):
            run.failure = "an exception"
            run.stderr = f"{type(exception).__name__}: {message}"
        elif plan.fault.fault_class != "model":
            findings.append(Finding("error", f"no exception, but a wrong result: {quote_user_text(message)}"))
    return select_worst_finding([*findings, *TrafficChecker(plan, run, baseline=None).iter_findings()])
