"""A long mixed load: memory usage must plateau, the ledger must be exact, and nothing may leak."""

import asyncio
import json
import re
import subprocess
import time
from collections import Counter
from contextlib import closing, suppress
from decimal import Decimal
from pathlib import Path
from random import Random

import click
import uvloop
import yaml

from benchmarks.client import (
    INTERCEPTED_HOST,
    ProxyClient,
    call_control_api,
    encode_request,
    open_connection,
    read_response,
)
from benchmarks.load import build_request
from benchmarks.servers import MOCK_EXECUTABLE, PATHS, configure_scenario, start_server

WORKER_COUNT = 32
RECORDED_PROMPT_COUNT = 2_000
RELOAD_INTERVAL_REQUESTS = 5_000
MAX_SECONDS = 1800
#: A response that takes longer is a hang.
RESPONSE_TIMEOUT_SECONDS = 60
#: Some faults stall, so a client that sent one disconnects after this long.
FAULT_TIMEOUT_SECONDS = 0.3
#: Behind the relay, the server takes 30 s to drop the request of a client that has disconnected.
DRAIN_SECONDS = 35
#: libuv starts these on the first host name lookup, and keeps them.
RESOLVER_THREAD_COUNT = 4
AUDITED_KEY = "sk-audited"
TOKEN_PRICE, INITIAL_CREDIT = Decimal("3.35e-6"), 1000
#: Each scenario's weight and expected statuses. If there are none, the client disconnects mid-response.
SCENARIO_MIX = {
    "hello": (400, {200}),
    "faked": (100, {200}),
    "tool-call": (100, {200}),
    "flaky": (100, {200, 500, 503}),
    "mid-stream-error": (100, {200, 503}),
    "edited": (100, {200}),
    "exhausted-balance": (30, {429}),
    "no-such-scenario": (20, {400}),
    "stall": (30, set()),
    "closed-before-last-chunk": (20, set()),
    "large": (1, {200}),
}
SCENARIO_FILES = {
    "edited": {"reply": "Hi"},
    "faked": {"reply": {"fake": {}}},
    "large": {"reply": [{"say": "word ", "repeat": 20_000}, {"finish": "stop"}]},
    "held": {"reply": ["Half", {"hold": "middle"}, " done."]},
    "forwarded": {"reply": {"forward": {}}},
}
UPSTREAM_SCENARIO = {
    "rules": [
        {"when": {"user": "stall"}, "reply": ["Half", {"wait": "forever"}]},
        {"when": {"user": "refuse"}, "reply": {"error": "overloaded"}},
        {"when": {"user": "reset"}, "reply": ["Half", {"drop": "reset"}]},
    ],
    "reply": {"fake": {"words": 20}},
}


def write_config(directory, seed):
    (directory / "shannon-mock.yaml").write_text(
        yaml.safe_dump({"intercept": [INTERCEPTED_HOST], "seed": seed})
    )


def configure_soak_server(directory, port, upstream):
    write_config(directory, seed=0)
    (directory / "scenarios").mkdir()
    for name, scenario in SCENARIO_FILES.items():
        (directory / f"scenarios/{name}.yaml").write_text(yaml.safe_dump(scenario))
    flags = ["--intercept", "--upstream", f"http://127.0.0.1:{upstream.port}", "--record", "recording.yaml"]
    return [MOCK_EXECUTABLE, "serve", "--quiet", "--no-limits", "--port", port, *flags, "scenarios"]


def get_control_json(server, path):
    return json.loads(server.send_request("GET", f"/_mock/{path}")[1], parse_float=Decimal)


class SoakTest:
    """The counters that the workers share."""

    def __init__(self, server, target_count, key_count):
        self.server = server
        self.key_count = key_count
        self.target_count = target_count
        self.proxy = ProxyClient(server)
        self.fault_names = [fault["name"] for fault in get_control_json(server, "faults")["faults"]]
        self.sent_count = 0
        self.audited_tokens = 0
        self.statuses = Counter()
        self.operation_counts = Counter()
        self._deadline = time.monotonic() + MAX_SECONDS

    @property
    def is_finished(self):
        return self.sent_count >= self.target_count or time.monotonic() > self._deadline

    def count_request(self):
        """Return the next request's number. At intervals, also report the memory usage and edit files."""
        self.sent_count += 1
        if self.sent_count % max(1, self.target_count // 10) == 0:
            print(f"{self.sent_count:>9,} requests: {self.server.get_rss_mebibytes():.0f} MiB", flush=True)
        if self.sent_count % RELOAD_INTERVAL_REQUESTS == 0:
            directory = self.server.directory
            (directory / "scenarios/edited.yaml").write_text(f"sequence: [a{self.sent_count}, b]")
            write_config(directory, seed=self.sent_count)
        return self.sent_count

    async def run(self):
        async with asyncio.TaskGroup() as workers:
            for seed in range(WORKER_COUNT):
                workers.create_task(SoakWorker(self, Random(seed)).run())


class SoakWorker:
    """Sends random requests one at a time. Each `send_` method returns whether the connection is reusable."""

    def __init__(self, soak_test, rng):
        self._soak_test = soak_test
        self._rng = rng
        self._hold_key = None

    async def run(self):
        soak_test = self._soak_test
        weights = {
            self.send_scripted_request: 85,
            self.send_faulted_request: 6,
            self.send_held_request: 5,
            self.send_forwarded_request: 3,
            self.send_partial_request: 1,
        }
        self._control_connection = await open_connection(soak_test.server)
        with closing(self._control_connection[1]):
            while not soak_test.is_finished:
                self._reader, self._writer = await self._open_random_connection()
                is_reusable = True
                while is_reusable and not soak_test.is_finished:
                    [send_request] = self._rng.choices(list(weights), list(weights.values()))
                    soak_test.operation_counts[send_request.__name__.split("_")[1]] += 1
                    self._request_number = soak_test.count_request()
                    async with asyncio.timeout(RESPONSE_TIMEOUT_SECONDS):
                        is_reusable = await send_request()
                self._writer.transport.abort()

    async def send_scripted_request(self):
        [scenario] = self._rng.choices(list(SCENARIO_MIX), [weight for weight, _ in SCENARIO_MIX.values()])
        expected_statuses = SCENARIO_MIX[scenario][1]
        key = self._select_key(can_audit=scenario in ("hello", "faked"))
        self._write_request(key, scenario, force_stream=not expected_statuses)
        if not expected_statuses:
            with suppress(ConnectionError):
                await self._reader.read(100)
            return False
        if scenario == "large":
            self._writer.transport.pause_reading()
            await asyncio.sleep(0.02)
            self._writer.transport.resume_reading()
        await self._read_response(key, expected_statuses)
        return True

    async def send_faulted_request(self):
        fault = self._rng.choice(self._soak_test.fault_names)
        scenario = self._rng.choice(["hello", "thinking", "tool-call", "forwarded"])
        prompt = f"weather {self._rng.randrange(10)}"
        self._write_request(self._select_key(), scenario, prompt, fault=fault)
        return await self._read_faulted_response(fault)

    async def send_held_request(self):
        action = self._rng.choice(["release", "send", "fault", "disconnect", "reset", "delete"])
        key = self._hold_key = self._hold_key or f"sk-held-{self._request_number}"
        self._write_request(key, "held")
        holds = await self._call_control_api("GET", f"holds?account={key}&timeout=30")
        hold_path = f"holds/{holds['holds'][-1]['id']}"
        if action == "disconnect":
            self._hold_key = None  # The server may not have noticed the disconnect by the next hold.
            return False
        if action == "fault":
            fault = self._rng.choice(self._soak_test.fault_names)
            await self._call_control_api("POST", f"{hold_path}/release", {"fault": fault})
            return await self._read_faulted_response(fault)
        if action == "reset":
            await self._call_control_api("POST", f"reset?account={key}")
        elif action == "delete":
            await self._call_control_api("DELETE", f"accounts/{key}")
        else:
            if action == "send":
                await self._call_control_api("POST", f"{hold_path}/send", {"reply": " and"})
            await self._call_control_api("POST", f"{hold_path}/release")
        body = await self._read_response(key, {200, 400})
        assert (b"mock_error" if action in ("reset", "delete") else b" done.") in body, (action, body)
        return True

    async def send_forwarded_request(self):
        [behavior] = self._rng.choices(["answer", "stall", "refuse", "reset"], [7, 1, 1, 1])
        key = self._select_key(can_audit=behavior == "answer")
        self._write_request(key, "forwarded", f"{behavior} {self._rng.randrange(RECORDED_PROMPT_COUNT)}")
        if behavior == "stall":
            await asyncio.sleep(self._rng.uniform(0, 0.05))
            return False
        body = await self._read_response(key, {200, 400})
        assert (b"mock_error" in body) == (behavior != "answer"), (behavior, body)
        return True

    async def send_partial_request(self):
        request = encode_request("chat", self._select_key(), "hello")
        self._writer.write(request[: self._rng.randrange(1, len(request))])
        return False

    async def _open_random_connection(self):
        server, proxy = self._soak_test.server, self._soak_test.proxy
        match self._rng.choices(["direct", "intercepted", "relayed", "abandoned"], [6, 2, 1, 1]):
            case ["intercepted"]:
                return await proxy.open_intercepted_connection()
            case ["relayed"]:
                return await proxy.open_tunnel("127.0.0.1", server.port)
            case ["abandoned"]:
                _, writer = await proxy.open_tunnel(INTERCEPTED_HOST, self._rng.choice([443, 8443]))
                writer.close()
        return await open_connection(server)

    def _select_key(self, *, can_audit=False):
        is_audited = can_audit and self._rng.random() < 0.1
        return AUDITED_KEY if is_audited else f"sk-{self._request_number % self._soak_test.key_count}"

    def _write_request(self, key, scenario, prompt=None, *, fault=None, force_stream=False):
        api = self._rng.choice(list(PATHS))
        prompt = prompt or f"Prompt {self._request_number}"
        stream = force_stream or self._rng.random() < 0.5
        self._writer.write(encode_request(api, key, scenario, prompt, fault=fault, stream=stream))

    async def _read_response(self, key, expected_statuses):
        status, body = await read_response(self._reader)
        assert status in expected_statuses, (status, body)
        self._soak_test.statuses[status] += 1
        if key == AUDITED_KEY:
            for name in (rb"(?:input|prompt)", rb"(?:output|completion)"):
                self._soak_test.audited_tokens += int(re.findall(rb'"%b_tokens":(\d+)' % name, body)[-1])
        return body

    async def _read_faulted_response(self, fault):
        with suppress(TimeoutError, ConnectionError, asyncio.IncompleteReadError):
            status, body = await asyncio.wait_for(read_response(self._reader), FAULT_TIMEOUT_SECONDS)
            assert status != 500 or fault == "server-error", (fault, body)
            self._soak_test.statuses[status] += 1
            return True
        return False

    def _call_control_api(self, method, path, body=None):
        return call_control_api(self._control_connection, method, path, body)


def count_idle_resources(server):
    """Return the counts of open files and of threads, once only one upstream connection is left."""
    # The forwarder closes its expired connections when it sends a request.
    body = json.dumps(build_request("chat", "refuse"))
    server.send_request("POST", "/_s/forwarded" + PATHS["chat"], body)
    time.sleep(1)
    return server.count_open_files(), len(list(Path(f"/proc/{server.process.pid}/task").iterdir()))


def count_busy_accounts(server):
    accounts = get_control_json(server, "accounts")["accounts"]
    return sum(bool(account["reserved"] or account["running"] or account["queued"]) for account in accounts)


@click.command("soak")
@click.option("--requests", "target_count", default=1_000_000)
@click.option("--keys", "key_count", default=100_000)
def run_soak_test(target_count, key_count):
    """Mix scripts, holds, faults, forwarding and the proxy with disconnects, slow readers and reloads."""
    with (
        start_server(configure_scenario, UPSTREAM_SCENARIO, "--quiet") as upstream,
        start_server(configure_soak_server, upstream) as server,
    ):
        balance = json.dumps({"quota": 0, "credit": INITIAL_CREDIT})
        server.send_request("PATCH", f"/_mock/accounts/{AUDITED_KEY}", balance)
        soak_test = SoakTest(server, target_count, key_count)
        initial_file_count, initial_thread_count = count_idle_resources(server)
        uvloop.run(soak_test.run())
        time.sleep(DRAIN_SECONDS)
        file_count, thread_count = count_idle_resources(server)
        charged = INITIAL_CREDIT - get_control_json(server, f"accounts/{AUDITED_KEY}")["credit"]
        output = server.read_output() + upstream.read_output()
        check_command = [MOCK_EXECUTABLE, "check", server.directory / "recording.yaml"]
        failures = {
            "Requests not sent": target_count - soak_test.sent_count,
            "Sockets left open": max(0, file_count - initial_file_count),
            "Threads left running": max(0, thread_count - initial_thread_count - RESOLVER_THREAD_COUNT),
            "Holds left": len(get_control_json(server, "holds")["holds"]),
            "Accounts with a slot or a reservation left": count_busy_accounts(server),
            "The same at the upstream": count_busy_accounts(upstream),
            "Ledger error in USD": (charged - soak_test.audited_tokens * TOKEN_PRICE).normalize(),
            "Tracebacks": output.count("Traceback"),
            "Exit code of `check` on the recording": subprocess.run(check_command).returncode,
        }
    print(f"Requests: {dict(soak_test.operation_counts)}. Statuses: {dict(soak_test.statuses)}.")
    print(f"The audited key used {soak_test.audited_tokens:,} tokens.")
    for name, value in failures.items():
        print(f"{name}: {value}")
    if any(failures.values()):
        raise SystemExit(f"The soak test failed.\n{output[-4000:]}")
