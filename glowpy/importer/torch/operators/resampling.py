"""Interpolation, and sampling on a grid."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from functools import partial

from glowpy.errors import GlowError
from glowpy.graph.arrays.reducing import widened
from glowpy.graph.terms import Term
from glowpy.importer.decompositions.filters import LINEAR, Filter, cubic
from glowpy.importer.decompositions.positions import position
from glowpy.importer.decompositions.resizing import (
    ByRatio,
    coordinates_of,
    interpolate,
    new_pixels,
    pick,
)
from glowpy.importer.decompositions.sampling import sample_grid
from glowpy.importer.torch.builder import AtenBuilder, example_of
from glowpy.importer.torch.registry import imports
from glowpy.importer.torch.sizes import memory_order
from glowpy.ir.value import Value
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind

_GRID_FILTERS = (LINEAR, None, cubic(-0.75))
_GRID_PADDINGS = ("zeros", "border", "reflection")
_MOST_DENOMINATOR = 1 << 24

Factors = Sequence[float] | None


def _stretches(g: AtenBuilder, x: Value, factors: Factors) -> list[ByRatio]:
    """The last axis is the slowest to resample, so it goes before the others have grown."""
    stretches = []
    for axis in reversed(range(2, x.ndim)):
        old, new = x.shape[axis], g.result.shape[axis]
        ratio = factors and Fraction(factors[axis - 2]).limit_denominator(_MOST_DENOMINATOR)
        numerator, denominator = ratio.as_integer_ratio() if ratio else (new, old)
        if numerator != denominator:
            stretches.append(ByRatio(axis, old, new, numerator, denominator))
    return stretches


def _size(g: AtenBuilder, size: Dim) -> Term:
    return Term(g, position(g, size))


def _nearest(offset: float, g: AtenBuilder, x: Value, sizes: object, factors: Factors) -> Value:
    """The positions are rounded as in PyTorch, since the pixel that is picked hangs on that."""
    ignores_factors = None if offset or not factors else _ignores_factors(g, x)
    for stretch in _stretches(g, x, factors):
        step = _size(g, stretch.old).cast(ElemKind.FLOAT32) / stretch.new
        if factors:
            given = Term(g, g.operand(1 / factors[stretch.axis - 2], ElemKind.FLOAT32, ()))
            new = _size(g, stretch.new)
            is_simple = new.equals(stretch.old) | new.equals(2 * stretch.old)
            step = step.where(ignores_factors & is_simple, given) if ignores_factors else given
        at = (new_pixels(g, stretch, is_discrete=True) + offset) * step
        x = pick(g, x, stretch, at.apply(g.element_floor))
    return x


def _ignores_factors(g: AtenBuilder, x: Value) -> Term | None:
    """Whether PyTorch takes a kernel that goes by the sizes where one stays or doubles."""
    is_channels_last = memory_order(example_of(g.node.args[0]))[-1] == 1
    if x.ndim > 3 and is_channels_last:
        by_layout = _size(g, x.shape[1]) > 3
        return by_layout | _is_small(g) if x.ndim == 4 else by_layout
    return _is_small(g) if x.ndim == 4 else None


def _is_small(g: AtenBuilder) -> Term:
    return _size(g, sum(g.result.shape[2:])) <= 128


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
    for stretch in _stretches(g, x, factors):
        # These leave an axis alone whose size stays, which is open only for a factor from 1 to 2.
        may_stay = factors and 1 < factors[stretch.axis - 2] < 2 and (antialias or filter is LINEAR)
        if not (may_stay and g.holds(stretch.old, "==", stretch.new, likely=False)):
            placement = "align_corners" if align_corners else "half_pixel"
            at = coordinates_of(g, stretch, placement, is_discrete=False)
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
