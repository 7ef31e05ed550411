"""Reads images between their pixels, at places that a tensor gives."""

from __future__ import annotations

from collections.abc import Sequence

from glowpy.errors import GlowError
from glowpy.graph.arrays.slicing import take
from glowpy.graph.terms import Term
from glowpy.importer.builder import GuardedBuilder
from glowpy.importer.decompositions.checks import require_shape
from glowpy.importer.decompositions.filters import Filter, pixels_around
from glowpy.importer.decompositions.images import (
    blend,
    spatial_rank,
    to_channels_first,
    to_channels_last,
)
from glowpy.importer.decompositions.positions import positions
from glowpy.importer.decompositions.precision import as_float, narrowed
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind

# This many pixels beyond the edge, no filter reaches the image.
_MARGIN = 2


def sample_grid(
    g: GuardedBuilder,
    x: Value,
    grid: Value,
    filter: Filter | None,
    padding: str,
    align_corners: bool,
) -> Value:
    """`padding` is "zeros", "border" or "reflection"."""
    rank, (batch, channels, *image) = spatial_rank(x), x.type.shape
    places = grid.type.shape[1:-1]
    if grid.type.rank != x.type.rank:
        raise GlowError(f"the grid {grid.type} and the input {x.type} must have one rank")
    require_shape(g, grid, (batch, *places, rank))
    grid = g.reshape(as_float(g, grid), (batch, dims.product(places), rank))
    coordinates = []
    for axis, size in enumerate(image):
        # The grid lists the last axis first, and spans the image from -1 to 1.
        shifted = Term(g, take(g, grid, {2: (rank - 1 - axis, 1, 1)})) + 1
        coordinates.append(shifted / 2 * (size - 1) if align_corners else (shifted * size - 1) / 2)
    pixels = to_channels_last(g, as_float(g, x) if filter else x)
    y = sample(g, pixels, coordinates, filter, padding, align_corners)
    return to_channels_first(g, narrowed(g, g.reshape(y, (batch, *places, channels)), x.type.kind))


def sample(
    g: GuardedBuilder,
    images: Value,
    coordinates: Sequence[Term],
    filter: Filter | None,
    padding: str = "zeros",
    align_corners: bool = False,
) -> Value:
    """`[N, samples, C]` from `[N, *spatial, C]`, given `[N, samples, 1]` coordinates per axis.

    They are in pixels. Without a filter, a sample is its nearest pixel.
    """
    (batch, *image, channels), first = images.type.shape, coordinates[0].value.type
    samples, rank = first.shape[1], len(image)
    # The taps on each axis get an axis of their own, so that broadcasting forms all combinations.
    # Those come first, which leaves the long axis of samples for the vectors.
    indices = Term(g, positions(g, batch, axes_after=1))
    weights = Term(g, g.splat(first.with_shape(()), value=1))
    for axis, (at, size) in enumerate(zip(coordinates, image, strict=True)):
        at = at.reshape(*[1] * rank, batch, samples)
        if padding != "reflection":
            at = at.clamp(-_MARGIN, size - 1 + _MARGIN)
        if filter:
            pixels = pixels_around(at, filter.radius, axes_after=rank + 1 - axis)
            weights *= filter.weight(abs(pixels - at))
        else:
            pixels = at.apply(g.element_round)
        if padding == "zeros":
            weights = weights.where(pixels.is_within(0, size - 1), 0)
        elif padding == "reflection":
            pixels = _reflected(pixels, size, align_corners)
        indices = indices * size + pixels.cast(ElemKind.INT64).clamp(0, size - 1)
    shape = indices.value.type.shape
    flat = g.reshape(images, (batch * dims.product(image), channels))

    def by_sample(table: Term) -> Term:
        by_tap = g.reshape(
            g.broadcast_to(table.value, shape), (dims.product(shape[:rank]), batch * samples)
        )
        return Term(g, g.transpose(by_tap, shuffle=(1, 0)))

    return g.reshape(
        blend(g, flat, 0, by_sample(indices), by_sample(weights)), (batch, samples, channels)
    )


def _reflected(pixels: Term, size: Dim, align_corners: bool) -> Term:
    """The mirrors stand in the middle of the outermost pixels, or else at their outer edges."""
    mirror, length = (0, size - 1) if align_corners else (-0.5, size)
    in_period = abs(pixels - mirror) % dims.maximum(2 * length, 1)
    return mirror - (abs(in_period - length) - length)
