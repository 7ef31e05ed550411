"""Resize and Upsample, one axis at a time.

The graph computes which pixels to blend, and by how much, so sizes may stay symbolic. Where they
are static, that part folds into tables.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from itertools import count
from typing import Annotated

import numpy as np

from glowpy.errors import GlowError
from glowpy.graph.terms import Term
from glowpy.importer.decompositions.filters import LINEAR, Filter, cubic, pixels_around
from glowpy.importer.decompositions.images import blend
from glowpy.importer.decompositions.moving import take
from glowpy.importer.decompositions.positions import positions
from glowpy.importer.decompositions.precision import FLOAT32_MAX, as_float, narrowed
from glowpy.importer.decompositions.reducing import sum_over
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.registry import Dims, Floats, Ints, imports
from glowpy.ir.value import Value
from glowpy.support.arrays import Array
from glowpy.types import dims
from glowpy.types.conditions import Condition
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind


@dataclass(frozen=True)
class Stretch:
    """How one axis changes. Its scale is a ratio, so that sizes may stay symbolic."""

    axis: int
    old: Dim
    new: Dim
    numerator: Dim
    denominator: Dim

    @property
    def gaps(self) -> Dim:
        """Between the new pixels, as a divisor."""
        return dims.maximum(self.new - 1, 1)

    def scale_like(self, position: Term) -> Term:
        return _filled(position, self.numerator) / self.denominator

    def undo(self, position: Term) -> Term:
        return position / self.scale_like(position)


def _filled(like: Term, number: Dim) -> Term:
    return Term(like.g, like.g.full_like(like.value, number))


def _centred(i: Term, s: Stretch) -> Term:
    """Like half_pixel, but what rounding the size cuts off is shared between both ends."""
    scale, wide = s.scale_like(i), ElemKind.FLOAT64
    offset = (1 - _filled(i, s.new) / (scale * s.old)) * s.old / 2
    return (offset.cast(wide) + (i.cast(wide) + 0.5) / scale.cast(wide) - 0.5).cast(
        i.value.type.kind
    )


_OLD_MODES = ("nearest", "linear")
_POLICIES = ("stretch", "not_larger", "not_smaller")
_CROP = "tf_crop_and_resize"
# Where the new pixel i lies among the old ones.
_COORDINATES: dict[str, Callable[[Term, Stretch], Term]] = {
    "half_pixel": lambda i, s: s.undo(i + 0.5) - 0.5,
    "half_pixel_symmetric": _centred,
    "pytorch_half_pixel": lambda i, s: (s.undo(i + 0.5) - 0.5) * dims.minimum(s.new - 1, 1),
    "tf_half_pixel_for_nn": lambda i, s: s.undo(i + 0.5),
    "align_corners": lambda i, s: i * (s.old - 1) / s.gaps,
    "asymmetric": lambda i, s: s.undo(i),
}
# ONNX Runtime takes a position this close to halfway for a tie.
_TIE = 1e-6
_ROUNDINGS: dict[str, Callable[[Term], Term]] = {
    "round_prefer_floor": lambda at: (at.cast(ElemKind.FLOAT64) - (0.5 + _TIE)).apply(
        at.g.element_ceil
    ),
    "round_prefer_ceil": lambda at: (at.cast(ElemKind.FLOAT64) + (0.5 + _TIE)).apply(
        at.g.element_floor
    ),
    "floor": lambda at: at.apply(at.g.element_floor),
    "ceil": lambda at: at.apply(at.g.element_ceil),
}


@imports("Upsample")
def upsample_by_attribute(
    g: OnnxBuilder, x: Value, *, scales: Floats, mode: Annotated[str, _OLD_MODES] = "nearest"
) -> Value:
    return upsample(g, x, np.array(scales, np.float32), mode=mode)


@imports("Upsample", since=9)
@imports("Resize", since=10)
def upsample(
    g: OnnxBuilder, x: Value, scales: Array, *, mode: Annotated[str, _OLD_MODES] = "nearest"
) -> Value:
    """Here the nearest pixel is the one before a position to enlarge, and after it to shrink."""
    if mode == "linear":
        return resize(g, x, scales=scales, mode=mode, coordinate_transformation_mode="asymmetric")
    for stretch in _by_scales(g, x, range(x.type.rank), scales)[::-1]:
        if stretch.numerator != stretch.denominator:
            at = stretch.undo(_new_pixels(g, stretch, is_discrete=True))
            rounding = _ROUNDINGS["ceil" if scales[stretch.axis] < 1 else "floor"]
            x = _pick(g, x, stretch, rounding(at))
    return x


@imports("Resize", since=11)
def resize(
    g: OnnxBuilder,
    x: Value,
    roi: Value | None = None,
    scales: Array | None = None,
    sizes: Dims = (),
    *,
    antialias: bool = False,
    axes: Ints | None = None,
    coordinate_transformation_mode: Annotated[str, (*_COORDINATES, _CROP)] = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: bool = False,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: Annotated[str, _POLICIES] = "stretch",
    mode: Annotated[str, (*_OLD_MODES, "cubic")] = "nearest",
    nearest_mode: Annotated[str, _ROUNDINGS] = "round_prefer_floor",
) -> Value:
    filters = {"linear": LINEAR, "cubic": cubic(cubic_coeff_a)}
    placement, policy = coordinate_transformation_mode, keep_aspect_ratio_policy
    resized = g.axes(range(x.type.rank) if axes is None else axes, x.type.rank)
    if scales is None or scales.size == 0:
        stretches = _by_sizes(g, x, resized, sizes, policy)
    elif sizes:
        raise GlowError("it takes scales or sizes, but not both")
    else:
        stretches = _by_scales(g, x, resized, scales)

    truncates = mode == "linear" and x.type.kind.is_integer and not antialias
    is_discrete = truncates or mode == "nearest"
    if placement == _CROP:
        placed = list(zip(stretches, _crop_coordinates(g, stretches, roi), strict=True))
    else:
        changed = (s for s in stretches if not _is_identity(g, s))
        placed = [(s, _COORDINATES[placement](_new_pixels(g, s, is_discrete), s)) for s in changed]
    y = x if mode == "nearest" else as_float(g, x)
    # The last axis is the slowest to blend, so it goes before the others have grown.
    placed.sort(key=lambda pair: -pair[0].axis)
    if mode == "nearest":
        for stretch, at in placed:
            y = _pick(g, y, stretch, _ROUNDINGS[nearest_mode](at))
    elif truncates:
        y = g.cast(_sum_of_corners(g, y, placed), x.type.kind)
    else:
        for stretch, at in placed:
            y = _interpolate(g, y, stretch, at, filters[mode], antialias, exclude_outside)
    for stretch, at in placed if placement == _CROP else ():
        along_axis = at.reshape(stretch.new, *[1] * (x.type.rank - 1 - stretch.axis))
        y = Term(g, y).where(along_axis.is_within(0, stretch.old - 1), extrapolation_value).value
    return narrowed(g, y, x.type.kind)


def _by_scales(g: OnnxBuilder, x: Value, axes: Sequence[int], scales: Array) -> list[Stretch]:
    if scales.shape != (len(axes),) or not all(0 < scale < math.inf for scale in scales):
        raise GlowError(f"scales needs {len(axes)} positive numbers, but is {scales.tolist()}")
    stretches = []
    for axis, scale in zip(axes, scales, strict=True):
        old, ratio = x.type.shape[axis], _intended(scale)
        new = _scaled_size(g, old, scale.item(), ratio)
        stretches.append(Stretch(axis, old, new, ratio.numerator, ratio.denominator))
    return stretches


def _scaled_size(g: OnnxBuilder, old: Dim, scale: float, ratio: Fraction) -> Dim:
    """`floor(old * scale)` with the product rounded to float32, as ONNX Runtime computes it.

    The size stays symbolic wherever `ratio` is sure to give the same.
    """
    scaled, shortfall = old * ratio.numerator, 1 - Fraction(scale) / ratio
    # Below this bound, rounding errors are too small to carry a fraction past a whole number.
    agrees = shortfall == 0 or g.holds(scaled, "<=", 2**22)
    if agrees and shortfall > 2**-25:
        # A product that should be whole may round to just under that.
        agrees = g.holds(old % ratio.denominator, "!=", 0)
    if agrees:
        return scaled // ratio.denominator
    with np.errstate(over="ignore"):
        product = float(np.float32(g.env.fix(old)) * np.float32(scale))
    return int(min(product, FLOAT32_MAX))


def _intended(scale: np.generic) -> Fraction:
    """A simple fraction that is stored as `scale`."""
    nearby = (Fraction(scale.item()).limit_denominator(2**bits) for bits in count())
    return next(fraction for fraction in nearby if scale.dtype.type(float(fraction)) == scale)


def _by_sizes(
    g: OnnxBuilder, x: Value, axes: Sequence[int], sizes: Dims, policy: str
) -> list[Stretch]:
    if len(sizes) != len(axes):
        raise GlowError(f"scales or sizes must have {len(axes)} entries")
    stretches = []
    for axis, new in zip(axes, sizes, strict=True):
        old = x.type.shape[axis]
        g.require(Condition(0, "<=", new), "sizes must not be negative")
        g.require(Condition(dims.minimum(new, 1), "<=", old), "an empty axis cannot be enlarged")
        stretches.append(Stretch(axis, old, new, new, old))
    if policy == "stretch" or not stretches:
        return stretches
    leader = stretches[0]
    for other in stretches[1:]:
        scales_less = g.holds(other.new * leader.old, "<=", leader.new * other.old)
        leader = other if scales_less == (policy == "not_larger") else leader
    new, old = leader.new, leader.old
    g.require(Condition(1, "<=", old), "an empty axis has no aspect ratio to keep")
    return [
        Stretch(s.axis, s.old, (2 * s.old * new + old) // (2 * old), new, old) for s in stretches
    ]


def _is_identity(g: OnnxBuilder, stretch: Stretch) -> bool:
    """The batch and the channels are hardly ever resized, so they are worth a guard."""
    if stretch.axis < 2:
        return g.holds(stretch.numerator, "==", stretch.denominator)
    return stretch.numerator == stretch.denominator


def _new_pixels(g: OnnxBuilder, stretch: Stretch, is_discrete: bool = False) -> Term:
    """A discrete result hangs on how positions round, so those are float32, as in ONNX Runtime."""
    kind = ElemKind.FLOAT32 if is_discrete else ElemKind.FLOAT64
    return Term(g, positions(g, stretch.new, axes_after=1, kind=kind))


def _crop_coordinates(
    g: OnnxBuilder, stretches: Sequence[Stretch], roi: Value | None
) -> list[Term]:
    """The new pixels span the region from end to end, and a single one lies in its middle."""
    if roi is None:
        raise GlowError(f"{_CROP} needs the input roi")
    ends = g.reshape(g.cast(roi, ElemKind.FLOAT64), (2, len(stretches)))
    coordinates = []
    for column, stretch in enumerate(stretches):
        start, end = (Term(g, take(g, ends, {0: (row, 1, 1), 1: (column, 1, 1)})) for row in (0, 1))
        steps = (_new_pixels(g, stretch) * 2 + dims.maximum(2 - stretch.new, 0)) / 2
        last = stretch.old - 1
        coordinates.append(start * last + steps * (end - start) * last / stretch.gaps)
    return coordinates


def _pick(g: OnnxBuilder, x: Value, stretch: Stretch, pixels: Term) -> Value:
    indices = pixels.clamp(0, stretch.old - 1).cast(ElemKind.INT64).reshape(stretch.new)
    return g.gather(x, indices.value, batch_dims=stretch.axis)


def _sum_of_corners(g: OnnxBuilder, x: Value, placed: Sequence[tuple[Stretch, Term]]) -> Value:
    """A linear blend in ONNX Runtime's order of operations, on which a truncated result hangs."""
    corners = [(x, Term(g, g.splat(x.type.with_shape(()), value=1)))]
    for stretch, position in placed:
        at = position.clamp(0, stretch.old - 1)
        before = at.apply(g.element_floor)
        after = (before + 1).clamp(0, stretch.old - 1)
        along_axis = (stretch.new, *[1] * (x.type.rank - 1 - stretch.axis))
        sides = [
            (pixels, share.where(before < after, 0.5).cast(x.type.kind).reshape(*along_axis))
            for pixels, share in ((before, after - at), (after, at - before))
        ]
        corners = [
            (_pick(g, corner, stretch, pixels), weight * share)
            for pixels, share in sides
            for corner, weight in corners
        ]
    return reduce(g.add, (g.multiply(weight.value, corner) for corner, weight in corners))


def _interpolate(
    g: OnnxBuilder,
    x: Value,
    stretch: Stretch,
    at: Term,
    filter: Filter,
    antialias: bool = False,
    exclude_outside: bool = False,
) -> Value:
    # Against aliasing, the filter widens by as much as the axis shrinks.
    unit = stretch.numerator if antialias else 1
    width = dims.maximum(stretch.denominator, unit) if antialias else 1
    pixels = pixels_around(at, dims.ceil_div(filter.radius * width, unit))
    weights = filter.weight(abs(pixels - at) * unit / width)
    if exclude_outside:
        weights = weights.where(pixels.is_within(0, stretch.old - 1), 0)
    if antialias or exclude_outside:
        weights /= Term(g, sum_over(g, weights.value, [1]))
    return blend(g, x, stretch.axis, pixels.clamp(0, stretch.old - 1), weights)
