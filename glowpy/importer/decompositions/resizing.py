"""Resizing along one axis.

The graph computes which pixels to blend, and by how much, so sizes may stay symbolic. Where they
are static, that part folds into tables.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from glowpy.graph.arrays.reducing import sum_over
from glowpy.graph.terms import Term
from glowpy.importer.builder import GuardedBuilder
from glowpy.importer.decompositions.filters import Filter, pixels_around
from glowpy.importer.decompositions.images import blend
from glowpy.importer.decompositions.positions import positions
from glowpy.importer.float_values import FloatArithmetic, Real
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.conditions import Condition
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind


@dataclass(frozen=True)
class Stretch(ABC):
    """How one axis changes."""

    axis: int
    old: Dim
    new: Dim

    @property
    def gaps(self) -> Dim:
        """Between the new pixels, as a divisor."""
        return dims.maximum(self.new - 1, 1)

    def undo(self, position: Term) -> Term:
        return position / self.scale_like(position)

    @abstractmethod
    def scale_like(self, position: Term) -> Term: ...

    @abstractmethod
    def is_unit(self, g: GuardedBuilder) -> Condition:
        """That the scale is 1."""

    @abstractmethod
    def widened(self, g: GuardedBuilder, radius: int) -> Dim:
        """A filter's radius, grown by as much as the axis shrinks."""


@dataclass(frozen=True)
class ByRatio(Stretch):
    numerator: Dim
    denominator: Dim

    def scale_like(self, position: Term) -> Term:
        return _filled(position, self.numerator) / self.denominator

    def is_unit(self, g: GuardedBuilder) -> Condition:
        return Condition(self.numerator, "==", self.denominator)

    def widened(self, g: GuardedBuilder, radius: int) -> Dim:
        return dims.ceil_div(
            radius * dims.maximum(self.denominator, self.numerator), self.numerator
        )


@dataclass(frozen=True)
class ByFactor(Stretch):
    """By a scale that only a call will tell, which the kernels read and binding computes with."""

    operand: Term
    scale: Real

    def scale_like(self, position: Term) -> Term:
        return self.operand.cast(position.value.type.kind) * _filled(position, 1)

    def is_unit(self, g: GuardedBuilder) -> Condition:
        return FloatArithmetic(g.env).compare(self.scale, "==", 1.0)

    def widened(self, g: GuardedBuilder, radius: int) -> Dim:
        floats = FloatArithmetic(g.env)
        reach = floats.ceil(floats.divide(float(radius), self.scale))
        # An axis that vanishes has no need of a filter that could be of any width.
        return dims.maximum(g.truncated(reach) * dims.minimum(self.new, 1), radius)


def _filled(like: Term, number: Dim) -> Term:
    return Term(like.g, like.g.full_like(like.value, number))


def _centred(i: Term, s: Stretch) -> Term:
    """Like half_pixel, but what rounding the size cuts off is shared between both ends."""
    scale, wide = s.scale_like(i), ElemKind.FLOAT64
    offset = (1 - _filled(i, s.new) / (scale * s.old)) * s.old / 2
    return (offset.cast(wide) + (i.cast(wide) + 0.5) / scale.cast(wide) - 0.5).cast(
        i.value.type.kind
    )


# Where the new pixel i lies among the old ones.
COORDINATES: dict[str, Callable[[Term, Stretch], Term]] = {
    "half_pixel": lambda i, s: s.undo(i + 0.5) - 0.5,
    "half_pixel_symmetric": _centred,
    "pytorch_half_pixel": lambda i, s: (s.undo(i + 0.5) - 0.5) * dims.minimum(s.new - 1, 1),
    "tf_half_pixel_for_nn": lambda i, s: s.undo(i + 0.5),
    "align_corners": lambda i, s: i * (s.old - 1) / s.gaps,
    "asymmetric": lambda i, s: s.undo(i),
}


def coordinates_of(g: GuardedBuilder, stretch: Stretch, placement: str, is_discrete: bool) -> Term:
    pixels = new_pixels(g, stretch, is_discrete)
    at = COORDINATES[placement](pixels, stretch)
    if isinstance(stretch, ByFactor):  # A scale of 1 leaves an axis as it is, in any placement.
        return pixels.where(stretch.operand.equals(1), at)
    return at


def new_pixels(g: GuardedBuilder, stretch: Stretch, is_discrete: bool = False) -> Term:
    """A discrete result hangs on how positions round, so those are float32, as in ONNX Runtime."""
    kind = ElemKind.FLOAT32 if is_discrete else ElemKind.FLOAT64
    return Term(g, positions(g, stretch.new, axes_after=1, kind=kind))


def picking_order(stretch: Stretch) -> tuple[bool, int]:
    """The last axis is the slowest, so it goes after others have shrunk, and before they grow."""
    grows = isinstance(stretch, ByRatio) and dims.provably_at_most(
        stretch.denominator, stretch.numerator
    )
    return grows, -stretch.axis if grows else stretch.axis


def pick(g: GuardedBuilder, x: Value, stretch: Stretch, pixels: Term) -> Value:
    indices = pixels.clamp(0, stretch.old - 1).cast(ElemKind.INT64).reshape(stretch.new)
    return g.gather(x, indices.value, batch_dims=stretch.axis)


def interpolate(
    g: GuardedBuilder,
    x: Value,
    stretch: Stretch,
    at: Term,
    filter: Filter,
    antialias: bool = False,
    exclude_outside: bool = False,
) -> Value:
    # Against aliasing, the filter widens by as much as the axis shrinks.
    pixels = pixels_around(at, stretch.widened(g, filter.radius) if antialias else filter.radius)
    distances = abs(pixels - at)
    weights = filter.weight(
        distances * stretch.scale_like(at).clamp(0, 1) if antialias else distances
    )
    if exclude_outside:
        weights = weights.where(pixels.is_within(0, stretch.old - 1), 0)
    if antialias or exclude_outside:
        weights /= Term(g, sum_over(g, weights.value, [1]))
    return blend(g, x, stretch.axis, pixels.clamp(0, stretch.old - 1), weights)
