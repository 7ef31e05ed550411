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
    axis, shape = (4, (*leading, pairs, 2)) if interleaved else (3, (*leading, 2, pairs))

    def paired(first: Value, second: Value) -> Value:
        *outer, _ = first.type.shape
        half = (*outer, pairs, 1) if interleaved else (*outer, 1, pairs)
        both = g.concat(g.reshape(first, half), g.reshape(second, half), axis=len(outer) + axis - 3)
        return g.broadcast_to(both, shape)

    # With each pair swapped, all the channels are one elementwise loop. Layers share its factors.
    own = g.reshape(widened(g, take(g, x, {3: (0, 2 * pairs, 1)})), shape)
    swapped, cos, sin = take(g, own, {axis: (1, 2, -1)}), widened(g, cos), widened(g, sin)
    turned = g.element_add(
        g.element_mul(own, paired(cos, cos)),
        g.element_mul(swapped, paired(g.element_neg(sin), sin)),
    )
    rotated = g.reshape(g.cast(turned, x.type.kind), (*leading, 2 * pairs))
    if 2 * pairs == size:
        return rotated
    return g.concat(rotated, take(g, x, {3: (2 * pairs, size - 2 * pairs, 1)}), axis=3)
