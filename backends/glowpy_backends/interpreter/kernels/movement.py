"""Data movement."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from glowpy.ir.instruction import Instruction
from glowpy.support.arrays import Array
from glowpy.types import dims
from glowpy_backends.interpreter.registry import AS_STORED, kernel
from glowpy_backends.interpreter.views import flat
from glowpy_backends.strided import REARRANGEMENTS, strided_copies


def _copies(op: Instruction) -> Iterator[dict[str, Any]]:
    for copy in strided_copies(op):
        yield {
            "dest": flat.of(op, copy.dest),
            "src": flat.of(op, copy.src),
            "row_count": dims.product(axis.extent for axis in copy.axes[:-1]),
            "extents": [axis.extent for axis in copy.axes],
            "dest_strides": [axis.dest_stride for axis in copy.axes],
            "src_strides": [axis.src_stride for axis in copy.axes],
            "dest_start": copy.dest_start,
            "src_start": copy.src_start,
        }


@kernel(*REARRANGEMENTS, each=_copies, keeps=AS_STORED)
def copy_strided(
    dest: Array,
    src: Array,
    row_count: int,
    extents: Array,
    dest_strides: Array,
    src_strides: Array,
    dest_start: int,
    src_start: int,
) -> None:
    length, dest_step, src_step = extents[-1], dest_strides[-1], src_strides[-1]
    for row in range(row_count):
        to, source, rest = dest_start, src_start, row
        for axis in range(extents.size - 2, -1, -1):
            rest, position = divmod(rest, extents[axis])
            to += position * dest_strides[axis]
            source += position * src_strides[axis]
        for i in range(length):
            dest[to + i * dest_step] = src[source + i * src_step]
