import pytest

from glowpy.testing.cases.normalization import CASES
from tests.instructions.variations import (
    assert_refused,
    check_as_node,
    check_with_symbolic_sizes,
    first_rows,
    sample_of,
)


@first_rows(CASES)
def test_sizes_may_be_symbolic(case, backend):
    check_with_symbolic_sizes(case, backend)


@first_rows(CASES)
def test_works_as_a_node(case, backend):
    check_as_node(case, backend)


@pytest.mark.parametrize("op", ["LocalResponseNormalization", "LocalResponseNormalizationGrad"])
@pytest.mark.parametrize("size", [-1, 2**63 - 1])
def test_a_bad_half_window_is_refused(op, size):
    assert_refused(sample_of(CASES, op, half_window_size=size), "HalfWindowSize must be from 0")


@pytest.mark.parametrize("axis", [-1, 4])
def test_the_channel_axis_must_exist(axis):
    assert_refused(sample_of(CASES, "BatchNormalization", channel_idx=axis), "has no axis")
