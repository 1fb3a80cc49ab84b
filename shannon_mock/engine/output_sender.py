"""Sends an output to the client, and records in the journal entry what was delivered and is to be billed."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from shannon_mock.core.delivery import DEFAULT_DELIVERY, Delivery, Headers
from shannon_mock.core.events import ApiError, Output, Usage, merge_blocks
from shannon_mock.core.frames import StreamItem
from shannon_mock.core.tokens import estimate_tokens
from shannon_mock.engine.response_builder import ResponseBuilder
from shannon_mock.formats.encoder import ResponseEncoder
from shannon_mock.scenario.truncation import truncate_events
from shannon_mock.transport.channel import ResponseChannel
from shannon_mock.transport.pacing import StreamPacer
from shannon_mock.transport.patches import patch_stream
from shannon_mock.transport.response import (
    StreamWriter,
    can_stream,
    fails_before_output,
    write_complete_response,
    write_from_template,
)


class OutputSender(Struct, gc=False):
    """The sending side of one admitted request."""

    builder: ResponseBuilder
    channel: ResponseChannel
    headers: Headers
    #: Set by `start_pacer`. A response that is neither streamed nor delayed needs none.
    pacer: StreamPacer | None = None
    stream_writer: StreamWriter | None = None

    async def send_output(self, output: Output, delivery: Delivery, *, is_repeated: bool = False) -> None:
        """Send a complete `output`. The final bytes stay in the channel's buffer.

        `is_repeated` says that `output` has been sent before, so that a template of it is worth building.
        """
        builder = self.builder
        encoder = builder.create_encoder(output)
        builder.store_response(output)
        pace = builder.scenario.pace or builder.state.settings.pace
        is_delayed = pace.first or pace.rate or output.wait_seconds
        can_use_template = is_repeated and not is_delayed and delivery == DEFAULT_DELIVERY
        if can_use_template and write_from_template(self.channel, encoder, self.headers):
            self.record_output(encoder, is_streaming=builder.conversation.stream)
            return

        is_streaming = can_stream(builder.conversation, delivery) and not fails_before_output(output)
        if is_streaming or is_delayed:
            try:
                pacer = self.pacer or await self.start_pacer()
                if is_streaming:
                    writer = self.start_stream(pacer, encoder, delivery)
                    await writer.write_items(apply_patches(encoder.iter_stream(), delivery))
                else:
                    await pacer.wait_output_duration(output)
            except Exception:
                self.record_partial_output(output)
                raise
        if not is_streaming:
            write_complete_response(self.channel, encoder, delivery, self.headers)
        self.record_output(encoder, is_streaming=is_streaming)

    async def start_pacer(self) -> StreamPacer:
        """Create the pacer, and wait for the delay before the reply starts."""
        state = self.builder.state
        channel = self.channel
        pace = self.builder.scenario.pace or state.settings.pace
        self.pacer = StreamPacer(
            channel, pace, state.settings.seed, state.chunk_scheduler, channel.get_time()
        )
        if pace.first:
            await self.pacer.wait_initial_delay()
        return self.pacer

    def start_stream(self, pacer: StreamPacer, encoder: ResponseEncoder, delivery: Delivery) -> StreamWriter:
        self.channel.on_response_start = self.builder.entry.response.set_status_and_headers
        self.stream_writer = StreamWriter.create(pacer, encoder, delivery, self.headers)
        return self.stream_writer

    def record_partial_output(self, output: Output) -> None:
        """Record and bill the part of `output` that was written before the response was interrupted."""
        entry = self.builder.entry
        char_count = sum(map(len, self.pacer.written_chunks)) if self.pacer else 0
        usage = self.builder.count_usage(output)
        if char_count or entry.response.source != "forwarded":
            entry.billing.usage = Usage(usage.input, min(usage.output, estimate_tokens(char_count)))
        events, _ = truncate_events(output.events, char_count, [])
        entry.response.content = merge_blocks(events)

    def record_output(self, encoder: ResponseEncoder, *, is_streaming: bool) -> None:
        """Record the content, the fault and the billable usage of a response that was written to its end."""
        output = encoder.output
        entry = self.builder.entry
        response = entry.response
        is_http_error = (self.channel.status or 200) >= 400  # It is not billed.
        if output.fault is None:
            response.finish = None if is_http_error else output.finish
        elif isinstance(output.fault, ApiError):
            response.error = output.fault
            is_http_error = is_http_error or not is_streaming
        else:
            response.drop = output.fault
            if not (is_http_error or is_streaming):
                entry.billing.usage = Usage(encoder.usage.input)
                return
        if not is_http_error:
            entry.billing.usage = encoder.usage
            response.content = output.content


def apply_patches(items: Iterator[StreamItem], delivery: Delivery) -> Iterable[StreamItem]:
    return patch_stream(items, delivery.patches) if delivery.patches else items
