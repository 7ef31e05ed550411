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
    after = """AFTER"""
    assert_rewrites(RULES, g, spelled_atan2(g, g.dft(x, axis=1, length=4)), after)


@pytest.mark.parametrize("change", [{"half_turn": 3}, {"swapped": True}], ids=str)
def test_what_only_resembles_atan2(change):
    g, x = start(2, 4, 2)
    assert_declines(RULES, g, spelled_atan2(g, g.dft(x, axis=1, length=4), **change))


def test_operands_that_no_transform_gave():
    g, x = start(2, 4, 2)
    assert_declines(RULES, g, spelled_atan2(g, x))
