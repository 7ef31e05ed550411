"""The hyperbolic sine and cosine, and the inverse hyperbolic functions."""

from __future__ import annotations

import math

from glowpy_backends.cpu.vector_math.exponentials import log1p, scaled_exp
from glowpy_backends.cpu.vector_math.floats import (
    fraction_bits,
    like,
    odd_series,
    with_sign_of,
)
from glowpy_backends.loops import (
    Expr,
    fma,
    select,
    unary,
)


def sinh(x: Expr) -> Expr:
    a = abs(x)
    half = scaled_exp(a, -1)
    near = odd_series(a, lambda n: 1 / math.factorial(2 * n + 1), reach=1)
    return with_sign_of(x, select(a < 1.0, near, half - 0.25 / half))


def cosh(x: Expr) -> Expr:
    half = scaled_exp(abs(x), -1)
    return half + 0.25 / half


def asinh(x: Expr) -> Expr:
    a = abs(x)
    return with_sign_of(x, _log_of_about_twice(a, a + a * a / (1.0 + unary("sqrt", a * a + 1.0))))


def acosh(x: Expr) -> Expr:
    t = x - 1.0
    return select(t < 0.0, math.nan, _log_of_about_twice(x, t + unary("sqrt", fma(t, t, t + t))))


def atanh(x: Expr) -> Expr:
    a = abs(x)
    return with_sign_of(x, 0.5 * log1p((a + a) / (1.0 - a)))


def _log_of_about_twice(a: Expr, excess: Expr) -> Expr:
    """`log1p(excess)`. For a huge `a` that is `log(2 a)`, and `excess` may have overflowed."""
    is_huge = a > 2.0 ** (fraction_bits(a) + 1)
    return log1p(select(is_huge, a, excess)) + select(is_huge, like(a, math.log(2)), 0.0)
