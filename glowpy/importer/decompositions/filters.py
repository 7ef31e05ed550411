"""The filters that interpolate between pixels."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from glowpy.graph.terms import Term
from glowpy.importer.decompositions.positions import positions
from glowpy.types.dims import Dim


@dataclass(frozen=True)
class Filter:
    radius: int
    weight: Callable[[Term], Term]
    """Of a pixel at this distance from the sample, which is never negative."""


LINEAR = Filter(1, lambda distance: (1 - distance).at_least(0))


def cubic(a: float) -> Filter:
    """Keys' filter, whose slope at the distance 1 is `a`."""

    def weight(distance: Term) -> Term:
        near = (distance * (a + 2) - (a + 3)) * distance * distance + 1
        # In factors, it is exactly zero at both ends.
        far = (distance - 1) * (distance - 2) * (distance - 2) * a
        return far.where(distance.is_within(1, 2), 0).where(distance >= 1, near)

    return Filter(2, weight)


def pixels_around(coordinates: Term, radius: Dim, axes_after: int = 0) -> Term:
    """The `radius` pixels on either side of each coordinate, along one of its axes of size 1."""
    g, kind = coordinates.g, coordinates.value.type.kind
    offsets = Term(g, positions(g, 2 * radius, axes_after=axes_after, kind=kind)) - (radius - 1)
    return coordinates.apply(g.element_floor) + offsets
