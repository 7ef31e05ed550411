"""Shifts, and the operations that are defined on the bits of a float."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from glowpy.ir import generated as ops
from glowpy.ir.instruction import Instruction
from glowpy.support.arrays import Array
from glowpy_backends.interpreter.kernels.common import Scalar, highest_of
from glowpy_backends.interpreter.registry import kernel

Shift = Callable[[Scalar, int, int], Scalar]
"""Takes an integer, a count from 0 to its width, and that width. Only the low bits matter."""


def _shift(op: type[Instruction]) -> Callable[[Shift], Shift]:
    def register(shift: Shift) -> Shift:
        @kernel(op)
        def shift_each(dest: Array, lhs: Array, rhs: Array) -> None:
            width = 8 * dest.itemsize
            for i in range(dest.size):
                count = int(np.int64(rhs[i]))
                dest[i] = shift(lhs[i], count if 0 <= count < width else width, width)

        return shift

    return register


@_shift(ops.ElementShiftLeft)
def shift_left(x: Scalar, count: int, width: int) -> Scalar:
    return np.uint64(x) << count if count < width else np.uint64(0)


@_shift(ops.ElementShiftRightLogical)
def shift_right_logical(x: Scalar, count: int, width: int) -> Scalar:
    spare = 64 - width
    return np.uint64(x) << spare >> (spare + count) if count < width else np.uint64(0)


@_shift(ops.ElementShiftRightArithmetic)
def shift_right_arithmetic(x: Scalar, count: int, width: int) -> Scalar:
    spare = 64 - width
    return np.int64(x) << spare >> min(spare + count, 63)


@kernel(ops.ElementOrderKey, keeps=["half"], magnitude_mask=lambda op: highest_of(op.dest))
def order_key(dest: Array, src: Array, magnitude_mask: Scalar) -> None:
    """Read as signed integers, floats are in order already, except that negative ones descend."""
    bits = src.view(dest.dtype)
    for i in range(dest.size):
        dest[i] = bits[i] ^ magnitude_mask if bits[i] < 0 else bits[i]


def _bits_of(number: float, op: ops.ElementNextAfter) -> Scalar:
    dtype = op.dest.type.dtype
    return np.array(number, dtype).view(f"i{dtype.itemsize}")[()]


@kernel(
    ops.ElementNextAfter,
    keeps=["half"],
    sign=lambda op: _bits_of(-0.0, op),
    infinity=lambda op: _bits_of(np.inf, op),
)
def next_after(dest: Array, lhs: Array, rhs: Array, sign: Scalar, infinity: Scalar) -> None:
    """Floats of one sign that are neighbours have consecutive bit patterns."""
    results, starts, goals = dest.view(type(sign)), lhs.view(type(sign)), rhs.view(type(sign))
    for i in range(dest.size):
        start, goal = starts[i], goals[i]
        start_magnitude, goal_magnitude = start & ~sign, goal & ~sign
        if start_magnitude > infinity:
            results[i] = start
        elif goal_magnitude > infinity or start == goal or start_magnitude == goal_magnitude == 0:
            results[i] = goal
        elif start_magnitude == 0:
            results[i] = goal & sign | 1
        elif start & sign == goal & sign and goal_magnitude > start_magnitude:
            results[i] = start + 1
        else:
            results[i] = start - 1
