"""Operators that move data."""

from __future__ import annotations

from functools import partial
from itertools import accumulate

from glowpy.errors import GlowError
from glowpy.graph.arrays.slicing import take
from glowpy.importer.decompositions.checks import sole
from glowpy.importer.decompositions.moving import tiled
from glowpy.importer.decompositions.positions import multiples
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.registry import Dims, Ints, Offsets, imports
from glowpy.ir.value import Value
from glowpy.support.arrays import Array
from glowpy.types import dims
from glowpy.types.conditions import Condition
from glowpy.types.dims import Dim, Shape

# Exporters write "to the end" as a huge number. Past the first of these, no tensor can be that
# long. Past the second, it probably is not.
_BEYOND_ANY_SIZE, _BEYOND_LIKELY_SIZES = 2**62, 2**24


@imports("Transpose")
def transpose(g: OnnxBuilder, x: Value, *, perm: Ints | None = None) -> Value:
    return g.transpose(x, shuffle=range(x.type.rank)[::-1] if perm is None else perm)


@imports("Concat")
def concat(g: OnnxBuilder, *inputs: Value, axis: int) -> Value:
    """Exporters start from an empty tensor of any shape, and ONNX Runtime lets them.

    So do loops that made no round. One that fits the others stays, so that it costs no guard.
    """

    def hinted(x: Value) -> list[Dim]:
        return [dims.substitute(size, g.env.hints) for size in x.type.shape]

    fullest = max(inputs, key=lambda x: (0 not in hinted(x), x.type.rank))
    axis = g.axis(axis, fullest.type.rank)

    def adds_nothing(x: Value) -> bool:
        own, full = hinted(x), hinted(fullest)
        if len(own) != len(full):
            return 0 in own and g.holds(x.type.size, "==", 0)
        if own[:axis] + own[axis + 1 :] == full[:axis] + full[axis + 1 :]:
            return x.type.shape[axis] == 0
        return own[axis] == 0 and g.holds(x.type.shape[axis], "==", 0)

    kept = [x for x in inputs if x is fullest or not adds_nothing(x)]
    for x in kept:
        _guard_against_empty_misfit(g, x.type.shape, fullest.type.shape, axis)
    return g.concat(*kept, axis=axis)


def _guard_against_empty_misfit(g: OnnxBuilder, a: Shape, b: Shape, axis: int) -> None:
    """A call in which the other axes differ is refused, unless one is empty: that compiles anew."""
    if len(a) == len(b):
        is_empty = dims.maximum(1 - a[axis], 0) + dims.maximum(1 - b[axis], 0)
        for number, (own, other) in enumerate(zip(a, b, strict=True)):
            if number != axis:
                g.holds((own - other) * is_empty, "==", 0)


@imports("Expand")
def expand(g: OnnxBuilder, x: Value, shape: Dims) -> Value:
    return g.broadcast_to(x, g.broadcast_shape(x.type.shape, shape))


@imports("Tile")
def tile_along_an_axis(g: OnnxBuilder, x: Value, tiles: Array, axis: Array) -> Value:
    """The count and the axis have the element type of the data."""
    count, along = (
        int(sole("tiles", tiles.ravel().tolist())),
        int(sole("axis", axis.ravel().tolist())),
    )
    along = g.axis(along, x.type.rank)
    return tile(g, x, tuple(count if each == along else 1 for each in range(x.type.rank)))


@imports("Tile", since=6)
def tile(g: OnnxBuilder, x: Value, repeats: Dims) -> Value:
    if len(repeats) != x.type.rank:
        raise GlowError(f"repeats needs {x.type.rank} entries, but has {len(repeats)}")
    return tiled(g, x, repeats)


@imports("Slice")
def strided_slice(
    g: OnnxBuilder,
    x: Value,
    starts: Offsets,
    ends: Offsets,
    axes: Ints | None = None,
    steps: Dims | None = None,
) -> Value:
    cut_axes = g.axes(range(len(starts)) if axes is None else axes, x.type.rank)
    steps = (1,) * len(starts) if steps is None else steps
    if not len(starts) == len(ends) == len(cut_axes) == len(steps) or 0 in steps:
        raise GlowError("starts, ends, axes and steps must be equally long, and no step may be 0")
    cuts = {}
    for axis, start, end, step in zip(cut_axes, starts, ends, steps, strict=True):
        g.require(Condition(step, "!=", 0), "no step may be 0")
        direction = 1 if g.holds(0, "<=", step) else -1
        start, distance = _span(g, start, end, x.type.shape[axis], direction)
        count = dims.ceil_div(distance, step * direction)
        if isinstance(step, int):
            cuts[axis] = (start, count, step if count not in (0, 1) else 1)
        else:
            places = multiples(g, count, step)
            x = g.gather(x, g.element_add(places, g.full_like(places, start)), batch_dims=axis)
    return take(g, x, cuts)


def _span(g: OnnxBuilder, start: Dim, end: Dim, size: Dim, direction: int) -> tuple[Dim, Dim]:
    """Where a slice starts, and how far it goes in its direction."""
    is_carried = g.env.is_carried(start, end)
    # A window that moves, as with a loop's counter, is worth a guard that keeps its width static.
    is_window = is_carried and direction > 0 and isinstance(end - start, int)
    if is_window and g.holds(0, "<=", dims.minimum(dims.minimum(start, end - start), size - end)):
        return start, end - start
    clamp = _clamped_anywhere if is_carried else partial(_clamped, g)
    low, high = (0, size) if direction > 0 else (-1, size - 1)
    start, end = clamp(start, size, 0, high), clamp(end, size, low, high)
    distance = (end - start) * direction
    if is_carried:
        return start, dims.maximum(distance, 0)
    is_empty = dims.provably_at_most(distance, 0) or not g.holds(0, "<=", distance)
    return start, 0 if is_empty else distance


def _clamped_anywhere(position: Dim, size: Dim, low: Dim, high: Dim) -> Dim:
    """A position that may count from the end, with no guard."""
    if isinstance(position, int) and abs(position) >= _BEYOND_ANY_SIZE:
        return high if position > 0 else dims.minimum(low, high)
    is_negative = dims.minimum(dims.maximum(-position, 0), 1)
    return dims.minimum(dims.maximum(position + size * is_negative, low), high)


def _clamped(g: OnnxBuilder, position: Dim, size: Dim, low: Dim, high: Dim) -> Dim:
    """A position that may count from the end. Guards keep min and max out of the result."""
    magnitude = abs(position) if isinstance(position, int) else 0
    is_likely_inside = magnitude < _BEYOND_LIKELY_SIZES
    if not g.holds(0, "<=", position):
        is_inside = magnitude < _BEYOND_ANY_SIZE and g.holds(
            low, "<=", position + size, is_likely_inside
        )
        position = position + size if is_inside else low
    elif magnitude >= _BEYOND_ANY_SIZE:
        return high
    return position if g.holds(position, "<=", high, is_likely_inside or position == low) else high


@imports("Split")
def split(
    g: OnnxBuilder,
    x: Value,
    split: Dims | None = None,
    *,
    axis: int = 0,
    num_outputs: int | None = None,
    outputs: int,
) -> list[Value]:
    axis = g.axis(axis, x.type.rank)
    size = x.type.shape[axis]
    if split is None:
        # Only with num_outputs may the last part be smaller.
        part = dims.ceil_div(size, outputs)
        last = part if num_outputs is None else size - part * (outputs - 1)
        split = (*[part] * (outputs - 1), last)
    if (count := len(split) if num_outputs is None else num_outputs) != outputs:
        raise GlowError(f"it makes {count} parts, but has {outputs} outputs")
    g.require(Condition(sum(split), "==", size), f"the parts {list(split)} do not add up to {size}")
    starts = accumulate(split, initial=0)
    return [
        take(g, x, {axis: (start, count, 1)}) for start, count in zip(starts, split, strict=False)
    ]
