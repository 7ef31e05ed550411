"""Positions along an axis, and the tables that they are looked up in."""

from __future__ import annotations

from glowpy.graph.builder import Builder
from glowpy.importer.decompositions.checks import shape_of_rank
from glowpy.ir.value import Value
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind
from glowpy.types.tensors import TensorType


def position(g: Builder, at: Dim) -> Value:
    return g.splat(TensorType("int64", ()), value=at)


def positions(
    g: Builder, count: Dim, *, axes_after: int = 0, kind: ElemKind = ElemKind.INT64
) -> Value:
    """0, 1, 2 and so on, followed by axes of size 1 for broadcasting."""
    return g.iota(TensorType(kind, (count, *[1] * axes_after)))


def multiples(g: Builder, count: Dim, step: Dim) -> Value:
    places = positions(g, count)
    return g.element_mul(places, g.full_like(places, step))


def look_up(g: Builder, table: Value, ids: Value) -> Value:
    """The rows that `ids` names. A negative one is an error, and does not count from the end."""
    rows, _ = shape_of_rank(table, 2)
    is_negative = g.element_cmp_lt(ids, g.full_like(ids, 0))
    return g.gather(table, g.element_select(is_negative, g.full_like(ids, rows), ids))
