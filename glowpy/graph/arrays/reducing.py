"""Reductions over some axes, which stay with size 1."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from glowpy.graph.core_builder import CoreBuilder
from glowpy.ir.operators import Axes
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.kinds import ElemKind
from glowpy.types.tensors import TensorType

Reduction = Callable[[CoreBuilder, Value, Sequence[int]], Value]


def reduce(g: CoreBuilder, reduction: Reduction, x: Value, axis: Axes, keepdims: bool) -> Value:
    """Apply one of the reductions below, with numpy's `axis` and `keepdims`."""
    listed = range(x.ndim) if axis is None else axis if isinstance(axis, Sequence) else [axis]
    axes = sorted(g.axes(listed, x.ndim))
    result = reduction(g, x, axes) if axes else x
    kept = (size for each, size in enumerate(x.shape) if each not in axes)
    return result if keepdims else g.reshape(result, kept)


def collapsed(x: Value, axes: Sequence[int]) -> TensorType:
    return x.type.with_shape(1 if axis in axes else size for axis, size in enumerate(x.type.shape))


def widened(g: CoreBuilder, x: Value) -> Value:
    """A 16-bit float as float32. Any other type stays."""
    is_half = x.type.kind.is_float and x.type.kind.itemsize == 2
    return g.astype(x, ElemKind.FLOAT32) if is_half else x


def widened_for_sum(g: CoreBuilder, x: Value) -> Value:
    """As `widened`, and small integers as int64, since their sum may overflow."""
    kind = x.type.kind
    return g.astype(x, ElemKind.INT64) if kind.is_integer and kind.itemsize < 8 else widened(g, x)


def sum_over(g: CoreBuilder, x: Value, axes: Sequence[int]) -> Value:
    for axis in sorted(axis for axis in axes if x.type.shape[axis] != 1):
        x = g.batched_reduce_add(x, axis=axis, dest_type=collapsed(x, [axis]))
    return x


def mean_over(g: CoreBuilder, x: Value, axes: Sequence[int]) -> Value:
    total = sum_over(g, widened_for_sum(g, x), axes)
    count = g.full_like(total, dims.product(x.type.shape[axis] for axis in axes))
    return g.astype(g.element_div(total, count), x.type.kind)


def max_over(g: CoreBuilder, x: Value, axes: Sequence[int]) -> Value:
    return g.batched_reduce_max(x, axes=axes, dest_type=collapsed(x, axes))


def min_over(g: CoreBuilder, x: Value, axes: Sequence[int]) -> Value:
    return g.batched_reduce_min(x, axes=axes, dest_type=collapsed(x, axes))
