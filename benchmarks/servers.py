"""Start each server on a dedicated core with its fastest settings, and read its CPU and memory usage."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

SERVER_CORE, CLIENT_CORE = sorted(os.sched_getaffinity(0))[:2]
CACHE_DIRECTORY = Path(os.environ["BENCH_CACHE"])
MOCK_EXECUTABLE = Path(sys.executable).with_name("shannon-mock")
CHUNK_CHARS = 5
PATHS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "messages": "/v1/messages"}


def configure_scenario(directory, port, scenario, *flags):
    (directory / "bench.yaml").write_text(yaml.safe_dump(scenario))
    return [MOCK_EXECUTABLE, "serve", "--no-limits", "--port", port, *flags, directory / "bench.yaml"]


def configure_shannon_mock(directory, port, rules):
    scenario = {"rules": [{"when": {"user": substring}, "reply": text} for substring, text in rules]}
    return configure_scenario(directory, port, scenario, "--quiet")


def configure_aimock(directory, port, rules):
    fixtures = [
        {"match": {"userMessage": substring}, "response": {"content": text}} for substring, text in rules
    ]
    (directory / "bench.json").write_text(json.dumps({"fixtures": fixtures}))
    options = [
        "--log-level",
        "silent",
        "--journal-max",
        1,
        "--chunk-size",
        CHUNK_CHARS,
        "--fixtures",
        directory / "bench.json",
    ]
    return ["node", CACHE_DIRECTORY / "node_modules/.bin/llmock", "--port", port, *options]


def configure_fakellm(directory, port, rules):
    entries = [
        {"name": substring, "when": {"messages_contain": substring}, "respond": {"content": text}}
        for substring, text in rules
    ]
    (directory / "fakellm.yaml").write_text(yaml.safe_dump({"version": 1, "rules": entries}))
    return _build_uvicorn_command("fakellm.server:app", port)


def configure_mockllm(directory, port, rules):
    # mockllm matches only exact prompts, so the varied prompts get its default response.
    responses = {"responses": dict(rules), "defaults": {"unknown_response": rules[0][1]}}
    (directory / "responses.yml").write_text(yaml.safe_dump(responses))
    return _build_uvicorn_command("mockllm.server:app", port)


def _build_uvicorn_command(app, port):
    """Run `app` without the access log, which the peers' own commands leave enabled."""
    return [
        CACHE_DIRECTORY / "peers/bin/uvicorn",
        app,
        "--port",
        port,
        "--log-level",
        "error",
        "--no-proxy-headers",
    ]


SERVERS = {
    "shannon-mock": configure_shannon_mock,
    "aimock": configure_aimock,
    "fakellm": configure_fakellm,
    "mockllm": configure_mockllm,
}


@dataclass
class ServerProcess:
    port: int
    process: subprocess.Popen
    directory: Path
    spawn_time: float

    def send_request(self, method, path, body=None, headers=None):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=120)
        request_headers = {
            "authorization": "Bearer sk-bench",
            "content-type": "application/json",
            **(headers or {}),
        }
        try:
            connection.request(method, path, body, request_headers)
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()

    def get_cpu_seconds(self):
        tasks = Path(f"/proc/{self.process.pid}/task").iterdir()
        return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9

    def get_rss_mebibytes(self):
        resident_pages = int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1])
        return resident_pages * os.sysconf("SC_PAGESIZE") / 2**20

    def count_open_files(self):
        return len(list(Path(f"/proc/{self.process.pid}/fd").iterdir()))

    def read_output(self):
        return (self.directory / "output").read_text()


@contextmanager
def start_server(configure, *settings):
    """Yield a ServerProcess. `configure(directory, port, *settings)` writes its files and returns its command."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        command = ["taskset", "-c", SERVER_CORE, *configure(directory, port, *settings)]
        with (directory / "output").open("w") as output:
            spawn_time = time.perf_counter()
            process = subprocess.Popen(list(map(str, command)), cwd=directory, stdout=output, stderr=output)
        server = ServerProcess(port, process, directory, spawn_time)
        try:
            while not _is_listening(port):
                if process.poll() is not None or time.perf_counter() - spawn_time > 120:
                    raise SystemExit(
                        f"the server from {configure.__name__} did not start:\n{server.read_output()}"
                    )
                time.sleep(0.001)
            yield server
        finally:
            process.kill()
            process.wait()


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
