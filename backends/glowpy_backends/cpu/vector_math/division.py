"""Quotients and remainders by way of float64, the only wide division that vectors have."""

from __future__ import annotations

import math

from glowpy_backends.cpu.vector_math.floats import (
    bits_of,
    from_bits,
    like,
    rounder,
    with_sign_of,
)
from glowpy_backends.loops import (
    F32,
    F64,
    I64,
    Expr,
    cast,
    equal,
    fma,
    select,
    unary,
)
from glowpy_backends.loops.expressions import patched
from glowpy_backends.loops.nodes import Constant

# Below these, a rounded quotient has the right whole part, and a remainder comes out exactly.
_INTEGER_BITS, _LARGEST_QUOTIENT = 51, 2.0**24
_FEWEST_LANES = 4


def quotient(a: Expr, b: Expr) -> Expr:
    """`a / b`, of any type."""
    return patched(*_whole_quotient(a, b), "div", a, b) if _gains(a, b) else a / b


def remainder(a: Expr, b: Expr) -> Expr:
    """`a % b`, of any type."""
    if a.type.scalar == F32:
        x, y = cast(abs(a), F64), cast(abs(b), F64)
        times = unary("floor", x / y)
        usual = with_sign_of(a, cast(fma(-times, y, x), F32))
        return patched(usual, ~((times < _LARGEST_QUOTIENT) & (y < math.inf)), "rem", a, b)
    if a.type.scalar == F64 and a.type.lanes >= _FEWEST_LANES:
        return _remainder_of_float64(a, b)
    if not _gains(a, b):
        return a % b
    times, is_wrong = _whole_quotient(a, b)
    return patched(a - times * b, is_wrong, "rem", a, b)


def _remainder_of_float64(a: Expr, b: Expr) -> Expr:
    """Each half of the divisor's digits has an exact product. The quotient may be 1 too large."""
    x, y = abs(a), abs(b)
    times, high = unary("floor", x / y), from_bits(bits_of(y) & -(1 << 27))
    rest = fma(-times, y - high, fma(-times, high, x))
    usual = with_sign_of(a, select(rest < 0.0, rest + y, rest))
    return patched(usual, ~((times < _LARGEST_QUOTIENT) & (abs(rest) < math.inf)), "rem", a, b)


def _gains(a: Expr, b: Expr) -> bool:
    """LLVM turns a constant divisor into a vector multiplication, unless that takes 128 bits."""
    is_multiplied = isinstance(b, Constant) and (a.type.bits < 64 or int(b.value).bit_count() == 1)
    return not a.type.is_float and not is_multiplied and a.type.lanes >= _FEWEST_LANES


def _whole_quotient(a: Expr, b: Expr) -> tuple[Expr, Expr]:
    """Of integers, and the lanes in which it is wrong. Few processors can convert an int64."""
    offset = like(cast(a, F64), rounder(cast(a, F64)))
    x, y = (from_bits(cast(each, I64) + bits_of(offset)) - offset for each in (a, b))
    ratio = x / y
    times = bits_of(with_sign_of(ratio, unary("floor", abs(ratio))) + offset) - bits_of(offset)
    is_wrong = equal(b, 0)
    if a.type.bits > _INTEGER_BITS:
        is_wrong |= ~equal((abs(a) | abs(b)) >> _INTEGER_BITS, 0)
    return cast(times, a.type), is_wrong
