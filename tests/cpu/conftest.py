import numpy as np
import pytest

from tests.cpu.test_core import random


@pytest.fixture(autouse=True)
def same_draws_in_any_order():
    random.bit_generator.state = np.random.default_rng(0).bit_generator.state


@pytest.fixture(autouse=True)
def always_checked(checked):
    """A vector tail that reads too far would pass any other test of a schedule."""
