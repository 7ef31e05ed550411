import math

import pytest

from glowpy.graph.passes.phase import RULES
from glowpy.graph.terms import Term
from tests.graph.texts import assert_declines, assert_rewrites, start


def spelled_atan2(g, pairs, half_turn=math.pi, swapped=False):
    type = pairs.type.with_shape((*pairs.type.shape[:-1], 1))
    real, imaginary = (Term(g, g.extract_tensor(pairs, type, offsets=(0, 0, n))) for n in (0, 1))
    angle = (imaginary / real).apply(g.element_atan)
    turned = (angle + half_turn).where((real if swapped else imaginary) > 0, angle - half_turn)
    return turned.where(real < 0, angle).value


def test_the_phase_of_a_spectrum_becomes_atan2():
    g, x = start(2, 4, 2)
    after = """%0: f32<2x4x2>, %1: c128<4x16> = dft %x axis=1 length=4
               %2: f32<2x4x2> = element_abs %0
               %3: f32<2x1x1> = batched_reduce_max %2 axes=[1, 2]
               %4: f32<2x1x1> = splat value=1.1920928955078125e-07
               %5: f32<2x1x1> = element_mul %3, %4
               %6: f32<2x4x2> = splat value=0
               %7: f32<2x4x2> = broadcast %5
               %8: bool<2x4x2> = element_cmp_lte %2, %7
               %9: f32<2x4x2> = element_select %8, %6, %0
               %10: f32<2x4x1> = extract_tensor %9 offsets=[0, 0, 1]
               %11: f32<2x4x1> = extract_tensor %9 offsets=[0, 0, 0]
               %12: f32<2x4x1> = element_atan2 %10, %11
               output y = %12"""
    assert_rewrites(RULES, g, spelled_atan2(g, g.dft(x, axis=1, length=4)), after)


@pytest.mark.parametrize("change", [{"half_turn": 3}, {"swapped": True}], ids=str)
def test_what_only_resembles_atan2(change):
    g, x = start(2, 4, 2)
    assert_declines(RULES, g, spelled_atan2(g, g.dft(x, axis=1, length=4), **change))


def test_operands_that_no_transform_gave():
    g, x = start(2, 4, 2)
    assert_declines(RULES, g, spelled_atan2(g, x))
