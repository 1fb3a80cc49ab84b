"""The limits and the exceptions of value generation."""

MAX_DEPTH = 64
MAX_CHARS = 1_000_000
MAX_STEPS = 150_000
MAX_SUBSCHEMAS = 20_000
MAX_PATTERN_CHARS = 10_000
MATCH_TIMEOUT_SECONDS = 0.25

_FAILURE_PENALTY_STEPS = 100
_MAX_DISPLAYED_PATH_CHARS = 200


class SchemaError(Exception):
    """An error at `keyword` and `path` that aborts generation for the whole schema."""

    def __init__(self, keyword: str, path: str, cause: str) -> None:
        self.keyword, self.path, self.cause = keyword, path, cause

    def __str__(self) -> str:
        path = (
            self.path
            if len(self.path) <= _MAX_DISPLAYED_PATH_CHARS
            else "..." + self.path[-_MAX_DISPLAYED_PATH_CHARS:]
        )
        return f"`{self.keyword}` at {path} {self.cause}"


class UnsatisfiedConstraintError(SchemaError):
    """No value was found for a subschema. Another branch, or omitting the value, may still succeed."""

    def __init__(self, keyword: str, path: str, cause: str = "could not be satisfied") -> None:
        super().__init__(keyword, path, cause)


class StepBudget:
    """Counts steps rather than time, so that a schema gives the same result on every machine."""

    def __init__(self) -> None:
        self.used_steps = 0
        #: Reported as the likely cause if `MAX_STEPS` is exceeded.
        self.last_failure: UnsatisfiedConstraintError | None = None

    def record_failure(self, failure: UnsatisfiedConstraintError) -> None:
        """Charge a penalty, so that an unsatisfiable schema fails well before a large valid one would."""
        self.last_failure = failure
        self.consume_steps(_FAILURE_PENALTY_STEPS, failure.keyword, failure.path)

    def consume_steps(self, steps: int, keyword: str, path: str) -> None:
        """Charge `steps`, and raise SchemaError if the total exceeds `MAX_STEPS`."""
        self.used_steps += steps
        if self.used_steps > MAX_STEPS:
            if self.last_failure:
                keyword, path = self.last_failure.keyword, self.last_failure.path
            raise SchemaError(
                keyword, path, f"could not be satisfied within the limit of {MAX_STEPS:,} steps"
            )
