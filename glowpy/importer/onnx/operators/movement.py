"""Operators that move data."""

from __future__ import annotations

from glowpy.errors import GlowError
from glowpy.importer.decompositions.moving import tiled
from glowpy.importer.decompositions.slices import parts_of, sliced
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.registry import Deciding, Dims, Ints, Offsets, imports
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.dims import Dim, Shape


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
def tile_along_an_axis(g: OnnxBuilder, x: Value, tiles: Deciding, axis: Deciding) -> Value:
    """The count and the axis have the element type of the data."""
    count, along = (g.truncated(g.number_in(value)) for value in (tiles, axis))
    along = g.axis(g.env.fix(along), x.type.rank)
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
    return sliced(g, x, dict(zip(cut_axes, zip(starts, ends, steps, strict=True), strict=True)))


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
    return parts_of(g, x, axis, split)
