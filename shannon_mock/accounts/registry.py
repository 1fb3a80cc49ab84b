"""Accounts, by name or API key. The account is the unit of isolation between parallel tests."""

from collections.abc import Callable
from functools import cached_property

from msgspec.structs import replace

from shannon_mock.accounts.admission import AdmissionController
from shannon_mock.accounts.clock import Clock
from shannon_mock.config.settings import Settings
from shannon_mock.core.conversation import Conversation, Item
from shannon_mock.core.exceptions import InvalidInput, MockError
from shannon_mock.core.secrets import INVALID_KEY, KeyFingerprint, hash_key, is_key_hash
from shannon_mock.formats.responses.store import ResponseStore, StorageBudget
from shannon_mock.provider.errors import RequestRejectedError
from shannon_mock.provider.limits import DEFAULT_LIMITS, NO_LIMITS, AccountLimits
from shannon_mock.scenario.progress import ScenarioProgress

#: Accounts are never evicted, so a new key is refused at this count.
MAX_ACCOUNTS = 200_000
_MAX_CACHED_NAMES = 10_000


class UnknownAccountError(InvalidInput):
    """A name or key that identifies no account."""


class Account:
    """All state of one caller, so that no other caller's traffic can change it."""

    def __init__(
        self, name: str, limits: AccountLimits, server_clock: Clock, storage_budget: StorageBudget
    ) -> None:
        self.name = name
        self._storage_budget = storage_budget
        #: The initial limits.
        self.limits = limits
        self.clock = server_clock.create_child()
        self.default_admission = AdmissionController(limits, server_clock.now())
        #: The scenario that the last request selected by header or path prefix.
        self.requested_scenario: str | None = None
        #: Empty if the account has only been addressed by the hash of its key.
        self.key_fingerprints: tuple[KeyFingerprint, ...] = ()
        self.has_requests = False
        #: The number of completion requests that have passed admission.
        self.admitted_count = 0
        #: The separate balances, by scenario name, each with the scenario's limits.
        self.scenario_admissions: dict[str, tuple[AccountLimits, AdmissionController]] = {}

    @property
    def key_hint(self) -> str | None:
        return self.key_fingerprints[0].hint if self.key_fingerprints else None

    @cached_property
    def progress(self) -> ScenarioProgress:
        return ScenarioProgress()

    @cached_property
    def responses(self) -> ResponseStore:
        return ResponseStore(self._storage_budget)

    def get_admission(self, scenario_name: str, limits: AccountLimits | None) -> AdmissionController:
        """Return the controller for a scenario, which is a separate one if the scenario has `limits`."""
        if limits is None:
            return self.default_admission
        admission = self.peek_admission(scenario_name, limits)
        self.scenario_admissions[scenario_name] = limits, admission
        return admission

    def peek_admission(self, scenario_name: str, limits: AccountLimits) -> AdmissionController:
        """Return a scenario's separate controller. It is new, and not stored, on first use or if `limits` differ."""
        stored_limits, admission = self.scenario_admissions.get(scenario_name, (None, None))
        if admission is not None and stored_limits == limits:
            return admission
        now = self.clock.now()
        return AdmissionController(limits.with_defaults(self.default_admission.get_limits(now)), now)

    def register_key(self, key: bytes) -> None:
        if not self.key_fingerprints:
            self.key_fingerprints = (KeyFingerprint.from_key(key),)


class AccountRegistry:
    def __init__(self, settings: Settings, clock: Clock) -> None:
        self._clock = clock
        self._storage_budget = StorageBudget()
        self._accounts: dict[str, Account] = {}
        #: Called with each new account, until all accounts are reset.
        self.initializers: list[Callable[[Account], None]] = []
        self.configure(settings)

    def configure(self, settings: Settings) -> None:
        """Apply `settings`. An account is reset only if its own limits have changed."""
        overrides = NO_LIMITS if settings.no_limits else AccountLimits()
        defaults = settings.account.with_defaults(DEFAULT_LIMITS)
        declared_accounts = settings.accounts or {}
        #: None if only the declared accounts are valid.
        self._default_limits = None if declared_accounts else overrides.with_defaults(defaults)
        self._declared_limits: dict[str, AccountLimits] = {}
        self._names_by_key_hash: dict[str, str] = {}
        #: Account names by the built-in 64-bit hash of the key, which is cheaper than `hash_key`.
        self._name_cache: dict[int, str] = {}
        self._declared_fingerprints: dict[str, tuple[KeyFingerprint, ...]] = {}
        for name, declared in declared_accounts.items():
            self._declared_fingerprints[name] = tuple(
                KeyFingerprint.from_key(key.encode()) for key in declared.keys
            )
            self._declared_limits[name] = overrides.with_defaults(declared.limits.with_defaults(defaults))
            for key in declared.keys:
                self._names_by_key_hash[hash_key(key.encode())] = name

        for account in self.list_accounts():
            if account.limits != self._declared_limits.get(account.name, self._default_limits):
                self.remove_account(account.name)
        for name, fingerprints in self._declared_fingerprints.items():
            self.get_or_create(name).key_fingerprints = fingerprints

    def authenticate(self, key: bytes) -> Account:
        """Return the account of a request's API `key`, or raise RequestRejectedError."""
        if not key:
            raise RequestRejectedError("missing_key")
        name = self._name_cache.get(hash(key))
        if name is None:
            name = self._find_name_by_key(key)
            if name is None:
                raise RequestRejectedError("invalid_key")
            if len(self._name_cache) >= _MAX_CACHED_NAMES:
                self._name_cache.clear()
            self._name_cache[hash(key)] = name
        account = self._accounts.get(name) or self._create_account(name)
        if not account.has_requests:
            account.has_requests = True
            account.register_key(key)
        return account

    def resolve_name(self, name_or_key: str) -> str:
        """Return the account name for `name_or_key` without creating it, or raise UnknownAccountError."""
        if name_or_key in self._declared_limits:
            return name_or_key
        if self._default_limits is not None and is_key_hash(name_or_key):
            return name_or_key
        name = self._find_name_by_key(name_or_key.encode(errors="replace"))
        if name is None:
            # The message omits `name_or_key`, which may be a secret.
            raise UnknownAccountError("no account has that name or key")
        return name

    def get_account(self, name_or_key: str) -> Account:
        """Return the account for `name_or_key`, creating it if necessary, or raise UnknownAccountError."""
        account = self.get_or_create(self.resolve_name(name_or_key))
        if name_or_key != account.name:
            account.register_key(name_or_key.encode(errors="replace"))
        return account

    def get_or_create(self, name: str) -> Account:
        """Return the account `name`, which must be valid, as the result of `resolve_name` is."""
        return self._accounts.get(name) or self._create_account(name)

    def find_account(self, name: str) -> Account | None:
        return self._accounts.get(name)

    def list_accounts(self) -> list[Account]:
        """Return the accounts in order of creation."""
        return list(self._accounts.values())

    def load_history(self, name: str, conversation: Conversation) -> list[Item] | None:
        """Resolve the references in `conversation`, and return all its items with the account's keys masked.

        Returns None if the account `name` no longer stores a response that it refers to.
        """
        account = self._accounts.get(name)
        if account is None:
            return None
        try:
            account.responses.resolve_conversation(conversation, touch=False)
        except MockError:
            return None
        items = conversation.items
        for fingerprint in account.key_fingerprints:
            items = [replace(item, text=fingerprint.redact_text(item.text)) for item in items]
        return items

    def remove_account(self, name: str) -> None:
        """Remove the account `name`. A declared account is replaced by a new one."""
        self._accounts.pop(name, None)
        if name in self._declared_limits:
            self._create_account(name)

    def reset(self, name: str | None = None) -> None:
        """Restore the initial state of the account `name`, or of all accounts if it is None."""
        if name is not None:
            old_account = self._accounts.pop(name, None)
            account = self._create_account(name)
            if old_account is not None:
                account.key_fingerprints = old_account.key_fingerprints
            return
        self._accounts.clear()
        self.initializers.clear()
        for declared_name in self._declared_limits:
            self._create_account(declared_name)

    def _find_name_by_key(self, key: bytes) -> str | None:
        if self._declared_limits:
            return self._names_by_key_hash.get(hash_key(key))
        return None if key == INVALID_KEY else hash_key(key)

    def _create_account(self, name: str) -> Account:
        if name in self._declared_limits or self._default_limits is None:
            limits = self._declared_limits[name]
        elif len(self._accounts) < MAX_ACCOUNTS:
            limits = self._default_limits
        else:
            raise MockError(
                f"cannot create an account: the limit of {MAX_ACCOUNTS:,} is reached; "
                "reset the mock, or delete unused accounts"
            )
        account = self._accounts[name] = Account(name, limits, self._clock, self._storage_budget)
        account.key_fingerprints = self._declared_fingerprints.get(name, ())
        for initialize_account in self.initializers:
            initialize_account(account)
        return account
