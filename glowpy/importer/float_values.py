"""Floating-point arithmetic on symbolic sizes, with the model's own rounding.

What no rounding can have touched is a ratio, so `ceil(h / 32) * 32` is a plain multiple of 32. All
else is left to the size program, which rounds as the model does.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

from glowpy.compiler.guards import ShapeEnv
from glowpy.types import dims
from glowpy.types.conditions import Condition
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind
from glowpy.types.words import float_of, word_of

PRECISIONS = {ElemKind.FLOAT32: 24, ElemKind.FLOAT64: 53}
# A ratio is worth its guard only if that leaves this many bits for the sizes.
_SIZE_BITS = 12


@dataclass(frozen=True)
class Ratio:
    """The numerator fits the significand, so rounding has not carried it past a whole number."""

    numerator: Dim
    denominator: int
    kind: ElemKind

    @property
    def is_exact(self) -> bool:
        return self.denominator.bit_count() == 1


@dataclass(frozen=True)
class Opaque:
    word: Dim
    """See `glowpy.types.words`."""


Real: TypeAlias = float | Ratio | Opaque


def real_in(word: Dim) -> Real:
    return float_of(word) if isinstance(word, int) else Opaque(word)


def word_in(x: Real) -> Dim:
    if not isinstance(x, Ratio):
        return x.word if isinstance(x, Opaque) else word_of(x)
    word = dims.call("float", x.numerator)
    if x.denominator != 1:
        word = dims.call("fdiv", word, word_of(x.denominator))
    return word if x.is_exact else _narrowed(word, x.kind)


def whole_number(x: Real) -> Dim | None:
    """The integer that it is at all sizes, if there is one."""
    ratio = _exact(x)
    return ratio[0] if ratio and ratio[1] == 1 else None


class FloatArithmetic:
    """Each result is rounded to `kind`."""

    def __init__(self, env: ShapeEnv, kind: ElemKind = ElemKind.FLOAT64) -> None:
        self._env, self._kind = env, kind

    def convert(self, x: Dim | Real) -> Real:
        if isinstance(x, Dim):
            x = x if self._env.follows_floats else self._env.fix(x)
            return self._ratio(x, 1) or self._rounded(dims.call("float", x))
        if isinstance(x, Ratio) and PRECISIONS[x.kind] <= PRECISIONS[self._kind]:
            return x
        return ((a := _exact(x)) and self._ratio(*a)) or self._rounded(word_in(x))

    def add(self, x: Real, y: Real) -> Real:
        a, b = _exact(x), _exact(y)
        ratio = a and b and self._ratio(a[0] * b[1] + b[0] * a[1], a[1] * b[1])
        return ratio or self.call("fadd", x, y)

    def subtract(self, x: Real, y: Real) -> Real:
        return self.add(x, self.negate(y))

    def multiply(self, x: Real, y: Real) -> Real:
        a, b = _exact(x), _exact(y)
        return (a and b and self._ratio(a[0] * b[0], a[1] * b[1])) or self.call("fmul", x, y)

    def divide(self, x: Real, y: Real) -> Real:
        if not ((a := _exact(x)) and (b := _exact(y))) or b[0] == 0:
            return self.call("fdiv", x, y)
        dividend, divisor = a[0] * b[1], a[1] * b[0]
        if isinstance(divisor, int):
            ratio = self._ratio(dividend if divisor > 0 else -dividend, abs(divisor))
            return ratio or self.call("fdiv", x, y)
        # As where a model finds its batch again from a number of windows.
        whole = dims.exact_quotient(dividend, divisor)
        if whole is not None and self._env.holds(Condition(divisor, "!=", 0), likely=True):
            return self.convert(whole)
        return self.call("fdiv", x, y)

    def remainder(self, x: Real, y: Real) -> Real:
        """The truncated remainder, which has the sign of `x`."""
        a, b = whole_number(x), whole_number(y)
        if a is not None and isinstance(b, int) and b > 0 and dims.provably_at_most(0, a):
            return self.convert(a % b)
        return self.call("fmod", x, y)

    def magnitude(self, x: Real) -> Real:
        return self.maximum(x, self.negate(x))

    def negate(self, x: Real) -> Real:
        if isinstance(x, Ratio):
            return Ratio(-x.numerator, x.denominator, x.kind)
        return real_in(dims.call("fmul", word_in(x), word_of(-1)))

    def minimum(self, x: Real, y: Real) -> Real:
        a, b = _exact(x), _exact(y)
        ratio = a and b and self._ratio(dims.minimum(a[0] * b[1], b[0] * a[1]), a[1] * b[1])
        return ratio or real_in(dims.call("fmin", word_in(x), word_in(y)))

    def maximum(self, x: Real, y: Real) -> Real:
        a, b = _exact(x), _exact(y)
        ratio = a and b and self._ratio(dims.maximum(a[0] * b[1], b[0] * a[1]), a[1] * b[1])
        return ratio or real_in(dims.call("fmax", word_in(x), word_in(y)))

    def floor(self, x: Real) -> Real:
        if isinstance(x, Ratio):
            return _whole(x.numerator // x.denominator, x.kind)
        return real_in(dims.call("floor", word_in(x)))

    def ceil(self, x: Real) -> Real:
        if isinstance(x, Ratio):
            return _whole(dims.ceil_div(x.numerator, x.denominator), x.kind)
        return real_in(dims.call("ceil", word_in(x)))

    def round(self, x: Real) -> Real:
        return x if whole_number(x) is not None else real_in(dims.call("round", word_in(x)))

    def call(self, function: str, *operands: Real) -> Real:
        return self._rounded(dims.call(function, *map(word_in, operands)))

    def compare(self, x: Real, relation: Literal["<", "<=", "=="], y: Real) -> Condition:
        """The comparison as a condition, which is false if either side is a NaN."""
        if (a := _exact(x)) and (b := _exact(y)):
            left, right = a[0] * b[1], b[0] * a[1]
            return (
                Condition(left + 1, "<=", right)
                if relation == "<"
                else Condition(left, relation, right)
            )
        left, right = word_in(x), word_in(y)
        # Each outcome is one condition, so that it takes one version and not several.
        weight, total = {"<": (-1, 1), "<=": (0, 1), "==": (1, 2)}[relation]
        forth, back = dims.call("fle", left, right), dims.call("fle", right, left)
        return Condition(forth + weight * back, "==", total)

    def truncated(self, x: Real) -> Dim:
        """Towards zero. It is `OUT_OF_RANGE` where no integer will do."""
        if not isinstance(x, Ratio):
            return dims.call("trunc", word_in(x))
        if x.denominator == 1:
            return x.numerator
        above, below = dims.maximum(x.numerator, 0), dims.maximum(-x.numerator, 0)
        return above // x.denominator - below // x.denominator

    def _rounded(self, word: Dim) -> Real:
        return real_in(_narrowed(word, self._kind))

    def _ratio(self, numerator: Dim, denominator: int) -> Ratio | None:
        if isinstance(numerator, int):
            return None
        common = math.gcd(denominator, *(coefficient for _, coefficient in numerator.terms))
        numerator, denominator = numerator // common, denominator // common
        most = 2 ** PRECISIONS[self._kind] - 1
        factors = (abs(coefficient) for _, coefficient in dims.terms_of(numerator))
        if max(factors) > most >> _SIZE_BITS or denominator > most:
            return None
        fits = all(self._env.holds(Condition(n, "<=", most), True) for n in (numerator, -numerator))
        return Ratio(numerator, denominator, self._kind) if fits else None


def _exact(x: Real) -> tuple[Dim, int] | None:
    if isinstance(x, Ratio):
        return (x.numerator, x.denominator) if x.is_exact else None
    return x.as_integer_ratio() if isinstance(x, float) and math.isfinite(x) else None


def _whole(number: Dim, kind: ElemKind) -> Real:
    return float(number) if isinstance(number, int) else Ratio(number, 1, kind)


def _narrowed(word: Dim, kind: ElemKind) -> Dim:
    """float64 has so many more digits that rounding twice is as rounding once."""
    return dims.call("float32", word) if kind is ElemKind.FLOAT32 else word
