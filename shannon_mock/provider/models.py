"""The service's models and their prices."""

from decimal import Decimal

from msgspec import Struct

from shannon_mock.core.events import Usage

#: Money is counted in integer units, so that a ledger balances exactly.
UNITS_PER_USD = 10**12


def convert_price_to_units(usd_per_million_tokens: str | Decimal) -> int:
    """Return the price in units per token."""
    return round(Decimal(usd_per_million_tokens) * UNITS_PER_USD / 10**6)


class Model(Struct, frozen=True, array_like=True):
    id: str
    #: Prices, in units per token.
    input: int
    output: int
    reasoning: bool = True
    family: str = "shannon"
    #: Request fields that have no effect on this model.
    ignores: tuple[str, ...] = ()
    #: True if the provider's price is unknown.
    placeholder_price: bool = False
    #: The limit on input tokens plus the output budget, or None if none is enforced.
    context_window: int | None = None

    def compute_cost(self, usage: Usage) -> int:
        return usage.input * self.input + usage.output * self.output


_BASE_PRICE = convert_price_to_units("3.35")
_LITE_PRICE = convert_price_to_units("3.90")
_PRO_PRICE = convert_price_to_units("5.85")

MODELS = {
    model.id: model
    for model in (
        Model("shannon-3", _BASE_PRICE, _BASE_PRICE),
        Model("shannon-3.1", _BASE_PRICE, _BASE_PRICE),
        Model("shannon-3.1-pro", _PRO_PRICE, _PRO_PRICE, placeholder_price=True),
        Model("shannon-2-pro", _PRO_PRICE, _PRO_PRICE),
        Model("shannon-2-lite", _LITE_PRICE, _LITE_PRICE, reasoning=False, placeholder_price=True),
        Model("shannon-1.6-pro", _PRO_PRICE, _PRO_PRICE, placeholder_price=True),
        Model("shannon-1.6-lite", _LITE_PRICE, _LITE_PRICE, reasoning=False),
        Model("shannon-coder-1", _PRO_PRICE, _PRO_PRICE, reasoning=False, placeholder_price=True),
        Model(
            "kimi-k3-3bit-reap",
            convert_price_to_units("3.83"),
            convert_price_to_units("19.12"),
            family="hosted",
        ),
    )
}

#: The fallback for an unknown model id when `any_model` is set.
DEFAULT_MODEL = "shannon-3"
