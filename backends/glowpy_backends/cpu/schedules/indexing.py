"""Gathers and scatters by coordinates or element by element."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence

from glowpy.ir.generated import (
    GatherElements,
    GatherND,
    ScatterData,
    ScatterElements,
    ScatterReduction,
)
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy_backends.cpu.bodies import number_type
from glowpy_backends.cpu.schedules.checked_indices import checked_index
from glowpy_backends.cpu.schedules.kernel_builder import PIECE, KernelBuilder, Scheduled
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import BOOL, Type, equal, index, reduce, select
from glowpy_backends.loops.builder import Span
from glowpy_backends.loops.expressions import binary
from glowpy_backends.loops.nodes import BinaryOp

_CYCLES_PER_SLICE, _CYCLES_PER_ELEMENT = 10, 2
_COLUMNS_PER_ITEM = 64
_REDUCTIONS: dict[ScatterReduction, BinaryOp] = {
    ScatterReduction.ADD: "add",
    ScatterReduction.MUL: "mul",
    ScatterReduction.MIN: "min",
    ScatterReduction.MAX: "max",
}


@schedule(GatherND)
def gather_nd(op: GatherND, target: Target) -> list[Scheduled] | None:
    if (itemsize := op.data.type.kind.itemsize) > 8:
        return None
    k, element = KernelBuilder(op, sizes=()), Type("u", 8 * itemsize)
    dest, data = k.operand("dest", op.dest, element), k.operand("data", op.data, element)
    slices = _Slices(k, op.indices, op.data.type.shape[op.batch_dims :])
    count = k.argument("count", dims.product(op.indices.type.shape[op.batch_dims : -1]))
    for batch, position in k.item_grid(count):
        row = batch * count + position
        source = data + batch * slices.total + slices.start(row)
        for span in _spans(k, slices.length, target.vector_bytes // itemsize):
            dest[span + row * slices.length] = source[span]
    rows = dims.product(op.indices.type.shape[:-1])
    return [k.scheduled(rows, rows * _CYCLES_PER_SLICE + op.dest.type.size // target.lanes)]


@schedule(ScatterData)
def scatter_data(op: ScatterData, target: Target) -> list[Scheduled] | None:
    """Slices for the same place must be written in order, so work items share out the columns."""
    kind = op.data.type.kind
    element = number_type(kind) if op.cumulative else Type("u", 8 * kind.itemsize)
    if element is None or kind.itemsize > 8:
        return None
    k = KernelBuilder(op, sizes=())
    data, updates = k.operand("data", op.data, element), k.operand("slices", op.slices, element)
    slices = _Slices(k, op.indices, op.data.type.shape)
    count = k.argument("count", op.indices.type.shape[0])
    items, first, columns = _own_columns(k, slices.length)
    for row in k.range("row", count):
        dest, source = data + (slices.start(row) + first), updates + (row * slices.length + first)
        for span in _spans(k, columns, target.vector_bytes // kind.itemsize):
            dest[span] = dest[span] + source[span] if op.cumulative else source[span]
    return [k.scheduled(items, count * _CYCLES_PER_SLICE + op.slices.type.size // target.lanes)]


def _own_columns(k: KernelBuilder, length: Dim) -> tuple[Dim, Dim, Dim]:
    """The number of work items, and the first and the count of the columns of this call's."""
    if length == 1:
        return 1, 0, 1
    first, end = (dims.minimum(item * _COLUMNS_PER_ITEM, length) for item in (k.begin, k.end))
    # Even without columns, the indices are checked.
    items = dims.maximum(dims.ceil_div(length, _COLUMNS_PER_ITEM), 1)
    return items, k.let_index("first", first), k.let_index("columns", end - first)


def _spans(k: KernelBuilder, length: Dim, lanes: int) -> Iterator[Span]:
    """The tail is scalar, since masks on narrow elements compile slowly."""
    vectors = length // lanes
    for vector in k.range("vector", vectors) if vectors != 0 else ():
        yield Span(vector * lanes, lanes)
    for position in k.range("position", vectors * lanes, length):
        yield Span(position, 1)


@schedule(GatherElements)
def gather_elements(op: GatherElements, target: Target) -> list[Scheduled] | None:
    if (itemsize := op.data.type.kind.itemsize) > 8:
        return None
    k, element = KernelBuilder(op, sizes=()), Type("u", 8 * itemsize)
    dest, data = k.operand("dest", op.dest, element), k.operand("data", op.data, element)
    elements = _Elements(k, op, target.lanes)
    pieces = dims.ceil_div(elements.length, PIECE)
    for row, piece in k.item_grid(pieces):
        columns = k.let_index("columns", dims.minimum(elements.length - piece * PIECE, PIECE))
        for position, place in elements.of_row(row, piece * PIECE, columns):
            dest[position] = data[place]
    return [k.scheduled(elements.rows * pieces, op.dest.type.size * _CYCLES_PER_ELEMENT)]


@schedule(ScatterElements)
def scatter_elements(op: ScatterElements, target: Target) -> list[Scheduled] | None:
    kind, how = op.data.type.kind, _REDUCTIONS.get(op.reduction)
    element = number_type(kind) if how else Type("u", 8 * kind.itemsize)
    if element is None or kind.itemsize > 8:
        return None
    k = KernelBuilder(op, sizes=())
    data, updates = k.operand("data", op.data, element), k.operand("updates", op.updates, element)
    elements = _Elements(k, op, target.lanes)
    # Only updates that differ on the axis can meet, so work items share out another one.
    rows = dims.product(elements.extents[op.dim :])
    if op.dim == 0 and elements.extents:
        (items, first, columns), own_rows = _own_columns(k, elements.length), k.range("row", rows)
    else:
        items, first, columns = dims.product(elements.extents[: op.dim]), 0, elements.length
        own_rows = k.range("row", k.begin * rows, k.end * rows)
    for row in own_rows:
        for position, place in elements.of_row(row, first, columns):
            data[place] = binary(how, data[place], updates[position]) if how else updates[position]
    return [k.scheduled(items, cost=op.updates.type.size * _CYCLES_PER_ELEMENT)]


class _Elements:
    """The elements of Data that Indices names, by one coordinate each."""

    def __init__(self, k: KernelBuilder, op: GatherElements | ScatterElements, lanes: int) -> None:
        self._lanes = lanes
        self._k, self._axis, self._indices = k, op.dim, k.operand("indices", op.indices)
        self._size = k.argument("size", op.data.type.shape[op.dim])
        *self.extents, self.length = (k.size("extent", size) for size in op.indices.type.shape)
        self._strides = [*(k.argument("stride", each) for each in op.data.type.strides[:-1]), 1]
        self.rows = dims.product(self.extents)

    def of_row(self, row: Dim, first: Dim, count: Dim) -> Iterator[tuple[Span, Span]]:
        """The loop over some columns of Indices. It yields a span there, and the one in Data.

        Indices that were broadcast along the row name runs of Data, which go a vector at a time.
        """
        k, lanes, start = self._k, self._lanes, row * self.length
        leading = k.coordinates(row, **{f"axis{n}": size for n, size in enumerate(self.extents)})

        def spans(column: Dim, width: int) -> tuple[Span, Span]:
            place = [*leading, column]
            place[self._axis] = checked_index(k, self._indices[start + column], self._size)
            return Span(start + column, width), Span(
                sum(map(operator.mul, place, self._strides)), width
            )

        if self._axis < len(self.extents) and not dims.provably_at_most(self.length, lanes - 1):
            vectors = self._uniform_vectors(start + first, count // lanes)
            for vector in k.range("vector", vectors):
                yield spans(first + vector * lanes, lanes)
            first, count = first + vectors * lanes, count - vectors * lanes
        for column in k.range("column", first, first + count):
            yield spans(column, 1)

    def _uniform_vectors(self, start: Dim, vectors: Dim) -> Dim:
        """All of them, if each holds one index throughout, or else none."""
        k, lanes = self._k, self._lanes
        is_uniform = k.allocate("is_uniform", BOOL)
        is_uniform[0] = True
        for vector in k.range("vector", vectors):
            with k.when(is_uniform[0]):
                own = self._indices + (start + vector * lanes)
                is_uniform[0] = reduce("and", equal(own[Span(0, lanes)], own[0]))
        return k.as_index("vectors", select(is_uniform[0], index(vectors), 0))


class _Slices:
    """The slices of a tensor of this shape, which each row of `indices` names by coordinates."""

    def __init__(self, k: KernelBuilder, indices: Value, shape: Sequence[Dim]) -> None:
        self._k, self._indices = k, k.operand("indices", indices)
        rank = dims.evaluate(indices.type.shape[-1], {})
        self._extents = [k.argument("extent", extent) for extent in shape[:rank]]
        length = dims.product(shape[rank:])
        self.length = 1 if length == 1 else k.argument("length", length)
        self.total = dims.product(self._extents) * self.length

    def start(self, row: Dim) -> Dim:
        number: Dim = 0
        for axis, extent in enumerate(self._extents):
            coordinate = self._indices[row * len(self._extents) + axis]
            picked = checked_index(self._k, coordinate, extent)
            number = self._k.let_index("number", number * extent + picked)
        return number * self.length
