"""The largest or the smallest elements along any axis."""

from __future__ import annotations

import math

from glowpy.importer.builder import GuardedBuilder
from glowpy.importer.decompositions.moving import moved_axis
from glowpy.ir.value import Value
from glowpy.types.dims import Dim


def extremes(g: GuardedBuilder, x: Value, count: Dim, axis: int, largest: bool) -> list[Value]:
    """The elements and their indices, with the most extreme first, and equal ones in order."""
    axis, last = g.axis(axis, x.type.rank), x.type.rank - 1
    rows = moved_axis(g, x, axis, last)
    values, indices = g.top_k(rows if largest else _in_reverse_order(g, rows), k=count)
    if not largest:
        values = g.gather_elements(rows, indices, dim=last)
    return [moved_axis(g, result, last, axis) for result in (values, indices)]


def _in_reverse_order(g: GuardedBuilder, x: Value) -> Value:
    """Keys that descend where `x` ascends. A NaN ranks with infinity."""
    if not x.type.kind.is_float:
        return g.element_bitwise_not(x)
    return g.element_select(g.element_is_nan(x), g.full_like(x, -math.inf), g.element_neg(x))
