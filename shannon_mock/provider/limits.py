"""An account's quota, credit, rate limit and concurrency limit."""

import math

from msgspec import Struct

from shannon_mock.provider.models import UNITS_PER_USD

UNLIMITED = math.inf


class AccountLimits(Struct, frozen=True):
    """Each field is an integer, UNLIMITED, or None if it is not set. Field names are YAML keys."""

    quota: float | None = None
    credit: float | None = None
    flood_limit: float | None = None
    parallel: float | None = None

    def with_defaults(self, defaults: AccountLimits) -> AccountLimits:
        """Return a copy in which each unset field has its value from `defaults`."""
        return AccountLimits(
            quota=defaults.quota if self.quota is None else self.quota,
            credit=defaults.credit if self.credit is None else self.credit,
            flood_limit=defaults.flood_limit if self.flood_limit is None else self.flood_limit,
            parallel=defaults.parallel if self.parallel is None else self.parallel,
        )


DEFAULT_LIMITS = AccountLimits(quota=5 * UNITS_PER_USD, credit=UNLIMITED, flood_limit=120, parallel=16)
NO_LIMITS = AccountLimits(flood_limit=UNLIMITED, parallel=UNLIMITED)
