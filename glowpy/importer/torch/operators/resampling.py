"""Interpolation, and sampling on a grid."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial

from glowpy.errors import GlowError
from glowpy.graph.arrays.reducing import widened
from glowpy.graph.terms import Term
from glowpy.importer.decompositions.filters import LINEAR, Filter, cubic
from glowpy.importer.decompositions.resizing import (
    ByRatio,
    coordinates_of,
    interpolate,
    new_pixels,
    pick,
)
from glowpy.importer.decompositions.sampling import sample_grid
from glowpy.importer.torch.builder import AtenBuilder
from glowpy.importer.torch.registry import imports
from glowpy.ir.value import Value
from glowpy.types.kinds import ElemKind

_GRID_FILTERS = (LINEAR, None, cubic(-0.75))
_GRID_PADDINGS = ("zeros", "border", "reflection")
_MOST_DENOMINATOR = 1 << 24

Factors = Sequence[float | None] | None


def _step(g: AtenBuilder, stretch: ByRatio, factor: float | None, kind: ElemKind) -> Term:
    """How far apart the new pixels lie among the old, rounded as in PyTorch."""
    if factor:
        return Term(g, g.operand(1 / factor, kind, ()))
    return Term(g, g.operand(stretch.old, kind, ())) / stretch.new


def _stretches(g: AtenBuilder, x: Value, factors: Factors) -> list[tuple[ByRatio, float | None]]:
    """The last axis is the slowest to resample, so it goes before the others have grown."""
    sizes = zip(x.shape[2:], g.result.shape[2:], factors or [None] * (x.ndim - 2), strict=True)
    return [
        (ByRatio(axis, old, new, new, old), factor)
        for axis, (old, new, factor) in enumerate(sizes, start=2)
        if old != new
    ][::-1]


def _nearest(offset: float, g: AtenBuilder, x: Value, sizes: object, factors: Factors) -> Value:
    for stretch, factor in _stretches(g, x, factors):
        pixels = new_pixels(g, stretch, is_discrete=True)
        at = (pixels + offset) * _step(g, stretch, factor, ElemKind.FLOAT32)
        x = pick(g, x, stretch, at.apply(g.element_floor))
    return x


def _interpolated(
    filter: Filter,
    antialias: bool,
    g: AtenBuilder,
    x: Value,
    sizes: object,
    align_corners: bool,
    factors: Factors,
) -> Value:
    if not x.type.kind.is_float or (antialias and align_corners):
        raise GlowError("it is not supported on integers, nor with antialias and align_corners")
    y = widened(g, x)
    for stretch, factor in _stretches(g, x, factors):
        if factor:
            ratio = Fraction(factor).limit_denominator(_MOST_DENOMINATOR)
            stretch = replace(stretch, numerator=ratio.numerator, denominator=ratio.denominator)
        at = coordinates_of(g, stretch, "align_corners" if align_corners else "half_pixel", False)
        y = interpolate(g, y, stretch, at, filter, antialias, exclude_outside=antialias)
    return y


_UPSAMPLINGS = {
    **{f"upsample_nearest{rank}d": partial(_nearest, 0.0) for rank in (1, 2, 3)},
    **{f"_upsample_nearest_exact{rank}d": partial(_nearest, 0.5) for rank in (1, 2, 3)},
    **dict.fromkeys(
        ("upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d"),
        partial(_interpolated, LINEAR, False),
    ),
    "upsample_bicubic2d": partial(_interpolated, cubic(-0.75), False),
    "_upsample_bilinear2d_aa": partial(_interpolated, LINEAR, True),
    "_upsample_bicubic2d_aa": partial(_interpolated, cubic(-0.5), True),
}
for _name, _function in _UPSAMPLINGS.items():
    imports(f"{_name}.vec")(_function)


@imports("grid_sampler_2d", "grid_sampler_3d")
def grid_sample(
    g: AtenBuilder, x: Value, grid: Value, mode: int, padding: int, align_corners: bool
) -> Value:
    return sample_grid(g, x, grid, _GRID_FILTERS[mode], _GRID_PADDINGS[padding], align_corners)
