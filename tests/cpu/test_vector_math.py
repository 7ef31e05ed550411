"""The error bounds that docs/cpu.md states, over a sweep of all bit patterns."""

import math
from functools import cache

import numpy as np
import pytest
from scipy import special

import glowpy
from glowpy import ir
from glowpy.graph import Builder, Graph

# Its long double has the digits to judge a float64, on x86 and on Arm.
WIDER = {"float32": np.float64, "float64": np.longdouble}
SPECIAL = [0, np.inf, np.nan, 1, 0.5, 2, 3, 88.72, 88.73, 89.41, 89.42, 103.9, 104.1, 2**24, 1e30]
SPECIAL += [709.78, 709.79, 710.47, 710.48, 745.1, 745.2, 1e-45, 3e-45, 5e-324, 3e38, 1.7e308]
POINTS = {"float32": 300_000, "float64": 30_000}

# The exact function, and the largest error in float32 and in float64.
FUNCTIONS = {
    "element_exp": (np.exp, 1.5, 1.5),
    "element_log": (np.log, 1.5, 1),
    "element_expm1": (np.expm1, 2, 2),
    "element_log1p": (np.log1p, 3, 3),
    "tanh": (np.tanh, 2, 3),
    "sigmoid": (special.expit, 3, 3),
    "soft_plus": (lambda x: np.logaddexp(x, 0), 4, 4),
    "element_sin": (np.sin, 2, 3),
    "element_cos": (np.cos, 2, 3),
    "element_tan": (np.tan, 4, 4),
    "element_asin": (np.arcsin, 3, 3),
    "element_acos": (np.arccos, 2, 2),
    "element_atan": (np.arctan, 3, 3),
    "element_sinh": (np.sinh, 2, 2),
    "element_cosh": (np.cosh, 2, 2),
    "element_asinh": (np.arcsinh, 4, 4),
    "element_acosh": (np.arccosh, 4, 4),
    "element_atanh": (np.arctanh, 4, 4),
}


@np.errstate(all="ignore")
def specials(dtype):
    return np.concatenate([SPECIAL, np.negative(SPECIAL)]).astype(dtype)


@cache
def sweep(dtype):
    count, bits = POINTS[dtype], 8 * np.dtype(dtype).itemsize
    random = np.random.default_rng(0)
    patterns = random.integers(0, 2**bits, count, f"uint{bits}").view(dtype)
    moderate = random.choice([-1, 1], count) * 2 ** random.uniform(-30, 26, count)
    # Near these, nearly all of an angle's digits cancel.
    quarter_turns = np.rint(2 ** random.uniform(0, 24, count // 4)) * np.arccos(np.longdouble(0))
    others = [moderate, random.uniform(-3, 3, count), np.linspace(-12, 12, count), quarter_turns]
    return np.concatenate([patterns, np.concatenate(others).astype(dtype), specials(dtype)])


def computed(method, *operands):
    g, feeds = Builder(Graph()), {f"x{i}": x for i, x in enumerate(operands)}
    inputs = [g.input(name, ir.TensorType(x.dtype.name, x.shape)) for name, x in feeds.items()]
    g.output("y", getattr(g, method)(*inputs))
    return glowpy.compile(g.graph).run(feeds)["y"]


@np.errstate(all="ignore")
def largest_error(method, exact, *operands):
    """In units in the last place. Infinities, NaNs and the signs of zeros must be right."""
    actual = computed(method, *operands)
    expected = exact(*(x.astype(WIDER[x.dtype.name]) for x in operands))
    rounded = expected.astype(actual.dtype)
    is_finite, is_zero = np.isfinite(rounded), rounded == 0
    np.testing.assert_array_equal(actual[~is_finite], rounded[~is_finite])
    np.testing.assert_array_equal(np.signbit(actual[is_zero]), np.signbit(rounded[is_zero]))
    return (np.abs(actual - expected)[is_finite] / np.spacing(np.abs(rounded[is_finite]))).max()


def pairs(dtype):
    """Each special value with each, and the sweep with itself in two other orders."""
    x, (a, b) = sweep(dtype), np.meshgrid(specials(dtype), specials(dtype))
    shuffled = np.random.default_rng(0).permutation(x)
    return np.concatenate([a.ravel(), x, x]), np.concatenate([b.ravel(), np.roll(x, 1), shuffled])


@pytest.mark.parametrize("dtype", WIDER)
@pytest.mark.parametrize("method", FUNCTIONS)
def test_error_in_units_in_the_last_place(target, method, dtype):
    exact, *bounds = FUNCTIONS[method]
    assert largest_error(method, exact, sweep(dtype)) <= bounds[dtype == "float64"]


def test_erf(target):
    assert largest_error("element_erf", special.erf, sweep("float32")) <= 2


@np.errstate(all="ignore")
def test_gelu_error_relative_to_its_argument(target):
    x, actual = sweep("float32").astype(np.float64), computed("gelu", sweep("float32"))
    expected, is_finite = x * special.ndtr(x), np.isfinite(x)
    np.testing.assert_array_equal(actual[~is_finite], expected[~is_finite])
    assert (np.abs(actual - expected) <= 2e-7 * np.abs(x) + 1e-45)[is_finite].all()


@pytest.mark.parametrize("dtype", WIDER)
def test_atan2(target, dtype):
    assert largest_error("element_atan2", np.arctan2, *pairs(dtype)) <= 3


def test_powers(target):
    """Below 1 unit, a power that float32 can hold is exact."""
    assert largest_error("element_pow", np.power, *pairs("float32")) <= 0.6
    bases, exponents = np.mgrid[-40:40:0.25, -160:160].reshape(2, -1).astype(np.float32)
    assert largest_error("element_pow", np.power, bases, exponents) <= 0.6


@pytest.mark.parametrize("dtype", WIDER)
def test_remainders_are_exact(target, dtype):
    assert largest_error("element_fmod", np.fmod, *pairs(dtype)) == 0
    with np.errstate(all="ignore"):
        near_multiples = sweep(dtype) * (np.arange(sweep(dtype).size) ** 2 % 2**24).astype(dtype)
    assert largest_error("element_fmod", np.fmod, near_multiples, sweep(dtype)) == 0


def test_logarithms_that_give_sizes_are_those_of_the_c_library(target):
    x = np.array([base**n for base in (2, 3, 4, 8, 10) for n in range(16)], np.float64)
    assert computed("element_log", x).tolist() == [math.log(each) for each in x]


@pytest.mark.parametrize("dtype", ["int8", "int32", "uint32", "int64", "uint64"])
def test_integer_division_is_exact(target, dtype):
    edges = [
        s * 2**n + d for n in (0, 3, 7, 31, 50, 51, 53, 63) for s in (1, -1) for d in (-1, 0, 1)
    ]
    edges = np.array([each % 2**64 for each in edges], np.uint64).astype(dtype)
    a, b = (x.ravel() for x in np.meshgrid(edges, edges))
    whole = [
        y and abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)
        for x, y in zip(a.tolist(), b.tolist(), strict=True)
    ]
    expected = np.array([each % 2**64 for each in whole], np.uint64).astype(dtype)
    np.testing.assert_array_equal(computed("element_div", a, b), expected)
    np.testing.assert_array_equal(computed("element_fmod", a, b), (a - expected * b) * (b != 0))
