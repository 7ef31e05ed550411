"""Weighted sums of slices, as in resizing, sampling and embedding bags.

Both variants add the taps in their order, so they give the same bits.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from glowpy.ir.generated import WeightedGather
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy_backends.cpu.layout.planes import FLOATS
from glowpy_backends.cpu.schedules.gathering import checked_index, from_start, prefetch_slice
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, Scheduled, by_size
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.schedules.transposing import LARGEST_SQUARE, pack_columns, unpack_columns
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import (
    I64,
    Buffer,
    Expr,
    Span,
    equal,
    fma,
    index,
    maximum,
    minimum,
    reduce,
    select,
)

_VECTORS = 4
_ELEMENTS_PER_ITEM, _MOST_SLICES_PER_ITEM = 4096, 64
_LONGEST_UNROLLED_SUM = 4
_TURNED_RESULTS = 256
_WORTH_TURNING = 8
"""How many elements can be transposed in the time of one scalar tap."""
_CYCLES_PER_TAP = 4


@schedule(WeightedGather)
def weighted_gather(op: WeightedGather, target: Target) -> list[Scheduled] | None:
    if op.data.type.kind not in FLOATS:
        return None
    shape, lanes = op.data.type.shape, target.vector_bytes // op.data.type.kind.itemsize
    outer, inner = dims.product(shape[: op.axis]), dims.product(shape[op.axis + 1 :])
    along = partial(_along_slices, op, lanes)
    if not (isinstance(inner, int) and 0 < inner < lanes // 2):
        return [along()]
    return by_size(outer, lanes // 4, along, partial(_across_lines, op, lanes, inner, target))


class _Sums:
    """Data as `[outer, size, inner]`, and Dest as `[outer, slices, inner]`."""

    def __init__(self, op: WeightedGather) -> None:
        self.k = k = KernelBuilder(op, sizes=())
        shape, (slices, taps) = op.data.type.shape, op.indices.type.shape
        self.outer = k.argument("outer", dims.product(shape[: op.axis]))
        self.size, self.slices = k.argument("size", shape[op.axis]), k.argument("slices", slices)
        self.inner = k.size("inner", dims.product(shape[op.axis + 1 :]))
        self.taps = k.size("taps", taps)
        self.dest, self.data = k.operand("dest", op.dest), k.operand("data", op.data)
        self.indices, self.weights = (
            k.operand("indices", op.indices),
            k.operand("weights", op.weights),
        )

    def of(self, position: Dim, lanes: int, term: Callable[[Dim], Expr]) -> Expr:
        """One slice's sum, given the function from a tap's number to what it picks."""
        k, taps = self.k, self.taps
        total = k.allocate("total", self.data.element.with_lanes(lanes))
        total[0] = 0.0
        unroll = taps if isinstance(taps, int) and 0 < taps <= _LONGEST_UNROLLED_SUM else 1
        for tap in k.range("tap", taps, unroll=unroll):
            weight = k.let("weight", self.weights[position * taps + tap])
            with k.when(~equal(weight, 0.0)):
                total[0] = fma(weight, term(position * taps + tap), total[0])
        return total[0]

    def picked(self, data: Buffer, span: Span, tap: Dim) -> Expr:
        prefetch_slice(
            self.k,
            data + span.start,
            self.indices,
            tap,
            self.slices * self.taps,
            self.size,
            self.inner,
        )
        return data[span + checked_index(self.k, self.indices[tap], self.size) * self.inner]

    def scheduled(self, items: Dim, lanes: int) -> Scheduled:
        vectors = dims.ceil_div(self.outer * self.slices * self.inner, lanes)
        return self.k.scheduled(items, vectors * (self.taps + 1) * _CYCLES_PER_TAP)


def _along_slices(op: WeightedGather, lanes: int) -> Scheduled:
    """A work item is a few short slices, or a piece of a long one."""
    sums = _Sums(op)
    k, inner = sums.k, sums.inner
    while lanes > 1 and dims.provably_at_most(inner, lanes // 2):
        lanes //= 2
    pieces = dims.ceil_div(inner, _ELEMENTS_PER_ITEM)
    count = dims.minimum(
        dims.ceil_div(_ELEMENTS_PER_ITEM, dims.maximum(inner, 1)), _MOST_SLICES_PER_ITEM
    )
    blocks, count = dims.ceil_div(sums.slices, count), k.let_index("count", count)
    for item in k.items():
        line, block, piece = k.coordinates(item, line=sums.outer, block=blocks, piece=pieces)
        left = piece * _ELEMENTS_PER_ITEM
        length = (
            inner
            if pieces == 1
            else k.let_index("length", dims.minimum(inner - left, _ELEMENTS_PER_ITEM))
        )
        data = sums.data + (line * sums.size * inner + left)
        for position in k.range(
            "position", block * count, dims.minimum((block + 1) * count, sums.slices)
        ):
            dest = sums.dest + ((line * sums.slices + position) * inner + left)
            for span in k.wide_spans("vector", length, lanes, _VECTORS):
                dest[span] = sums.of(position, span.lanes, partial(sums.picked, data, span))
    return sums.scheduled(sums.outer * blocks * pieces, lanes)


def _across_lines(op: WeightedGather, lanes: int, inner: int, target: Target) -> Scheduled:
    """Slices are too short for a vector, but all lines take the same taps, so each gets a lane.

    A work item transposes the stretch of its lines that a block of results reads.
    """
    sums = _Sums(op)
    k, element = sums.k, sums.data.element
    capacity = target.l2_bytes // (4 * target.vector_bytes)
    per_block = max(min(_TURNED_RESULTS, capacity // 8) // inner, 1)
    turned, results = (
        k.allocate(name, element, (count + LARGEST_SQUARE) * lanes)
        for name, count in (("turned", capacity), ("results", per_block * inner))
    )
    groups, blocks = dims.ceil_div(sums.outer, lanes), dims.ceil_div(sums.slices, per_block)

    def line(buffer: Buffer, size: Dim, top: Dim, start: Dim, lane: Dim) -> Buffer:
        """Lanes beyond the last line repeat it."""
        return buffer + (dims.minimum(top + lane, sums.outer - 1) * size + start) * inner

    def term(offset: Dim, tap: Dim) -> Expr:
        at = k.as_index("slice", from_start(sums.indices[tap], sums.size))
        return turned[Span((at * inner + offset) * lanes, lanes)]

    for group, block in k.item_grid(blocks):
        top, first = group * lanes, block * per_block
        count = k.let_index("count", dims.minimum(sums.slices - first, per_block))
        low, length = _stretch(sums, first * sums.taps, count * sums.taps, lanes)
        limit = dims.minimum(capacity // inner, _WORTH_TURNING * count * sums.taps)
        with k.when(index(length) <= index(limit)):
            pack_columns(
                k, turned, lanes, partial(line, sums.data, sums.size, top, low), length * inner
            )
            for position, place in _grid(k, count, inner):
                own = partial(term, place - low * inner)
                results[Span((position * inner + place) * lanes, lanes)] = sums.of(
                    first + position, lanes, own
                )
            unpack_columns(
                k, results, lanes, partial(line, sums.dest, sums.slices, top, first), count * inner
            )
        with k.otherwise():
            for lane in k.range("lane", dims.minimum(sums.outer - top, lanes)):
                data, dest = (
                    line(sums.data, sums.size, top, 0, lane),
                    line(sums.dest, sums.slices, top, first, lane),
                )
                for position, place in _grid(k, count, inner):
                    total = sums.of(first + position, 1, partial(sums.picked, data, Span(place, 1)))
                    dest[position * inner + place] = total
    return sums.scheduled(groups * blocks, lanes)


def _grid(k: KernelBuilder, rows: Dim, columns: int) -> Iterator[tuple[Dim, Dim]]:
    return (
        (row, column) for row in k.range("position", rows) for column in k.range("place", columns)
    )


def _stretch(sums: _Sums, first: Dim, count: Dim, lanes: int) -> tuple[Dim, Dim]:
    """The first slice and the number of slices that these taps span, all of which must exist."""
    k, size = sums.k, index(sums.size)
    lowest, highest = (k.allocate(name, I64.with_lanes(lanes)) for name in ("lowest", "highest"))
    lowest[0], highest[0] = size, -1
    for span in k.spans("vector", count, lanes):
        at = k.let("at", from_start(sums.indices[span + first], sums.size))
        is_unused = k.let("is_unused", equal(sums.weights[span + first], 0.0))
        lowest[0] = minimum(lowest[0], select(is_unused, size, at))
        highest[0] = maximum(highest[0], select(is_unused, -1, at))
    low, high = k.let("low", reduce("min", lowest[0])), k.let("high", reduce("max", highest[0]))
    k.require((low >= 0) & (high < size), "an index is out of range")
    return k.as_index("low", low), k.as_index("length", maximum(high + 1 - low, 0))
