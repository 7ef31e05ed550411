import numpy as np
import pytest

from tests.cpu.test_core import random


@pytest.fixture(autouse=True)
def same_draws_in_any_order():
    random.bit_generator.state = np.random.default_rng(0).bit_generator.state
