import pytest

import glowpy
from glowpy.testing.cases.pooling import CASES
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


@first_rows(CASES, [case for case in CASES if case.label == "NCHW"])
def test_works_as_a_node(case, backend):
    """The graph's passes move images to channels-last, which must leave Argmax its meaning."""
    check_as_node(case, backend)


@pytest.mark.parametrize("position", [-1, 2 * 5 * 6 * 3, 2**62])
def test_a_position_out_of_range_is_an_error(position, backend):
    sample = sample_of(CASES, "MaxPoolWithArgmaxGrad")
    model, argmax = glowpy.compile(sample.function(), backend), sample.feeds["input.argmax"].copy()
    argmax[1, 2, 3, 0] = position
    with pytest.raises(glowpy.GlowError, match="Argmax is out of range"):
        model.run(sample.feeds | {"input.argmax": argmax})
    sample.check(model.run(sample.feeds))


@pytest.mark.parametrize(
    ("op", "members", "problem"),
    [
        ("MaxPool", {"kernels": [0, 2]}, "Kernels must be from 1"),
        ("MaxPoolWithArgmax", {"layout": "NTHWC"}, "must be NHWC or NCHW"),
        ("MaxPoolWithArgmaxGrad", {"strides": [1, 1]}, "its shape must be"),
        ("AvgPool", {"kernels": [9, 2]}, "larger than the padded image"),
        ("AvgPoolGrad", {"layout": "NTHWC"}, "rank must be 5"),
    ],
)
def test_a_bad_member_is_refused(op, members, problem):
    assert_refused(sample_of(CASES, op, **members), problem)


def test_an_adaptive_pool_cannot_enlarge():
    assert_refused(sample_of(CASES, "AdaptiveAvgPool"), "taller or wider", dest=(2, 8, 5, 3))
    grad = sample_of(CASES, "AdaptiveAvgPoolGrad")
    assert_refused(grad, "taller or wider", src_grad=(2, 7, 0, 3))
