import numpy as np
import pytest


@pytest.fixture(autouse=True)
def always_checked(checked):
    """A vector tail that reads too far would pass any other test of a schedule."""


@pytest.fixture(autouse=True)
def same_noise():
    """Or a test's data, and so its rounding errors, would depend on the tests before it."""
    from tests.cpu.test_core import random

    random.bit_generator.state = np.random.PCG64(0).state
