"""Concurrent successes, errors and disconnects keep the ledger exact, and leak no slot or reservation."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from decimal import Decimal

from hypothesis import given, settings
from hypothesis import strategies as st

from shannon_mock import MockServer
from support.http import APIS, MAX_TOKENS_FIELDS, read_raw_response, send_raw_request, wait_until

FINAL_STEPS = {
    "succeeds": [],
    "fails": [{"error": "overloaded"}],
    "aborts": [{"drop": "abort"}],
    "closes": [{"drop": "close"}],
    "hangs": [{"wait": "forever"}],
}
SCENARIO = {
    "rules": [
        {"when": {"user": name}, "reply": [{"wait": "1ms"}, "Some words of output", {"wait": "1ms"}, *steps]}
        for name, steps in FINAL_STEPS.items()
    ]
}
REQUEST_ARGUMENTS = st.tuples(
    st.sampled_from(APIS),
    st.sampled_from([*FINAL_STEPS, "unscripted"]),
    st.booleans(),
    st.integers(1, 40),
    st.booleans(),
)


def send_generated_request(mock, api, prompt, stream, max_tokens, disconnects):
    fields = {"prompt": prompt, "stream": stream, MAX_TOKENS_FIELDS[api]: max_tokens}
    if not disconnects and prompt != "hangs":
        read_raw_response(mock, api, **fields)
        return
    with send_raw_request(mock, api, **fields) as connection, suppress(OSError):
        connection.settimeout(0.005)
        connection.recv(1)


@settings(max_examples=30)
@given(
    st.lists(REQUEST_ARGUMENTS, min_size=5, max_size=25),
    st.integers(0, 300),
    st.integers(0, 600),
    st.integers(1, 4),
)
def test_ledger_totals_match_journal(requests, quota, credit, parallel):
    account = {"quota": f"{quota}e-6", "credit": f"{credit}e-6", "parallel": parallel}
    with MockServer(SCENARIO, account=account) as mock:
        mock.clock.advance(86400 - mock.clock.now() % 86400)
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda arguments: send_generated_request(mock, *arguments), requests))
        wait_until(lambda: sum(record.outcome != "open" for record in mock.requests) == len(requests))
        state, records = mock.account(), mock.requests

    def to_micro_usd(usd):
        return Decimal(str(usd)) * 10**6

    assert (state.reserved, state.running, state.queued) == (0, 0, 0)
    assert state.quota >= 0 and state.credit >= 0
    assert sum(map(to_micro_usd, (state.quota, state.credit, state.spent))) == quota + credit
    assert sum(to_micro_usd(record.cost) for record in records) == to_micro_usd(state.spent)
    for record in records:
        expected_cost = (record.usage.input + record.usage.output) * Decimal("3.35")
        assert to_micro_usd(record.cost) == expected_cost or (
            to_micro_usd(record.cost) < expected_cost and state.credit == 0
        )
        assert record.cost == 0 or (record.status or 200) == 200
