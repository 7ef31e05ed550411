import numpy as np
import pytest

import glowpy
from glowpy.graph.passes import layout
from glowpy.graph.passes.quantized import integer_matmul, requantize
from tests.graph.texts import assert_declines, assert_rewrites, start


def scalar(g, number):
    return g.constant("scale", np.float32(number))


def quantized(g, x, scale):
    return g.quantize_linear(x, scalar(g, scale), dest_type=x.type.with_kind("int8"))


def test_blocks_follow_their_axis_through_a_transpose():
    g, x = start(5, 2, 3, kind="int8")
    scales = g.constant("scales", np.float32([[[1], [2]], [[3], [4]], [[5], [6]]]).swapaxes(0, 1))
    y = g.dequantize_linear(g.transpose(x, shuffle=(1, 0, 2)), scales, axis=1, block_size=2)
    after = """
        %0: f32<5x2x3> = glowpy.dequantize_linear %x, %scales, none block_size=2
        %1: f32<2x5x3> = transpose %0 shuffle=[1, 0, 2]
        output y = %1
    """
    assert_rewrites(layout.RULES, g, y, after)


def test_a_round_trip_cancels_only_with_one_scale():
    g, x = start(4, kind="int8")
    y = quantized(g, g.dequantize_linear(x, scalar(g, 0.3)), 0.3)
    assert_rewrites(integer_matmul.RULES, g, y, "output y = %x")
    g, x = start(4, kind="int8")
    y = quantized(g, g.dequantize_linear(x, scalar(g, 0.3)), 0.4)
    assert_declines(integer_matmul.RULES, g, y)


def test_the_scale_of_a_product_goes_into_a_dequantized_factor():
    g, x = start(4, kind="int8")
    gate = g.input("gate", x.type.with_kind("float32"))
    y = quantized(g, g.element_mul(gate, g.dequantize_linear(x, scalar(g, 0.5))), 0.125)
    after = """
        %0: f32<4> = glowpy.dequantize_linear %x, %scale, %zero_point
        %1: f32<4> = element_mul %gate, %0
        %2: i8<4> = glowpy.quantize_linear %1, %one, %zero_point.1
        output y = %2
    """
    assert_rewrites(requantize.RULES, g, y, after)


def test_a_product_of_floats_keeps_its_division():
    g, x = start(4)
    assert_declines(requantize.RULES, g, quantized(g, x * 3, 0.3))


@pytest.mark.parametrize(
    ("shape", "members", "cause"),
    [
        ((6,), {}, "rank"),
        ((4, 2), {"axis": 1, "block_size": 2}, "scale"),
        ((4, 3), {"axis": 2, "block_size": 2}, "axis"),
        ((), {"block_size": 0}, "BlockSize"),
    ],
)
def test_parameters_that_do_not_fit_are_refused(shape, members, cause):
    g, x = start(4, 6, kind="int8")
    with pytest.raises(glowpy.GlowError, match=cause):
        g.dequantize_linear(x, g.constant("scale", np.ones(shape, np.float32)), **members)
