import pytest

from glowpy.testing.cases.matrix import CASES
from tests.instructions.variations import (
    assert_refused,
    check_with_symbolic_sizes,
    first_rows,
    sample_of,
)


@first_rows(CASES)
def test_sizes_may_be_symbolic(case, backend):
    check_with_symbolic_sizes(case, backend)


def test_the_depths_must_agree():
    assert_refused(sample_of(CASES, "MatMul"), r"its shape must be \[7, 19\]", rhs=(8, 19))


@pytest.mark.parametrize("op", ["BatchedPairwiseDotProduct", "BatchedPairwiseDotProductGrad"])
@pytest.mark.parametrize(
    ("members", "problem"),
    [
        ({"num_inputs": 1}, "at least 2"),
        ({"num_inputs": 3}, "Inputs needs 3 entries"),
        ({"vector_size": 4}, r"its shape must be \[3, 4\]"),
    ],
)
def test_the_members_must_describe_the_inputs(op, members, problem):
    assert_refused(sample_of(CASES, op, **members), problem)


def test_each_input_needs_a_gradient():
    sample = sample_of(CASES, "BatchedPairwiseDotProductGrad")
    sample.result_types["input_grads"].pop()
    assert_refused(sample, "InputGrads needs 4 entries")
