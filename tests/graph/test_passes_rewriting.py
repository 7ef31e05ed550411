"""What the driver does by itself: merging equal nodes and dropping dead ones."""

from glowpy.graph.passes import algebra
from glowpy.graph.passes.quantized import integer_matmul
from tests.graph.texts import assert_declines, assert_rewrites, start


def test_equal_nodes_merge_and_dead_ones_go():
    g, x = start(4)
    g.sigmoid(x)
    y = g.element_add(g.tanh(g.relu(x)), g.tanh(g.relu(x)))
    after = """%0: f32<4> = relu %x
               %1: f32<4> = tanh %0
               %2: f32<4> = element_add %1, %1
               output y = %2"""
    assert_rewrites([], g, y, after)


def test_zeros_of_different_signs_do_not_merge():
    g, x = start(4)
    y = g.element_reciprocal(g.concat(g.full_like(x, 0.0), g.full_like(x, -0.0), axis=0))
    after = """%0: f32<4> = splat value=0.0
               %1: f32<4> = splat value=-0.0
               %2: f32<8> = concat [%0, %1] axis=0
               %3: f32<8> = element_reciprocal %2
               output y = %3"""
    assert_rewrites([], g, y, after)


def test_updates_of_different_values_do_not_merge():
    g, x = start(4)
    part = g.constant("part", x.type.dtype.type([9]))
    same = g.element_mul(x, g.full_like(x, 1))
    first, second = (g.insert_tensor(base, part, offsets=[1]) for base in (same, g.relu(x)))
    after = """%0: f32<4> = relu %x
               %1: f32<4> = insert_tensor %x, %part offsets=[1]
               %2: f32<4> = insert_tensor %0, %part offsets=[1]
               %3: f32<4> = element_sub %1, %2
               output y = %3"""
    assert_rewrites(algebra.RULES, g, g.element_sub(first, second), after)


def test_converted_codes_that_are_their_own_indices_stay():
    g, codes = start(4, kind="int8")
    x = g.convert_to(codes, codes.type.with_kind("int32"))
    assert_declines(integer_matmul.RULES, g, g.gather(x, x))
