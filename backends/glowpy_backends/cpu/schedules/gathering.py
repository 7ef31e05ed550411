"""Gathers, which prefetch the slices that come next."""

from __future__ import annotations

from collections.abc import Iterator

from glowpy.ir.generated import Gather
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy_backends.cpu.instructions import CPUGatherColumns
from glowpy_backends.cpu.schedules.kernel_builder import (
    KernelBuilder,
    Scheduled,
    is_tiny,
    per_cache_line,
)
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import I64, Buffer, Expr, Type, cast, select
from glowpy_backends.loops.expressions import index

_SLICES_PER_ITEM = 16
_LOOKAHEAD, _MOST_PREFETCHED_LINES = 12, 4
_CYCLES_PER_SLICE, _CYCLES_PER_LINE = 20, 10


@schedule(Gather)
def gather(op: Gather, target: Target) -> list[Scheduled] | None:
    if (itemsize := op.data.type.kind.itemsize) > 8:
        return None
    table = _Table(op, op.batch_dims, op.indices.type.size, Type("u", 8 * itemsize), target)
    for data, position, dest in table.results():
        source = table.pick(data, position)
        for span in table.k.spans("vector", table.inner, table.lanes):
            dest[span] = source[span]
    return [table.scheduled()]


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


def from_start(given: Expr, size: Dim) -> Expr:
    given = cast(given, I64)
    return select(given < 0, given + index(size), given)


def checked_index(k: KernelBuilder, given: Expr, size: Dim) -> Dim:
    """An index from a tensor. A negative one counts from the end, and one out of range fails."""
    picked = k.let("picked", from_start(given, size))
    k.require((picked >= 0) & (picked < index(size)), "an index is out of range")
    return k.as_index("slice", picked)


def prefetch_slice(
    k: KernelBuilder, data: Buffer, indices: Buffer, number: Dim, count: Dim, size: Dim, inner: Dim
) -> None:
    """Start to fetch the slice of `[size, inner]` that a later one of the `count` indices names."""
    per_line = per_cache_line(data)
    if isinstance(inner, int) and inner >= per_line:
        later = indices[dims.minimum(number + _LOOKAHEAD, count - 1)]
        start = k.as_index("later", from_start(later, size)) * inner
        for line in range(min(inner // per_line, _MOST_PREFETCHED_LINES)):
            k.prefetch(data.address(start + line * per_line))


class _Table:
    """Data as `[outer, size, inner]`, and Dest as `[outer, slices, inner]`."""

    def __init__(self, op: Gather, axis: int, slices: Dim, element: Type, target: Target) -> None:
        self.k = k = KernelBuilder(op, sizes=())
        shape = op.data.type.shape
        self._outer, self._size = dims.product(shape[:axis]), k.argument("size", shape[axis])
        self._count = k.argument("count", op.indices.type.size)
        self._slices = slices if is_tiny(slices) else k.argument("slices", slices)
        self._blocks = dims.ceil_div(self._slices, _SLICES_PER_ITEM)
        self.inner = k.size("inner", dims.product(shape[axis + 1 :]))
        self.lanes = 8 * target.vector_bytes // element.bits
        while self.lanes > 1 and dims.provably_at_most(self.inner, self.lanes - 1):
            self.lanes //= 2
        self._dest, self._data = (
            k.operand("dest", op.dest, element),
            k.operand("data", op.data, element),
        )
        self._indices = k.operand("indices", op.indices)

    def results(self) -> Iterator[tuple[Buffer, Dim, Buffer]]:
        """The loop over Dest's slices. It yields the slices to pick from, a position, and where."""
        k = self.k
        for outer, block in k.item_grid(self._blocks):
            data, first = self._data + outer * self._size * self.inner, block * _SLICES_PER_ITEM
            end = dims.minimum(first + _SLICES_PER_ITEM, self._slices)
            for position in k.range("position", first, end):
                yield data, position, self._dest + (outer * self._slices + position) * self.inner

    def pick(self, data: Buffer, number: Dim) -> Buffer:
        """The slice that an index names."""
        k = self.k
        prefetch_slice(k, data, self._indices, number, self._count, self._size, self.inner)
        return data + checked_index(k, self._indices[number], self._size) * self.inner

    def scheduled(self) -> Scheduled:
        cycles = _CYCLES_PER_SLICE // (4 if self.inner == 1 else 1) + 2 * self.inner // self.lanes
        return self.k.scheduled(self._outer * self._blocks, self._outer * self._count * cycles)
