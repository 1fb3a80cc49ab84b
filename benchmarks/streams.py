"""Many concurrent paced streams, and the latency of new requests while they run."""

import asyncio
import time
from itertools import pairwise
from statistics import median, quantiles

import click
import uvloop

from benchmarks.client import LAST_CHUNK, encode_request
from benchmarks.servers import configure_scenario, start_server

CHUNKS_PER_SECOND = 40


class TimedResponse(asyncio.Protocol):
    """Sends a streaming request, and records when each part of the response arrives."""

    def __init__(self, request):
        self._request = request
        self.parts = []
        self.arrival_times = []
        self.completion = asyncio.get_running_loop().create_future()

    def connection_made(self, transport):
        self._transport = transport
        transport.write(self._request)

    def data_received(self, data):
        self.arrival_times.append(time.perf_counter())
        self.parts.append(data)
        if data.endswith(LAST_CHUNK):
            self._transport.close()

    def connection_lost(self, error):
        self.completion.set_result(None)


async def time_stream(server, request):
    """Return the seconds from connecting to the end of the response, and the `TimedResponse`."""
    start_time = time.perf_counter()
    _, response = await asyncio.get_running_loop().create_connection(
        lambda: TimedResponse(request), "127.0.0.1", server.port
    )
    await response.completion
    return response.arrival_times[-1] - start_time, response


async def run_streams(server, stream_count):
    """Return the results of `time_stream`, and the latencies of short, unpaced streams sent while they ran."""
    requests = [encode_request("chat", f"sk-{index}", stream=True) for index in range(stream_count)]
    streams = asyncio.gather(*(time_stream(server, request) for request in requests))
    latencies = []
    while not streams.done():
        await asyncio.sleep(0.1)
        latency, response = await time_stream(
            server, encode_request("chat", "sk-probe", "hello", stream=True)
        )
        assert response.parts[0].startswith(b"HTTP/1.1 200")
        latencies.append(latency)
    return await streams, latencies


def measure_streams(stream_count, seconds):
    """Return the cells of one table row."""
    chunk_count = seconds * CHUNKS_PER_SECOND
    scenario = {"pace": {"rate": CHUNKS_PER_SECOND}, "reply": {"say": ["abcd"], "repeat": chunk_count}}
    with start_server(configure_scenario, scenario, "--quiet") as server:
        cpu_before = server.get_cpu_seconds()
        results, latencies = uvloop.run(run_streams(server, stream_count))
        cpu_usage = (server.get_cpu_seconds() - cpu_before) / seconds
        rss_mebibytes = server.get_rss_mebibytes()
    gaps = []
    for _, response in results:
        assert b"".join(response.parts).count(b'"abcd"') == chunk_count
        gaps += [(later - earlier) * 1000 for earlier, later in pairwise(response.arrival_times)]
    return [
        f"{stream_count:,}",
        f"{median(gaps):.1f} / {quantiles(gaps, n=100)[-1]:.1f}",
        f"{max(duration for duration, _ in results) / seconds - 1:+.1%}",
        f"{cpu_usage:.0%}",
        f"{rss_mebibytes:.0f}",
        f"{median(latencies) * 1000:.1f} / {max(latencies) * 1000:.0f}",
    ]


@click.command("streams")
@click.option(
    "--count",
    "stream_counts",
    multiple=True,
    default=[500, 1500, 2000],
    help="The number of streams, all opened at once. Repeat it for several runs.",
)
@click.option("--seconds", default=10, help="The duration of each stream.")
def benchmark_streams(stream_counts, seconds):
    """Run many concurrent streams of 40 chunks a second."""
    print(
        "| Streams | Gap in ms, median / p99 | Latest end | Core | MiB | New request in ms, median / worst |"
    )
    print("|--:|--:|--:|--:|--:|--:|")
    for stream_count in stream_counts:
        print(f"| {' | '.join(measure_streams(stream_count, seconds))} |", flush=True)
