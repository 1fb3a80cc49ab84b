"""The response decoder of each format."""

from shannon_mock.core.conversation import Api
from shannon_mock.formats.chat.decoder import ChatDecoder
from shannon_mock.formats.decoder import ResponseDecoder
from shannon_mock.formats.messages.decoder import MessagesDecoder
from shannon_mock.formats.responses.decoder import ResponsesDecoder

DECODERS: dict[Api, type[ResponseDecoder]] = {
    "chat": ChatDecoder,
    "responses": ResponsesDecoder,
    "messages": MessagesDecoder,
}
