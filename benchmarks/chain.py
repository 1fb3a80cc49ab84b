"""The cost of a turn as a chain of `previous_response_id` grows."""

import json
from http.client import HTTPConnection
from random import Random

import click

from benchmarks.load import build_request, generate_prose
from benchmarks.servers import PATHS, configure_shannon_mock, start_server

_HEADERS = {"authorization": "Bearer sk-bench", "content-type": "application/json"}
_PROMPT_CHARS = 1000


def measure_chain(server, turn_count):
    """Return the server's mean CPU time for a turn of a new chain, in microseconds."""
    rng = Random(turn_count)
    connection = HTTPConnection("127.0.0.1", server.port, timeout=60)
    response_id = None
    cpu_before = server.get_cpu_seconds()
    for _ in range(turn_count):
        prompt = f"hello, {generate_prose(rng, _PROMPT_CHARS)}"
        body = build_request("responses", prompt, previous_response_id=response_id)
        connection.request("POST", PATHS["responses"], json.dumps(body).encode(), _HEADERS)
        response_id = json.load(connection.getresponse())["id"]
    connection.close()
    return (server.get_cpu_seconds() - cpu_before) / turn_count * 1e6


@click.command("chain")
def benchmark_chain():
    """Run chains of 100 to 10,000 turns, each answered by a rule."""
    with start_server(configure_shannon_mock, [("hello", "Go on.")]) as server:
        measure_chain(server, 500)  # Warms up.
        print("| Turns | CPU µs/turn |\n|--:|--:|")
        for turn_count in (100, 1000, 10_000):
            print(f"| {turn_count:,} | {measure_chain(server, turn_count):.0f} |", flush=True)
