import numpy as np
import pytest

from glowpy.graph.passes.algebra import RULES
from tests.graph.texts import assert_declines, assert_rewrites, start


def test_a_cast_to_the_same_kind_is_dropped():
    g, x = start(4)
    assert_rewrites(RULES, g, g.convert_to(x, x.type), "output y = %x")


def test_a_cast_there_and_back_stays():
    g, x = start(4)
    assert_declines(RULES, g, g.convert_to(g.convert_to(x, x.type.with_kind("int32")), x.type))


@pytest.mark.parametrize("method", ["element_mul", "element_div", "element_pow"])
def test_a_unit_operand_is_dropped(method):
    g, x = start(4)
    before = f"""%0: f32<4> = splat value=1
                 %1: f32<4> = {method} %x, %0
                 output y = %1"""
    assert_rewrites(RULES, g, getattr(g, method)(x, g.full_like(x, 1)), "output y = %x", before)


@pytest.mark.parametrize(
    "near_miss",
    [
        lambda g, x: g.element_div(g.full_like(x, 1), x),
        lambda g, x: g.element_mul(x, g.full_like(x, 1.000001)),
        lambda g, x: g.element_mul(x, g.full_like(x, 0)),
        lambda g, x: g.element_add(x, g.full_like(x, 0)),
        lambda g, x: g.element_pow(x, g.full_like(x, 2.5)),
        lambda g, x: g.element_pow(g.full_like(x, 2), x),
    ],
    ids=["1 / x", "almost 1", "NaN * 0", "-0 + 0", "x ** 2.5", "2 ** x"],
)
def test_other_arithmetic_stays(near_miss):
    g, x = start(4)
    assert_declines(RULES, g, near_miss(g, x))


@pytest.mark.parametrize("holds", [True, False])
def test_a_choice_that_always_goes_one_way_is_dropped(holds):
    g, x = start(4)
    branches = [x, g.relu(x)] if holds else [g.relu(x), x]
    chosen = g.element_select(g.constant("c", np.full(4, holds)), *branches)
    assert_rewrites(RULES, g, chosen, "output y = %x")


def test_a_choice_that_varies_stays():
    g, x = start(2)
    condition = g.constant("c", np.array([True, False]))
    assert_declines(RULES, g, g.element_select(condition, x, g.relu(x)))


def test_a_square_is_a_product():
    g, x = start(4)
    after = """%0: f32<4> = element_mul %x, %x
               output y = %0"""
    assert_rewrites(RULES, g, g.element_pow(x, g.full_like(x, 2)), after)


def test_a_cube_is_two_products():
    g, x = start(4)
    after = """%0: f32<4> = element_mul %x, %x
               %1: f32<4> = element_mul %0, %x
               output y = %1"""
    assert_rewrites(RULES, g, g.element_pow(x, g.full_like(x, 3)), after)
