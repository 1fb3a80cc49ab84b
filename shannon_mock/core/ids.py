"""Response and item ids. An item's id shares its leading digits with the id of its response."""

from random import Random

SHARED_DIGIT_COUNT = 20


def generate_id_suffix(rng: Random) -> str:
    """Return the 24 hexadecimal digits that follow the prefix of a response id."""
    return rng.getrandbits(96).to_bytes(12, "big").hex()


def make_item_id(prefix: str, id_suffix: str, index: int) -> str:
    return f"{prefix}{id_suffix[:SHARED_DIGIT_COUNT]}{index.to_bytes(2, 'big').hex()}"


def get_shared_id_digits(id: str) -> str:
    """Return the digits of `id` that a response and its items have in common."""
    return id.rpartition("_")[2][:SHARED_DIGIT_COUNT]
