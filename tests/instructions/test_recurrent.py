"""Bad data and bad members for the recurrent instructions."""

import numpy as np
import pytest

import glowpy
from glowpy.testing.cases.recurrent import CASES
from tests.instructions.variations import assert_refused, sample_of


@pytest.mark.parametrize("length", [-1, 5])
@pytest.mark.parametrize("op", ["RNN", "GRU", "LSTM"])
def test_a_length_must_fit_the_steps(op, length, backend):
    sample = sample_of(CASES, op)
    feeds = sample.feeds | {"input.lengths": np.int32([1, 1, length])}
    with pytest.raises(glowpy.GlowError, match="exceeds the number of steps"):
        glowpy.compile(sample.function(), backend).run(feeds)


def test_bad_members_are_refused():
    assert_refused(sample_of(CASES, "GRU", alphas=[0.0]), "Alphas needs 2 entries")
    assert_refused(sample_of(CASES, "LSTM", betas=[]), "Betas needs 3 entries")
    assert_refused(sample_of(CASES, "RNN", clip=np.nan), "Clip must be at least 0")
