import numpy as np
import pytest

from glowpy.graph.passes.batch_norm import RULES, fold_into_convolution
from tests.graph.texts import assert_declines, assert_rewrites, start

FOLDING = [rule for rule in RULES if rule.apply is fold_into_convolution]


def positive(*shape):
    return np.random.default_rng(0).uniform(0.5, 2, shape).astype(np.float32)


def convolved(g, x, **members):
    weights, bias = g.constant("w", positive(2, 2, 2, 2)), g.constant("b", positive(2))
    return g.convolution(x, weights, bias, kernels=[2, 2], **members)


def normalized(g, x, axis, variance=None):
    scale, bias, mean, var = (g.constant("p", row) for row in positive(4, 2))
    return g.batch_normalization(x, scale, bias, mean, variance or var, channel_idx=axis, epsilon=0)


@pytest.mark.parametrize(
    ("layout", "axis", "members"), [("NHWC", 3, ""), ("NCHW", 1, " layout=NCHW")]
)
def test_it_folds_into_the_convolution_before_it(layout, axis, members):
    g, x = start(1, 2, 2, 2)
    y = normalized(g, conv := convolved(g, x, layout=layout), axis)
    weights = g.graph.constants()[0].data
    after = f"""%0: {conv.type} = convolution %x, %w, %b kernels=[2, 2]{members}
                output y = %0"""
    assert_rewrites(RULES, g, y, after)
    np.testing.assert_array_equal(weights, positive(2, 2, 2, 2))


@pytest.mark.parametrize(
    "near_miss",
    [
        lambda g, x: normalized(g, convolved(g, x), axis=1),
        lambda g, x: normalized(g, convolved(g, x, fused_activation="RELU"), axis=3),
        lambda g, x: g.element_add(normalized(g, conv := convolved(g, x), axis=3), conv),
        lambda g, x: normalized(g, convolved(g, x), 3, g.constant("v", np.float32([0, 1]))),
    ],
    ids=["another axis", "an activation between", "a second use", "an infinite factor"],
)
def test_it_does_not_fold_across(near_miss):
    g, x = start(1, 3, 3, 2)
    assert_declines(FOLDING, g, near_miss(g, x))


def test_elsewhere_it_becomes_elementwise():
    g, x = start("N", 2, 2)
    after = """%0: f32<(N)x2x2> = broadcast %p
               %1: f32<(N)x2x2> = element_sub %x, %0
               %2: f32<(N)x2x2> = broadcast %p.1
               %3: f32<(N)x2x2> = element_mul %1, %2
               %4: f32<(N)x2x2> = broadcast %p.2
               %5: f32<(N)x2x2> = element_add %3, %4
               output y = %5"""
    assert_rewrites(RULES, g, normalized(g, x, axis=1), after)


def test_it_stays_if_a_parameter_is_an_input():
    g, x = start(3, 2)
    assert_declines(RULES, g, normalized(g, x, 1, g.input("v", x.type.with_shape([2]))))


def test_it_stays_where_each_step_would_round_to_16_bits():
    g, x = start(3, 2, kind="float16")
    assert_declines(RULES, g, normalized(g, x, axis=1))
