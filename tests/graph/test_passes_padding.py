import numpy as np
import pytest

from glowpy.graph.passes.padding import RULES
from tests.graph.texts import assert_declines, assert_rewrites, start

AROUND = [(0, 0), (1, 2), (0, 3), (0, 0)]
FILTERS = np.arange(16).reshape(2, 2, 2, 2)


def convolved(g, x, **members):
    filters, bias = g.constant("w", np.float32(FILTERS)), g.constant("b", np.float32([1, 2]))
    return g.convolution(x, filters, bias, kernels=[2, 2], pads=[1, 0, 0, 0], **members)


def summed(g, x):
    zeros = g.constant("zero", np.int8(-1)), g.constant("zeros", np.int8([0, 0]))
    return g.integer_convolution(x, g.constant("w", np.int8(FILTERS)), *zeros, kernels=[2, 2])


@pytest.mark.parametrize(
    ("layout", "margins", "members"),
    [("NHWC", AROUND, ""), ("NCHW", [(0, 0), *AROUND[:3]], " layout=NCHW")],
)
def test_zeros_around_an_image_become_the_convolutions_own(layout, margins, members):
    g, x = start("n", 2, 2, 2)
    y = convolved(g, g.pad(x, margins), layout=layout)
    after = f"""%0: {y.type} = convolution %x, %w, %b kernels=[2, 2] pads=[2, 0, 2, 3]{members}
                output y = %0"""
    assert_rewrites(RULES, g, y, after)


def test_integers_are_padded_with_their_zero_point():
    g, x = start(1, 2, 2, 2, kind="int8")
    y = summed(g, g.pad(x, AROUND, constant_values=-1))
    members = "kernels=[2, 2] pads=[1, 0, 2, 3]"
    after = f"""%0: {y.type} = integer_convolution %x, %w, %zero, %zeros {members}
                output y = %0"""
    assert_rewrites(RULES, g, y, after)


@pytest.mark.parametrize(
    "near_miss",
    [
        lambda g, x: convolved(g, g.pad(x, AROUND, constant_values=1.0)),
        lambda g, x: convolved(g, g.pad(x, [(1, 0), *AROUND[1:]])),
        lambda g, x: convolved(g, g.pad(x[..., :1], [*AROUND[:3], (0, 1)])),
        lambda g, x: summed(g, g.pad(x.astype("int8"), AROUND)),
    ],
    ids=["ones", "the batch", "the channels", "not the zero point"],
)
def test_other_padding_stays(near_miss):
    g, x = start(1, 3, 3, 2)
    assert_declines(RULES, g, near_miss(g, x))
