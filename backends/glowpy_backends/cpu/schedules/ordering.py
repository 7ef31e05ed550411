"""RankRows, which Unique is made of, and NonZero."""

from __future__ import annotations

from collections.abc import Callable

from glowpy.ir.generated import CountNonZero, NonZero, RankRows
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind
from glowpy_backends.cpu.bodies import number_type
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, Scheduled
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.schedules.sorting import (
    CYCLES_PER_SORTED,
    Positions,
    count_lanes,
    order_key,
    sort,
)
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import (
    BOOL,
    I64,
    Expr,
    equal,
)

# A radix sort reads every column, where comparing two rows mostly ends at the first.
_MOST_SORTED_COLUMNS = 8
_FLAGS_AT_ONCE = 32


@schedule(RankRows)
def rank_rows(op: RankRows, target: Target) -> Scheduled | None:
    kind, (rows, columns) = op.src.type.kind, op.src.type.shape
    is_narrow = isinstance(columns, int) and 0 < columns <= _MOST_SORTED_COLUMNS
    if not is_narrow or not (number_type(kind) or kind is ElemKind.BOOL):
        return None
    k = KernelBuilder(op, sizes=())
    dest, src, order = (
        k.operand("dest", op.dest),
        k.operand("src", op.src),
        k.operand("order", op.order),
    )
    count, rank = k.argument("rows", rows), k.allocate("rank", I64)

    def key_in(column: Dim) -> Callable[[Dim], Expr]:
        return lambda row: order_key(src[row * columns + column])

    for _ in k.items():
        for row in k.range("row", count):
            order[row] = row
        for step in k.range("step", columns):
            sort(k, order, dest, count, key_in(columns - 1 - step), target)
        rank[0], differs = 0, k.allocate("differs", BOOL)
        for place in k.range("place", count):
            row, before = (
                k.as_index("row", order[at]) for at in (place, dims.maximum(place - 1, 0))
            )
            differs[0] = False
            for key in map(key_in, k.unrolled("column", dims.evaluate(columns, {}))):
                differs[0] |= ~equal(key(row), key(before))
            rank[0] += differs[0]
            dest[row] = rank[0]
    return k.scheduled(items=1, cost=count * columns * CYCLES_PER_SORTED)


@schedule(NonZero)
def non_zero(op: NonZero, target: Target) -> Scheduled:
    k = KernelBuilder(op, sizes=())
    dest, flags = k.operand("dest", op.dest), k.operand("flags", op.cond)
    size, room = k.argument("size", op.cond.type.size), k.argument("room", op.dest.type.size)
    for _ in k.items():
        found = Positions(k, dest)
        for span in k.spans("block", size, _FLAGS_AT_ONCE):
            found.extend(span, flags[span], room)
        for place in k.range("place", k.as_index("count", found.length), room):
            dest[place] = 0
    return k.scheduled(items=1, cost=size // 4 + room)


@schedule(CountNonZero)
def count_non_zero(op: CountNonZero, target: Target) -> Scheduled:
    k = KernelBuilder(op, sizes=())
    dest, flags = k.operand("dest", op.dest), k.operand("flags", op.cond)
    size, count = k.argument("size", op.cond.type.size), k.allocate("count", I64)
    for _ in k.items():
        count[0] = 0
        for span in k.spans("block", size, _FLAGS_AT_ONCE):
            count[0] += count_lanes(flags[span])
        dest[0] = count[0]
    return k.scheduled(items=1, cost=size // 16)
