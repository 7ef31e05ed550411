"""The largest or the smallest elements along any axis, and sequences in reverse."""

from __future__ import annotations

import math

from glowpy.importer.builder import GuardedBuilder
from glowpy.importer.decompositions.moving import moved_axis
from glowpy.importer.decompositions.positions import positions
from glowpy.ir.value import Value
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind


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


def reversed_prefixes(g: GuardedBuilder, x: Value, lengths: Value, time_axis: int = 1) -> Value:
    """With so many first steps of each sequence in reverse. The first axes are batch and time."""
    duration, batch = x.type.shape[time_axis], x.type.shape[1 - time_axis]
    lengths, times, sequences = g.broadcast_together(
        g.reshape(lengths, (batch, *[1] * (1 + time_axis))),
        positions(g, duration, axes_after=2 - time_axis),
        positions(g, batch, axes_after=1 + time_axis),
    )
    mirrored = g.subtract(g.subtract(lengths, times), g.full_like(times, 1))
    # Without its sign a negative length is huge, and is refused like any other that is too long.
    is_inside = g.element_cmp_lt(g.cast(times, ElemKind.UINT64), g.cast(lengths, ElemKind.UINT64))
    sources = g.element_select(is_inside, mirrored, times)
    if time_axis == 1:
        return g.gather_nd(x, sources, batch_dims=1)
    return g.gather_nd(x, g.concat(sources, sequences, axis=2))
