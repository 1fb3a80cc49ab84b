"""The rule that `--record` writes for a forwarded or typed reply: its content, and nothing of its delivery."""

from typing import Any, Self

from msgspec import Struct

from shannon_mock.capture.conversion.patches import Step
from shannon_mock.capture.conversion.request_matcher import (
    add_digest_condition,
    build_request_matcher,
    is_cut_at_budget,
    list_reply_texts,
)
from shannon_mock.capture.conversion.scenario_builder import build_comments
from shannon_mock.capture.conversion.steps import build_block_step, build_metadata_steps, shorten_reply
from shannon_mock.capture.redaction import SecretRedactor
from shannon_mock.core.conversation import Conversation
from shannon_mock.core.events import Block, Output, ToolCallBlock
from shannon_mock.core.tokens import count_input_tokens
from shannon_mock.formats.content import make_call_item
from shannon_mock.formats.decoder import BLOCK_KINDS, DecodedBlock
from shannon_mock.scenario.digests import compute_digest


class LiveRule(Struct, eq=False, kw_only=True):
    #: The rule as it appears in a scenario file.
    fields: dict[str, Any]
    model: str
    notes: list[str]
    #: Hashes of the reply's texts, and of the earlier replies in its request.
    reply_hashes: set[int]
    history_hashes: set[int]

    @classmethod
    def from_output(cls, request: Conversation, output: Output, redactor: SecretRedactor) -> Self:
        redactor.collect_secrets("\n".join([item.text for item in request.items]))
        matcher = build_request_matcher(request, redactor)
        if is_cut_at_budget(request, output.finish, output.output_tokens):
            matcher = add_digest_condition(matcher, "budget", compute_digest(request, "budget"))
        steps = _build_steps(request, output, redactor)
        return cls(
            fields={"when": matcher, **build_comments(redactor.notes), "reply": shorten_reply(steps)},
            model=request.model,
            notes=redactor.notes,
            reply_hashes={hash(_get_history_text(block).strip()) for block in output.content},
            history_hashes={hash(text.strip()) for text in list_reply_texts(request)},
        )


def _build_steps(request: Conversation, output: Output, redactor: SecretRedactor) -> list[Step]:
    blocks = []
    for block in output.content:
        decoded = DecodedBlock(BLOCK_KINDS[type(block)])
        if isinstance(block, ToolCallBlock):
            decoded.name, decoded.namespace = block.name, block.namespace or ""
        decoded.add_chunk(redactor.redact_text(block.text))
        blocks.append(decoded)
    usage = {"output": output.output_tokens}
    if output.input_tokens is not None:
        usage = {"input": output.input_tokens, **usage}
    content_steps = [build_block_step(block, 0, 1, request) for block in blocks] or [{"say": ""}]
    default_usage = {"input": count_input_tokens(request)}
    return [*content_steps, *build_metadata_steps(blocks, usage, output.finish, request, default_usage)]


def _get_history_text(block: Block) -> str:
    """Return the text that `block` has when a client sends it back."""
    return make_call_item("", block.text, "").text if isinstance(block, ToolCallBlock) else block.text
