"""Count the planted bugs that `chaos` and llmock find."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.chaos_clients import variants
from benchmarks.servers import CACHE_DIRECTORY, start_server

SCENARIO_PATH = Path(variants.__file__).with_name("weather.yaml")
REPORT_DIRECTORY = CACHE_DIRECTORY / "chaos"

_LLMOCK_TIMEOUT_SECONDS = 20
_STREAM_FAULTS = [
    *({"type": "stream_fault", "kind": kind} for kind in ("disconnect", "truncate", "malformed")),
    {"type": "stream_fault", "kind": "stall", "stall_seconds": 4},
]
_TEXT_REPLY = {"type": "reply", "text": "It is 21 °C in Zürich, and very very sunny."}
#: Every kind of fault that llmock grades. Each stream fault is applied to a tool call and to a text reply.
_LLMOCK_BEHAVIORS = [
    *([{"type": "fail", "status": status}] for status in (400, 401, 422, 500, 503)),
    [{"type": "fail", "status": 429, "retry_after": 2}],
    [{"type": "fail", "status": 503, "times": None}],
    [{"type": "fail", "status": 429, "retry_after": 1, "times": None}],
    *([{"type": "tool_fault", "kind": kind}] for kind in ("malformed_arguments", "unknown_tool")),
    *([fault] for fault in _STREAM_FAULTS),
    *([_TEXT_REPLY, fault] for fault in _STREAM_FAULTS),
]


def run_chaos(name, arguments, command, directory, variables=None):
    """Run `chaos ARGUMENTS -- COMMAND` in `directory`. Return its JSON report, which is also kept as `name`."""
    report_path = REPORT_DIRECTORY / f"{name}.json"
    report_path.unlink(missing_ok=True)
    chaos_command = [sys.executable, "-m", "shannon_mock", "chaos", "--report", report_path, *arguments]
    result = subprocess.run(
        [*map(str, chaos_command), "--", *command],
        cwd=directory,
        env=os.environ | (variables or {}),
        capture_output=True,
        text=True,
    )
    if not report_path.exists():
        raise click.ClickException(f"chaos did not run {name}:\n{result.stderr}")
    return json.loads(report_path.read_bytes())


def list_faults(report, status):
    """Return the names of the faults with a run that has `status`, in the catalogue's order."""
    return list(dict.fromkeys(run["fault"] for run in report["runs"] if run["status"] == status))


def _build_command(path):
    return [shutil.which("node"), str(path)] if path.suffix == ".mjs" else [sys.executable, "-S", str(path)]


def _configure_llmock(directory, port):
    return [CACHE_DIRECTORY / "peers/bin/llmock", "serve", "--port", port]


def _collect_llmock_findings(server, command):
    """Return each finding of llmock's verdict, with the index of the behaviors that caused it."""
    url = f"http://127.0.0.1:{server.port}"
    variables = {"OPENAI_BASE_URL": f"{url}/v1", "ANTHROPIC_BASE_URL": f"{url}/anthropic"}
    variables |= dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY"), "sk-bench")
    server.send_request("POST", "/_llmock/reset")
    result = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=60)
    if result.returncode != 0:
        click.echo(f"The client fails against llmock with no fault: {result.stderr.strip()[-200:]}")
    findings = set()
    for index, behaviors in enumerate(_LLMOCK_BEHAVIORS):
        server.send_request("POST", "/_llmock/reset")
        status, body = server.send_request("POST", "/_llmock/scenario", json.dumps({"behaviors": behaviors}))
        assert status < 300, body
        with subprocess.Popen(
            command, env=variables, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as process:
            try:
                process.wait(_LLMOCK_TIMEOUT_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
        verdict = json.loads(server.send_request("GET", "/_llmock/verdict")[1])
        findings |= {(index, finding["severity"], finding["code"]) for finding in verdict["findings"]}
    # This one depends on timing: it also appears for a correct client that has stopped reading.
    return {finding for finding in findings if finding[2] != "malformed_chunk_ignored"}


def _measure_chaos(selected_variants, directory, job_count):
    for client in variants.CLIENTS if selected_variants is variants.VARIANTS else ():
        command = _build_command(variants.write_client(directory, client))
        start_time = time.monotonic()
        report = run_chaos(client, [SCENARIO_PATH], command, directory)
        click.echo(
            f"{client}: {len(report['runs'])} runs in {time.monotonic() - start_time:.0f} s with one job, "
            f"{report['errors']} errors, {report['warnings']} warnings"
        )
    for variant in selected_variants:
        command = _build_command(variants.write_client(directory, variant.client, variant))
        report = run_chaos(variant.name, [SCENARIO_PATH, "--jobs", job_count], command, directory)
        severity = "error" if report["errors"] else "warning" if report["warnings"] else None
        yield variant, severity, list_faults(report, severity)


def _measure_llmock(selected_variants, directory):
    with start_server(_configure_llmock) as server:
        correct_findings = {}
        for client in dict.fromkeys(variant.client for variant in selected_variants):
            command = _build_command(variants.write_client(directory, client))
            correct_findings[client] = _collect_llmock_findings(server, command)
            click.echo(f"{client}: {sorted({finding[1:] for finding in correct_findings[client]})}")
        for variant in selected_variants:
            command = _build_command(variants.write_client(directory, variant.client, variant))
            findings = _collect_llmock_findings(server, command) - correct_findings[variant.client]
            severity = min((severity for _, severity, _ in findings), default=None)
            yield variant, severity, sorted({code for _, _, code in findings})


@click.command("chaos")
@click.option(
    "--tool", "tool_names", type=click.Choice(["chaos", "llmock"]), multiple=True, help="[default: both]"
)
@click.option("--only", "variant_names", multiple=True, metavar="NAME", help="Only this variant. Repeatable.")
@click.option("--jobs", "job_count", default=4, show_default=True, help="For chaos on the variants.")
def benchmark_chaos(tool_names, variant_names, job_count):
    """Run chaos and llmock on three correct clients, and on their single-bug variants."""
    selected = variants.VARIANTS
    if variant_names:
        selected = [variant for variant in selected if variant.name in variant_names]
    for tool_name in tool_names or ("chaos", "llmock"):
        click.echo(f"== {tool_name}")
        severities = []
        with TemporaryDirectory() as directory_name:
            directory = Path(directory_name)
            if tool_name == "chaos":
                results = _measure_chaos(selected, directory, job_count)
            else:
                results = _measure_llmock(selected, directory)
            for variant, severity, causes in results:
                severities.append(severity)
                click.echo(f"{variant.name:32} {severity or 'MISSED':8} {', '.join(causes[:4])}")
        click.echo(
            f"{tool_name} found {len(selected) - severities.count(None)} of {len(selected)}: "
            f"{severities.count('error')} as errors, {severities.count('warning')} as warnings"
        )
