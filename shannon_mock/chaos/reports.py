"""The results of `chaos` as text, as JSON and as JUnit XML."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from msgspec import json

from shannon_mock.chaos.findings import Finding, format_count
from shannon_mock.chaos.session import RunResult
from shannon_mock.core.exceptions import InvalidInput
from shannon_mock.core.text import escape_control_characters, replace_surrogates


def format_table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return `rows` as lines with aligned columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]


def format_totals(run_count: int, severities: Iterable[str]) -> str:
    counts = Counter(severities)
    errors = format_count(counts["error"], "error")
    return f"{format_count(run_count, 'run')}, {errors}, {format_count(counts['warning'], 'warning')}."


def format_results(results: list[RunResult]) -> list[str]:
    """Return a line for each finding, errors first, and then the totals."""
    reported = [(result, result.finding) for result in results if result.finding is not None]
    reported.sort(key=lambda pair: pair[1].severity != "error")
    rows = [
        (finding.severity, result.plan.fault.name, _describe_request(result), finding.evidence)
        for result, finding in reported
    ]
    totals = format_totals(len(results), (finding.severity for _, finding in reported))
    if reported and reported[0][0].reproduction_command:
        totals += f" Reproduce: {reported[0][0].reproduction_command}"
    return [*format_table(rows), totals]


def write_report(path: Path, results: list[RunResult]) -> None:
    """Write `results` to `path`: as JUnit XML if its suffix is `.xml`, else as JSON."""
    data = _build_junit_report(results) if path.suffix.lower() == ".xml" else _build_json_report(results)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data + b"\n")
    except OSError as error:
        raise InvalidInput(f"{path}: {error.strerror}") from None


def _describe_request(result: RunResult) -> str:
    return f"request {result.plan.request_number}" + (" on" if result.plan.is_persistent else "")


def _get_status(result: RunResult) -> str:
    if result.finding is not None:
        return result.finding.severity
    return "passed" if result.is_applied else "skipped"


def _build_json_report(results: list[RunResult]) -> bytes:
    runs: list[dict[str, Any]] = [
        {
            "fault": result.plan.fault.name,
            "class": result.plan.fault.fault_class,
            "about": result.plan.fault.about,
            "request": result.plan.request_number,
            "persistent": result.plan.is_persistent,
            "status": _get_status(result),
            "evidence": result.finding.evidence if result.finding else None,
            "reproduce": result.reproduction_command and replace_surrogates(result.reproduction_command),
            "seconds": round(result.duration_seconds, 3),
        }
        for result in results
    ]
    counts = Counter(run["status"] for run in runs)
    return json.format(json.encode({"errors": counts["error"], "warnings": counts["warning"], "runs": runs}))


def _build_junit_report(results: list[RunResult]) -> bytes:
    counts = Counter(map(_get_status, results))
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root,
        "testsuite",
        name="shannon-mock chaos",
        tests=str(len(results)),
        failures=str(counts["error"]),
        errors="0",
        skipped=str(counts["skipped"]),
    )
    for result in results:
        case = ElementTree.SubElement(
            suite,
            "testcase",
            classname=f"chaos.{result.plan.fault.fault_class}",
            name=result.plan.name,
            time=f"{result.duration_seconds:.3f}",
        )
        if result.finding is not None:
            _add_junit_finding(case, result, result.finding)
        elif not result.is_applied:
            ElementTree.SubElement(case, "skipped", message="the fault did not apply to the request")
    ElementTree.indent(root)
    report: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return report


def _add_junit_finding(case: ElementTree.Element, result: RunResult, finding: Finding) -> None:
    lines = [f"{finding.severity}: {finding.evidence}", result.plan.fault.about]
    if result.reproduction_command:
        lines.append(f"Reproduce: {result.reproduction_command}")
    # XML cannot hold control characters.
    lines = list(map(escape_control_characters, lines))
    if finding.severity == "error":
        element = ElementTree.SubElement(case, "failure", message=lines[0])
    else:
        element = ElementTree.SubElement(case, "system-out")
    element.text = "\n".join(lines)
