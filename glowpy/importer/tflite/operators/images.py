"""Resizing, and moving blocks of pixels into the channels or the batch."""

from __future__ import annotations

from glowpy.errors import GlowError
from glowpy.graph.arrays import padding
from glowpy.graph.arrays.slicing import take
from glowpy.graph.terms import Term
from glowpy.importer.decompositions.checks import (
    refuse,
    shape_of_rank,
)
from glowpy.importer.decompositions.filters import LINEAR
from glowpy.importer.decompositions.precision import as_float, narrowed
from glowpy.importer.decompositions.reshaping import rearranged
from glowpy.importer.decompositions.resizing import (
    ByRatio,
    coordinates_of,
    interpolate,
    new_pixels,
    pick,
)
from glowpy.importer.staging.forms import Deciding, Dims, Ints
from glowpy.importer.tflite.builder import TfliteBuilder
from glowpy.importer.tflite.operators.movement import margins_in, zero_of
from glowpy.importer.tflite.registry import imports
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.conditions import Condition
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind


def _stretches(g: TfliteBuilder, x: Value, size: Dims) -> list[ByRatio]:
    """Of the axes that change. The width comes first, before the height has grown."""
    if len(size) != len(old := shape_of_rank(x, 4)[1:3]):
        raise GlowError(f"the size needs 2 entries, but has {len(size)}")
    for extent in (*old, *size):
        g.require(Condition(1, "<=", extent), "an image is empty")
    axes = ((axis, old[axis - 1], size[axis - 1]) for axis in (2, 1))
    return [ByRatio(axis, old, new, new, old) for axis, old, new in axes if old != new]


@imports("RESIZE_BILINEAR")
def resize_bilinear(
    g: TfliteBuilder,
    x: Value,
    size: Dims,
    *,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
) -> Value:
    refuse({"align_corners with half_pixel_centers": align_corners and half_pixel_centers})
    placement = (
        "align_corners" if align_corners else "half_pixel" if half_pixel_centers else "asymmetric"
    )
    y = as_float(g, x)
    for stretch in _stretches(g, x, size):
        y = interpolate(
            g, y, stretch, coordinates_of(g, stretch, placement, is_discrete=False), LINEAR
        )
    return narrowed(g, y, x.type.kind)


@imports("RESIZE_NEAREST_NEIGHBOR", as_stored=True)
def resize_nearest(
    g: TfliteBuilder,
    x: Value,
    size: Dims,
    *,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
) -> Value:
    """The choice hangs on rounding, so positions are computed in LiteRT's order, in float32."""
    for stretch in _stretches(g, x, size):
        pixels = new_pixels(g, stretch, is_discrete=True)
        fewer = dims.minimum(stretch.new - 1, 1) if align_corners else 0
        scale = Term(g, g.full_like(pixels.value, stretch.old - fewer)) / (stretch.new - fewer)
        at = ((pixels + 0.5 * half_pixel_centers) * scale).cast(ElemKind.FLOAT64)
        x = pick(g, x, stretch, (at + 0.5 * align_corners).apply(g.element_floor))
    return x


# The axes, by initial: y and x count blocks, and i and j count the rows and columns within one.
_IN_SPACE, _IN_DEPTH, _IN_BATCH = "nyixjc", "nyxijc", "ijnyxc"


def _sizes(*sizes: Dim) -> dict[str, Dim]:
    return dict(zip(_IN_SPACE, sizes, strict=True))


def _check_positive(*block: int) -> None:
    if min(block) < 1:
        raise GlowError("the size of a block must be positive")


@imports("SPACE_TO_DEPTH", as_stored=True)
def space_to_depth(g: TfliteBuilder, x: Value, *, block_size: int) -> Value:
    _check_positive(side := block_size)
    batch, height, width, channels = shape_of_rank(x, 4)
    sizes = _sizes(batch, height // side, side, width // side, side, channels)
    moved = rearranged(g, x, sizes, _IN_SPACE, _IN_DEPTH)
    return g.reshape(moved, (*moved.shape[:3], channels * side**2))


@imports("DEPTH_TO_SPACE", as_stored=True)
def depth_to_space(g: TfliteBuilder, x: Value, *, block_size: int) -> Value:
    _check_positive(side := block_size)
    batch, rows, columns, depth = shape_of_rank(x, 4)
    sizes = _sizes(batch, rows, side, columns, side, depth // side**2)
    moved = rearranged(g, x, sizes, _IN_DEPTH, _IN_SPACE)
    return g.reshape(moved, (batch, rows * side, columns * side, sizes["c"]))


def _block_of(x: Value, block: Ints) -> Ints:
    """Its height and width. A sequence is an image of width 1."""
    if len(block) != len(shape_of_rank(x, 3, 4)) - 2:
        raise GlowError(f"the block {list(block)} does not fit {x.type}")
    _check_positive(*block)
    return (*block, 1)[:2]


@imports("SPACE_TO_BATCH_ND", as_stored=True)
def space_to_batch(g: TfliteBuilder, x: Value, block: Ints, margins: Deciding) -> Value:
    down, across = _block_of(x, block)
    x = padding.filled(g, x, margins_in(g, margins, range(1, x.ndim - 1)), zero_of(g, x))
    (batch, height, *_, channels), width = x.shape, dims.product(x.shape[2:-1])
    sizes = _sizes(batch, height // down, down, width // across, across, channels)
    moved = rearranged(g, x, sizes, _IN_SPACE, _IN_BATCH)
    return g.reshape(moved, (batch * down * across, *moved.shape[3 : 3 + len(block)], channels))


@imports("BATCH_TO_SPACE_ND", as_stored=True)
def batch_to_space(g: TfliteBuilder, x: Value, block: Ints, crops: Deciding) -> Value:
    down, across = _block_of(x, block)
    (count, rows, *_, channels), columns = x.shape, dims.product(x.shape[2:-1])
    sizes = _sizes(count // (down * across), rows, down, columns, across, channels)
    image = (rows * down, columns * across)[: len(block)]
    y = g.reshape(rearranged(g, x, sizes, _IN_BATCH, _IN_SPACE), (sizes["n"], *image, channels))
    margins = margins_in(g, crops, range(1, x.ndim - 1)).items()
    return take(g, y, {axis: (a, y.shape[axis] - a - b, 1) for axis, (a, b) in margins})
