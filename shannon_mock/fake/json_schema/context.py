"""The position of a value in the generated document, and the level of detail to use there."""

from enum import IntEnum
from random import Random

from msgspec import Struct

from shannon_mock.fake.json_schema.nodes import SchemaNode


class DetailLevel(IntEnum):
    #: Only what is required, with the shortest values.
    MINIMAL = 0
    #: Only what is required, with values that suit their fields.
    REQUIRED_ONLY = 1
    #: Every field, and one item in each array.
    COMPACT = 2
    #: Every field, and a few items in each array.
    FULL = 3


class GenerationContext(Struct, frozen=True, gc=False):
    rng: Random
    locale: str
    topic: str
    detail: DetailLevel
    #: The property name, which array items inherit.
    field_name: str = ""
    #: The property name and the title of the enclosing object.
    parent_name: str = ""
    depth: int = 0
    #: Shared by the fields of one object, so that its name and its email address agree.
    person_seed: int = 0
    #: The number of values already rejected here. Above 0, variety matters more than plausibility.
    retry_count: int = 0
    #: The `$ref` targets that enclose this value.
    enclosing_refs: tuple[SchemaNode, ...] = ()

    def choose_index(self, option_count: int) -> int:
        """Return an index below `option_count`. Odd retries go in order, so that every index is tried."""
        if self.retry_count % 2:
            return (self.retry_count // 2) % option_count
        return self.rng.randrange(option_count)
