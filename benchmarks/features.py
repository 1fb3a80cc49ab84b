"""Time each feature at a typical size and at ten times that size, through the public interfaces."""

import subprocess
import sys
from statistics import median

import click

from benchmarks import features_commands, features_http, features_import
from benchmarks.measurement import measure_command, measure_requests
from benchmarks.servers import MOCK_EXECUTABLE, configure_scenario, start_server

TABLES = {
    "Server": features_http.ROWS,
    "Command": [*features_commands.ROWS, *features_import.ROWS],
}
MOCK_SERVER_STARTUP_SCRIPT = """
import time, timeit
from shannon_mock import MockServer
def start_and_stop():
    with MockServer("hello"):
        pass
print(min(timeit.repeat(start_and_stop, timer=time.process_time, number=20)) * 50)
"""


def measure_logging_overhead():
    bodies = features_http.build_requests()
    with (
        start_server(configure_scenario, {"reply": "Hi"}) as logged,
        start_server(configure_scenario, {"reply": "Hi"}, "--quiet") as quiet,
    ):
        return (
            median(measure_requests(logged, bodies) / measure_requests(quiet, bodies) for _ in range(5)) - 1
        )


def format_milliseconds(milliseconds):
    return f"{milliseconds:,.0f}" if milliseconds >= 100 else f"{milliseconds:.3g}"


@click.command("features")
@click.option("--only", default="", help="Run only the rows whose name contains this text.")
def benchmark_features(only):
    """Measure the CPU time of each feature at two sizes."""
    for title, rows in TABLES.items():
        print(f"| {title} | Usual size | CPU ms | At ten times the size |\n|---|--:|--:|--:|")
        for name, measure_feature, size in rows:
            if only.lower() in name.lower():
                base_time, tenfold_time = (
                    format_milliseconds(measure_feature(size * factor)) for factor in (1, 10)
                )
                print(f"| {name} | {size:,} | {base_time} | {tenfold_time} |", flush=True)
        print()
    if not only:
        print(f"The request log adds {measure_logging_overhead():.0%} to the CPU time of a small request.")
        print(f"--help: {median(measure_command([MOCK_EXECUTABLE, '--help']) for _ in range(5)):.0f} ms")
        startup_ms = float(subprocess.check_output([sys.executable, "-c", MOCK_SERVER_STARTUP_SCRIPT]))
        print(f"A fresh MockServer: {startup_ms:.2f} ms")
