"""Reductions over some axes, which stay with size 1."""

from __future__ import annotations

from glowpy.graph.terms import Term
from glowpy.importer.builder import GuardedBuilder
from glowpy.importer.decompositions.precision import widened_for_sum
from glowpy.ir.value import Value
from glowpy.types.tensors import TensorType


def collapsed(x: Value, axes: list[int]) -> TensorType:
    return x.type.with_shape(1 if axis in axes else size for axis, size in enumerate(x.type.shape))


def sum_over(g: GuardedBuilder, x: Value, axes: list[int]) -> Value:
    return Term(g, x).sum(*axes).value


def mean_over(g: GuardedBuilder, x: Value, axes: list[int]) -> Value:
    return Term(g, widened_for_sum(g, x)).mean(*axes).cast(x.type.kind).value


def max_over(g: GuardedBuilder, x: Value, axes: list[int]) -> Value:
    return g.batched_reduce_max(x, axes=axes, dest_type=collapsed(x, axes))
