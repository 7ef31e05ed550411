"""Shape rules for Fourier transforms."""

from __future__ import annotations

from glowpy.ir.checker import Checker
from glowpy.ir.generated.fourier import DFT
from glowpy.types.tensors import TensorType


def dft(op: DFT, check: Checker) -> list[TensorType]:
    *shape, parts = check.rank_at_least(op.src, 2)
    check.that(0 <= op.axis < len(shape), f"Axis {op.axis} is not before the last one of {op.src}")
    check.equal((parts - 1) * (parts - 2), 0, f"the last axis of {op.src} must have size 1 or 2")
    shortest = 1 if op.onesided else 0
    check.at_most(shortest, op.length, f"Length must be at least {shortest}")
    shape[op.axis] = op.length // 2 + 1 if op.onesided and not op.inverse else op.length
    dest = op.src.type.with_shape((*shape, 1 if op.onesided and op.inverse else 2))
    # The kernel has four tables, none longer than a power of two that is below 4 * Length.
    return [dest, TensorType("complex128", (4, 4 * op.length))]
