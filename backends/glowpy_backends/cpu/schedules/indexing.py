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
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, Scheduled
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import Type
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
    elements = _Elements(k, op)
    for row in k.items():
        for position, place in elements.of_row(row):
            dest[position] = data[place]
    return [k.scheduled(elements.rows, op.dest.type.size * _CYCLES_PER_ELEMENT)]


@schedule(ScatterElements)
def scatter_elements(op: ScatterElements, target: Target) -> list[Scheduled] | None:
    kind, how = op.data.type.kind, _REDUCTIONS.get(op.reduction)
    element = number_type(kind) if how else Type("u", 8 * kind.itemsize)
    if element is None or kind.itemsize > 8:
        return None
    k = KernelBuilder(op, sizes=())
    data, updates = k.operand("data", op.data, element), k.operand("updates", op.updates, element)
    elements = _Elements(k, op)
    # Only updates that differ on the axis can meet, so work items share out the axes before it.
    rows = dims.product(elements.extents[op.dim :])
    for item in k.items():
        for row in k.range("row", item * rows, (item + 1) * rows):
            for position, place in elements.of_row(row):
                update = updates[position]
                data[place] = binary(how, data[place], update) if how else update
    items = dims.product(elements.extents[: op.dim])
    return [k.scheduled(items, cost=op.updates.type.size * _CYCLES_PER_ELEMENT)]


class _Elements:
    """The elements of Data that Indices names, by one coordinate each."""

    def __init__(self, k: KernelBuilder, op: GatherElements | ScatterElements) -> None:
        self._k, self._axis, self._indices = k, op.dim, k.operand("indices", op.indices)
        self._size = k.argument("size", op.data.type.shape[op.dim])
        *self.extents, self._length = (k.size("extent", size) for size in op.indices.type.shape)
        self._strides = [*(k.argument("stride", each) for each in op.data.type.strides[:-1]), 1]
        self.rows = dims.product(self.extents)

    def of_row(self, row: Dim) -> Iterator[tuple[Dim, Dim]]:
        """The loop over a row of Indices. It yields a position there, and the one in Data."""
        k = self._k
        leading = k.coordinates(row, **{f"axis{n}": size for n, size in enumerate(self.extents)})
        for column in k.range("column", self._length):
            position, place = row * self._length + column, [*leading, column]
            place[self._axis] = checked_index(k, self._indices[position], self._size)
            yield position, sum(map(operator.mul, place, self._strides))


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
