"""Operators that read images at places that a tensor gives."""

from __future__ import annotations

from typing import Annotated

from glowpy.errors import GlowError
from glowpy.graph.arrays.slicing import take
from glowpy.graph.terms import Term
from glowpy.importer.decompositions.checks import require_shape, shape_of_rank
from glowpy.importer.decompositions.filters import LINEAR, cubic
from glowpy.importer.decompositions.images import (
    spatial_rank,
    to_channels_first,
    to_channels_last,
)
from glowpy.importer.decompositions.positions import look_up, positions
from glowpy.importer.decompositions.precision import as_float
from glowpy.importer.decompositions.sampling import sample, sample_grid
from glowpy.importer.decompositions.sliding import declared_windows, kernels_of, window_taps
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.operators.windows import conv
from glowpy.importer.onnx.registry import Dims, Ints, imports
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.dims import Dim

_FILTERS = {"linear": LINEAR, "cubic": cubic(-0.75), "nearest": None}
_PLACEMENTS = ("half_pixel", "output_half_pixel")
_PADDINGS = ("zeros", "border", "reflection")


@imports("GridSample", since=16)
@imports("com.microsoft.GridSample")
def planar_grid_sample(
    g: OnnxBuilder,
    x: Value,
    grid: Value,
    *,
    align_corners: bool = False,
    mode: Annotated[str, ("bilinear", "bicubic", "nearest")] = "bilinear",
    padding_mode: Annotated[str, _PADDINGS] = "zeros",
) -> Value:
    mode = mode.removeprefix("bi")
    return grid_sample(
        g, x, grid, align_corners=align_corners, mode=mode, padding_mode=padding_mode
    )


@imports("GridSample", since=20)
def grid_sample(
    g: OnnxBuilder,
    x: Value,
    grid: Value,
    *,
    align_corners: bool = False,
    mode: Annotated[str, _FILTERS] = "linear",
    padding_mode: Annotated[str, _PADDINGS] = "zeros",
) -> Value:
    return sample_grid(g, x, grid, _FILTERS[mode], padding_mode, align_corners)


@imports("DeformConv", since=19)
def deform_conv(
    g: OnnxBuilder,
    x: Value,
    w: Value,
    offset: Value,
    b: Value | None = None,
    mask: Value | None = None,
    *,
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    offset_group: int = 1,
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    """Samples every tap of every window, and then convolves with the taps as channels."""
    rank, kernels = spatial_rank(x), kernels_of(g, x, w, kernel_shape)
    windows = declared_windows(rank, kernels, strides, pads, dilations)
    (batch, channels, *image), (filters, depth, *_) = x.type.shape, w.type.shape
    if offset_group < 1:
        raise GlowError("offset_group must be at least 1")
    regular = [window_taps(g, *axis) for axis in zip(windows, image, strict=True)]
    counts = [taps.value.type.shape[0] for taps in regular]
    taps, places, images = dims.product(kernels), dims.product(counts), batch * offset_group
    require_shape(g, offset, (batch, offset_group * taps * rank, *counts))
    offset = g.reshape(as_float(g, offset), (images, taps, rank, places))
    coordinates = []
    for axis in range(rank):
        shift = Term(g, take(g, offset, {2: (axis, 1, 1)})).reshape(images, *kernels, *counts)
        spread: list[Dim] = [1] * (2 * rank)
        spread[axis], spread[rank + axis] = kernels[axis], counts[axis]
        plain = Term(g, g.transpose(regular[axis].value, shuffle=(1, 0))).reshape(*spread)
        coordinates.append((plain.cast(offset.type.kind) + shift).reshape(images, taps * places, 1))
    grouped = g.reshape(as_float(g, x), (images, channels // offset_group, *image))
    samples = sample(g, to_channels_last(g, grouped), coordinates, LINEAR)
    if mask is not None:
        require_shape(g, mask, (batch, offset_group * taps, *counts))
        samples = g.multiply(samples, g.reshape(as_float(g, mask), (images, taps * places, 1)))
    columns = g.reshape(to_channels_first(g, samples), (batch, channels * taps, places))
    w = g.reshape(as_float(g, w), (filters, depth * taps, 1))
    y = conv(g, columns, w, None if b is None else as_float(g, b), group=group)
    return g.cast(g.reshape(y, (batch, filters, *counts)), x.type.kind)


@imports("com.microsoft.CropAndResize")
def crop_and_resize(
    g: OnnxBuilder,
    x: Value,
    rois: Value,
    batch_indices: Value,
    crop_size: Dims,
    *,
    extrapolation_value: float = 0.0,
    mode: Annotated[str, ("bilinear", "nearest")] = "bilinear",
) -> Value:
    """A box is top, left, bottom and right. From 0 to 1 is from the first pixel to the last."""
    (images, channels, *image), (count,) = shape_of_rank(x, 4), shape_of_rank(batch_indices, 1)
    require_shape(g, rois, (count, 4))
    if len(crop_size) != 2:
        raise GlowError(f"crop_size needs 2 entries, but has {len(crop_size)}")
    shape = (1, count * dims.product(crop_size), 1)

    def in_a_row(at: Term) -> Term:
        return Term(g, g.broadcast_to(at.value, (count, *crop_size))).reshape(*shape)

    # The images are one volume. Looking a number up among all checks its range.
    own = Term(g, look_up(g, positions(g, images, axes_after=1), batch_indices))
    points = [in_a_row(own.reshape(count, 1, 1).cast(rois.type.kind))]
    for axis, (size, wanted) in enumerate(zip(image, crop_size, strict=True)):
        first, last = (Term(g, take(g, rois, {1: (n, 1, 1)})) for n in (axis, axis + 2))
        first, last = ((end * (size - 1)).reshape(count, 1, 1) for end in (first, last))
        places = Term(g, positions(g, wanted, axes_after=1 - axis, kind=rois.type.kind))
        spread = (first + (last - first) / (wanted - 1) * places).where(places < wanted - 1, last)
        is_lone = g.holds(wanted, "==", 1, likely=False)
        points.append(in_a_row((first + last) / 2 if is_lone else spread))
    is_inside = points[1].is_within(0, image[0] - 1) & points[2].is_within(0, image[1] - 1)
    if mode == "nearest":  # A half goes up.
        points = [(at + 0.5).apply(g.element_floor) for at in points]
    volume = g.reshape(to_channels_last(g, x), (1, images, *image, channels))
    found = Term(g, sample(g, volume, points, LINEAR if mode == "bilinear" else None))
    found = found.where(is_inside, extrapolation_value).reshape(count, *crop_size, channels)
    return to_channels_first(g, found.value)


def _register_roi_align(since: int, default_placement: str) -> None:
    @imports("RoiAlign", since=since)
    def roi_align(
        g: OnnxBuilder,
        x: Value,
        rois: Value,
        batch_indices: Value,
        *,
        coordinate_transformation_mode: Annotated[str, _PLACEMENTS] = default_placement,
        mode: Annotated[str, ("avg", "max")] = "avg",
        output_height: int = 1,
        output_width: int = 1,
        sampling_ratio: int = 0,
        spatial_scale: float = 1.0,
    ) -> Value:
        placement = coordinate_transformation_mode
        shape_of_rank(x, 4)
        boxes = batch_indices.type.size, 4
        require_shape(g, rois, boxes)
        pooled = (g.roi_align if mode == "avg" else g.roi_align_largest_term)(
            to_channels_last(g, x),
            g.reshape(rois, boxes),
            batch_indices,
            output_height=output_height,
            output_width=output_width,
            sampling_ratio=sampling_ratio,
            spatial_scale=spatial_scale,
            aligned=placement == "half_pixel",
        )
        return to_channels_first(g, pooled)


_register_roi_align(10, "output_half_pixel")
_register_roi_align(16, "half_pixel")
