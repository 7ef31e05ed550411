"""Exponentials, logarithms and powers."""

from __future__ import annotations

import math
from fractions import Fraction

from glowpy_backends.cpu.vector_math.floats import (
    bits_of,
    exponent_bias,
    fraction_bits,
    from_bits,
    in_parts,
    like,
    odd_series,
    polynomial,
    power_of_two,
    rounder,
    series,
    with_sign_of,
)
from glowpy_backends.loops import (
    F32,
    F64,
    I32,
    Expr,
    cast,
    equal,
    fma,
    maximum,
    minimum,
    select,
    unary,
)
from glowpy_backends.loops.expressions import patched

# Weighted minimax fits for float32.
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

_LN2 = Fraction("0.693147180559945309417232121458176568")
_LN2_PARTS = {32: in_parts(_LN2, 9), 64: in_parts(_LN2, 40)}
_BITS_OF_SQRT_HALF = {32: 0x3F3504F3, 64: 0x3FE6A09E667F3BCD}
# Beyond these, exp is 0, and even half of it is infinite.
_EXP_RANGE = {32: (-104.0, 90.0), 64: (-746.0, 711.0)}
# Of `f / (2 + f)`, for 1 + f from sqrt(1/2) to sqrt(2).
_LARGEST_RATIO = 3 - math.sqrt(8)
# A power's error is that of its logarithm, which is up to 2^7, and then float32 takes 24 bits.
_POWER_BITS, _POWER_LOG_BITS = 31, 38

VANISHING_EXPONENT = -87.0
"""Below this, `exp_below_one` is exactly 0."""


def exp(x: Expr) -> Expr:
    return scaled_exp(x, 0)


def scaled_exp(x: Expr, doublings: int) -> Expr:
    """`exp(x) * 2^doublings`, for 0 or -1 of them."""
    lowest, highest = _EXP_RANGE[x.type.bits]
    # Masked attention scores land far below. Underflowing on the way to 0 is slow on some cores.
    vanishes = x < lowest
    excess, rounded = _split_exp(minimum(select(vanishes, 0.0, x), highest))
    # In two steps, 2^n reaches both the subnormals and infinity.
    n = rounded - (bits_of(like(x, rounder(x))) - doublings)
    first, second = power_of_two(n >> 1), power_of_two(n - (n >> 1))
    return select(vanishes, 0.0, fma(excess, first, first) * second)


def exp_of_negative(x: Expr) -> Expr:
    """`exp` for `x <= 0`. With only the subnormals to reach, its second step is a constant."""
    vanishes, lift = x < _EXP_RANGE[x.type.bits][0], 64
    excess, rounded = _split_exp(select(vanishes, 0.0, x))
    scale = power_of_two(rounded + lift)
    return select(vanishes, 0.0, fma(excess, scale, scale) * 2.0**-lift)


def expm1(x: Expr) -> Expr:
    highest = _EXP_RANGE[x.type.bits][1] - 1
    excess, rounded = _split_exp(minimum(maximum(x, -40.0), highest))
    half_scale = power_of_two(rounded - 1)  # The whole may be infinite where the result is not.
    is_tiny = abs(x) < 2.0 ** -(fraction_bits(x) + 1)  # Halving a subnormal would round.
    return select(is_tiny, x, 2.0 * fma(half_scale, excess, half_scale - 0.5))


def exp_below_one(x: Expr) -> Expr:
    """For float32 `x <= 0`. It is cheaper than `exp`, and gives 0 near the subnormals."""
    return select(x < VANISHING_EXPONENT, 0.0, quick_exp(x))


def moderate_exp(x: Expr, bits: int = 0) -> Expr:
    """For an `x` whose result is a normal number."""
    excess, rounded = _split_exp(x, bits)
    return fma(excess, scale := power_of_two(rounded), scale)


def quick_exp(x: Expr) -> Expr:
    """`moderate_exp` of float32 in a quarter fewer steps, with an error that grows with |x|."""
    offset = rounder(x) + exponent_bias(x)
    rounded = fma(x, 1 / math.log(2), offset)
    f = fma(x, 1 / math.log(2), offset - rounded)
    return polynomial(f, _EXP2) * from_bits(bits_of(rounded) << fraction_bits(x))


def log(x: Expr) -> Expr:
    f, exponent = _split_log(x)
    finite = (_log_of_float32 if x.type.scalar == F32 else _log_of_float64)(f, exponent)
    special = select(equal(x, 0.0), -math.inf, select(x < 0.0, math.nan, x))
    return select((x > 0.0) & (x < math.inf), finite, special)


def log1p(x: Expr) -> Expr:
    """The quotient makes up for what rounding `1 + x` has lost."""
    rounded = 1.0 + x
    is_itself = equal(rounded, 1.0) | equal(x, math.inf)
    return select(is_itself, x, log(rounded) * (x / (rounded - 1.0)))


def power(x: Expr, y: Expr) -> Expr:
    """Of float32. It works in float64, so a power that float32 can hold comes out exactly."""
    f, exponent = (cast(part, F64) for part in _split_log(abs(x)))
    half_log = odd_series(f / (2.0 + f), _of_atanh, _LARGEST_RATIO, _POWER_LOG_BITS)
    # For 0 it is finite, so that its product with an exponent of 0 is 0.
    logarithm = select(equal(x, 0.0), -1e300, fma(exponent, math.log(2), half_log + half_log))
    limited = minimum(maximum(logarithm * y, -200.0), 200.0)
    magnitude = cast(moderate_exp(limited, _POWER_BITS), F32)
    is_odd = _is_whole(y) & ~_is_whole(0.5 * y) & (abs(y) >= 1.0)
    signed = select(is_odd, with_sign_of(x, magnitude), magnitude)
    usual = select((x < 0.0) & ~_is_whole(y), math.nan, signed)
    return patched(usual, ~((abs(x) < math.inf) & (abs(y) < math.inf)), "pow", x, y)


def _is_whole(x: Expr) -> Expr:
    return equal(unary("rint", x), x)


def _split_exp(x: Expr, bits: int = 0) -> tuple[Expr, Expr]:
    """`exp(x)` as `(1 + excess) * 2^n`. The second result is the bits of `n + rounder(x)`."""
    high, low = _LN2_PARTS[x.type.bits]
    rounded = fma(x, 1 / math.log(2), rounder(x))
    n = rounded - rounder(x)
    r = fma(n, -low, fma(n, -high, x))
    if x.type.scalar == F32:
        rest = polynomial(r, _EXP)
    else:
        rest = series(r, lambda n: 1 / math.factorial(n + 1), math.log(2) / 2, bits)
    return fma(r * r, rest, r), bits_of(rounded)


def _split_log(x: Expr) -> tuple[Expr, Expr]:
    """A positive `x` as `(1 + f) * 2^exponent`, with `1 + f` from sqrt(1/2) to sqrt(2)."""
    shift, is_subnormal = fraction_bits(x), x < 2.0 ** (1 - exponent_bias(x))
    bits = bits_of(select(is_subnormal, x * 2.0**shift, x))
    n = (bits - _BITS_OF_SQRT_HALF[x.type.bits]) >> shift
    exponent = cast(cast(n, I32), x.type) - select(is_subnormal, like(x, shift), 0.0)
    return from_bits(bits - (n << shift)) - 1.0, exponent


def _log_of_float32(f: Expr, exponent: Expr) -> Expr:
    high, low = _LN2_PARTS[32]
    small_terms = fma(f * f, fma(f, polynomial(f, _LOG), -0.5), exponent * low)
    return fma(exponent, high, f + small_terms)


def _log_of_float64(f: Expr, exponent: Expr) -> Expr:
    """Nearly always rounded correctly, since sizes are computed from it.

    With `s = f / (2 + f)`, `log(1 + f)` is `2 atanh(s)`, or `f - f^2 / 2` and terms in `s^3`.
    """
    high, low = _LN2_PARTS[64]
    s = f / (2.0 + f)
    beyond = 2.0 * s * s * series(s * s, _of_atanh, _LARGEST_RATIO**2, bits=60)
    # The square of `head` is exact, and so is its sum with the two larger terms.
    head = (f + 1.5 * 2**33) - 1.5 * 2**33
    exact = fma(exponent, high, fma(-0.5 * head, head, head))
    small_terms = fma(s, fma(0.5 * f, f, beyond), fma(-0.5 * (f - head), f + head, exponent * low))
    return exact + ((f - head) + small_terms)


def _of_atanh(n: int) -> float:
    return 1 / (2 * n + 1)
