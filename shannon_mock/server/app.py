"""The ASGI application."""

from collections.abc import Awaitable
from functools import cached_property

lazy from starlette.types import ASGIApp, Receive, Scope, Send

from shannon_mock.config.settings import get_valid_key
from shannon_mock.core.secrets import INVALID_KEY
from shannon_mock.engine.handler import RequestHandler
from shannon_mock.engine.state import ServerState
from shannon_mock.engine.validation import ACCOUNT_KEY_SCOPE_FIELD, extract_api_key
from shannon_mock.provider.routes import ROUTES
from shannon_mock.transport.channel import ResponseChannel
from shannon_mock.transport.transcript import Transcript
lazy from shannon_mock.control.api import create_control_app

CONTROL_PATH = "/_mock"
_CONTROL_PREFIX = f"{CONTROL_PATH}/"


def is_control_path(path: str) -> bool:
    return path.startswith(_CONTROL_PREFIX) or path == CONTROL_PATH


class MockApp:
    """Dispatches `/_mock` to the control app, and every other path directly to a `RequestHandler`."""

    def __init__(self, state: ServerState, control_token: str | None = None) -> None:
        self._state = state
        self._control_token = control_token

    def __call__(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        if scope["path"] not in ROUTES and is_control_path(scope["path"]):
            return self.control_app(scope, receive, send)
        transcript = Transcript(self._state.journal.max_recorded_bytes)
        channel = ResponseChannel(scope, receive, send, transcript)
        return RequestHandler(self._state, channel, scope).run()

    def handle_intercepted(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        """Handle a request for an intercepted host. It may carry a real key, which no config file declares."""
        settings = self._state.settings
        if settings.accounts:
            key = extract_api_key(dict(scope["headers"]))
            is_declared = any(
                key.decode(errors="replace") in account.keys for account in settings.accounts.values()
            )
            if key and key != INVALID_KEY and not is_declared:
                scope[ACCOUNT_KEY_SCOPE_FIELD] = get_valid_key(settings).encode()
        return self(scope, receive, send)

    @cached_property
    def control_app(self) -> ASGIApp:
        # Built on first use: importing Starlette would add 20% to the startup time.
        return create_control_app(self._state, self._control_token)
