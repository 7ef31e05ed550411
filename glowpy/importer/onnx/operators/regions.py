"""The regions of an image: a grid of points under an affine map, and the maxima over boxes."""

from __future__ import annotations

import math

from glowpy.errors import GlowError
from glowpy.graph.arrays.reducing import max_over, widened
from glowpy.graph.arrays.slicing import take
from glowpy.graph.terms import Term
from glowpy.importer.decompositions.checks import require_shape, shape_of_rank
from glowpy.importer.decompositions.positions import look_up, positions
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.registry import Dims, Ints, imports
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind


@imports("AffineGrid", since=20)
def affine_grid(g: OnnxBuilder, theta: Value, size: Dims, *, align_corners: int = 0) -> Value:
    """The columns of `theta` go from the last axis to the first, and end with the shift."""
    if len(size) not in (4, 5) or align_corners not in (0, 1):
        raise GlowError("size needs 4 or 5 entries, and align_corners must be 0 or 1")
    batch, _, *extents = size
    rank, wide = len(extents), widened(g, theta)
    require_shape(g, theta, (batch, rank, rank + 1))

    def column(number: int) -> Term:
        return Term(g, take(g, wide, {2: (number, 1, 1)})).reshape(batch, *[1] * rank, rank)

    grid = column(rank)
    for number, extent in enumerate(reversed(extents)):
        places = Term(g, positions(g, extent, axes_after=number + 1)).cast(wide.type.kind) * 2
        if align_corners:  # Counted from the end, where ONNX Runtime puts a lone point.
            points = (places - 2 * (extent - 1)) / dims.maximum(extent - 1, 1) + 1
        else:
            points = (places + 1) / extent - 1
        grid += points * column(number)
    return grid.cast(theta.type.kind).value


@imports("MaxRoiPool")
def max_roi_pool(
    g: OnnxBuilder, x: Value, rois: Value, *, pooled_shape: Ints, spatial_scale: float = 1.0
) -> Value:
    """A bin's maximum is over masked rows, and then over masked columns. An empty one is 0."""
    if len(pooled_shape) != 2 or min(pooled_shape) < 1:
        raise GlowError(f"pooled_shape={list(pooled_shape)} must be two positive sizes")
    (images, channels, height, width), (count, _) = shape_of_rank(x, 4), shape_of_rank(rois, 2)
    require_shape(g, rois, (count, 5), "an image's number and two corners for each region")
    image, *corners = (Term(g, take(g, widened(g, rois), {1: (n, 1, 1)})) for n in range(5))
    left, top, right, bottom = (_rounded(corner * spatial_scale) for corner in corners)
    down, across = pooled_shape
    in_rows, in_columns = _bins(top, bottom, down, height), _bins(left, right, across, width)
    # The images' rows are taken as one axis. Looking a number up among all checks its range.
    own = look_up(g, positions(g, images, axes_after=1), image.cast(ElemKind.INT64).value)
    is_own = (
        Term(g, own).reshape(count, 1, 1, 1).equals(Term(g, positions(g, images, axes_after=1)))
    )
    chosen = is_own & in_rows.reshape(count, down, 1, height)

    def largest(values: Term, mask: Term) -> Term:
        masked = values.where(mask, -math.inf).value
        return Term(g, max_over(g, masked, [masked.type.rank - 1]))

    lines = Term(g, g.transpose(x, shuffle=(1, 3, 0, 2))).reshape(
        channels, 1, width, images * height
    )
    by_column = largest(lines, chosen.reshape(count, 1, down, 1, images * height))
    by_column = by_column.reshape(count, channels, down, 1, width)
    found = largest(by_column, in_columns.reshape(count, 1, 1, across, width))
    rows, columns = (mask.cast(ElemKind.INT64).sum(2) > 0 for mask in (in_rows, in_columns))
    is_filled = rows.reshape(count, 1, down, 1) & columns.reshape(count, 1, 1, across)
    return found.reshape(count, channels, down, across).where(is_filled, 0).value


def _rounded(x: Term) -> Term:
    """Round to nearest, with ties away from zero."""
    return (abs(x) + 0.5).apply(x.g.element_floor) * x.apply(x.g.element_sign)


def _bins(first: Term, last: Term, bins: int, size: Dim) -> Term:
    """`[regions, bins, size]`: whether a position on an axis is in each bin of each region."""
    g, kind, regions = first.g, first.value.type.kind, first.value.type.shape[0]
    numbers, step = Term(g, positions(g, bins)).cast(kind), (last - first + 1).at_least(1) / bins
    start = ((numbers * step).apply(g.element_floor) + first).reshape(regions, bins, 1)
    end = (((numbers + 1) * step).apply(g.element_ceil) + first).reshape(regions, bins, 1)
    places = Term(g, positions(g, size)).cast(kind)
    return (places >= start) & (places < end)
