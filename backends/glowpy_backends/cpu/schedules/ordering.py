"""TopK, RankRows and NonZero."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from glowpy.ir.generated import CountNonZero, NonZero, RankRows
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind
from glowpy_backends.cpu.bodies import number_type
from glowpy_backends.cpu.instructions import CPUTopK
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, Scheduled
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.schedules.sorting import (
    CYCLES_PER_SORTED,
    Positions,
    count_lanes,
    key_type,
    order_key,
    sort,
)
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import BOOL, I64, Buffer, Expr, Span, cast, equal, index, minimum, select

# A radix sort reads every column, where comparing two rows mostly ends at the first.
_MOST_SORTED_COLUMNS = 4
_FLAGS_AT_ONCE = 32


@schedule(CPUTopK)
def top_k(op: CPUTopK, target: Target) -> Scheduled:
    """It bounds the K-th element of a row, and sorts the few that are within the bound."""
    k, (*leading, last) = KernelBuilder(op, sizes=()), op.input.type.shape
    values, indices = k.operand("values", op.values), k.operand("indices", op.indices)
    src, scratch = k.operand("src", op.input), k.operand("scratch", op.scratch)
    length, count = k.argument("length", last), k.argument("k", op.k)
    rows, workers = (
        k.argument("rows", dims.product(leading)),
        k.argument("workers", op.scratch.type.shape[0]),
    )
    lanes = 2 * target.lanes
    for item in k.items():
        order = scratch + item * 2 * length
        for row in k.range("row", item * rows // workers, (item + 1) * rows // workers):
            x = src + row * length

            def key(where: Dim | Span, x: Buffer = x) -> Expr:
                return ~order_key(x[where])

            room = replace(order, element=key_type(src.element))
            bound, candidates = _bound(k, key, length, count, room, lanes), Positions(k, order)
            for span in k.spans("vector", length, lanes):
                # Of equal elements the first rank highest, so a tie matters only until there are K.
                is_short, keys = candidates.length < index(count), k.let("keys", key(span))
                candidates.extend(span, (keys < bound) | (equal(keys, bound) & is_short))
            sort(k, order, order + length, k.as_index("found", candidates.length), key, target)
            for place in k.range("place", count):
                indices[row * count + place] = cast(order[place], indices.element)
                values[row * count + place] = x[k.as_index("position", order[place])]
    return k.scheduled(workers, rows * (length + 2 * count * CYCLES_PER_SORTED))


def _bound(
    k: KernelBuilder,
    key: Callable[[Span], Expr],
    length: Dim,
    count: Dim,
    least: Buffer,
    lanes: int,
) -> Expr:
    """A key that at least `count` of the row's do not exceed, and mostly under twice as many.

    The row is dealt into twice that many groups. The bound is the `count`-th of their least keys.
    """
    vectors = k.let_index("vectors", 2 * count // lanes + 1)
    rounds, bound = (
        k.let_index("rounds", length // (vectors * lanes)),
        k.allocate("bound", least.element),
    )
    bound[0] = highest = least.element.limits[1]
    with k.when(index(rounds) > 1):
        for vector in k.range("vector", vectors):
            least[Span(vector * lanes, lanes)] = highest
        for round in k.range("round", rounds):
            for vector in k.range("vector", vectors):
                groups = Span(vector * lanes, lanes)
                least[groups] = minimum(least[groups], key(groups + round * vectors * lanes))
        # A bit at a time, from the highest, it grows while fewer than `count` keys are below it.
        bit, below = k.allocate("bit", least.element), k.allocate("below", I64)
        bound[0], bit[0] = 0, highest // 2 + 1
        for _ in k.range("step", least.element.bits):
            trial, below[0] = k.let("trial", bound[0] | bit[0]), 0
            for vector in k.range("vector", vectors):
                below[0] += count_lanes(least[Span(vector * lanes, lanes)] < trial)
            bound[0] = select(below[0] < index(count), trial, bound[0])
            bit[0] >>= 1
    return k.let("bound", bound[0])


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
