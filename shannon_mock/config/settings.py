"""The server's settings. Field names are keys of the config file."""

from pathlib import Path
from typing import override

from msgspec import Struct, field

from shannon_mock.core.delivery import Pace
from shannon_mock.faults.model import Fault
from shannon_mock.provider.errors import ErrorOverrides
from shannon_mock.provider.limits import AccountLimits
from shannon_mock.provider.models import MODELS, Model

DEFAULT_PORT = 8642
#: The key that clients are given when no accounts are declared, so that any key is valid.
DEFAULT_API_KEY = "sk-mock"
#: The provider's host, and the hosts that the SDKs use when they have no base URL.
DEFAULT_INTERCEPTED_HOSTS = ("api.shannon-ai.com", "api.openai.com", "api.anthropic.com")


class DeclaredAccount(Struct, frozen=True):
    keys: list[str]
    limits: AccountLimits
    scenario: str | None = None

    @override
    def __repr__(self) -> str:
        # Omits the keys, which are secret.
        return f"DeclaredAccount({len(self.keys)} keys, {self.limits}, scenario={self.scenario!r})"


class JournalLimits(Struct, frozen=True):
    """A field is None unless the user has set it."""

    entries: int | None = None
    mebibytes: int | None = None


class Settings(Struct, frozen=True):
    scenarios: list[Path] = []
    scenario: str | None = None
    seed: int = 0
    pace: Pace = Pace()
    account: AccountLimits = AccountLimits()
    #: If None, each key has its own account.
    accounts: dict[str, DeclaredAccount] | None = None
    models: dict[str, Model] = field(default_factory=MODELS.copy)
    errors: ErrorOverrides = {}
    journal: JournalLimits = JournalLimits()
    host: str = "127.0.0.1"
    port: int | None = None
    tls: bool = False
    quiet: bool = False
    no_limits: bool = False
    any_model: bool = False
    #: None uses the entry point's default: enabled in MockServer, disabled elsewhere.
    fast_retries: bool | None = None
    control_token: str | None = None
    #: Lowercase host names.
    intercept: list[str] = field(default_factory=lambda: list(DEFAULT_INTERCEPTED_HOSTS))
    #: Lowercase origins with no trailing slash, or "*". Loopback origins are always allowed.
    allow_origins: list[str] = []
    strict: bool = False
    upstream: str | None = None
    upstream_model: str | None = None
    record: Path | None = None
    #: The user's additions to the fault catalogue.
    faults: dict[str, Fault] = {}
    #: The probability, from 0 to 1, that each named fault is applied to a request.
    fault_rates: dict[str, float] = {}


def get_valid_key(settings: Settings) -> str:
    """Return an API key that the server accepts: the first declared key, or else DEFAULT_API_KEY."""
    if not settings.accounts:
        return DEFAULT_API_KEY
    first_account = next(iter(settings.accounts.values()))
    return first_account.keys[0]
