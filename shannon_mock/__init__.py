"""An unofficial local mock of the Shannon AI API."""

# The imports are lazy because every pytest run imports this package with its plugin.
from shannon_mock.core.version import __version__ as __version__
lazy from shannon_mock.core.conversation import Conversation
lazy from shannon_mock.core.exceptions import InvalidInput
lazy from shannon_mock.engine.account_state import AccountState
lazy from shannon_mock.journal.records import Record
lazy from shannon_mock.testing.embedding import create_app
lazy from shannon_mock.testing.holds import Hold
lazy from shannon_mock.testing.mock_server import JournalOverflowError, MockServer

__all__ = [
    "AccountState",
    "Conversation",
    "Hold",
    "InvalidInput",
    "JournalOverflowError",
    "MockServer",
    "Record",
    "create_app",
]
