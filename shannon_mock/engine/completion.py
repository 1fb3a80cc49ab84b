"""Answers an admitted completion request: selects its fault and its reply, and plays them."""

import math

from shannon_mock.core.conversation import Conversation
from shannon_mock.core.events import Wait
from shannon_mock.engine.output_sender import OutputSender
from shannon_mock.engine.reply_selection import match_request, run_matchers
from shannon_mock.faults.injection import FAULT_HEADER
from shannon_mock.faults.model import Fault
from shannon_mock.scenario.matchers import MatchContext
from shannon_mock.scenario.steps import HoldStep, Reply, ReplyFunction
lazy from shannon_mock.engine.live_playback import LivePlayback
lazy from shannon_mock.scenario.reply_functions import call_reply_function


async def send_completion(sender: OutputSender, request_number: int) -> None:
    """Send the reply to the account's admitted request `request_number`, which counts from 1."""
    builder = sender.builder
    state = builder.state
    scenario = builder.scenario
    conversation = builder.conversation
    headers = builder.headers
    fault = None
    injector = state.fault_injector
    if injector.is_active or scenario.injections or state.settings.fault_rates or FAULT_HEADER in headers:
        account_name = builder.account.name
        fault = injector.select_fault(
            account_name, request_number, conversation, headers, scenario, state.settings
        )
        if fault is not None and not _needs_reply(fault, conversation):
            # No reply is selected, held or forwarded for a fault that replaces it.
            result = builder.try_fault(fault, None)
            if result is not None:
                await sender.send_output(*result)
                return
            fault = None

    response = builder.entry.response
    selector, response.source = await run_matchers(
        match_request, state, scenario, MatchContext(conversation, headers)
    )
    reply = builder.select_reply(selector)
    response.reply_location = reply.location
    if isinstance(reply, ReplyFunction):
        reply = await sender.channel.run_until_interrupted(call_reply_function(reply, conversation))

    # A reply that ends in a hold or an infinite wait has nothing left to play when its client disconnects.
    if reply.is_live:
        if _has_trailing_pause(reply) and not (fault and fault.breaks_reply):
            builder.mark_played()
        await LivePlayback(sender, reply, fault).run()
    else:
        cached_output = reply.cached_output
        output, delivery = builder.generate_output(reply, conversation)
        if fault is not None:
            output, delivery = builder.apply_fault(fault, (output, delivery))
        if output.wait_seconds == math.inf:
            builder.mark_played()
        await sender.send_output(output, delivery, is_repeated=output is cached_output)
    builder.mark_played()


def _needs_reply(fault: Fault, conversation: Conversation) -> bool:
    """Return False if `fault` replaces the reply, or cannot apply to the request whatever the reply is."""
    return fault.uses_original and fault.condition.matches_request(conversation)


def _has_trailing_pause(reply: Reply) -> bool:
    last_step = reply.steps[-1]
    return reply.fault is None and (isinstance(last_step, HoldStep) or last_step == Wait(math.inf))
