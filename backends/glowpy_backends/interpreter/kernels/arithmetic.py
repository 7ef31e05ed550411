"""Elementwise arithmetic.

numba widens integers to 64 bits, and mixes signed and unsigned ones as floats. So integer results
are cast back with `type(a)(...)` wherever two of them meet.
"""

from __future__ import annotations

import math
import operator

import numpy as np

from glowpy.graph.builder import Builder
from glowpy.ir import generated as ops
from glowpy.ir.value import Value
from glowpy.support.arrays import Array
from glowpy_backends.interpreter.kernels.common import (
    Scalar,
    ScalarFunctions,
    elementwise,
    larger,
    on_integers,
    smaller,
)
from glowpy_backends.interpreter.registry import expands, kernel

_FORMULAS: ScalarFunctions = {
    ops.ElementAdd: operator.add,
    ops.ElementSub: operator.sub,
    ops.ElementMul: operator.mul,
    ops.ElementDiv: np.divide,  # The operator raises on a complex zero.
    ops.ElementFmod: np.fmod,
    ops.ElementPow: np.power,
    ops.ElementMax: larger,
    ops.ElementMin: smaller,
    ops.ElementNeg: operator.neg,
    ops.ElementAbs: np.abs,
    ops.ElementFloor: np.floor,
    ops.ElementCeil: np.ceil,
    ops.ElementTruncate: np.trunc,
    ops.ElementRound: np.rint,
}
for _op, _formula in _FORMULAS.items():
    elementwise(_op)(_formula)


@elementwise(ops.ElementDiv, when=on_integers)
def truncated_quotient(a: Scalar, b: Scalar) -> Scalar:
    same = type(a)
    if b == 0:
        return same(0)
    if b == -1:  # The processor traps on the lowest integer over -1.
        return same(-a)
    rounded_down = (a < 0) != (b < 0) and a % b != 0
    return same(same(a // b) + same(rounded_down))


@elementwise(ops.ElementFmod, when=on_integers)
def truncated_remainder(a: Scalar, b: Scalar) -> Scalar:
    return b if b == 0 else type(a)(a - truncated_quotient(a, b) * b)


@kernel(ops.Modulo)
def modulo(dest: Array, src: Array, divisor: int, sign_follow_divisor: bool) -> None:
    for i in range(dest.size):
        rest = src[i] % divisor
        dest[i] = rest - divisor if rest and src[i] < 0 and not sign_follow_divisor else rest


@elementwise(ops.ElementPow, when=on_integers)
def integer_power(base: Scalar, exponent: Scalar) -> Scalar:
    same = type(base)
    if exponent < 0 and base != 1 and base != -1:
        return same(0)
    # As an unsigned number a negative exponent keeps its parity, which is all that 1 and -1 need.
    result, bits = same(1), np.uint64(exponent)
    while bits:
        if bits & np.uint64(1):
            result = same(result * base)
        base, bits = same(base * base), bits >> 1
    return result


@elementwise(ops.ElementMax, when=lambda op: op.lhs.type.kind.is_float)
def maximum(a: Scalar, b: Scalar) -> Scalar:
    return a if a == b and math.copysign(1.0, a) > 0 else larger(a, b)


@elementwise(ops.ElementMin, when=lambda op: op.lhs.type.kind.is_float)
def minimum(a: Scalar, b: Scalar) -> Scalar:
    return a if a == b and math.copysign(1.0, a) < 0 else smaller(a, b)


@elementwise(ops.ElementComplex)
def complex_of_parts(real: Scalar, imaginary: Scalar) -> Scalar:
    return complex(real, imaginary)


@expands(ops.BatchedAdd)
def add_to_each_entry(g: Builder, op: ops.BatchedAdd) -> Value | None:
    if op.batch.type.kind.is_quantized:
        return None
    return g.element_add(op.batch, g.broadcast_to(op.slice, op.batch.type.shape))


@elementwise(ops.ElementSign)
def sign(x: Scalar) -> Scalar:
    return int(x > 0) - int(x < 0)


@elementwise(ops.ElementFloor, when=on_integers)
@elementwise(ops.ElementCeil, when=on_integers)
@elementwise(ops.ElementTruncate, when=on_integers)
@elementwise(ops.ElementRound, when=on_integers)
def already_whole(x: Scalar) -> Scalar:
    return x
