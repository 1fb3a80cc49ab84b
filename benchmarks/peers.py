"""Compare shannon-mock with other mock servers."""

import json
import time
from contextlib import ExitStack
from dataclasses import dataclass
from random import Random
from statistics import median, quantiles

import click

from benchmarks.load import (
    build_agent_request,
    build_request,
    extract_text_chunks,
    generate_prose,
    measure_load,
)
from benchmarks.servers import PATHS, SERVERS, start_server

SHORT_REPLY = "Hello! How can I help you today?"
LONG_REPLY = "".join(f" w{number:03}" for number in range(200))
_WARM_UP_SECONDS = 5


@dataclass
class Workload:
    name: str
    api: str
    #: (prompt substring, reply text) pairs.
    rules: list
    #: (request body, expected text) pairs.
    cases: list
    peers: tuple = ("aimock",)
    chunk_count: int = 1


def iter_workloads():
    rng = Random(0)
    prompts = [f"hello, {generate_prose(rng, rng.randrange(20, 120))}" for _ in range(50)]
    short_rules, long_rules = [("hello", SHORT_REPLY)], [("hello", LONG_REPLY)]
    for api in PATHS:
        peers = ("aimock",) if api == "responses" else ("aimock", "fakellm", "mockllm")
        cases = [(build_request(api, prompt), SHORT_REPLY) for prompt in prompts]
        yield Workload(f"Small reply, {api}", api, short_rules, cases, peers=peers)
    for api in PATHS:
        cases = [(build_request(api, prompt, stream=True), LONG_REPLY) for prompt in prompts]
        yield Workload(f"Stream of 200 chunks, {api}", api, long_rules, cases, chunk_count=200)
    cases = [(build_agent_request(prompt, seed), SHORT_REPLY) for seed, prompt in enumerate(prompts[:8])]
    yield Workload("200 KB agent request", "chat", short_rules, cases, peers=("aimock", "fakellm"))
    rules = [(f"{generate_prose(rng, 14)} topic {number:04}", f"Answer {number}") for number in range(1000)]
    cases = [(build_request("chat", f"Tell me about {substring}, please"), text) for substring, text in rules]
    yield Workload("1,000 substring rules", "chat", rules, cases)


def check_responses(server, workload, server_name):
    step = max(1, len(workload.cases) // 20)
    for body, expected_text in workload.cases[::step]:
        status, response_body = server.send_request("POST", PATHS[workload.api], json.dumps(body))
        chunks = extract_text_chunks(workload.api, response_body) if status == 200 else []
        if "".join(chunks) != expected_text or len(chunks) != workload.chunk_count:
            raise SystemExit(
                f"unexpected response from {server_name} in {workload.name!r}: {status} {response_body[:300]}"
            )


def run_workload(workload, round_count, seconds):
    """Return each server's LoadResult list, with one item for each interleaved round."""
    bodies = [body for body, _ in workload.cases]
    with ExitStack() as stack:
        servers = {
            name: stack.enter_context(start_server(SERVERS[name], workload.rules))
            for name in ("shannon-mock", *workload.peers)
        }
        results = {name: [] for name in servers}
        for name, server in servers.items():
            check_responses(server, workload, name)
            measure_load(
                server, workload.api, bodies, _WARM_UP_SECONDS
            )  # Warms up Node's JIT and fills the journals.
        for _ in range(round_count):
            for name, server in servers.items():
                results[name].append(measure_load(server, workload.api, bodies, seconds))
        for name, server in servers.items():
            check_responses(server, workload, name)
    return results


def format_table_row(workload, results):
    throughput = {name: median(run.requests_per_second for run in runs) for name, runs in results.items()}
    cpu_time = {name: median(run.cpu_microseconds for run in runs) for name, runs in results.items()}
    fastest_peer = min(workload.peers, key=cpu_time.get)
    ratios = [
        peer_run.cpu_microseconds / mock_run.cpu_microseconds
        for mock_run, peer_run in zip(results["shannon-mock"], results[fastest_peer], strict=True)
    ]
    lower_quartile, median_ratio, upper_quartile = quantiles(ratios, method="inclusive")
    cells = [
        workload.name,
        f"{cpu_time['shannon-mock']:,.0f}",
        f"{fastest_peer} {cpu_time[fastest_peer]:,.0f}",
        f"**{median_ratio:.2f}x** ({lower_quartile:.1f} to {upper_quartile:.1f})",
        f"{throughput['shannon-mock']:,.0f} / {throughput[fastest_peer]:,.0f}",
        f"{results['shannon-mock'][-1].rss_mebibytes:.0f} / {results['aimock'][-1].rss_mebibytes:.0f}",
    ]
    return f"| {' | '.join(cells)} |"


def compare_startup_time(round_count):
    workload = next(iter_workloads())
    body = json.dumps(workload.cases[0][0])
    samples = {"shannon-mock": [], "aimock": []}
    for _ in range(round_count):
        for name, durations in samples.items():
            with start_server(SERVERS[name], workload.rules) as server:
                status, _ = server.send_request("POST", PATHS["chat"], body)
                durations.append((time.perf_counter() - server.spawn_time) * 1000)
                if status != 200:
                    raise SystemExit(f"{name} returned status {status} for its first request")
    mock_ms, aimock_ms = map(median, samples.values())
    ratio = mock_ms / aimock_ms
    return f"Spawn to first reply: {mock_ms:.0f} ms, aimock {aimock_ms:.0f} ms, so {ratio:.2f} times as long."


@click.command("peers")
@click.option("--rounds", default=15, type=click.IntRange(2), help="Interleaved runs of each server.")
@click.option("--seconds", default=1, help="The duration of each run.")
@click.option("--only", default="", help="Run only the rows whose name contains this text.")
def benchmark_peers(rounds, seconds, only):
    """Compare with aimock, fakellm and mockllm."""
    print(
        "| Work | CPU µs/request | Fastest peer | Ratio (quartiles) | Requests/s, ours / peer | MiB, ours / aimock |"
    )
    print("|---|--:|--:|--:|--:|--:|")
    for workload in iter_workloads():
        if only.lower() in workload.name.lower():
            print(format_table_row(workload, run_workload(workload, rounds, seconds)), flush=True)
    if only.lower() in "spawn":
        print("\n" + compare_startup_time(rounds * 2))
