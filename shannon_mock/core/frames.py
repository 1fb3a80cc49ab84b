"""Server-sent events, as an encoder passes them to the transport for framing."""

from typing import Any

from msgspec import Struct, json

from shannon_mock.core.events import Raw, Wait

#: The event names that the `patch` and `omit` steps accept.
EVENT_NAMES = (
    *("body", "error"),
    *("role", "reasoning", "text", "tool_call", "finish", "done"),
    *("message_start", "message_delta", "message_stop"),
    *("content_block_start", "content_block_delta", "content_block_stop"),
    *(f"response.{name}" for name in ("created", "in_progress", "completed", "incomplete", "failed")),
    *(
        f"response.{name}.{stage}"
        for name in ("output_item", "content_part", "reasoning_summary_part")
        for stage in ("added", "done")
    ),
    *(
        f"response.{name}.{stage}"
        for name in (
            "output_text",
            "reasoning_summary_text",
            "function_call_arguments",
            "custom_tool_call_input",
        )
        for stage in ("delta", "done")
    ),
)


class SseEventBatch(Struct, gc=False):
    """Consecutive events with one name. Each event's data is `head + part + tail`, so one join encodes all."""

    name: str
    parts: list[bytes]
    head: bytes = b""
    tail: bytes = b""
    #: The output text of each part, if any. It determines the pacing and the cost.
    chunks: list[str] = []


def make_typed_event(data: dict[str, Any]) -> SseEventBatch:
    """Return a batch of one event, named `data["type"]`."""
    return SseEventBatch(data["type"], [json.encode(data)])


StreamItem = SseEventBatch | Wait | Raw
