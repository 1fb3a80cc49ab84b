"""The `shannon` fixture.

Every pytest run imports this module, so it must load quickly, and under any version of pytest.
It has no `lazy` imports: pytest reads every attribute of a plugin, which would resolve them.
"""

# pluggy inspects hook signatures, and their annotations name classes that pytest 6 does not export.
from __future__ import annotations

from collections.abc import Generator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import pytest

import shannon_mock

if TYPE_CHECKING:
    from shannon_mock.testing.pytest_worker import PytestWorker

# pytest 8.0 is the first release that requires a pluggy with `hookimpl(wrapper=True)`.
_IS_PYTEST_SUPPORTED = getattr(pytest, "version_tuple", ()) >= (8, 0)
_UNSUPPORTED_PYTEST_MESSAGE = (
    f"shannon-mock requires pytest 8.0 or later, but pytest {pytest.__version__} is installed"
)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini(
        "shannon_always_on", "point the SDKs at shannon-mock before any test is imported", type="bool"
    )
    path_type: Any = "paths" if _IS_PYTEST_SUPPORTED else "args"  # pytest 6 has no "paths".
    parser.addini(
        "shannon_config",
        "shannon-mock's config file (default: shannon-mock.yaml, if present)",
        type=path_type,
    )
    parser.addini("shannon_scenarios", "more scenario files and directories for shannon-mock", type=path_type)
    group = parser.getgroup("shannon-mock")
    group.addoption("--shannon-upstream", metavar="URL", help="forward the requests that no script answers")
    group.addoption("--shannon-upstream-model", metavar="NAME", help="the model to ask the upstream for")
    group.addoption(
        "--shannon-record",
        action="store_true",
        help="add each forwarded reply to the file that the test's marker or use() names",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "shannon(scenario, partial=False): answer this test's requests with a shannon-mock scenario",
    )
    config.addinivalue_line(
        "markers", "shannon_chaos(only, skip, requests, timeout): rerun this test once for each named fault"
    )


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if _IS_PYTEST_SUPPORTED and metafunc.definition.get_closest_marker("shannon_chaos"):
        from shannon_mock.chaos.pytest_marker import parametrize_faults

        worker = _get_worker(metafunc.config)
        parametrize_faults(metafunc, worker.loaded_config.settings.faults, lambda item: worker.mock)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    # This hook runs before any conftest.py, which may also build a client at import time.
    if not early_config.getini("shannon_always_on"):
        return
    if not _IS_PYTEST_SUPPORTED:
        raise pytest.UsageError(_UNSUPPORTED_PYTEST_MESSAGE)
    _get_worker(early_config).set_variables_for_session()


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    if not isinstance(item, pytest.Function):
        return
    is_marked = item.get_closest_marker("shannon") or item.get_closest_marker("shannon_chaos")
    needs_fixture = is_marked or item.config.getini("shannon_always_on")
    if needs_fixture and "shannon" not in item.fixturenames:
        # A new list, because the cases of a parametrized test share the original.
        item.fixturenames = [*item.fixturenames, "shannon"]


@pytest.fixture
def shannon(request: pytest.FixtureRequest) -> shannon_mock.MockServer:
    """A `MockServer` in its initial state, which the SDKs' variables and the providers' hosts lead to.

    `@pytest.mark.shannon(scenario)` passes its arguments to `MockServer.use`. The ini options
    `shannon_config` and `shannon_scenarios` name the files to load. The test fails if `shannon.mistakes` still
    holds a `mock_error` when it ends, if its script did not play to the end, or if a client tried to bypass the
    mock. Requires pytest 8.0 or later.
    """
    if not _IS_PYTEST_SUPPORTED:
        pytest.fail(_UNSUPPORTED_PYTEST_MESSAGE, pytrace=False)
    _start_test(request.node)
    return _get_worker(request.config).mock


if _IS_PYTEST_SUPPORTED:
    _WORKER_KEY: pytest.StashKey[PytestWorker] = pytest.StashKey()
    #: In the stash of an item while the mock serves it.
    _IS_SERVED_KEY: pytest.StashKey[bool] = pytest.StashKey()
    #: In the config's stash while a test that uses the fixture is being set up.
    _SETUP_ITEM_KEY: pytest.StashKey[pytest.Item] = pytest.StashKey()

    @pytest.hookimpl(wrapper=True, specname="pytest_runtest_setup")
    def pytest_runtest_setup_wrapper(item: pytest.Item) -> Generator[None]:
        item.config.stash[_SETUP_ITEM_KEY] = item
        try:
            yield
        finally:
            del item.config.stash[_SETUP_ITEM_KEY]

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(request: pytest.FixtureRequest) -> Generator[None, object, object]:
        item = request.config.stash.get(_SETUP_ITEM_KEY, None)
        if item is None or "shannon" not in getattr(item, "fixturenames", ()):
            return (yield)
        if request.scope == "function":
            _start_test(item)
            return (yield)
        # A wider fixture also serves tests that do not use the mock, so it keeps the real variables.
        with _get_worker(item.config).guard_wider_fixture():
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(item: pytest.Item) -> Generator[None]:
        try:
            yield
        except BaseException as error:
            if _IS_SERVED_KEY in item.stash:
                _get_worker(item.config).explain_exception(error)
            raise
        if _IS_SERVED_KEY in item.stash:
            _get_worker(item.config).check_passed_test()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if _IS_SERVED_KEY in item.stash:
            _get_worker(item.config).annotate_report(report)
        return report


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    # The notes travel on the reports, so that they also arrive from xdist's workers.
    reports = [report for group in terminalreporter.stats.values() for report in group]
    lines = [
        f"{report.nodeid}: {note}" for report in reports for note in getattr(report, "shannon_notes", ())
    ]
    if lines:
        terminalreporter.section("shannon-mock notes")
        terminalreporter.line("\n".join(lines))
    if any("shannon_chaos" in getattr(report, "keywords", ()) for report in reports):
        from shannon_mock.chaos.pytest_marker import write_summary

        write_summary(terminalreporter)


def _start_test(item: pytest.Item) -> None:
    """Start serving `item`, once. The finalizer precedes those of its fixtures, so it runs after them."""
    if _IS_SERVED_KEY in item.stash:
        return
    stack = ExitStack()
    item.addfinalizer(stack.close)
    stack.enter_context(_get_worker(item.config).serve_test(item.get_closest_marker("shannon")))
    item.stash[_IS_SERVED_KEY] = True
    stack.callback(item.stash.__delitem__, _IS_SERVED_KEY)


def _get_worker(config: pytest.Config) -> PytestWorker:
    from shannon_mock.testing.pytest_worker import PytestWorker

    if _WORKER_KEY not in config.stash:
        config.stash[_WORKER_KEY] = PytestWorker(config)
    return config.stash[_WORKER_KEY]
