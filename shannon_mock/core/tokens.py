"""Token counts: an offline estimate that is the same in every format."""

from shannon_mock.core.conversation import Conversation
from shannon_mock.core.items import measure_items

CHARS_PER_TOKEN = 4
#: Also the cost of a binary or remote file, whose pages the mock does not count.
TOKENS_PER_IMAGE = 765


def estimate_tokens(char_count: int) -> int:
    """Return the number of tokens in `char_count` characters, rounded up."""
    return -(-char_count // CHARS_PER_TOKEN)


def count_input_tokens(conversation: Conversation) -> int:
    char_count, media_count = measure_items(conversation.request_items)
    char_count += conversation.previous.char_count
    media_count += conversation.previous.media_count
    for tool in conversation.tools:
        char_count += len(tool.name) + len(tool.description) + tool.schema_size
    return max(1, estimate_tokens(char_count)) + media_count * TOKENS_PER_IMAGE
