"""Gathers and scatters by coordinates or element by element, and NonZero."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence

from glowpy.ir.generated import (
    CountNonZero,
    GatherElements,
    GatherND,
    NonZero,
    ScatterData,
    ScatterElements,
    ScatterReduction,
)
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy_backends.cpu.bodies import number_type
from glowpy_backends.cpu.schedules.gathering import checked_index
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, Scheduled
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import I64, Type, cast
from glowpy_backends.loops.builder import Span
from glowpy_backends.loops.expressions import binary, index, minimum, reduce
from glowpy_backends.loops.nodes import BinaryOp

_CYCLES_PER_SLICE, _CYCLES_PER_ELEMENT = 10, 2
_BYTE, _FLAGS_PER_BLOCK = Type("u", 8), 32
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
        for span in slices.spans(target.vector_bytes // itemsize):
            dest[span + row * slices.length] = source[span]
    rows = dims.product(op.indices.type.shape[:-1])
    return [k.scheduled(rows, rows * _CYCLES_PER_SLICE + op.dest.type.size // target.lanes)]


@schedule(ScatterData)
def scatter_data(op: ScatterData, target: Target) -> list[Scheduled] | None:
    """One work item, because slices for the same place must be written in order."""
    kind = op.data.type.kind
    element = number_type(kind) if op.cumulative else Type("u", 8 * kind.itemsize)
    if element is None or kind.itemsize > 8:
        return None
    k = KernelBuilder(op, sizes=())
    data, updates = k.operand("data", op.data, element), k.operand("slices", op.slices, element)
    slices = _Slices(k, op.indices, op.data.type.shape)
    count = k.argument("count", op.indices.type.shape[0])
    for _ in k.items():
        for row in k.range("row", count):
            dest = data + slices.start(row)
            for span in slices.spans(target.vector_bytes // kind.itemsize):
                update = updates[span + row * slices.length]
                dest[span] = dest[span] + update if op.cumulative else update
    return [k.scheduled(1, count * _CYCLES_PER_SLICE + op.slices.type.size // target.lanes)]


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
    for _ in k.items():
        for row in k.range("row", elements.rows):
            for position, place in elements.of_row(row):
                update = updates[position]
                data[place] = binary(how, data[place], update) if how else update
    return [k.scheduled(items=1, cost=op.updates.type.size * _CYCLES_PER_ELEMENT)]


@schedule(NonZero)
def non_zero(op: NonZero, target: Target) -> list[Scheduled]:
    """It passes over a block of false at once, and has no branch that depends on one flag."""
    k = KernelBuilder(op, sizes=())
    dest, flags = k.operand("dest", op.dest), k.operand("flags", op.cond, _BYTE)
    size, room = k.argument("size", op.cond.type.size), k.argument("room", op.dest.type.size)
    found = k.allocate("found", I64)
    for _ in k.items():
        found[0] = 0
        for span in k.spans("block", size, _FLAGS_PER_BLOCK):
            with k.when(reduce("max", span.or_else(flags[span], 0)) > 0):
                for position in k.range(
                    "position", span.start, span.start + (span.count or span.lanes)
                ):
                    with k.when(found[0] < index(room)):
                        dest[k.as_index("next", found[0])] = cast(index(position), dest.element)
                        found[0] += cast(flags[position] > 0, I64)
        for position in k.range("position", k.as_index("count", found[0]), room):
            dest[position] = 0
    return [k.scheduled(items=1, cost=size + room)]


@schedule(CountNonZero)
def count_non_zero(op: CountNonZero, target: Target) -> list[Scheduled]:
    k = KernelBuilder(op, sizes=())
    dest, flags = k.operand("dest", op.dest), k.operand("flags", op.cond, _BYTE)
    size = k.argument("size", op.cond.type.size)
    for _ in k.items():
        dest[0] = 0
        for span in k.spans("block", size, _FLAGS_PER_BLOCK):
            dest[0] += cast(reduce("add", minimum(span.or_else(flags[span], 0), 1)), I64)
    return [k.scheduled(items=1, cost=size // 4)]


class _Elements:
    """The elements of Data that Indices names, by one coordinate each."""

    def __init__(self, k: KernelBuilder, op: GatherElements | ScatterElements) -> None:
        self._k, self._axis, self._indices = k, op.dim, k.operand("indices", op.indices)
        self._size = k.argument("size", op.data.type.shape[op.dim])
        *self._extents, self._length = (k.size("extent", size) for size in op.indices.type.shape)
        self._strides = [*(k.argument("stride", each) for each in op.data.type.strides[:-1]), 1]
        self.rows = dims.product(self._extents)

    def of_row(self, row: Dim) -> Iterator[tuple[Dim, Dim]]:
        """The loop over a row of Indices. It yields a position there, and the one in Data."""
        k = self._k
        leading = k.coordinates(row, **{f"axis{n}": size for n, size in enumerate(self._extents)})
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

    def spans(self, lanes: int) -> Iterator[Span]:
        """Covers a slice. Its tail is scalar, since masks on narrow elements compile slowly."""
        vectors = self.length // lanes
        for vector in self._k.range("vector", vectors) if vectors != 0 else ():
            yield Span(vector * lanes, lanes)
        for position in self._k.range("position", vectors * lanes, self.length):
            yield Span(position, 1)
