"""The clocks of the feature benchmarks. CPU time varies much less than wall time on a shared machine."""

import json
import resource
import subprocess
from contextlib import closing
from http.client import HTTPConnection
from itertools import cycle

from benchmarks.load import COUNTER_PLACEHOLDER
from benchmarks.servers import PATHS, configure_scenario, start_server

_ROUND_COUNT = 3
_ROUND_CPU_SECONDS = 0.04


def measure_server_milliseconds(server, action):
    """Return the CPU time that `server` uses for one call of `action`, in the fastest round after a warm-up."""
    action()
    round_milliseconds = []
    for _ in range(_ROUND_COUNT):
        start_seconds = server.get_cpu_seconds()
        call_count = cpu_seconds = 0
        while cpu_seconds < _ROUND_CPU_SECONDS:
            action()
            call_count += 1
            cpu_seconds = server.get_cpu_seconds() - start_seconds
        round_milliseconds.append(cpu_seconds / call_count * 1000)
    return min(round_milliseconds)


def measure_requests(server, bodies, headers=None):
    """Return the server's CPU time for one Chat request. The `bodies` are sent in rotation, each made unique."""
    numbered_bodies = enumerate(cycle(map(json.dumps, bodies)))
    with closing(HTTPConnection("127.0.0.1", server.port, timeout=120)) as connection:

        def send_request():
            number, body = next(numbered_bodies)
            data = body.replace(COUNTER_PLACEHOLDER, str(number))
            connection.request("POST", PATHS["chat"], data, {"x-api-key": "sk-bench", **(headers or {})})
            response = connection.getresponse()
            response_body = response.read()
            assert response.status == 200, response_body

        return measure_server_milliseconds(server, send_request)


def measure_scenario(scenario, bodies, headers=None):
    with start_server(configure_scenario, scenario, "--quiet") as server:
        return measure_requests(server, bodies, headers)


def measure_command(command, cwd=None):
    """Return the CPU time of `command` and of its children, in milliseconds."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=600)
    if result.returncode:
        raise SystemExit(f"{command} failed:\n{result.stdout[-2000:]}{result.stderr[-2000:]}")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) * 1000
