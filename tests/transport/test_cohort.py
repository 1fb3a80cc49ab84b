"""`CohortRunner` interleaves stages, and gives each coroutine that waits a task of its own."""

import asyncio

from shannon_mock.transport.cohort import CohortRunner, end_stage
from support.http import read_until, send_raw_request


def run_cohort(*functions):
    async def main():
        tasks = set()
        runner = CohortRunner(tasks)
        for function in functions:
            runner.submit(function(runner))
        while tasks:
            await asyncio.gather(*tasks)

    asyncio.run(main())


def test_each_stage_runs_for_the_whole_cohort():
    stages = []

    async def run_request(runner):
        for stage in range(3):
            stages.append(stage)
            if runner.is_interleaving:
                await end_stage()

    run_cohort(*[run_request] * 3)
    assert stages == [0, 0, 0, 1, 1, 1, 2, 2, 2]


def test_timeout_cancels_only_its_own_coroutine():
    events = []

    async def time_out(runner):
        try:
            async with asyncio.timeout(0):
                await asyncio.Event().wait()
        except TimeoutError:
            events.append("timed out")

    async def complete(runner):
        if runner.is_interleaving:
            await end_stage()
        await asyncio.sleep(0.01)
        assert not runner.is_interleaving
        events.append("complete")

    run_cohort(complete, time_out, time_out, complete)
    assert events == ["timed out", "timed out", "complete", "complete"]


def test_simultaneous_replies_with_no_delay_do_not_queue(mock):
    mock.reply("Instant")
    mock.account(parallel=1)
    # The server's thread is busy while the requests are sent, so that they form one cohort.
    connections = mock._call_with_state(lambda _: [send_raw_request(mock) for _ in range(8)])
    for connection in connections:
        with connection:
            read_until(connection, b"Instant")
    entries = mock._call_with_state(lambda state: state.journal.get_entries())
    assert [entry.billing.queue_seconds for entry in entries] == [0] * 8
