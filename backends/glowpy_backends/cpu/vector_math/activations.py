"""tanh, the sigmoid and softplus, and for float32 only, erf and GELU.

The coefficients are weighted minimax fits for float32, on the intervals stated.
"""

from __future__ import annotations

from glowpy_backends.cpu.vector_math.exponentials import (
    exp_of_negative,
    expm1,
    log1p,
    moderate_exp,
    quick_exp,
)
from glowpy_backends.cpu.vector_math.floats import (
    polynomial,
    with_sign_of,
)
from glowpy_backends.loops import (
    F64,
    Expr,
    fma,
    maximum,
    minimum,
    select,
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


def tanh(x: Expr) -> Expr:
    a = abs(x)
    if x.type.scalar == F64:
        growth = expm1(2.0 * minimum(a, 20.0))
        return with_sign_of(x, growth / (growth + 2.0))
    near = fma(a * (a * a), polynomial(a * a, _TANH), a)
    far = 1.0 - 2.0 / (moderate_exp(2.0 * minimum(a, 10.0)) + 1.0)
    return with_sign_of(x, select(a < 0.625, near, far))


def erf(x: Expr) -> Expr:
    a = abs(x)
    near = fma(a, polynomial(a * a, _ERF_NEAR), a)
    far = 1.0 - moderate_exp(polynomial(minimum(a, 4.0) - 1.0, _ERF_FAR))
    return with_sign_of(x, select(a < 1.0, near, far))


def sigmoid(x: Expr) -> Expr:
    small = exp_of_negative(-abs(x))
    return select(x < 0.0, small, 1.0) / (1.0 + small)


def gelu(x: Expr) -> Expr:
    """`x` times the normal distribution's mass below `x`."""
    a = abs(x)
    tail = select(a < 6.0, quick_exp(polynomial(a, _NORMAL_TAIL)), 0.0)
    return x * select(x < 0.0, tail, 1.0 - tail)


def soft_plus(x: Expr) -> Expr:
    return maximum(x, 0) + log1p(exp_of_negative(-abs(x)))
