"""TopK: by a pass for each result where those are few, and otherwise by sorting candidates."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from glowpy.ir.generated import TopK
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy_backends.cpu.bodies import number_type
from glowpy_backends.cpu.instructions import CPUTopK
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, Scheduled
from glowpy_backends.cpu.schedules.lines import Row, Rows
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
from glowpy_backends.loops import (
    I32,
    I64,
    Buffer,
    Expr,
    Span,
    cast,
    equal,
    index,
    minimum,
    select,
)

_MOST_PASSES, _MOST_VISITS = 8, 1024


@schedule(TopK)
def top_few(op: TopK, target: Target) -> Scheduled | None:
    """K times over, it finds the best of the elements that rank below the last one found."""
    if not is_few(op):
        return None
    k, shape = KernelBuilder(op, sizes=()), op.input.type.shape
    values, indices = k.operand("values", op.values), k.operand("indices", op.indices)
    src, count = k.operand("src", op.input), k.argument("k", op.k)
    for row in (rows := Rows.of(k, shape, len(shape) - 1, target)):
        ranking = _Ranking(k, row, row.input(src))
        for place in k.range("place", count):
            for number, column in row.each(ranking.next_column()):
                indices[number * count + place] = cast(column, indices.element)
                values[number * count + place] = src[
                    number * rows.width + k.as_index("column", column)
                ]
    return k.scheduled(rows.items, op.input.type.size * op.k)


def is_few(op: TopK) -> bool:
    """Whether K passes over a row are quicker than sorting its candidates."""
    k, width = op.k, op.input.type.shape[-1]
    is_small = dims.provably_at_most(k * width, _MOST_VISITS) and dims.provably_at_most(
        k, _MOST_PASSES
    )
    return is_small and number_type(op.input.type.kind) is not None


class _Ranking:
    """The columns of a row, from that of its largest element down."""

    def __init__(self, k: KernelBuilder, row: Row, x: Buffer) -> None:
        self._k, self._row, self._x = k, row, x
        self._key = k.allocate("key", key_type(x.element).with_lanes(row.lanes_of_a_value))
        self._column = k.allocate("column", I32.with_lanes(row.lanes_of_a_value))
        self._key[0], self._column[0] = self._key.element.limits[1], -1

    def next_column(self) -> Expr:
        row, nowhere = self._row, I32.limits[1]
        last_key, last_column = (self._k.let("last", each[0]) for each in (self._key, self._column))

        def remaining(span: Span) -> tuple[Expr, Expr, Expr]:
            key, column = self._k.let("key", order_key(self._x[span])), row.columns(span, I32)
            return key, column, (key < last_key) | (equal(key, last_key) & (column > last_column))

        def keys(span: Span) -> Expr:
            key, _, remains = remaining(span)
            return select(remains, key, 0)

        def columns(span: Span) -> Expr:
            key, column, remains = remaining(span)
            return select(remains & equal(key, best), column, nowhere)

        self._key[0] = best = row.reduce("max", last_key.type.scalar, keys)
        self._column[0] = found = row.reduce("min", I32, columns)
        return found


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
