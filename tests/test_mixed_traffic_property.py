"""Holds, faults, forwarding, recording, resets and the proxy together: nothing leaks, and the ledger is exact."""

import asyncio
import gc
import json
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from decimal import Decimal
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path
from random import Random
from urllib.parse import urlsplit

import pytest

from shannon_mock import MockServer
from shannon_mock.faults.catalogue import get_catalogue
from support.http import (
    APIS,
    MAX_TOKENS_FIELDS,
    PATHS,
    build_request_body,
    call_control_api,
    send_completion_request,
    wait_until,
)

INTERCEPTED_HOST = "provider.test"
KEYS = ["sk-first", "sk-second"]
#: Its account is reset while it has open requests, so its ledger is not audited.
RESET_KEY = "sk-reset"
REQUEST_COUNT = 120
INITIAL_CREDIT = 10
FAULT_NAMES = list(get_catalogue({}))
STALLING_FAULT_NAMES = [name for name in FAULT_NAMES if name.startswith(("stall-", "silence-", "healthy-"))]
RELEASE_FAULT_NAMES = [name for name in FAULT_NAMES if name not in STALLING_FAULT_NAMES]
TOOL = {"name": "lookup", "parameters": {"type": "object"}, "input_schema": {"type": "object"}}
REPLIES = {
    "plain": [{"think": "Hm."}, "Some words of output"],
    "call": ["Looking.", {"call": "lookup", "args": {"city": "Madrid"}}],
    "held": ["Half", {"hold": "middle"}, " done."],
    "leading-hold": [{"hold": "start"}, "All", {"hold": "end"}],
    "mixed": ["Before ", {"forward": {}}, {"hold": "middle"}, " after."],
}
UPSTREAM_REPLIES = {
    "answer": "An answer from the upstream",
    "tool": [{"think": "Hm."}, {"call": "lookup", "args": {"city": "Lima"}}],
    "refusal": {"error": "overloaded"},
    "broken": ["Half", {"wait": "1ms"}, {"drop": "reset"}],
    "stalled": ["Half", {"wait": "forever"}],
}
HOLD_REPLIES = ["More", {"think": "Hm."}, {"call": "lookup"}, {"error": "overloaded"}, {"drop": "abort"}]


def build_scenario(replies):
    rules = [{"when": {"user": name}, "reply": reply} for name, reply in replies.items()]
    return {"rules": rules}


def open_intercepted_connection(mock, ssl_context):
    proxy = urlsplit(mock.env["HTTPS_PROXY"])
    connection = HTTPSConnection(proxy.hostname, proxy.port, timeout=30, context=ssl_context)
    connection.set_tunnel(INTERCEPTED_HOST)
    return connection


def send_random_request(mock, ssl_context, seed):
    """Send a request, directly or through the proxy, and read its response or disconnect."""
    rng = Random(seed)
    api = rng.choice(APIS)
    prompt = f"{rng.choice([*REPLIES, *UPSTREAM_REPLIES])} {rng.randrange(3)}"
    fields = {"stream": rng.random() < 0.7, MAX_TOKENS_FIELDS[api]: rng.choice([1, 3, 100, 100])}
    fields["tools"] = [{"type": "function", "function": TOOL} if api == "chat" else TOOL]
    headers = {"x-api-key": rng.choice([*KEYS, RESET_KEY])}
    if rng.random() < 0.4:
        headers["x-mock-fault"] = rng.choice(FAULT_NAMES)
    if rng.random() < 0.3:
        connection = open_intercepted_connection(mock, ssl_context)
    else:
        connection = HTTPConnection(urlsplit(mock.url).netloc, timeout=30)
    connection.request("POST", PATHS[api], json.dumps(build_request_body(api, prompt, **fields)), headers)
    expected_errors = [ConnectionError, HTTPException, ssl.SSLError]
    if (
        prompt.startswith("stalled")
        or headers.get("x-mock-fault") in STALLING_FAULT_NAMES
        or rng.random() < 0.2
    ):
        connection.sock.settimeout(rng.choice([0.002, 0.05]))
        expected_errors.append(TimeoutError)
    with closing(connection), suppress(*expected_errors), connection.getresponse() as response:
        response.read()


def control_holds(mock, rng, stop_event):
    """Send to and release the holds at random, and reset one account, until `stop_event` is set."""
    while not stop_event.wait(0.005):
        for hold in call_control_api(mock, "GET", "holds").json["holds"]:
            action, body = rng.choice(
                [
                    ("send", {"reply": rng.choice(HOLD_REPLIES)}),
                    ("release", {}),
                    ("release", {"reply": rng.choice([*HOLD_REPLIES, {"forward": {}}])}),
                    ("release", {"fault": rng.choice(RELEASE_FAULT_NAMES)}),
                ]
            )
            assert call_control_api(mock, "POST", f"holds/{hold['id']}/{action}", body).status in (200, 404)
        if rng.random() < 0.1:
            assert call_control_api(mock, "POST", f"reset?account={RESET_KEY}").status == 200


def count_tasks(mock):
    return mock._call_with_state(lambda _: len(asyncio.all_tasks()))


def count_open_descriptors():
    gc.collect()
    return len(list(Path("/dev/fd").iterdir()))


def assert_ledger_is_exact(mock, key):
    account = mock.account(key)
    records = [record for record in mock.requests if record.account == account.name]
    assert sum(Decimal(str(record.cost)) for record in records) == Decimal(str(account.spent)) > 0
    assert Decimal(str(account.credit)) + Decimal(str(account.spent)) == INITIAL_CREDIT
    for record in records:
        assert Decimal(str(record.cost)) == (record.usage.input + record.usage.output) * Decimal("3.35e-6")
        assert record.cost == 0 or (record.status or 200) == 200


@pytest.mark.parametrize("seed", range(2))
def test_mixed_traffic_leaks_nothing_and_keeps_the_ledger_exact(seed, tmp_path, caplog):
    with MockServer():  # libuv opens its process-wide descriptors once.
        pass
    initial_threads = set(threading.enumerate())
    initial_descriptor_count = count_open_descriptors()
    limits = {"quota": 0, "credit": INITIAL_CREDIT, "parallel": 3, "flood_limit": 10_000}
    with (
        MockServer(build_scenario(UPSTREAM_REPLIES) | {"reply": "Other"}, account=limits) as upstream,
        MockServer(
            build_scenario(REPLIES),
            upstream=upstream.url,
            record=str(tmp_path / "recording.yaml"),
            intercept=[INTERCEPTED_HOST],
            account=limits,
        ) as mock,
    ):
        upstream.account(parallel=100)
        ssl_context = ssl.create_default_context(cafile=mock.env["SSL_CERT_FILE"])
        assert send_completion_request(mock, key=RESET_KEY, prompt="answer").status == 200
        initial_task_count = count_tasks(mock)
        stop_event = threading.Event()
        with ThreadPoolExecutor(13) as pool:
            controller = pool.submit(control_holds, mock, Random(seed), stop_event)
            request_seeds = range(seed * REQUEST_COUNT, (seed + 1) * REQUEST_COUNT)
            try:
                list(pool.map(lambda number: send_random_request(mock, ssl_context, number), request_seeds))
            finally:
                stop_event.set()
            controller.result()

        wait_until(lambda: count_tasks(mock) <= initial_task_count)
        for server in (mock, upstream):
            wait_until(lambda server=server: all(record.outcome != "open" for record in server.requests))
            for account in call_control_api(server, "GET", "accounts").json["accounts"]:
                assert (account["reserved"], account["running"], account["queued"]) == (0, 0, 0)
        assert call_control_api(mock, "GET", "holds").json["holds"] == []
        for key in KEYS:
            assert_ledger_is_exact(mock, key)
        for record in mock.requests:
            assert record.status != 500 or record.fault == "server-error"
            assert call_control_api(mock, "GET", f"requests/{record.id}").status == 200

    assert [record.getMessage() for record in caplog.records if record.levelname == "ERROR"] == []
    with MockServer(tmp_path / "recording.yaml") as replay:
        assert UPSTREAM_REPLIES["answer"].encode() in send_completion_request(replay, prompt="answer").body
    wait_until(lambda: set(threading.enumerate()) <= initial_threads)
    assert count_open_descriptors() <= initial_descriptor_count
