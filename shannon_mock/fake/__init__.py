"""Generated replies for a request: prose, JSON for a schema, and tool arguments."""

from shannon_mock.fake.locales import get_supported_locales
from shannon_mock.fake.reply import generate_reply, generate_tool_arguments

__all__ = ["generate_reply", "generate_tool_arguments", "get_supported_locales"]
