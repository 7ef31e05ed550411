"""Reductions, their running forms, and the largest or smallest elements."""

from __future__ import annotations

from glowpy.graph.arrays import reducing
from glowpy.importer.decompositions.checks import (
    sole,
)
from glowpy.importer.decompositions.ordering import extremes
from glowpy.importer.decompositions.reductions import product_over
from glowpy.importer.staging.forms import Dims, Ints
from glowpy.importer.tflite.builder import TfliteBuilder
from glowpy.importer.tflite.registry import imports, imports_table
from glowpy.ir.value import Value
from glowpy.types.kinds import ElemKind

_REDUCTIONS = {
    "SUM": reducing.sum_over,
    "MEAN": reducing.mean_over,
    "REDUCE_PROD": product_over,
    "REDUCE_MAX": reducing.max_over,
    "REDUCE_MIN": reducing.min_over,
    "REDUCE_ANY": reducing.max_over,
    "REDUCE_ALL": reducing.min_over,
}


@imports_table(_REDUCTIONS)
def _reduction(
    reduction: reducing.Reduction,
    g: TfliteBuilder,
    x: Value,
    axes: Ints,
    *,
    keep_dims: bool = False,
) -> Value:
    """An axis may be listed twice."""
    if x.ndim == 0:
        return x
    distinct = sorted({g.axis(axis, x.ndim) for axis in axes})
    ordered = g.cast(x, ElemKind.UINT8) if x.type.kind is ElemKind.BOOL else x
    return reducing.reduce(g, reduction, ordered, distinct, keep_dims)


@imports("CUMSUM")
def cumulative_sum(
    g: TfliteBuilder, x: Value, axis: Ints, *, exclusive: bool = False, reverse: bool = False
) -> Value:
    return g.cum_sum(
        x, dim=g.axis(sole("axis", axis), x.ndim), exclusive=exclusive, reverse=reverse
    )


@imports_table({"ARG_MAX": "arg_max", "ARG_MIN": "arg_min"}, as_stored=True)
def _arg_extreme(method: str, g: TfliteBuilder, x: Value, axis: Ints) -> object:
    ordered = g.cast(x, ElemKind.UINT8) if x.type.kind is ElemKind.BOOL else x
    return getattr(g, method)(ordered, axis=g.axis(sole("axis", axis), x.ndim))


@imports("TOPK_V2", as_stored=True)
def top_k(g: TfliteBuilder, x: Value, k: Dims) -> list[Value]:
    return extremes(g, x, sole("k", k), axis=-1, largest=True)
