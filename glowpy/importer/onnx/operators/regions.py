"""The regions of an image: a grid of points under an affine map, and the maxima over boxes."""

from __future__ import annotations

from itertools import chain

from glowpy.errors import GlowError
from glowpy.graph.arrays.reducing import widened
from glowpy.graph.arrays.slicing import take
from glowpy.graph.terms import Term
from glowpy.importer.decompositions.checks import require_shape, shape_of_rank
from glowpy.importer.decompositions.images import to_channels_first, to_channels_last
from glowpy.importer.decompositions.positions import positions
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.registry import Dims, Ints, imports
from glowpy.ir.value import Value
from glowpy.types import dims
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
    """A bin that lies outside the image is 0."""
    if len(pooled_shape) != 2 or min(pooled_shape) < 1:
        raise GlowError(f"pooled_shape={list(pooled_shape)} must be two positive sizes")
    (_, channels, *_), (count, _) = shape_of_rank(x, 4), shape_of_rank(rois, 2)
    require_shape(g, rois, (count, 5), "an image's number and two corners for each region")
    image, *corners = (Term(g, take(g, widened(g, rois), {1: (n, 1, 1)})) for n in range(5))
    left, top, right, bottom = (_rounded(corner * spatial_scale) for corner in corners)
    down, across = pooled_shape
    rows = (edge.reshape(count, down, 1, 1) for edge in _bins(top, bottom, down))
    columns = (edge.reshape(count, 1, across, 1) for edge in _bins(left, right, across))
    edges = (image.reshape(count, 1, 1, 1), *chain(*zip(rows, columns, strict=True)))
    spread = (g.broadcast_to(e.cast(ElemKind.INT64).value, (count, down, across, 1)) for e in edges)
    boxes = g.reshape(g.concat(*spread, axis=3), (count * down * across, 5))
    found, _ = g.box_max(to_channels_last(g, x), boxes)
    return to_channels_first(g, g.reshape(found, (count, down, across, channels)))


def _rounded(x: Term) -> Term:
    """Round to nearest, with ties away from zero."""
    return (abs(x) + 0.5).apply(x.g.element_floor) * x.apply(x.g.element_sign)


def _bins(first: Term, last: Term, bins: int) -> tuple[Term, Term]:
    """`[regions, bins]`: where each bin of each region starts and ends on an axis."""
    g, kind = first.g, first.value.type.kind
    numbers, step = Term(g, positions(g, bins)).cast(kind), (last - first + 1).at_least(1) / bins
    start, end = (
        (numbers * step).apply(g.element_floor),
        ((numbers + 1) * step).apply(g.element_ceil),
    )
    return start + first, end + first
