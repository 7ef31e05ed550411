"""Index arithmetic: the rows of a broadcast or permuted operand, and work items as a grid."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from glowpy.types import dims
from glowpy.types.dims import Dim, Shape
from glowpy.types.tensors import strides_of
from glowpy_backends.loops import LoopBuilder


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


def items_by_row(k: LoopBuilder, begin: Dim, end: Dim, width: Dim) -> Iterator[tuple[Dim, Dim]]:
    """The row and column of each item, by two loops, so that an item costs no division."""
    for row in k.range("row", begin // width, dims.ceil_div(end, width)):
        for column in columns_in_row(k, row, begin, end, width):
            yield row, column


def columns_in_row(k: LoopBuilder, row: Dim, begin: Dim, end: Dim, width: Dim) -> Iterator[Dim]:
    """The loop over those of the items from `begin` to `end` that lie in one row."""
    if width == 1:
        return iter((0,))
    start = row * width
    return k.range("column", dims.maximum(begin - start, 0), dims.minimum(end - start, width))
