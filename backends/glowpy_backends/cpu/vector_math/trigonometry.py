"""The trigonometric functions and their inverses."""

from __future__ import annotations

import math
from fractions import Fraction

from glowpy_backends.cpu.vector_math.floats import (
    bits_of,
    fraction_bits,
    from_bits,
    in_parts,
    like,
    odd_series,
    rounder,
    series,
    with_sign_of,
)
from glowpy_backends.loops import (
    F64,
    Expr,
    cast,
    fma,
    select,
    unary,
)
from glowpy_backends.loops.expressions import patched

_HALF_PI = Fraction("1.5707963267948966192313216916397514420985846996875529")
# Up to this angle, the products of a count of quarter turns with the leading parts are exact.
_LARGEST_ANGLE = 2.0**24
_HALF_PI_PARTS = {32: in_parts(_HALF_PI, 29), 64: in_parts(_HALF_PI, 29, 29, 29)}
_TAN_OF_EIGHTH_PI = math.sqrt(2) - 1


def sin(x: Expr) -> Expr:
    turns, sine, cosine = _reduced(x)
    return _or_of_huge_angle("sin", x, _odd(x, _turned(turns, sine, cosine)))


def cos(x: Expr) -> Expr:
    turns, sine, cosine = _reduced(x)
    return _or_of_huge_angle("cos", x, _turned(turns + 1, sine, cosine))


def tan(x: Expr) -> Expr:
    turns, sine, cosine = _reduced(x)
    ratio = select(turns & 1, -cosine, sine) / select(turns & 1, sine, cosine)
    return _or_of_huge_angle("tan", x, _odd(x, ratio))


def asin(x: Expr) -> Expr:
    is_steep, angle = _small_arcsine(abs(x))
    return with_sign_of(x, select(is_steep, _plus(_HALF_PI, -2.0 * angle), angle))


def acos(x: Expr) -> Expr:
    is_steep, angle = _small_arcsine(abs(x))
    steep = select(x < 0.0, _plus(2 * _HALF_PI, -2.0 * angle), 2.0 * angle)
    return select(is_steep, steep, _plus(_HALF_PI, -with_sign_of(x, angle)))


def atan(x: Expr) -> Expr:
    return with_sign_of(x, _angle_of(abs(x), like(x, 1.0)))


def atan2(y: Expr, x: Expr) -> Expr:
    angle, size = _angle_of(abs(y), abs(x)), abs(y) + abs(x)
    usual = with_sign_of(y, select(x < 0.0, _plus(2 * _HALF_PI, -angle), angle))
    return patched(usual, ~((size > 2.0**-100) & (size < math.inf)), "atan2", y, x)


def _reduced(x: Expr) -> tuple[Expr, Expr, Expr]:
    """The quarter turns nearest to `|x|`, modulo 4, and the sine and cosine of what is left."""
    rest = cast(abs(x), F64)
    rounded = fma(rest, 2 / math.pi, rounder(rest))
    turns = rounded - rounder(rest)
    for part in _HALF_PI_PARTS[x.type.bits]:
        rest = fma(turns, -part, rest)
    r, reach = cast(rest, x.type), math.pi / 4
    sine = odd_series(r, lambda n: (-1) ** n / math.factorial(2 * n + 1), reach)
    drop = series(r * r, lambda n: (-1) ** n / math.factorial(2 * n), reach**2)
    return cast(bits_of(rounded), bits_of(x).type), sine, fma(r * r, drop, 1.0)


def _turned(turns: Expr, sine: Expr, cosine: Expr) -> Expr:
    """The sine of an angle that is so many quarter turns larger."""
    sign = (turns >> 1) << (turns.type.bits - 1)
    return from_bits(bits_of(select(turns & 1, cosine, sine)) ^ sign)


def _odd(x: Expr, of_magnitude: Expr) -> Expr:
    """An odd function at `x`, from its value at `|x|`."""
    return from_bits(bits_of(of_magnitude) ^ (bits_of(x) & bits_of(like(x, -0.0))))


def _or_of_huge_angle(name: str, x: Expr, usual: Expr) -> Expr:
    return patched(usual, abs(x) > _LARGEST_ANGLE, name, x)


def _small_arcsine(a: Expr) -> tuple[Expr, Expr]:
    """Whether `a` is over 1/2, and then half of its arccosine, or else its arcsine."""
    is_steep = a > 0.5
    sine = select(is_steep, unary("sqrt", fma(a, -0.5, 0.5)), a)
    return is_steep, odd_series(sine, lambda n: math.comb(2 * n, n) / 4**n / (2 * n + 1), 0.5)


def _angle_of(y: Expr, x: Expr) -> Expr:
    """Of a point in the first quadrant. It is measured from the nearest axis, or the diagonal."""
    is_flat, is_steep = y <= _TAN_OF_EIGHTH_PI * x, x < _TAN_OF_EIGHTH_PI * y

    def nearest(flat: Expr | float, diagonal: Expr, steep: Expr | float) -> Expr:
        return select(is_flat, flat, select(is_steep, steep, diagonal))

    tangent = nearest(y, y - x, -x) / nearest(x, y + x, y)
    angle = odd_series(tangent, lambda n: (-1) ** n / (2 * n + 1), _TAN_OF_EIGHTH_PI)
    eighths = nearest(0.0, like(x, 1.0), 2.0)
    high, low = in_parts(_HALF_PI / 2, fraction_bits(x) + 1)
    return fma(eighths, high, fma(eighths, low, angle))


def _plus(number: Fraction, x: Expr) -> Expr:
    """The sum, without the error of rounding `number` first."""
    high, low = in_parts(number, fraction_bits(x) + 1)
    return high + (low + x)
