"""The three API formats. Each has a request parser, a response encoder and a response decoder.

The decoders are registered in `decoders`, so that the server does not import them at start-up.
"""

from shannon_mock.core.conversation import Api
from shannon_mock.formats.chat.encoder import ChatEncoder
from shannon_mock.formats.encoder import ResponseEncoder
from shannon_mock.formats.messages.encoder import MessagesEncoder
from shannon_mock.formats.responses.encoder import ResponsesEncoder

ENCODERS: dict[Api, type[ResponseEncoder]] = {
    "chat": ChatEncoder,
    "responses": ResponsesEncoder,
    "messages": MessagesEncoder,
}
