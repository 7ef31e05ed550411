"""Operators that move data. Quantized values move as they are."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Annotated

from glowpy.errors import GlowError
from glowpy.graph.arrays import padding
from glowpy.graph.arrays.slicing import take
from glowpy.graph.terms import Term
from glowpy.importer.decompositions.checks import (
    require_shape,
    shape_of_rank,
    sole,
)
from glowpy.importer.decompositions.moving import tiled
from glowpy.importer.decompositions.positions import positions
from glowpy.importer.decompositions.reshaping import squeezed
from glowpy.importer.decompositions.scattering import scatter_slices
from glowpy.importer.decompositions.slices import parts_of, sliced
from glowpy.importer.staging.forms import Deciding, Dims, Ints, Offsets
from glowpy.importer.tflite.builder import TfliteBuilder
from glowpy.importer.tflite.registry import imports
from glowpy.ir.value import Value
from glowpy.types.conditions import Condition
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind

_MIRRORS = {"REFLECT": "reflect", "SYMMETRIC": "symmetric"}


@imports("TRANSPOSE", as_stored=True)
def transpose(g: TfliteBuilder, x: Value, order: Ints) -> Value:
    return g.transpose(x, shuffle=order)


@imports("TILE", as_stored=True)
def tile(g: TfliteBuilder, x: Value, repeats: Dims) -> Value:
    return tiled(g, x, _per_axis(x, "the counts", repeats))


@imports("REVERSE_V2", as_stored=True)
def reverse(g: TfliteBuilder, x: Value, axes: Ints) -> Value:
    return reduce(lambda y, axis: g.flip(y, axis=axis), g.axes(axes, x.ndim), x)


def _requantized(g: TfliteBuilder, inputs: Sequence[Value]) -> list[Value]:
    """Each with the output's scale and zero point, which it usually has already."""
    wanted = g.output_tensor.quantization
    return [
        x
        if (own := g.input_tensor(place).quantization) is None or not wanted or own.equals(wanted)
        else g.stored(g.dequantized(x, own), g.output_tensor)
        for place, x in enumerate(inputs)
    ]


@imports("CONCATENATION", as_stored=True)
def concatenate(g: TfliteBuilder, *inputs: Value, axis: int = 0) -> Value:
    """Scalars join to a vector."""
    parts = (x if x.ndim else g.reshape(x, [1]) for x in _requantized(g, inputs))
    return g.concat(*parts, axis=axis)


@imports("PACK", as_stored=True)
def pack(g: TfliteBuilder, *inputs: Value, axis: int = 0) -> Value:
    return g.stack(_requantized(g, inputs), axis)


@imports("UNPACK", as_stored=True)
def unpack(g: TfliteBuilder, x: Value, *, axis: int = 0, outputs: int) -> list[Value]:
    parts = parts_of(g, x, g.axis(axis, x.ndim), [1] * outputs)
    return [squeezed(g, part, [axis]) for part in parts]


@imports("SPLIT", as_stored=True)
def split_evenly(g: TfliteBuilder, axis: Ints, x: Value, *, outputs: int) -> list[Value]:
    return g.split(x, outputs, sole("axis", axis))


@imports("SPLIT_V", as_stored=True)
def split(g: TfliteBuilder, x: Value, sizes: Dims, axis: Ints) -> list[Value]:
    """One size may be -1, for the rest."""
    along = g.axis(sole("axis", axis), x.ndim)
    rest = x.shape[along] - sum(size for size in sizes if size != -1)
    return parts_of(g, x, along, [rest if size == -1 else size for size in sizes])


def _per_axis(x: Value, what: str, entries: Dims) -> Dims:
    if len(entries) != x.ndim:
        raise GlowError(f"{what} need {x.ndim} entries for {x.type}, but have {len(entries)}")
    return entries


@imports("SLICE", as_stored=True)
def block(g: TfliteBuilder, x: Value, starts: Dims, sizes: Dims) -> Value:
    """A size of -1 reaches to the end."""
    axes = zip(_per_axis(x, "the starts", starts), _per_axis(x, "the sizes", sizes), strict=True)
    cuts = {
        axis: (start, x.shape[axis] - start if g.holds(size, "==", -1, likely=False) else size, 1)
        for axis, (start, size) in enumerate(axes)
    }
    return take(g, x, cuts)


@imports("STRIDED_SLICE", as_stored=True)
def strided_slice(
    g: TfliteBuilder,
    x: Value,
    starts: Offsets,
    ends: Offsets,
    steps: Ints,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    offset: bool = False,
) -> Value:
    """numpy's indexing. Each mask has a bit for each index. With `offset`, an end is a distance."""
    if not len(starts) == len(ends) == len(steps):
        raise GlowError("the starts, ends and steps must be equally long")
    places = range(len(starts))
    spare = x.ndim - sum(not (ellipsis_mask | new_axis_mask) >> place & 1 for place in places)
    if spare < 0:
        raise GlowError(f"too many indices for {x.type}")
    bounds, axis = {}, 0
    kept: list[int | None] = []  # The axes of the result, with None for a new one.
    for place, start, end, step in zip(places, starts, ends, steps, strict=True):
        bit = 1 << place
        if ellipsis_mask & bit:
            kept += range(axis, axis + spare)
            axis, spare = axis + spare, 0
        elif new_axis_mask & bit:
            kept.append(None)
        else:
            first, last = (0, _FAR) if step > 0 else (_FAR, -_FAR)
            start = first if begin_mask & bit else start
            if (offset or shrink_axis_mask & bit) and not g.holds(0, "<=", start):
                start += x.shape[axis]
            if shrink_axis_mask & bit:
                x = take(g, x, {axis: (start, 1, 1)})
            else:
                bounds[axis] = start, last if end_mask & bit else start * offset + end, step
                kept.append(axis)
            axis += 1
    y = sliced(g, x, bounds, as_numpy=True)
    return g.reshape(y, (1 if n is None else y.shape[n] for n in (*kept, *range(axis, x.ndim))))


_FAR = 2**62
"""Beyond the end of any axis."""


def margins_in(g: TfliteBuilder, table: Value, axes: Sequence[int]) -> dict[int, tuple[Dim, Dim]]:
    """From a row for each axis, of what comes before and after."""
    require_shape(g, table, (len(axes), 2))
    sizes = g.dims_in(g.reshape(table, [2 * len(axes)]))
    for size in sizes:
        g.require(Condition(0, "<=", size), "a margin is negative")
    return dict(zip(axes, zip(sizes[::2], sizes[1::2], strict=True), strict=True))


def zero_of(g: TfliteBuilder, x: Value) -> Value:
    """A scalar that means 0 in the node's output."""
    quantization = g.output_tensor.quantization
    zero = int(quantization.zero_point.flat[0]) if quantization else 0
    return g.splat(x.type.with_shape(()), value=zero)


@imports("PAD", "PADV2", as_stored=True)
def pad(g: TfliteBuilder, x: Value, margins: Deciding, value: Value | None = None) -> Value:
    filling = zero_of(g, x) if value is None else g.reshape(value, ())
    return padding.filled(g, x, margins_in(g, margins, range(x.ndim)), filling)


@imports("MIRROR_PAD", as_stored=True)
def mirror_pad(
    g: TfliteBuilder, x: Value, margins: Deciding, *, mode: Annotated[str, _MIRRORS] = "REFLECT"
) -> Value:
    return padding.continued(g, x, margins_in(g, margins, range(x.ndim)), _MIRRORS[mode])


@imports("DYNAMIC_UPDATE_SLICE", as_stored=True)
def update_slice(g: TfliteBuilder, x: Value, update: Value, starts: Value) -> Value:
    """The starts are moved so that the update fits. They are data, so it ends no stage."""
    require_shape(g, starts, [len(shape_of_rank(update, x.ndim))])
    moved = [axis for axis in range(x.ndim) if update.shape[axis] != x.shape[axis]]
    depth, coordinates = max(moved, default=-1) + 1, []
    for axis in range(depth):
        room = x.shape[axis] - update.shape[axis]
        g.require(Condition(0, "<=", room), f"the update {update.type} does not fit {x.type}")
        start = Term(g, g.cast(starts, ElemKind.INT64))[axis].clamp(0, room)
        places = Term(g, positions(g, update.shape[axis], axes_after=depth - axis))
        coordinates.append((places + start).value)
    if not coordinates:
        return update
    return scatter_slices(
        g, x, g.concat(*g.broadcast_together(*coordinates), axis=depth), update, "none"
    )
