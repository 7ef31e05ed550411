"""Gather of slices that are thinner than a vector, such as the elements along the last axis.

A block of indices is checked once for many rows. Where a vector of them ascends, descends or
repeats, as most do for a padding, its slices are copied at once.
"""

from __future__ import annotations

from glowpy.ir.generated import Gather
from glowpy.types import dims
from glowpy_backends.cpu.schedules.checked_indices import checked_indices
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, Scheduled
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import I64, Buffer, Expr, Span, Type, equal, index, reduce, select
from glowpy_backends.loops.expressions import ramp, shuffle

MOST_BYTES = 16
_VECTORS_PER_BLOCK, _ROWS_PER_BAND = 64, 64
_UNEVEN = 2
"""It stands for the step of indices that have none, since it takes the same way."""


def gather_thin(op: Gather, width: int, target: Target) -> Scheduled:
    k, shape, lanes = KernelBuilder(op, sizes=()), op.data.type.shape, target.lanes
    element = Type("u", 8 * op.data.type.kind.itemsize)
    dest, data = k.operand("dest", op.dest, element), k.operand("data", op.data, element)
    indices, count = k.operand("indices", op.indices), k.argument("count", op.indices.type.size)
    rows = k.argument("rows", dims.product(shape[: op.batch_dims]))
    size, most = k.argument("size", shape[op.batch_dims]), _VECTORS_PER_BLOCK * lanes
    blocks, picked = dims.ceil_div(count, most), k.allocate("picked", I64, most)
    steps = k.allocate("steps", I64, _VECTORS_PER_BLOCK)

    for band, block in k.item_grid(blocks):
        length = k.let_index("length", dims.minimum(count - block * most, most))
        for span in k.spans("vector", length, lanes):
            picked[span] = checked_indices(k, indices[span + block * most], size)
        for vector in k.range("vector", length // lanes):
            own = picked + vector * lanes
            step = k.let("step", own[1] - own[0])
            is_even = equal(own[Span(0, lanes)], own[0] + step * ramp(index(0), lanes))
            steps[vector] = select(reduce("and", is_even), step, _UNEVEN)
        top = band * _ROWS_PER_BAND
        for row in k.range("row", top, dims.minimum(top + _ROWS_PER_BAND, rows)):
            to, source = dest + (row * count + block * most) * width, data + row * size * width
            for vector in k.range("vector", length // lanes):
                first = vector * lanes
                # A block's rows lie far apart, which the processor does not foresee.
                k.prefetch(to.address((count + first) * width))
                k.prefetch(source.address((size + k.as_index("start", picked[first])) * width))
                _copy_vector(
                    k, to + first * width, source, picked + first, steps[vector], width, lanes
                )
            for place in k.range("place", length - length % lanes, length):
                start = k.as_index("start", picked[place])
                to[Span(place * width, width)] = source[Span(start * width, width)]
    return k.scheduled(dims.ceil_div(rows, _ROWS_PER_BAND) * blocks, 2 * rows * count)


def _copy_vector(
    k: KernelBuilder, dest: Buffer, src: Buffer, picked: Buffer, step: Expr, width: int, lanes: int
) -> None:
    """Of slices whose positions differ by `step`."""
    whole, step = Span(0, lanes * width), k.let("step", step)
    first = src + k.as_index("first", picked[0]) * width
    with k.when(equal(step, 1)):
        dest[whole] = first[whole]
    with k.otherwise():
        if width == 1:
            with k.when(equal(step, 0)):
                dest[whole] = first[0]
            with k.when(equal(step, -1)):
                backwards = first[whole + (1 - lanes)]
                dest[whole] = shuffle(backwards, backwards, tuple(reversed(range(lanes))))
        with k.when(abs(step) >= (_UNEVEN if width == 1 else 0)):
            for lane in k.unrolled("lane", lanes):
                start = k.as_index("start", picked[lane])
                dest[Span(lane * width, width)] = src[Span(start * width, width)]
