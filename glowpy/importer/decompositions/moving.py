"""Slicing and reordering along axes."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain

from glowpy.graph.arrays.slicing import take
from glowpy.importer.builder import GuardedBuilder
from glowpy.ir.value import Value
from glowpy.types.dims import Dim, Shape


def cropped(g: GuardedBuilder, x: Value, shape: Shape) -> Value:
    return take(g, x, {axis: (0, size, 1) for axis, size in enumerate(shape)})


def moved_axis(g: GuardedBuilder, x: Value, source: int, destination: int) -> Value:
    order = [axis for axis in range(x.type.rank) if axis != source]
    order.insert(destination, source)
    return x if source == destination else g.transpose(x, shuffle=order)


def tiled(g: GuardedBuilder, x: Value, repeats: Sequence[Dim]) -> Value:
    """Broadcasts along a new axis before each of its own."""
    pairs = list(zip(repeats, x.type.shape, strict=True))
    spaced = g.reshape(x, chain.from_iterable((1, size) for _, size in pairs))
    filled = g.broadcast_to(spaced, list(chain.from_iterable(pairs)))
    return g.reshape(filled, (count * size for count, size in pairs))
