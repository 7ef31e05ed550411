import pytest

from glowpy.testing.cases.convolution import CASES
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
    check_as_node(case, backend)


@pytest.mark.parametrize("op", ["Convolution", "ConvolutionGrad", "ConvTranspose"])
@pytest.mark.parametrize(
    ("members", "problem"),
    [
        ({"kernels": [3]}, "Kernels needs 2 entries"),
        ({"kernels": [2, 2]}, "its shape must be"),
        ({"strides": [0, 1]}, "Strides must be from 1"),
        ({"dilation": []}, "Dilation needs 2 entries"),
        ({"dilation": [1, 2**31]}, "Dilation must be from 1"),
        ({"pads": [1, 1]}, "Pads needs 4 entries"),
        ({"pads": [0, 0, -1, 0]}, "must not be negative"),
        ({"group": 0}, "Group must be at least 1"),
        ({"group": 3}, "does not divide the 4 input channels"),
    ],
)
def test_a_bad_window_is_refused(op, members, problem):
    assert_refused(sample_of(CASES, op, **members), problem)


@pytest.mark.parametrize(
    ("op", "members", "problem"),
    [
        ("Convolution", {"layout": "NTHWC"}, "must be NHWC or NCHW"),
        ("Convolution", {"fused_activation": "CLIP"}, "FusedActivationArgs needs 2"),
        ("Convolution", {"dilation": [9, 1]}, "larger than the padded image"),
        ("ConvolutionGrad", {"layout": "NCTHW"}, "must be NHWC or NCHW"),
        ("ConvolutionGrad", {"fused_activation": "RELU"}, "must be NONE"),
        ("Convolution3D", {"pads": [0, 0, 0, 0]}, "Pads needs 6 entries"),
        ("Convolution3DGrad", {"group": 4}, "does not divide the 6 output channels"),
        ("ConvTranspose", {"pads": [9, 0, 9, 0]}, "crop more than"),
        ("ConvTranspose", {"pads": [0, 0, 0, 0]}, "smaller than the area"),
    ],
)
def test_a_bad_member_is_refused(op, members, problem):
    assert_refused(sample_of(CASES, op, **members), problem)
