"""Functions on 64-bit words, with which a size follows a model's floating-point arithmetic.

A float is held as the bits of a float64, so it is a non-negative word unless its sign is set.
`runtime/word_functions.py` has the same functions in compiled code.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

NAN = 0x7FF8 << 48
"""Every NaN that a function returns, since processors differ in the sign that they give one."""
OUT_OF_RANGE = 2**62
"""What `trunc` makes of a NaN, and of a float of this magnitude or more."""


def word_of(number: float) -> int:
    return NAN if math.isnan(number) else int(struct.unpack("q", struct.pack("d", number))[0])


def float_of(word: int) -> float:
    return float(struct.unpack("d", struct.pack("Q", word % 2**64))[0])


class Function(NamedTuple):
    compute: Callable[..., Any]
    takes: tuple[type, ...]
    gives: type
    keeps_sign: bool = True
    """Whether its result is a non-negative word if its operands are."""

    def __call__(self, *words: int) -> int:
        operands = (
            float_of(x) if t is float else x for t, x in zip(self.takes, words, strict=False)
        )
        with np.errstate(all="ignore"):
            result = self.compute(*operands)
        return word_of(result) if self.gives is float else int(result)


def _from_libm(name: str, total: np.ufunc) -> Callable[..., float]:
    """numpy may differ from the C library in the last bit, and `math` raises at the edges."""
    return lambda *xs: getattr(math, name)(*xs) if math.isfinite(edge := total(*xs)) else edge


_ONE, _TWO = (float,), (float, float)
FUNCTIONS = {
    "signed": Function(lambda x: x - 2**63 * (x >> 62), (int,), int, keeps_sign=False),
    "unpack": Function(lambda x: np.uint32(x % 2**32).view(np.float32), (int,), float, False),
    "float": Function(float, (int,), float),
    "trunc": Function(lambda x: x if abs(x) < OUT_OF_RANGE else OUT_OF_RANGE, _ONE, int),
    "float32": Function(np.float32, _ONE, float),
    "floor": Function(np.floor, _ONE, float),
    "ceil": Function(np.ceil, _ONE, float),
    "round": Function(np.rint, _ONE, float),
    "sqrt": Function(np.sqrt, _ONE, float),
    "exp": Function(_from_libm("exp", np.exp), _ONE, float),
    "log": Function(_from_libm("log", np.log), _ONE, float, keeps_sign=False),
    "pow": Function(_from_libm("pow", np.power), _TWO, float),
    "fadd": Function(np.add, _TWO, float),
    "fmul": Function(np.multiply, _TWO, float),
    "fdiv": Function(np.divide, _TWO, float),
    "fmod": Function(np.fmod, _TWO, float),
    "fmin": Function(lambda x, y: y if y < x or math.isnan(y) else x, _TWO, float),
    "fmax": Function(lambda x, y: y if y > x or math.isnan(y) else x, _TWO, float),
    "fle": Function(np.less_equal, _TWO, int),
}
"""`signed` reads 63 bits in two's complement, and `unpack` the low 32 as a float32."""
