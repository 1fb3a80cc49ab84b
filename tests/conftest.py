import pytest
from hypothesis import HealthCheck, settings

from shannon_mock import MockServer

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def mock():
    """Yield a MockServer. Unlike the `shannon` fixture, it does not fail the test on a mock_error."""
    with MockServer() as server:
        yield server
