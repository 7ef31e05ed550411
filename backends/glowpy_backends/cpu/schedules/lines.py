"""The two ways to walk the lines along one axis of a tensor, each with its vectors on a long axis.

`Rows` are lines that are runs of memory. Vectors lie along a row, or hold several short ones.
`Strips` are lines along any other axis. They go side by side, one in each lane.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from glowpy.types import dims
from glowpy.types.dims import Dim, Shape
from glowpy_backends.cpu.schedules.formulas import FormulaReader
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, Scheduled, by_size
from glowpy_backends.cpu.schedules.packing import Packing, power_of_two_from
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import Buffer, Expr, Span, Type, cast, constant, equal, index, select
from glowpy_backends.loops.expressions import binary, broadcast, ramp, reduce
from glowpy_backends.loops.nodes import BinaryOp

Read = Callable[[Span], Expr]
_ReadSeveral = Callable[[Span], Sequence[Expr]]

_PACKED_VECTORS_PER_ITEM = 16
_VECTORS_AT_ONCE, _MOST_STRIPS_AT_ONCE = 4, 32
# More lines of memory than a cache has ways evict each other when their stride is a power of two.
_STEPS_AT_ONCE = 4


def identity(op: BinaryOp, type: Type) -> Expr:
    lowest, highest = (-math.inf, math.inf) if type.is_float else type.limits
    return constant({"add": 0, "mul": 1, "max": lowest, "min": highest}[op], type)


def _more_extreme(op: BinaryOp, x: Expr, best: Expr) -> Expr:
    return select(x > best if op == "max" else x < best, x, best)


def along_axis(
    shape: Shape, axis: int, by_rows: Callable[[], Scheduled], by_strips: Callable[[], Scheduled]
) -> list[Scheduled]:
    """Lines that turn out to be rows are combined in the order of those that are known to be."""
    return by_size(dims.product(shape[axis + 1 :]), 1, by_rows, by_strips)


class Rows:
    """The loop over rows of `width` elements, on the `leading` axes, as a kernel's work items."""

    def __init__(self, k: KernelBuilder, leading: Shape, width: Dim, target: Target) -> None:
        # Two vectors at once, or each step of a reduction would wait for the one before.
        self._k, self.width, self._lanes = k, width, 2 * target.lanes
        self._packing = Packing.for_reducing(width, self._lanes)
        self._leading = leading or (1,)
        self.items = dims.product(leading)
        if self._packing:
            self._height = self._packing.rows * _PACKED_VECTORS_PER_ITEM
            self._length = k.argument("length", self._leading[-1])
            self._blocks = dims.ceil_div(self._length, self._height)
            self.items = dims.product(leading[:-1]) * self._blocks

    @classmethod
    def of(cls, k: KernelBuilder, shape: Shape, axis: int, target: Target) -> Rows:
        """Along the last axis that is not 1. Rows of all the longer widths share the kernel."""
        is_short = Packing.for_reducing(shape[axis], 2 * target.lanes) is not None
        width = shape[axis] if is_short else k.argument("width", shape[axis])
        return cls(k, (dims.product((*shape[:axis], *shape[axis + 1 :])),), width, target)

    def __iter__(self) -> Iterator[Row]:
        k = self._k
        if not self._packing:
            yield from (Row(k, item, self.width, self._lanes) for item in k.items())
            return
        for outer, block in k.item_grid(self._blocks):
            top = block * self._height
            count = k.let_index("count", dims.minimum(self._length - top, self._height))
            for span in k.spans("rows", count, self._packing.rows):
                rows = PackedRows(k, span + (outer * self._length + top), self._packing)
                yield rows
                rows.store_outputs()


class Row:
    """What a schedule does with a row. A value for the whole row is a scalar."""

    lanes_of_a_value = 1

    def __init__(self, k: KernelBuilder, number: Dim, width: Dim, lanes: int) -> None:
        self._k, self._number, self._width, self._lanes = k, number, width, lanes

    def input(self, matrix: Buffer) -> Buffer:
        return matrix + self._number * self._width

    def output(self, matrix: Buffer) -> Buffer:
        return self.input(matrix)

    def shared(self, vector: Buffer) -> Buffer:
        """An input with an element for each column."""
        return vector

    def values(self, formula: FormulaReader) -> Read:
        return formula.values(self._number)

    def spans(self) -> Iterator[Span]:
        return self._k.spans("vector", self._width, self._lanes)

    def columns(self, span: Span, type: Type) -> Expr:
        return ramp(cast(index(span.start), type), span.lanes)

    def store(self, results: Buffer, value: Expr) -> None:
        """Into a buffer with an element for each row."""
        results[self._number] = cast(value, results.element)

    def each(self, value: Expr) -> Iterator[tuple[Dim, Expr]]:
        """The loop over the rows that are at hand. It yields a row's number, and its value."""
        yield self._number, value

    def reduce(self, op: BinaryOp, type: Type, read: Read) -> Expr:
        return self.reduce_together(op, type, lambda span: [read(span)], count=1)[0]

    def reduce_together(
        self, op: BinaryOp, type: Type, read: _ReadSeveral, count: int, skips_nans: bool = False
    ) -> list[Expr]:
        """So many reductions in one pass. Each lane keeps a partial result."""
        k, start = self._k, identity(op, type)
        combine = _more_extreme if skips_nans else binary
        partial = k.allocate("partial", type.with_lanes(self._lanes), count)
        for n in range(count):
            partial[n] = start
        for span in self.spans():
            for n, term in enumerate(read(span)):
                partial[n] = combine(op, self._or_else(span, cast(term, type), start), partial[n])
        return [k.let("total", self._combined(op, partial[n])) for n in range(count)]

    def extreme_number(self, op: BinaryOp, x: Buffer) -> Expr:
        """The "max" or "min" of what is not NaN, which is quicker to find."""
        return self.reduce_together(op, x.element, lambda span: [x[span]], 1, skips_nans=True)[0]

    def _or_else(self, span: Span, vector: Expr, filler: Expr) -> Expr:
        return span.or_else(vector, filler)

    def _combined(self, op: BinaryOp, partial: Expr) -> Expr:
        return reduce(op, partial)


class PackedRows(Row):
    """Several rows as one vector, in registers. A value for a whole row is in each of its lanes."""

    def __init__(self, k: KernelBuilder, rows: Span, packing: Packing) -> None:
        super().__init__(k, rows.start, packing.lanes, packing.lanes)
        self._rows, self._packing, self._whole = rows, packing, Span(0, packing.lanes)
        self.lanes_of_a_value = packing.lanes
        self._outputs: list[tuple[Buffer, Buffer]] = []

    def input(self, matrix: Buffer) -> Buffer:
        return self._held(self._packing.load(matrix, self._rows))

    def output(self, matrix: Buffer) -> Buffer:
        self._outputs.append((matrix, self._k.allocate("output", matrix.element, self._lanes)))
        return self._outputs[-1][1]

    def shared(self, vector: Buffer) -> Buffer:
        return self._held(self._packing.load(vector, self._rows, strides=(0, 1)))

    def values(self, formula: FormulaReader) -> Read:
        top, rows = self._rows.start, replace(self._rows, start=0)
        return lambda span: formula.packed(top, rows, self._packing)

    def columns(self, span: Span, type: Type) -> Expr:
        return cast(self._packing.columns, type)

    def store(self, results: Buffer, value: Expr) -> None:
        results[self._rows] = cast(self._packing.firsts(value), results.element)

    def each(self, value: Expr) -> Iterator[tuple[Dim, Expr]]:
        held = self._held(value)
        for row in self._k.range("row", self._rows.count or self._rows.lanes):
            yield self._number + row, held[row * self._packing.pitch]

    def store_outputs(self) -> None:
        for matrix, held in self._outputs:
            self._packing.store(matrix, self._rows, held[self._whole])

    def _held(self, vector: Expr) -> Buffer:
        held = self._k.allocate("input", vector.type.scalar, self._lanes)
        held[self._whole] = vector
        return held

    def _or_else(self, span: Span, vector: Expr, filler: Expr) -> Expr:
        return select(self._packing.columns < self._packing.width, vector, filler)

    def _combined(self, op: BinaryOp, partial: Expr) -> Expr:
        return self._packing.reduced(op, partial)


class Strips:
    """A tensor as `[outer, size, inner]`. A work item takes a strip of the last axis."""

    def __init__(self, k: KernelBuilder, shape: Shape, axis: int, target: Target) -> None:
        outer, inner = dims.product(shape[:axis]), dims.product(shape[axis + 1 :])
        self._k, self._size, self._lanes = k, k.argument("size", shape[axis]), target.lanes
        if isinstance(inner, int):
            self._lanes = min(self._lanes, power_of_two_from(max(inner, 1)))
        self._wide = wide = _VECTORS_AT_ONCE * self._lanes
        self._is_narrow = isinstance(inner, int) and inner <= wide
        # Counting columns in these units spares the kernel a tail that it would not need.
        self._unit = next(unit for unit in (wide, self._lanes, 1) if inner % unit == 0)
        units = inner // self._unit
        self._units = units if self._is_narrow else k.argument("units", units)
        self._strips = 1 if self._is_narrow else dims.ceil_div(self._units, wide // self._unit)
        self.items = outer * self._strips if inner != 0 else 0
        self.steps = outer * shape[axis] * dims.ceil_div(inner, self._lanes)

    def fold(
        self,
        start: Sequence[Expr],
        step: Callable[..., Sequence[Expr]],
        finish: Callable[..., None] | None = None,
        reverse: bool = False,
    ) -> None:
        """Carries some values along each line, from `start` on.

        `step(span, position, *values)` gives the next ones, for a span of the tensor at a position
        on the axis. `finish(span, *values)` takes the last, for a span of `[outer, inner]`.
        """
        k, size, inner = self._k, self._size, self._units * self._unit
        at_once = size if self._is_narrow else _STEPS_AT_ONCE
        blocks = 1 if self._is_narrow else dims.maximum(dims.ceil_div(size, at_once), 1)
        saved = [
            k.allocate("saved", each.type, _MOST_STRIPS_AT_ONCE * self._wide) for each in start
        ]
        for outer, left, columns in self._stretches():
            for block in k.range("block", blocks):
                steps = block * at_once, dims.minimum((block + 1) * at_once, size)
                for span in k.wide_spans("vector", columns, self._lanes, _VECTORS_AT_ONCE):
                    own, span = Span(span.start, span.lanes), span + left
                    held = [k.allocate("held", each.type.with_lanes(span.lanes)) for each in start]
                    for value, first, earlier in zip(held, start, saved, strict=True):
                        is_first = equal(index(block), 0)
                        value[0] = select(is_first, broadcast(first, span.lanes), earlier[own])
                    for taken in k.range("step", *steps):
                        position = size - 1 - taken if reverse else taken
                        where = span + (outer * size + position) * inner
                        following = step(where, position, *(k.let("so_far", v[0]) for v in held))
                        for value, new in zip(held, following, strict=True):
                            value[0] = new
                    with k.when(index(block) < index(blocks - 1)):
                        for value, later in zip(held, saved, strict=True):
                            later[own] = value[0]
                    if finish:
                        with k.otherwise():
                            finish(span + outer * inner, *(value[0] for value in held))

    def _stretches(self) -> Iterator[tuple[Dim, Dim, Dim]]:
        """The loop over this call's strips, as an outer position, a first column and a count.

        Neighbours go together, since the processor prefetches only long runs of memory.
        """
        k, strips, per_strip = self._k, self._strips, self._wide // self._unit
        if self._is_narrow:
            yield from ((outer, 0, self._units * self._unit) for outer in k.items())
            return
        for outer in k.range("outer", k.begin // strips, dims.ceil_div(k.end, strips)):
            first = k.let_index("first", dims.maximum(k.begin - outer * strips, 0) * per_strip)
            end = dims.minimum((k.end - outer * strips) * per_strip, self._units)
            length, most = k.let_index("length", end - first), _MOST_STRIPS_AT_ONCE * per_strip
            for part in k.range("part", dims.ceil_div(length, most)):
                own = k.let_index("own", dims.minimum(length - part * most, most))
                yield outer, (first + part * most) * self._unit, own * self._unit
