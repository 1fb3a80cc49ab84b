import asyncio
from pathlib import Path

import pytest
from support_desk import SupportDesk

pytestmark = pytest.mark.shannon(Path(__file__).with_name("refund.yaml"))


def test_refund_uses_the_ticket_that_was_created():
    desk = SupportDesk()
    answer = asyncio.run(desk.run_agent("Please refund order A1001."))

    [ticket_id] = desk.tickets
    assert desk.refunds == [ticket_id]
    assert answer == f"Refunded A1001 under ticket {ticket_id}."


def test_cancellation_issues_no_refund(shannon):
    desk = SupportDesk()

    async def cancel_at_hold():
        task = asyncio.create_task(desk.run_agent("Please refund order A2002."))
        held = await shannon.async_wait_for_hold("deciding")
        task.cancel()
        held.release()
        await task

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cancel_at_hold())
    assert desk.refunds == []
