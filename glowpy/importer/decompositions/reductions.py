"""Reductions that the graph builder lacks. The axes stay, with size 1."""

from __future__ import annotations

from collections.abc import Sequence

from glowpy.graph.arrays.reducing import collapsed, max_over, sum_over
from glowpy.importer.builder import GuardedBuilder
from glowpy.importer.decompositions.precision import as_float
from glowpy.ir.value import Value


def product_over(g: GuardedBuilder, x: Value, axes: Sequence[int]) -> Value:
    for axis in sorted(axes):
        x = g.batched_reduce_prod(x, axis=axis, dest_type=collapsed(x, [axis]))
    return x


def log_sum_exp_over(g: GuardedBuilder, x: Value, axes: Sequence[int]) -> Value:
    """Relative to the peak nothing overflows. Leaving out its own 1 keeps small digits."""
    x = as_float(g, x)
    peak = max_over(g, x, axes)
    is_peak = g.compare(x, peak, direction="EQ")
    terms = g.element_select(is_peak, g.full_like(x, 0), g.element_exp(g.subtract(x, peak)))
    peaks = sum_over(g, g.cast(is_peak, x.type.kind), axes)
    excess = g.element_add(sum_over(g, terms, axes), g.element_sub(peaks, g.full_like(peak, 1)))
    return g.element_add(peak, g.element_log1p(excess))
