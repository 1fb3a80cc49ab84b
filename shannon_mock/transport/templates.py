"""Caches the encoded form of a constant output, with placeholders for the values that differ between requests.

A template is derived from the format's encoder, by encoding the output once with sentinel values.
"""

import re
from collections.abc import Callable, Sequence
from operator import itemgetter
from random import SystemRandom

from msgspec import Struct, json

from shannon_mock.core.conversation import Conversation
from shannon_mock.core.delivery import DEFAULT_WIRE_OPTIONS
from shannon_mock.core.events import ContentBlock, Output, Usage
from shannon_mock.core.frames import SseEventBatch
from shannon_mock.core.ids import SHARED_DIGIT_COUNT, generate_id_suffix
from shannon_mock.formats.encoder import ResponseEncoder
from shannon_mock.transport.chunk_scheduler import MAX_EVENTS_PER_WRITE
from shannon_mock.transport.sse import SseEncoder

_MAX_OUTPUT_CHARS = 64 * 1024

# They are random, so that no scripted text contains one.
_SENTINEL_ID, _SENTINEL_MODEL, _SENTINEL_FIELD = (generate_id_suffix(SystemRandom()) for _ in range(3))
_SENTINEL_TIME, _SENTINEL_TOKENS = SystemRandom().sample(range(10**17, 10**18), 2)

#: The value of each placeholder, by name.
type _Values = dict[bytes, bytes | int]


class ResponseTemplate(Struct, gc=False):
    #: The constant parts of the response.
    _literals: list[bytes]
    #: The `%` format of each distinct variable part. Most events of a stream share one.
    _formats: list[bytes]
    #: Takes the literals followed by the filled formats, and returns the parts of the response in order.
    _arrange_parts: Callable[[list[bytes]], Sequence[bytes]]

    def render(self, values: _Values) -> bytes:
        return b"".join(self._arrange_parts(self._literals + [text % values for text in self._formats]))


def render_response(encoder: ResponseEncoder) -> bytes | None:
    """Return the whole body or stream of `encoder`, or None if its output cannot have a template."""
    templates = encoder.output.templates
    key = type(encoder), encoder.conversation.stream, encoder.model.family
    template: ResponseTemplate | None = templates.get(key)
    if template is not None:
        return template.render(_get_values(encoder))
    if key in templates:
        return None
    data = _encode_response(encoder) if _is_sent_at_once(encoder.output) else None
    templates[key] = None if data is None else _build_template(encoder, data)
    return data


def _is_sent_at_once(output: Output) -> bool:
    """Return whether `output` has only content, and is small enough for one write."""
    blocks = [event for event in output.events if isinstance(event, ContentBlock)]
    if output.fault is not None or len(blocks) < len(output.events) or output.char_count > _MAX_OUTPUT_CHARS:
        return False
    return sum(len(block.chunks) for block in blocks) <= MAX_EVENTS_PER_WRITE


def _get_values(encoder: ResponseEncoder) -> _Values:
    """Return everything that an encoder takes from its request, as numbers and JSON text."""
    conversation = encoder.conversation
    usage = encoder.usage
    id_suffix = encoder.id_suffix.encode()
    values: _Values = {
        b"id": id_suffix,
        b"shared_id": id_suffix[:SHARED_DIGIT_COUNT],
        b"time": encoder.created_at,
        b"model": json.encode(conversation.model),
        b"input": usage.input,
        b"total": usage.input + usage.output,
    }
    if conversation.echoed_fields:
        values[b"echo"] = json.encode(conversation.echoed_fields)[1:-1]
    return values


def _encode_response(encoder: ResponseEncoder) -> bytes:
    if not encoder.conversation.stream:
        return json.encode(encoder.build_body())
    sse_encoder = SseEncoder(DEFAULT_WIRE_OPTIONS, encoder.has_event_names)
    batches = [item for item in encoder.iter_stream() if isinstance(item, SseEventBatch)]
    return b"".join([sse_encoder.encode_events(batch, batch.parts) for batch in batches])


def _create_sentinel_encoder(encoder: ResponseEncoder) -> ResponseEncoder:
    conversation = Conversation(encoder.conversation.api, _SENTINEL_MODEL, [], encoder.conversation.stream)
    if encoder.conversation.echoed_fields:
        conversation.echoed_fields = {_SENTINEL_FIELD: None}
    usage = Usage(_SENTINEL_TOKENS, encoder.usage.output, encoder.usage.reasoning)
    return type(encoder)(conversation, encoder.model, encoder.output, usage, _SENTINEL_ID, _SENTINEL_TIME)


def _build_template(encoder: ResponseEncoder, expected_data: bytes) -> ResponseTemplate | None:
    """Return the template for the output of `encoder`, or None if it does not reproduce `expected_data`.

    That is the case if the response has a derived value, such as the signature of a thinking block.
    """
    sentinel_encoder = _create_sentinel_encoder(encoder)
    placeholders = {}
    for name, sentinel in _get_values(sentinel_encoder).items():
        conversion = b"d" if isinstance(sentinel, int) else b"b"
        placeholders[(b"%" + conversion) % sentinel] = b"%%(%b)%b" % (name, conversion)
    sentinel_pattern = b"(?:%b)" % b"|".join(map(re.escape, placeholders))
    # A variable part extends from the first to the last sentinel of a line.
    parts = re.split(
        b"(%b(?:.*%b)?)" % (sentinel_pattern, sentinel_pattern), _encode_response(sentinel_encoder)
    )
    literals = list(dict.fromkeys(parts[::2]))
    variable_parts = list(dict.fromkeys(parts[1::2]))
    formats = [
        re.sub(sentinel_pattern, lambda match: placeholders[match[0]], part.replace(b"%", b"%%"))
        for part in variable_parts
    ]
    indexes = {part: index for index, part in enumerate(literals + variable_parts)}
    template = ResponseTemplate(literals, formats, itemgetter(*map(indexes.get, parts)))
    return template if template.render(_get_values(encoder)) == expected_data else None
