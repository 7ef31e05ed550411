"""The rotation behind rotary position embeddings."""

from __future__ import annotations

from glowpy.graph.arrays.reducing import widened
from glowpy.graph.arrays.slicing import take
from glowpy.importer.builder import GuardedBuilder
from glowpy.ir.value import Value
from glowpy.types.conditions import Condition


def rotate(g: GuardedBuilder, x: Value, cos: Value, sin: Value, interleaved: bool) -> Value:
    """Rotate one pair of each head's channels by each angle, and keep the channels that remain.

    The heads have rank 4, and the angles broadcast to them on all axes but the last.
    """
    *leading, size = x.type.shape
    pairs = cos.type.shape[-1]
    g.require(Condition(2 * pairs, "<=", size), f"{pairs} angles are too many for {size} channels")
    starts, step = ((0, 1), 2) if interleaved else ((0, pairs), 1)
    real, imaginary = (widened(g, take(g, x, {3: (at, pairs, step)})) for at in starts)
    cos, sin = (g.broadcast_to(widened(g, y), real.type.shape) for y in (cos, sin))
    turned = (
        g.element_sub(g.element_mul(real, cos), g.element_mul(imaginary, sin)),
        g.element_add(g.element_mul(real, sin), g.element_mul(imaginary, cos)),
    )
    axis, half = (4, (*leading, pairs, 1)) if interleaved else (3, (*leading, 1, pairs))
    stacked = g.concat(*(g.reshape(g.cast(y, x.type.kind), half) for y in turned), axis=axis)
    rotated = g.reshape(stacked, (*leading, 2 * pairs))
    if 2 * pairs == size:
        return rotated
    return g.concat(rotated, take(g, x, {3: (2 * pairs, size - 2 * pairs, 1)}), axis=3)
