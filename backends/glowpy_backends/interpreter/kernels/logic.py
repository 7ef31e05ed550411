"""Comparisons and logic."""

from __future__ import annotations

import math
import operator

from glowpy.ir import generated as ops
from glowpy.support.arrays import Array
from glowpy_backends.interpreter.kernels.common import ScalarFunctions, elementwise
from glowpy_backends.interpreter.registry import kernel

_FORMULAS: ScalarFunctions = {
    ops.ElementCmpEQ: operator.eq,
    ops.ElementCmpNEQ: operator.ne,
    ops.ElementCmpLT: operator.lt,
    ops.ElementCmpLTE: operator.le,
    ops.ElementIsNaN: math.isnan,
    ops.ElementAnd: operator.and_,
    ops.ElementOr: operator.or_,
    ops.ElementXor: operator.xor,
    ops.ElementNot: operator.not_,
    ops.ElementBitwiseAnd: operator.and_,
    ops.ElementBitwiseOr: operator.or_,
    ops.ElementBitwiseXor: operator.xor,
    ops.ElementBitwiseNot: operator.invert,
}
for _op, _formula in _FORMULAS.items():
    elementwise(_op)(_formula)


@kernel(ops.ElementSelect)
def select(dest: Array, cond: Array, lhs: Array, rhs: Array) -> None:
    for i in range(dest.size):
        dest[i] = lhs[i] if cond[i] else rhs[i]
