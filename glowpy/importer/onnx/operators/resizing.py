"""Resize and Upsample, one axis at a time."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import reduce
from itertools import count
from typing import Annotated

import numpy as np

from glowpy.errors import GlowError
from glowpy.graph.arrays.slicing import take
from glowpy.graph.terms import Term
from glowpy.importer.decompositions.filters import LINEAR, cubic
from glowpy.importer.decompositions.precision import as_float, narrowed
from glowpy.importer.decompositions.resizing import (
    COORDINATES,
    ByFactor,
    ByRatio,
    Stretch,
    coordinates_of,
    interpolate,
    new_pixels,
    pick,
    picking_order,
)
from glowpy.importer.float_values import FloatArithmetic, Real
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.registry import Deciding, Dims, Floats, Ints, imports
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.conditions import Condition
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind

_OLD_MODES = ("nearest", "linear")
_POLICIES = ("stretch", "not_larger", "not_smaller")
_CROP = "tf_crop_and_resize"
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
    return upsample(g, x, g.constant("scales", np.array(scales, np.float32)), mode=mode)


@imports("Upsample", since=9)
@imports("Resize", since=10)
def upsample(
    g: OnnxBuilder, x: Value, scales: Deciding, *, mode: Annotated[str, _OLD_MODES] = "nearest"
) -> Value:
    """Here the nearest pixel is the one before a position to enlarge, and after it to shrink."""
    if mode == "linear":
        return resize(g, x, scales=scales, mode=mode, coordinate_transformation_mode="asymmetric")
    for stretch in _by_scales(g, x, range(x.type.rank), scales)[::-1]:
        if not _is_identity(g, stretch):
            at = stretch.undo(new_pixels(g, stretch, is_discrete=True))
            after, before = (_ROUNDINGS[name](at) for name in ("ceil", "floor"))
            x = pick(g, x, stretch, after.where(stretch.scale_like(at) < 1, before))
    return x


@imports("Resize", since=11)
def resize(
    g: OnnxBuilder,
    x: Value,
    roi: Value | None = None,
    scales: Deciding | None = None,
    sizes: Dims = (),
    *,
    antialias: bool = False,
    axes: Ints | None = None,
    coordinate_transformation_mode: Annotated[str, (*COORDINATES, _CROP)] = "half_pixel",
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
    if scales is None or scales.type.size == 0:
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
        placed = [(s, coordinates_of(g, s, placement, is_discrete)) for s in changed]
    y = x if mode == "nearest" else as_float(g, x)
    if mode == "nearest":
        y = _picked(g, y, [(stretch, _ROUNDINGS[nearest_mode](at)) for stretch, at in placed])
    elif truncates:
        y = g.cast(
            _sum_of_corners(g, y, sorted(placed, key=lambda pair: -pair[0].axis)), x.type.kind
        )
    else:
        for stretch, at in sorted(placed, key=lambda pair: pair[0].axis):
            y = interpolate(g, y, stretch, at, filters[mode], antialias, exclude_outside)
    for stretch, at in placed if placement == _CROP else ():
        along_axis = at.reshape(stretch.new, *[1] * (x.type.rank - 1 - stretch.axis))
        y = Term(g, y).where(along_axis.is_within(0, stretch.old - 1), extrapolation_value).value
    return narrowed(g, y, x.type.kind)


def _by_scales(g: OnnxBuilder, x: Value, axes: Sequence[int], scales: Value) -> list[Stretch]:
    problem = f"scales needs {len(axes)} positive numbers"
    numbers = [FloatArithmetic(g.env).convert(number) for number in g.numbers_in(scales)]
    known = [number for number in numbers if isinstance(number, float)]
    if scales.type.shape != (len(axes),) or not all(0 < scale < math.inf for scale in known):
        raise GlowError(f"{problem}, but is {known if known == numbers else scales.type}")
    stretches: list[Stretch] = []
    for place, (axis, scale) in enumerate(zip(axes, numbers, strict=True)):
        old = x.type.shape[axis]
        if isinstance(scale, float):
            ratio = _intended(scales.type.dtype.type(scale))
            new = _scaled_by_constant(g, old, scale, ratio)
            stretches.append(ByRatio(axis, old, new, ratio.numerator, ratio.denominator))
        else:
            g.require(FloatArithmetic(g.env).compare(0.0, "<", scale), problem)
            operand = Term(g, take(g, scales, {0: (place, 1, 1)}))
            stretches.append(ByFactor(axis, old, _scaled(g, old, scale), operand, scale))
    return stretches


def _scaled(g: OnnxBuilder, old: Dim, scale: Real) -> Dim:
    """`floor(old * scale)` with the product rounded to float32, as ONNX Runtime computes it."""
    floats = FloatArithmetic(g.env, ElemKind.FLOAT32)
    return dims.maximum(g.truncated(floats.multiply(floats.convert(old), floats.convert(scale))), 0)


def _scaled_by_constant(g: OnnxBuilder, old: Dim, scale: float, ratio: Fraction) -> Dim:
    """It is a plain fraction of `old` wherever `ratio` is sure to give the same."""
    scaled, shortfall = old * ratio.numerator, 1 - Fraction(scale) / ratio
    # With a greater shortfall, a product that should be whole may round to just under that. Up to
    # 2**22, rounding errors are too small to carry a fraction past a whole number.
    is_simple = shortfall <= 2**-25 and ratio.numerator <= 2**10
    if is_simple and (shortfall == 0 or g.holds(scaled, "<=", 2**22)):
        return scaled // ratio.denominator
    return _scaled(g, old, scale)


def _intended(scale: np.generic) -> Fraction:
    """A simple fraction that is stored as `scale`."""
    nearby = (Fraction(scale.item()).limit_denominator(2**bits) for bits in count())
    return next(fraction for fraction in nearby if scale.dtype.type(float(fraction)) == scale)


def _by_sizes(
    g: OnnxBuilder, x: Value, axes: Sequence[int], sizes: Dims, policy: str
) -> Sequence[Stretch]:
    if len(sizes) != len(axes):
        raise GlowError(f"scales or sizes must have {len(axes)} entries")
    stretches = []
    for axis, new in zip(axes, sizes, strict=True):
        old = x.type.shape[axis]
        g.require(Condition(0, "<=", new), "sizes must not be negative")
        g.require(Condition(dims.minimum(new, 1), "<=", old), "an empty axis cannot be enlarged")
        stretches.append(ByRatio(axis, old, new, new, old))
    if policy == "stretch" or not stretches:
        return stretches
    leader = stretches[0]
    for other in stretches[1:]:
        scales_less = g.holds(other.new * leader.old, "<=", leader.new * other.old)
        leader = other if scales_less == (policy == "not_larger") else leader
    new, old = leader.new, leader.old
    g.require(Condition(1, "<=", old), "an empty axis has no aspect ratio to keep")
    return [
        ByRatio(s.axis, s.old, (2 * s.old * new + old) // (2 * old), new, old) for s in stretches
    ]


def _is_identity(g: OnnxBuilder, stretch: Stretch) -> bool:
    """The batch and the channels are hardly ever resized, so they are worth a guard."""
    is_unit = stretch.is_unit(g)
    return g.env.holds(is_unit, likely=True) if stretch.axis < 2 else bool(is_unit.decide())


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
        steps = (new_pixels(g, stretch) * 2 + dims.maximum(2 - stretch.new, 0)) / 2
        last = stretch.old - 1
        coordinates.append(start * last + steps * (end - start) * last / stretch.gaps)
    return coordinates


def _sum_of_corners(g: OnnxBuilder, x: Value, placed: Sequence[tuple[Stretch, Term]]) -> Value:
    """A linear blend in ONNX Runtime's order of operations, on which a truncated result hangs."""
    corners: list[tuple[list[tuple[Stretch, Term]], Term]]
    corners = [([], Term(g, g.splat(x.type.with_shape(()), value=1)))]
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
            ([*corner, (stretch, pixels)], weight * share)
            for pixels, share in sides
            for corner, weight in corners
        ]
    terms = (g.multiply(weight.value, _picked(g, x, corner)) for corner, weight in corners)
    return reduce(g.add, terms)


def _picked(g: OnnxBuilder, x: Value, choices: Sequence[tuple[Stretch, Term]]) -> Value:
    for stretch, pixels in sorted(choices, key=lambda pair: picking_order(pair[0])):
        x = pick(g, x, stretch, pixels)
    return x
