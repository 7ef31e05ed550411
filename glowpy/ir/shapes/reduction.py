"""Shape rules for reductions."""

from __future__ import annotations

from collections.abc import Sequence

from glowpy.ir.checker import Checker
from glowpy.ir.generated.reduction import (
    BatchedReduceAdd,
    BatchedReduceMax,
    BatchedReduceMin,
    BatchedReduceProd,
    CumLogSumExp,
    CumProd,
    CumSum,
)
from glowpy.ir.value import PENDING, Value
from glowpy.types.tensors import TensorType


def _reduced(check: Checker, dest: Value, batch: Value, axes: Sequence[int]) -> TensorType:
    for axis in axes:
        check.axis(axis, batch)
    check.that(len(set(axes)) == len(axes), "an axis is listed twice")
    shape = list(enumerate(batch.type.shape))
    if dest.type is not PENDING and dest.type.rank == batch.type.rank:
        return batch.type.with_shape(1 if axis in axes else size for axis, size in shape)
    return batch.type.with_shape(size for axis, size in shape if axis not in axes)


def over_axis(op: BatchedReduceAdd | BatchedReduceProd, check: Checker) -> TensorType:
    return _reduced(check, op.dest, op.batch, [op.axis])


def over_axes(op: BatchedReduceMax | BatchedReduceMin, check: Checker) -> TensorType:
    return _reduced(check, op.dest, op.batch, op.axes)


def running(op: CumSum | CumProd | CumLogSumExp, check: Checker) -> TensorType:
    type = op.input.type
    check.that(
        -type.rank <= op.dim < type.rank, f"{op.input} is {type}, which has no axis {op.dim}"
    )
    return type
