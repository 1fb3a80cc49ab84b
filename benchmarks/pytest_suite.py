"""Time the same pytest suite with this mock's fixture and with llmock's."""

import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import click

from benchmarks.servers import CACHE_DIRECTORY, SERVER_CORE

#: The interpreter that has each plugin, and the name of its fixture.
FIXTURES = {"shannon": sys.executable, "llmock": CACHE_DIRECTORY / "peers/bin/python"}

_TEST_MODULE = """
import openai
import pytest


@pytest.mark.parametrize("number", range({test_count}))
def test_streamed_reply({fixture}, number):
    expected = f"This is the reply number {{number}}, in a few chunks."
    {fixture}.reply(expected)
    with openai.OpenAI() as client:
        stream = client.chat.completions.create(
            model="shannon-3", messages=[{{"role": "user", "content": f"Question {{number}}"}}], stream=True
        )
        assert "".join(chunk.choices[0].delta.content or "" for chunk in stream if chunk.choices) == expected
"""


def time_suite(fixture, test_count):
    """Return the seconds that a whole pytest run takes on one core."""
    with TemporaryDirectory() as directory:
        Path(directory, "test_app.py").write_text(_TEST_MODULE.format(fixture=fixture, test_count=test_count))
        command = ["taskset", "-c", str(SERVER_CORE), FIXTURES[fixture], "-m", "pytest", "-q"]
        start_time = time.perf_counter()
        result = subprocess.run(command, cwd=directory, capture_output=True, text=True, timeout=600)
        seconds = time.perf_counter() - start_time
    if result.returncode:
        raise SystemExit(f"the suite failed with the fixture {fixture}:\n{result.stdout[-2000:]}")
    return seconds


@click.command("pytest")
@click.option("--tests", "test_count", default=300, help="The number of tests.")
@click.option("--rounds", default=3, type=click.IntRange(1), help="Interleaved runs of each suite.")
def benchmark_pytest(test_count, rounds):
    """Compare with llmock, on tests that each build a client and stream one reply."""
    samples = [[time_suite(fixture, test_count) for fixture in FIXTURES] for _ in range(rounds)]
    mock_seconds, llmock_seconds = map(median, zip(*samples, strict=True))
    print(
        f"{test_count} tests: {mock_seconds:.2f} s, llmock {llmock_seconds:.2f} s, "
        f"so {llmock_seconds / mock_seconds:.1f} times as fast."
    )
