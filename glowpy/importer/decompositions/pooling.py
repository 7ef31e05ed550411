"""Pools. What the two-dimensional instructions cannot do is pooled one axis at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from glowpy.graph.arrays.reducing import sum_over, widened
from glowpy.graph.terms import Term
from glowpy.importer.builder import GuardedBuilder
from glowpy.importer.decompositions.images import (
    blend,
)
from glowpy.importer.decompositions.precision import as_float
from glowpy.importer.decompositions.sliding import (
    on_planes,
    window_taps,
)
from glowpy.ir.value import Value
from glowpy.ir.windows import Window
from glowpy.types import dims


def window_maxima(g: GuardedBuilder, x: Value, windows: Sequence[Window]) -> Value:
    if _is_dense(windows):
        return _pooled(g, g.max_pool, windows, x)
    return indexed_maxima(g, x, windows)[0]


def indexed_maxima(
    g: GuardedBuilder, x: Value, windows: Sequence[Window], is_column_major: bool = False
) -> list[Value]:
    """The maxima, and their positions in the flattened `x`."""
    # Column-major indices are the row-major ones of an image with its axes reversed.
    spatial = range(2, x.type.rank)
    order = (0, 1, *(reversed(spatial) if is_column_major else spatial))
    x, indices = g.transpose(x, shuffle=order), None
    # With the last axis first, the first among equals in reading order wins.
    for axis, window in reversed(list(enumerate(windows, start=2))):
        x, chosen = g.sliding_max(
            x,
            axis=order[axis],
            kernel=window.kernel,
            stride=window.stride,
            pads=(window.pad_before, window.pad_after),
            dilation=window.dilation,
        )
        indices = g.gather(g.reshape(indices, [indices.type.size]), chosen) if indices else chosen
    return [g.transpose(result, shuffle=order) for result in (x, indices) if result]


def window_means(
    g: GuardedBuilder,
    x: Value,
    windows: Sequence[Window],
    declared: Sequence[Window],
    count_include_pad: bool,
) -> Value:
    """`windows` are the `declared` ones, perhaps with more padding at the end."""
    # What overhangs the declared padding never counts, and AvgPool cannot tell the two apart.
    counts_pads = count_include_pad and any(w.pad_before != 0 or w.pad_after != 0 for w in declared)
    if _is_dense(windows) and (windows == declared or not counts_pads):
        return _pooled(g, g.avg_pool, windows, x, count_include_pads=counts_pads)
    y = as_float(g, x)
    for axis, (window, plain) in enumerate(zip(windows, declared, strict=True), start=2):
        last = x.type.shape[axis] - 1
        taps = window_taps(g, window, last + 1)
        is_inside = taps.is_within(0, last)
        is_counted = taps <= last + plain.pad_after if counts_pads else is_inside
        counts = Term(g, sum_over(g, is_counted.cast(y.type.kind).value, [1]))
        y = blend(g, y, axis, taps, is_inside.cast(y.type.kind) / counts.at_least(1))
    return g.cast(y, x.type.kind)


def _is_dense(windows: Sequence[Window]) -> bool:
    return all(window.dilation == 1 for window in windows)


def _pooled(
    g: GuardedBuilder,
    pool: Callable[..., Value],
    windows: Sequence[Window],
    x: Value,
    **members: bool,
) -> Value:
    """A volume is pooled frame by frame, and then along each other axis as the height of planes."""
    if len(windows) <= 2:
        return on_planes(g, pool, windows, x, **members)
    *leading, height, width = x.type.shape
    frames = g.reshape(widened(g, x), (leading[0], dims.product(leading[1:]), height, width))
    y = on_planes(g, pool, windows[-2:], frames, **members)
    done = y.type.shape[2:]
    for window in reversed(windows[:-2]):
        *leading, size = leading
        planes = g.reshape(y, (leading[0], dims.product(leading[1:]), size, dims.product(done)))
        y = on_planes(g, pool, [window, Window(1)], planes, **members)
        done = (y.type.shape[2], *done)
    return g.cast(g.reshape(y, (*leading, *done)), x.type.kind)
