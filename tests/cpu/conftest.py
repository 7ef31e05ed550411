import pytest


@pytest.fixture(autouse=True)
def always_checked(checked):
    """A vector tail that reads too far would pass any other test of a schedule."""
