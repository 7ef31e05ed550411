"""Where the rows of a repeated or permuted operand lie."""

from __future__ import annotations

from collections.abc import Sequence

from glowpy.types.dims import Dim, Shape
from glowpy.types.tensors import strides_of


def offset_of(position: Dim, extents: Sequence[Dim], strides: Sequence[Dim]) -> Dim:
    """The offset of a row-major position, on axes that are laid out with these strides."""
    axes: list[tuple[Dim, Dim]] = []
    for extent, stride in zip(reversed(extents), reversed(strides), strict=True):
        if axes and stride == axes[-1][0] * axes[-1][1]:
            axes[-1] = (axes[-1][0] * extent, axes[-1][1])
        elif extent != 1:
            axes.append((extent, stride))
    offset: Dim = 0
    for number, (extent, stride) in enumerate(axes, start=1):
        offset += stride * (position if number == len(axes) else position % extent)
        position //= extent
    return offset


def repeated_row(row: Dim, own: Shape, full: Shape) -> Dim:
    """Where an operand that repeats along some axes holds one row of the full shape."""
    # Any other size is the full one, though it may be spelled with other symbols.
    strides = [0 if size == 1 else step for size, step in zip(own, strides_of(own), strict=True)]
    return offset_of(row, full[:-1], strides[:-1])
