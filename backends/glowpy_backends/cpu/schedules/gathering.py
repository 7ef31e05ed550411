"""Gathers and weighted sums of slices, as in lookups, embedding bags, resizing and sampling.

Vectors run along a slice, or across the lines where slices are too short. Both variants add the
taps in their order, so they give the same bits.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from glowpy.ir.generated import Gather, WeightedGather
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy_backends.cpu.instructions import CPUGatherColumns
from glowpy_backends.cpu.layout.planes import FLOATS
from glowpy_backends.cpu.schedules import thin_gathers
from glowpy_backends.cpu.schedules.checked_indices import checked_index, from_start
from glowpy_backends.cpu.schedules.kernel_builder import (
    KernelBuilder,
    Scheduled,
    by_size,
    is_tiny,
    per_cache_line,
)
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.schedules.transposing import LARGEST_SQUARE, pack_columns, unpack_columns
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import (
    I64,
    Buffer,
    Expr,
    Span,
    Type,
    equal,
    fma,
    index,
    maximum,
    minimum,
    reduce,
    select,
)
from glowpy_backends.loops.expressions import shuffle

_VECTORS = 4
_ELEMENTS_PER_ITEM, _MOST_SLICES_PER_ITEM = 4096, 16
_LONGEST_UNROLLED_SUM = 4
_LOOKAHEAD, _MOST_PREFETCHED_LINES = 12, 4
_TURNED_RESULTS = 256
_WORTH_TURNING = 3
"""How many elements can be transposed in the time that picking one takes."""
_CYCLES_PER_TAP, _CYCLES_PER_LINE, _CYCLES_PER_MISS = 5, 10, 40

_Gathering = Gather | WeightedGather


@schedule(Gather, WeightedGather)
def gather(op: _Gathering, target: Target) -> list[Scheduled] | None:
    kind = op.data.type.kind
    if kind.itemsize > 8 or (isinstance(op, WeightedGather) and kind not in FLOATS):
        return None
    outer, _, inner = _lines_of(op)
    is_thin = isinstance(inner, int) and 0 < inner * kind.itemsize <= thin_gathers.MOST_BYTES
    if isinstance(op, Gather) and is_thin and outer != 1 and not is_tiny(op.indices.type.size):
        return [thin_gathers.gather_thin(op, dims.evaluate(inner, {}), target)]
    along = partial(_along_slices, op, target.vector_bytes // kind.itemsize)
    lanes = target.vector_bytes // max(kind.itemsize, 4)
    is_short = isinstance(inner, int) and 0 < inner < lanes // (2 if kind.itemsize >= 4 else 4)
    if not is_short or is_tiny(op.indices.type.size):
        return [along()]
    return by_size(outer, lanes // 4, along, partial(_across_lines, op, lanes, target))


@schedule(CPUGatherColumns)
def gather_columns(op: CPUGatherColumns, target: Target) -> list[Scheduled]:
    k, count = KernelBuilder(op, sizes=()), op.indices.type.size
    _, steps, width, terms = (k.size("extent", n) for n in (*op.data.type.shape, 1)[:4])
    columns = k.size("columns", op.columns)
    dest, data = k.operand("dest", op.dest), k.operand("data", op.data)
    indices = k.operand("indices", op.indices)
    for position in k.items():
        column = checked_index(k, indices[position], columns)
        top = data + (column // width * steps * width + column % width) * terms
        for step in k.range("step", steps):
            for term in k.range("term", terms):
                dest[(position * steps + step) * terms + term] = top[step * width * terms + term]
    return [k.scheduled(count, count * steps * _CYCLES_PER_LINE)]


def _lines_of(op: _Gathering) -> tuple[Dim, Dim, Dim]:
    shape, axis = op.data.type.shape, op.batch_dims if isinstance(op, Gather) else op.axis
    return dims.product(shape[:axis]), shape[axis], dims.product(shape[axis + 1 :])


class _Table:
    """Data as `[outer, size, inner]`, and Dest as `[outer, slices, inner]`."""

    def __init__(self, op: _Gathering) -> None:
        self.k = k = KernelBuilder(op, sizes=())
        outer, size, inner = _lines_of(op)
        taps: Dim
        if isinstance(op, Gather):
            (slices, taps), self.weights = (op.indices.type.size, 1), None
            element = Type("u", 8 * op.data.type.kind.itemsize)
        else:
            (slices, taps), self.weights = op.indices.type.shape, k.operand("weights", op.weights)
            element = self.weights.element
        self.outer, self.size = k.argument("outer", outer), k.argument("size", size)
        self.slices = slices if is_tiny(slices) else k.argument("slices", slices)
        self.inner, self.taps = k.size("inner", inner), k.size("taps", taps)
        self.dest = k.operand("dest", op.dest, element)
        self.data = k.operand("data", op.data, element)
        self.indices = k.operand("indices", op.indices)

    def result(self, position: Dim, lanes: int, term: Callable[[Dim], Expr]) -> Expr:
        """A vector of one slice, given the function from a tap's number to what it picks."""
        k, taps = self.k, self.taps
        if self.weights is None:
            return term(position)
        total = k.allocate("total", self.data.element.with_lanes(lanes))
        total[0] = 0.0
        unroll = taps if isinstance(taps, int) and 0 < taps <= _LONGEST_UNROLLED_SUM else 1
        for tap in k.range("tap", taps, unroll=unroll):
            weight = k.let("weight", self.weights[position * taps + tap])
            with k.when(~equal(weight, 0.0)):
                total[0] = fma(weight, term(position * taps + tap), total[0])
        return total[0]

    def pick(self, data: Buffer, tap: Dim) -> Buffer:
        """The slice that a tap names. It also starts to fetch that of a later one."""
        k, inner, per_line = self.k, self.inner, per_cache_line(data)
        if isinstance(inner, int) and inner >= per_line:
            later = self.indices[dims.minimum(tap + _LOOKAHEAD, self.slices * self.taps - 1)]
            start = k.as_index("later", from_start(later, self.size)) * inner
            for line in range(min(inner // per_line, _MOST_PREFETCHED_LINES)):
                k.prefetch(data.address(start + line * per_line))
        return data + checked_index(k, self.indices[tap], self.size) * inner

    def sum_at(self, data: Buffer, position: Dim, span: Span) -> Expr:
        own = Span(0, span.lanes, span.count)
        return self.result(position, span.lanes, lambda tap: self.pick(data + span.start, tap)[own])

    def scheduled(self, items: Dim, vectors: Dim) -> Scheduled:
        misses = self.slices * self.taps * _CYCLES_PER_MISS
        return self.k.scheduled(items, vectors * (self.taps + 1) * _CYCLES_PER_TAP + misses)


def _along_slices(op: _Gathering, lanes: int) -> Scheduled:
    """A work item is a few short slices, or a piece of a long one."""
    table = _Table(op)
    k, inner = table.k, table.inner
    # A second vector would walk a sum's taps again, which costs more than a mask.
    while lanes > 1 and dims.provably_at_most(inner, lanes // 2 if table.weights else lanes - 1):
        lanes //= 2
    pieces = dims.maximum(dims.ceil_div(inner, _ELEMENTS_PER_ITEM), 1)
    count = dims.minimum(
        dims.ceil_div(_ELEMENTS_PER_ITEM, dims.maximum(inner, 1)), _MOST_SLICES_PER_ITEM
    )
    blocks, count = dims.ceil_div(table.slices, count), k.let_index("count", count)
    for line, part in k.item_grid(blocks * pieces):
        block, piece = k.coordinates(part, block=blocks, piece=pieces)
        left = 0 if pieces == 1 else piece * _ELEMENTS_PER_ITEM
        length = k.let_index("length", dims.minimum(inner - left, _ELEMENTS_PER_ITEM))
        data, end = table.data + (line * table.size * inner + left), (block + 1) * count
        for position in k.range("position", block * count, dims.minimum(end, table.slices)):
            dest = table.dest + ((line * table.slices + position) * inner + left)
            if table.weights:
                for span in k.wide_spans("vector", length, lanes, _VECTORS):
                    dest[span] = table.sum_at(data, position, span)
            else:
                source = table.pick(data, position)
                for span in k.spans("vector", length, lanes):
                    dest[span] = source[span]
    vectors = table.outer * table.slices * dims.ceil_div(inner, lanes)
    return table.scheduled(table.outer * blocks * pieces, vectors)


def _across_lines(op: _Gathering, lanes: int, target: Target) -> Scheduled:
    """All lines take the same taps, so each gets a lane.

    A work item transposes the stretch of its lines that a block of results reads. If that is long
    and little of it is used, its elements are picked one by one.
    """
    table = _Table(op)
    k, inner = table.k, dims.evaluate(table.inner, {})
    capacity = target.l2_bytes // (4 * target.vector_bytes)
    per_block = max(min(_TURNED_RESULTS, capacity // 8) // inner, 1)
    turned = k.allocate("turned", table.data.element, (capacity + LARGEST_SQUARE) * lanes)
    results = k.allocate(
        "results", table.data.element, (per_block * inner + LARGEST_SQUARE) * lanes
    )
    groups, blocks = dims.ceil_div(table.outer, lanes), dims.ceil_div(table.slices, per_block)

    def line(buffer: Buffer, size: Dim, top: Dim, start: Dim, lane: Dim) -> Buffer:
        """Lanes beyond the last line repeat it."""
        return buffer + (dims.minimum(top + lane, table.outer - 1) * size + start) * inner

    def compute(first: Dim, count: Dim, column: Callable[[Dim], Expr]) -> None:
        """`column` gives the element at one position of every line."""

        def term(place: Dim, tap: Dim) -> Expr:
            at = k.as_index("slice", from_start(table.indices[tap], table.size))
            return column(at * inner + place)

        for n in k.range("position", count):
            for place in k.range("place", inner):
                result = table.result(first + n, lanes, partial(term, place))
                results[Span((n * inner + place) * lanes, lanes)] = result

    def turned_column(low: Dim, at: Dim) -> Expr:
        return turned[Span((at - low * inner) * lanes, lanes)]

    for group, block in k.item_grid(blocks):
        top, first = group * lanes, block * per_block
        count = k.let_index("count", dims.minimum(table.slices - first, per_block))
        source = partial(line, table.data, table.size, top)
        low, length = _stretch(table, first * table.taps, count * table.taps, lanes)
        limit = dims.minimum(capacity // inner, _WORTH_TURNING * count * table.taps)
        with k.when(index(length) <= index(limit)):
            pack_columns(k, turned, lanes, partial(source, low), length * inner)
            compute(first, count, partial(turned_column, low))
        with k.otherwise():
            compute(first, count, partial(_column, [source(0, lane) for lane in range(lanes)]))
        dest = partial(line, table.dest, table.slices, top, first)
        unpack_columns(k, results, lanes, dest, count * inner)
    return table.scheduled(groups * blocks, groups * table.slices * inner * 2)


def _column(lines: list[Buffer], at: Dim) -> Expr:
    """A vector of one element of each line."""
    if len(lines) == 1:
        return lines[0][at]
    half = len(lines) // 2
    return shuffle(_column(lines[:half], at), _column(lines[half:], at), tuple(range(len(lines))))


def _stretch(table: _Table, first: Dim, count: Dim, lanes: int) -> tuple[Dim, Dim]:
    """The first slice and the number of slices that these taps span, all of which must exist."""
    k, size = table.k, index(table.size)
    lowest, highest = (k.allocate(name, I64.with_lanes(lanes)) for name in ("lowest", "highest"))
    lowest[0], highest[0] = size, -1
    for span in k.spans("vector", count, lanes):
        at = k.let("at", from_start(table.indices[span + first], table.size))
        is_used = ~equal(table.weights[span + first], 0.0) if table.weights else span.mask
        lowest[0] = minimum(lowest[0], at if is_used is None else select(is_used, at, size))
        highest[0] = maximum(highest[0], at if is_used is None else select(is_used, at, -1))
    low, high = k.let("low", reduce("min", lowest[0])), k.let("high", reduce("max", highest[0]))
    k.require((low >= 0) & (high < size), "an index is out of range")
    return k.as_index("low", low), k.as_index("length", maximum(high + 1 - low, 0))
