"""Slicing, repeating and reordering along axes."""

from __future__ import annotations

from glowpy.graph.arrays.slicing import take
from glowpy.importer.builder import GuardedBuilder
from glowpy.ir.value import Value
from glowpy.types.dims import Dim, Shape


def cropped(g: GuardedBuilder, x: Value, shape: Shape) -> Value:
    return take(g, x, {axis: (0, size, 1) for axis, size in enumerate(shape)})


def repeated(g: GuardedBuilder, x: Value, axis: int, times: Dim) -> Value:
    """Each entry on the axis several times in a row."""
    before, size, after = x.type.shape[:axis], x.type.shape[axis], x.type.shape[axis + 1 :]
    spaced = g.reshape(x, (*before, size, 1, *after))
    filled = g.broadcast_to(spaced, (*before, size, times, *after))
    return g.reshape(filled, (*before, size * times, *after))


def moved_axis(g: GuardedBuilder, x: Value, source: int, destination: int) -> Value:
    order = [axis for axis in range(x.type.rank) if axis != source]
    order.insert(destination, source)
    return x if source == destination else g.transpose(x, shuffle=order)
