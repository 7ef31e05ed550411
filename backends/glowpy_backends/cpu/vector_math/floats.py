"""What the functions share: the bits of a float, polynomials, and series."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from fractions import Fraction
from itertools import count, takewhile
from math import frexp

from glowpy_backends.loops import Expr, Type, bit_cast, constant, fma, intrinsic

_GUARD_BITS = 3


def fraction_bits(x: Expr) -> int:
    return {32: 23, 64: 52}[x.type.bits]


def exponent_bias(x: Expr) -> int:
    return {32: 127, 64: 1023}[x.type.bits]


def rounder(x: Expr) -> float:
    """Adding this rounds to an integer, which then sits in the low bits of the sum."""
    return 1.5 * 2.0 ** fraction_bits(x)


def like(x: Expr, value: float) -> Expr:
    return constant(value, x.type)


def bits_of(x: Expr) -> Expr:
    return bit_cast(x, Type("i", x.type.bits))


def from_bits(bits: Expr) -> Expr:
    return bit_cast(bits, Type("f", bits.type.bits))


def power_of_two(n: Expr) -> Expr:
    """The float as wide as the integer `n`, of which only the bits of an exponent count."""
    return from_bits((n + exponent_bias(n)) << fraction_bits(n))


def with_sign_of(x: Expr, magnitude: Expr) -> Expr:
    return intrinsic("copysign", magnitude, x)


def in_parts(number: Fraction, *bits: int) -> list[float]:
    """Terms of so many bits each, and the rest. A short term's product with an integer is exact."""
    parts = []
    for kept in bits:
        unit = Fraction(2) ** (frexp(number)[1] - kept)
        parts.append(float(round(number / unit) * unit))
        number -= Fraction(parts[-1])
    return [*parts, float(number)]


def polynomial(x: Expr, coefficients: Sequence[float]) -> Expr:
    """The coefficient of the lowest power comes first."""
    total = like(x, coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = fma(total, x, coefficient)
    return total


def series(x: Expr, coefficient: Callable[[int], float], reach: float, bits: int = 0) -> Expr:
    """`(f(x) - 1) / x`, where `f(x)` is 1 plus the sum of `coefficient(n) * x^n` from n = 1.

    It has the terms that matter to `f` for `|x| <= reach`, in `x`'s precision or in so many bits.
    """
    negligible = 2.0 ** -(bits or fraction_bits(x) + _GUARD_BITS)
    powers = takewhile(lambda n: abs(coefficient(n)) * reach**n > negligible, count(1))
    return polynomial(x, [coefficient(n) for n in powers])


def odd_series(x: Expr, coefficient: Callable[[int], float], reach: float, bits: int = 0) -> Expr:
    """`x` plus the sum of `coefficient(n) * x^(2n + 1)` from n = 1."""
    square = x * x
    return fma(x * square, series(square, coefficient, reach**2, bits), x)
