"""Plays a live reply: one that is held or forwarded, and so is sent while it is still being produced."""

from contextlib import aclosing
from itertools import takewhile

from shannon_mock.core.delivery import Delivery
from shannon_mock.core.events import TextBlock, Wait, build_output
from shannon_mock.core.exceptions import MockError
from shannon_mock.engine.live_reply import PAUSE, LiveReply
from shannon_mock.engine.live_source import LiveSource
from shannon_mock.engine.output_sender import OutputSender, apply_patches
from shannon_mock.engine.reply_selection import is_builtin
from shannon_mock.faults.model import Fault, OriginalStep
from shannon_mock.scenario.steps import Reply
from shannon_mock.transport.pacing import StreamPacer
from shannon_mock.transport.response import can_stream

# Stands in for the output when a fault that changes only the delivery is applied before the output is known.
_PLACEHOLDER_OUTPUT = build_output([TextBlock("placeholder")], usage={}, finish=None, fault=None)


class LivePlayback:
    """Streams each fragment as it arrives, or collects them all if the response or a fault needs the whole."""

    def __init__(self, sender: OutputSender, reply: Reply, fault: Fault | None) -> None:
        self._sender = sender
        self._builder = sender.builder
        self._source = LiveSource(sender.builder, reply)
        self._fragments = self._source.iter_fragments()
        self._reply = LiveReply(sender.builder, reply)
        #: The fault that was selected for the request, as opposed to one that a release names.
        self._request_fault = fault

    async def run(self) -> None:
        sender = self._sender
        reply = self._reply
        try:
            async with aclosing(self._fragments):
                pacer = await sender.start_pacer()
                # Until the stream starts, an error can still be an HTTP error.
                while not (reply.is_finished or self._can_start_stream()):
                    await self._collect_fragment(pacer)
                if not reply.is_finished:
                    await self._stream_fragments(pacer)
                    return
        except Exception as error:
            if sender.channel.status is not None or not isinstance(error, MockError):
                sender.record_partial_output(reply.build_output())
            raise
        result = reply.build_output(), reply.delivery
        for fault in filter(None, (self._request_fault, self._source.release_fault)):
            result = self._builder.apply_fault(fault, result)
        await sender.send_output(*result)

    def _can_start_stream(self) -> bool:
        return (
            can_stream(self._builder.conversation, self._reply.delivery)
            and self._source.release_fault is None
            and (self._request_fault is None or _is_delivery_only(self._request_fault))
            and any(not isinstance(event, Wait) for event in self._reply.unsent_events)
        )

    async def _collect_fragment(self, pacer: StreamPacer) -> None:
        """Read a fragment while nothing can be sent. The `wait` steps before it still take effect first."""
        wait_seconds = self._reply.remove_unsent_waits()
        if wait_seconds:
            await pacer.wait(wait_seconds)
        await self._read_fragment(pacer)

    async def _read_fragment(self, pacer: StreamPacer) -> None:
        reply = self._reply
        reply.add_fragment(await self._sender.channel.run_until_interrupted(anext(self._fragments)))
        pacer.restart_schedule()
        is_typed = reply.is_finished and is_builtin(self._builder.scenario, "interactive")
        if is_typed and not self._source.is_force_released:
            self._builder.notify_live_reply_listeners(reply.build_output())

    async def _stream_fragments(self, pacer: StreamPacer) -> None:
        builder = self._builder
        reply = self._reply
        if self._request_fault is not None:
            _, reply.delivery = builder.apply_fault(
                self._request_fault, (_PLACEHOLDER_OUTPUT, reply.delivery)
            )
        delivery = reply.delivery
        encoder = builder.create_encoder(reply.build_output())
        writer = self._sender.start_stream(pacer, encoder, delivery)
        unpatched_items = encoder.iter_stream(reply.iter_events())
        items = apply_patches(unpatched_items, delivery)
        while True:
            await writer.write_items(takewhile(lambda item: item is not PAUSE, items))
            if reply.is_finished:
                break
            await pacer.channel.flush()
            await self._read_fragment(pacer)
            if self._source.release_fault is not None:
                await self._apply_fault_to_rest(pacer)
            if reply.delivery != delivery:
                self._validate_delivery_change(delivery)
                writer.change_wire_options(reply.delivery.wire)
                if reply.delivery.patches != delivery.patches:
                    items = apply_patches(unpatched_items, reply.delivery)
                delivery = reply.delivery
            # The encoder reads the output only when a block ends. Building it for each fragment would be quadratic.
            if reply.is_finished or reply.can_end_block():
                encoder.output = reply.build_output()
                encoder.usage = builder.count_usage(encoder.output)
        builder.store_response(encoder.output)
        self._sender.record_output(encoder, is_streaming=True)

    async def _apply_fault_to_rest(self, pacer: StreamPacer) -> None:
        reply = self._reply
        while not reply.is_finished:
            await self._collect_fragment(pacer)
        fault = self._source.release_fault
        assert fault is not None
        original = reply.build_unsent_output(), reply.delivery
        result = self._builder.apply_fault(fault, original)
        if result is not original:
            output, reply.delivery = result
            reply.replace_unsent_output(output, keeps_usage=not fault.breaks_reply)

    def _validate_delivery_change(self, previous: Delivery) -> None:
        http = self._reply.delivery.http
        replaces_response = http.body is not None or http.status not in (None, previous.http.status)
        if replaces_response and self._reply.build_output().fault is None:
            raise MockError("release: http.status and http.body cannot apply, because the stream has started")


def _is_delivery_only(fault: Fault) -> bool:
    reply = fault.reply
    return (
        fault.original_steps == (OriginalStep("all"),)
        and fault.condition.content is None
        and not (reply.steps or reply.fault or reply.finish or reply.usage)
        and reply.delivery.http.body is None
        and reply.delivery.wire.stream is None
    )
