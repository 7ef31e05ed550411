"""Gather of slices that are thinner than a vector, such as the elements along the last axis.

A block of indices is checked once for many rows. Where a vector of them is consecutive, as most
are for a padding, its slices are copied at once.
"""

from __future__ import annotations

from glowpy.ir.generated import Gather
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy_backends.cpu.schedules.checked_indices import checked_indices
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, Scheduled
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import BOOL, I64, Buffer, Span, Type, equal, reduce
from glowpy_backends.loops.expressions import ramp

MOST_BYTES = 16
_VECTORS_PER_BLOCK, _ROWS_PER_BAND = 32, 64


def gather_thin(op: Gather, width: int, target: Target) -> Scheduled:
    k, shape, lanes = KernelBuilder(op, sizes=()), op.data.type.shape, target.lanes
    element = Type("u", 8 * op.data.type.kind.itemsize)
    dest, data = k.operand("dest", op.dest, element), k.operand("data", op.data, element)
    indices, count = k.operand("indices", op.indices), k.argument("count", op.indices.type.size)
    rows = k.argument("rows", dims.product(shape[: op.batch_dims]))
    size, most = k.argument("size", shape[op.batch_dims]), _VECTORS_PER_BLOCK * lanes
    blocks, picked = dims.ceil_div(count, most), k.allocate("picked", I64, most)
    is_run = k.allocate("is_run", BOOL, _VECTORS_PER_BLOCK)

    def copy(to: Buffer, source: Buffer, place: Dim, slices: int) -> None:
        start = k.as_index("start", picked[place])
        to[Span(place * width, slices * width)] = source[Span(start * width, slices * width)]

    for band, block in k.item_grid(blocks):
        length = k.let_index("length", dims.minimum(count - block * most, most))
        for span in k.spans("vector", length, lanes):
            picked[span] = checked_indices(k, indices[span + block * most], size)
        for vector in k.range("vector", length // lanes):
            consecutive = ramp(picked[vector * lanes], lanes)
            is_run[vector] = reduce("and", equal(picked[Span(vector * lanes, lanes)], consecutive))
        top = band * _ROWS_PER_BAND
        for row in k.range("row", top, dims.minimum(top + _ROWS_PER_BAND, rows)):
            to, source = dest + (row * count + block * most) * width, data + row * size * width
            for vector in k.range("vector", length // lanes):
                with k.when(is_run[vector]):
                    copy(to, source, vector * lanes, lanes)
                with k.otherwise():
                    for lane in k.unrolled("lane", lanes):
                        copy(to, source, vector * lanes + lane, 1)
            for place in k.range("place", length - length % lanes, length):
                copy(to, source, place, 1)
    return k.scheduled(dims.ceil_div(rows, _ROWS_PER_BAND) * blocks, 2 * rows * count)
