"""exp, log, tanh, erf and GELU on vectors of float32. LLVM would call libm once per lane.

Each reduces its argument to a short interval, and evaluates a polynomial there. The coefficients
are weighted minimax fits on the intervals stated, lowest power first. docs/cpu.md gives the bounds
on their errors, which the tests hold them to.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from glowpy_backends.loops import (
    F32,
    I32,
    Expr,
    bit_cast,
    cast,
    constant,
    equal,
    fma,
    intrinsic,
    minimum,
    select,
)

__all__ = ["erf", "exp", "gelu", "log", "sigmoid", "tanh"]

# (exp(r) - 1 - r) / r^2, for |r| <= ln(2) / 2
_EXP = (0.49999994, 0.16666521, 0.04166839, 0.008368735, 0.0013814559)
# 2^f, for |f| <= 1/2
_EXP2 = (1.0, 0.693147, 0.24022242, 0.055507336, 0.009671513, 0.0013264727)
# (log(1 + f) - f + f^2 / 2) / f^3, for 1 + f from sqrt(1/2) to sqrt(2)
_LOG = (
    0.3333333,
    -0.2500082,
    0.20001227,
    -0.16623357,
    0.14201759,
    -0.13160181,
    0.1276157,
    -0.07634493,
)
# (tanh(x) / x - 1) / x^2 in powers of x^2, for |x| <= 0.625
_TANH = (-0.33333284, 0.13331491, -0.0537435, 0.020650588, -0.005717047)
# erf(x) / x - 1 in powers of x^2, for |x| <= 1
_ERF_NEAR = (
    0.12837917,
    -0.37612626,
    0.112836,
    -0.026854444,
    0.005189535,
    -0.0008020842,
    7.889123e-05,
)
# log(erfc(1 + t)), for t from 0 to 3
_ERF_FAR = (
    -1.8496056,
    -2.6389627,
    -0.8431671,
    -0.041304123,
    0.009567056,
    -0.0016028485,
    0.0001331627,
)
# The logarithm of the normal distribution's tail beyond t, for t from 0 to 6
_NORMAL_TAIL = (
    *(-0.6931471, -0.7978897, -0.3182585, -0.036522858, 0.0051081628),
    *(-0.0002671221, -5.520809e-05, 1.1553774e-05, -6.62065e-07),
)

# ln(2) in two parts. The first has so few bits that its product with an exponent is exact.
_LN2_HIGH = 355 / 512
_LN2_LOW = math.log(2) - _LN2_HIGH
# Adding this rounds to an integer, which then sits in the low bits of the sum.
_ROUNDER = 1.5 * 2**23
_FRACTION_BITS, _BIAS = 23, 127
_BITS_OF_SQRT_HALF = 0x3F3504F3

VANISHING_EXPONENT = -87.0
"""Below this, `exp_below_one` is exactly 0."""


def exp(x: Expr) -> Expr:
    # Masked attention scores land far below. Underflowing on the way to 0 is slow on some cores.
    vanishes = x < -104.0
    fraction, rounded = _split_exp(minimum(select(vanishes, 0.0, x), 89.0))
    # In two steps, 2^n reaches both the subnormals and infinity.
    n = bit_cast(rounded, I32) - bit_cast(_like(x, _ROUNDER), I32)
    return select(vanishes, 0.0, fraction * _power_of_two(n >> 1) * _power_of_two(n - (n >> 1)))


def exp_below_one(x: Expr) -> Expr:
    """For `x <= 0`. It is cheaper than `exp`, and gives 0 where that nears the subnormals."""
    return select(x < VANISHING_EXPONENT, 0.0, _quick_exp(x))


def log(x: Expr) -> Expr:
    is_subnormal = x < 2.0**-126
    bits = bit_cast(select(is_subnormal, x * 2.0**_FRACTION_BITS, x), I32)
    n = (bits - _BITS_OF_SQRT_HALF) >> _FRACTION_BITS
    f = bit_cast(bits - (n << _FRACTION_BITS), F32) - 1.0
    exponent = cast(n, F32) - select(is_subnormal, _like(x, _FRACTION_BITS), 0.0)
    small_terms = fma(f * f, fma(f, _polynomial(f, _LOG), -0.5), exponent * _LN2_LOW)
    finite = fma(exponent, _LN2_HIGH, f + small_terms)
    special = select(equal(x, 0.0), -math.inf, select(x < 0.0, math.nan, x))
    return select((x > 0.0) & (x < math.inf), finite, special)


def log1p(x: Expr) -> Expr:
    """For finite `x`. The quotient makes up for what rounding `1 + x` has lost."""
    rounded = 1.0 + x
    return select(equal(rounded, 1.0), x, log(rounded) * (x / (rounded - 1.0)))


def tanh(x: Expr) -> Expr:
    a = abs(x)
    near = fma(a * (a * a), _polynomial(a * a, _TANH), a)
    far = 1.0 - 2.0 / (_moderate_exp(2.0 * minimum(a, 10.0)) + 1.0)
    return _with_sign_of(x, select(a < 0.625, near, far))


def erf(x: Expr) -> Expr:
    a = abs(x)
    near = fma(a, _polynomial(a * a, _ERF_NEAR), a)
    far = 1.0 - _moderate_exp(_polynomial(minimum(a, 4.0) - 1.0, _ERF_FAR))
    return _with_sign_of(x, select(a < 1.0, near, far))


def sigmoid(x: Expr) -> Expr:
    small = exp(-abs(x))
    return select(x < 0.0, small, 1.0) / (1.0 + small)


def gelu(x: Expr) -> Expr:
    """`x` times the normal distribution's mass below `x`."""
    a = abs(x)
    tail = select(a < 6.0, _quick_exp(_polynomial(a, _NORMAL_TAIL)), 0.0)
    return x * select(x < 0.0, tail, 1.0 - tail)


def _split_exp(x: Expr) -> tuple[Expr, Expr]:
    """`exp(x)` as `fraction * 2^n`. The second result is `n + _ROUNDER`."""
    rounded = fma(x, 1 / math.log(2), _ROUNDER)
    n = rounded - _ROUNDER
    r = fma(n, -_LN2_LOW, fma(n, -_LN2_HIGH, x))
    return fma(r * r, _polynomial(r, _EXP), r) + 1.0, rounded


def _moderate_exp(x: Expr) -> Expr:
    """For |x| < 87, where 2^n is a normal number. The shift drops the rounder's own bits."""
    fraction, rounded = _split_exp(x)
    return fraction * _power_of_two(bit_cast(rounded, I32))


def _quick_exp(x: Expr) -> Expr:
    """Like `_moderate_exp`, with a quarter fewer steps, and an error that grows with |x|."""
    rounded = fma(x, 1 / math.log(2), _ROUNDER + _BIAS)
    f = fma(x, 1 / math.log(2), (_ROUNDER + _BIAS) - rounded)
    return _polynomial(f, _EXP2) * bit_cast(bit_cast(rounded, I32) << _FRACTION_BITS, F32)


def _power_of_two(n: Expr) -> Expr:
    return bit_cast((n + _BIAS) << _FRACTION_BITS, F32)


def _polynomial(x: Expr, coefficients: Sequence[float]) -> Expr:
    total = _like(x, coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = fma(total, x, coefficient)
    return total


def _with_sign_of(x: Expr, magnitude: Expr) -> Expr:
    return intrinsic("copysign", magnitude, x)


def _like(x: Expr, value: float) -> Expr:
    return constant(value, x.type)
