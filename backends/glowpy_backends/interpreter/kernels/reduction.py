"""Reductions over one axis, and their running forms."""

from __future__ import annotations

from collections.abc import Callable
from itertools import groupby

import numpy as np

from glowpy.graph.builder import Builder
from glowpy.ir.generated import (
    BatchedReduceAdd,
    BatchedReduceMax,
    BatchedReduceMin,
    BatchedReduceProd,
    CumLogSumExp,
    CumProd,
    CumSum,
)
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.support.arrays import Array
from glowpy.types import dims
from glowpy_backends.interpreter.kernels.common import (
    Scalar,
    highest_of,
    larger,
    lowest_of,
    smaller,
    wide_zero,
)
from glowpy_backends.interpreter.registry import expands, kernel
from glowpy_backends.interpreter.views import View, split_at

_around_axis = View(
    lambda op, shape: split_at(shape, op.axis if "axis" in op.members else op.axes[0])
)
_around_dim = View(lambda op, shape: split_at(shape, op.dim % len(shape)))


def _reduction(
    op: type[Instruction], combine: Callable[[Scalar, Scalar], Scalar], start: Callable[..., Scalar]
) -> None:
    @kernel(op, batch=_around_axis, identity=start)
    def reduce(dest: Array, batch: Array, identity: Scalar) -> None:
        outer_size, size, inner_size = batch.shape
        for outer, inner in np.ndindex(outer_size, inner_size):
            result = identity
            for i in range(size):
                result = type(identity)(combine(result, batch[outer, i, inner]))
            dest[outer * inner_size + inner] = result


_reduction(BatchedReduceAdd, np.add, wide_zero)
_reduction(BatchedReduceProd, np.multiply, lambda op: wide_zero(op) + 1)
_reduction(BatchedReduceMin, smaller, lambda op: highest_of(op.batch))
_reduction(BatchedReduceMax, larger, lambda op: lowest_of(op.batch))


@expands(BatchedReduceMin, BatchedReduceMax)
def reduce_axis_by_axis(g: Builder, op: BatchedReduceMin | BatchedReduceMax) -> Value | None:
    if len(op.axes) == 1 or op.batch.type.kind.is_quantized:
        return None
    reduce = g.batched_reduce_min if isinstance(op, BatchedReduceMin) else g.batched_reduce_max
    # Neighbouring axes are reduced as one.
    runs = groupby(enumerate(op.batch.type.shape), key=lambda axis: axis[0] in op.axes)
    merged = [(is_reduced, dims.product(size for _, size in run)) for is_reduced, run in runs]
    value = g.reshape(op.batch, [size for _, size in merged])
    for axis, (is_reduced, _) in reversed(list(enumerate(merged))):
        value = reduce(value, axes=[axis]) if is_reduced else value
    return g.reshape(value, op.dest.type.shape)


def _running(
    op: type[Instruction], combine: Callable[[Scalar, Scalar], Scalar], start: Callable[..., Scalar]
) -> None:
    @kernel(op, view=_around_dim, identity=start)
    def accumulate(
        dest: Array, input: Array, exclusive: bool, reverse: bool, identity: Scalar
    ) -> None:
        outer_size, size, inner_size = input.shape
        for outer, inner in np.ndindex(outer_size, inner_size):
            total = identity
            for step in range(size):
                i = size - 1 - step if reverse else step
                before, total = total, type(identity)(combine(total, input[outer, i, inner]))
                dest[outer, i, inner] = before if exclusive else total


_running(CumSum, np.add, wide_zero)
_running(CumProd, np.multiply, lambda op: wide_zero(op) + 1)
_running(CumLogSumExp, np.logaddexp, lambda op: np.float64(-np.inf))
