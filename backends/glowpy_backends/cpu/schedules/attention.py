"""Attention, a block of keys at a time, so that the scores never leave the first-level cache.

Each query keeps the peak of its scores so far, and its sums relative to that peak. When a block
raises the peak, the sums shrink by the exponential of the difference.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from glowpy.ir.generated import Attention
from glowpy.ir.shapes.attention import AttentionSizes, shuffled
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind
from glowpy_backends.cpu import vector_math
from glowpy_backends.cpu.layout.tiles import choose_tile
from glowpy_backends.cpu.schedules.accumulators import Accumulators
from glowpy_backends.cpu.schedules.addressing import offset_of, repeated_row
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, Scheduled, by_size
from glowpy_backends.cpu.schedules.transposing import in_whole_squares, pack_columns, unpack_columns
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import F32, Buffer, Expr, fma, select
from glowpy_backends.loops.builder import Span
from glowpy_backends.loops.expressions import broadcast, constant, index, reduce, shuffle

_KEYS_PER_BLOCK = 96
"""Whole tiles and whole vectors, on every target."""
_MOST_DEPTH = 1024
"""A panel of queries is on the stack."""
_FIRST_PEAK = float(np.finfo(np.float32).min)
"""Finite, so that a block of scores that are all -inf adds nothing."""
_CYCLES_PER_SOFTMAX_VECTOR = 12


def can_schedule(op: Attention) -> bool:
    depths = (op.query.type.shape[-1], op.values.type.shape[-1])
    fits = all(isinstance(depth, int) and 0 < depth <= _MOST_DEPTH for depth in depths)
    return fits and op.query.type.kind is ElemKind.FLOAT32


def attention(op: Attention, target: Target) -> list[Scheduled]:
    width = choose_tile(target, max(16, 2 * target.lanes)).width
    return by_size(
        AttentionSizes.of(op).queries,
        width // 3,
        lambda: _ByQuery(op, target).build(),
        lambda: _ByPanel(op, target, width).build(),
    )


class _Attention:
    """What both schedules share. A row is a query's number among those of all the batches."""

    def __init__(self, op: Attention, target: Target) -> None:
        self.op, self.sizes, self.lanes = op, AttentionSizes.of(op), target.lanes
        self.depth, self.value_depth = (
            dims.evaluate(depth, {}) for depth in (self.sizes.depth, self.sizes.value_depth)
        )
        self.k = k = KernelBuilder(op)
        self.dest = self._rows("dest", op.dest, op.dest_shuffle)
        self.query = self._rows("query", op.query, op.query_shuffle)
        self._key = self._matrices("key", op.key, op.key_shuffle)
        self._values = self._matrices("values", op.values, op.values_shuffle)
        self.masks = [(mask, k.operand("mask", mask)) for mask in op.masks]

    def blocks(self, batch: Dim) -> Iterator[tuple[Dim, Dim, _Rows, _Rows]]:
        """The loop over blocks. It yields the first key, their number, the keys and the values."""
        k, keys = self.k, self.sizes.keys
        for block in k.range("block", dims.ceil_div(keys, _KEYS_PER_BLOCK)):
            first = block * _KEYS_PER_BLOCK
            count = k.let_index("count", dims.minimum(keys - first, _KEYS_PER_BLOCK))
            yield first, count, self._key(batch, first), self._values(batch, first)

    def mask_row(self, mask: Value, buffer: Buffer, row: Dim) -> Buffer:
        start = repeated_row(row, mask.type.shape, self.sizes.scores)
        return buffer + self.k.let_index("start", start)

    def masked(self, scores: Expr, masks: Sequence[Expr]) -> Expr:
        for mask in masks:
            scores = scores + mask if mask.type.is_float else select(mask, scores, self.op.fill)
        return scores

    def normalised(self, sums: Expr, total: Expr) -> Expr:
        """A total that is not positive comes of a NaN, an infinity, or no visible key."""
        undefined = constant(0.0 if self.op.zero_undefined else np.nan, sums.type)
        return select(total > 0.0, sums / total, select(index(self.sizes.keys) > 0, undefined, 0.0))

    def scheduled(self, items: Dim) -> Scheduled:
        scores = self.sizes.batches * self.sizes.queries * self.sizes.keys
        depths = self.depth + self.value_depth
        cycles = scores * (depths // 2 + _CYCLES_PER_SOFTMAX_VECTOR) // self.lanes
        return self.k.scheduled(items, cycles, multiply_adds=scores * depths)

    def _rows(self, name: str, value: Value, shuffle: Sequence[int]) -> _Rows:
        buffer = self.k.operand(name, value)
        extents, strides = (
            shuffled(a, shuffle)[:-1] for a in (value.type.shape, value.type.strides)
        )
        return lambda row: buffer + self.k.let_index("start", offset_of(row, extents, strides))

    def _matrices(
        self, name: str, value: Value, shuffle: Sequence[int]
    ) -> Callable[[Dim, Dim], _Rows]:
        """Given a batch, the rows of its matrix from some row on."""
        buffer = self.k.operand(name, value)
        extents, (*strides, stride, _) = (
            shuffled(axes, shuffle) for axes in (value.type.shape, value.type.strides)
        )

        def rows_from(batch: Dim, first: Dim) -> _Rows:
            start = offset_of(batch, extents[:-2], strides) + first * stride
            matrix = buffer + self.k.let_index("start", start)
            return lambda row: matrix + row * stride

        return rows_from


_Rows = Callable[[Dim], Buffer]


class _ByPanel(_Attention):
    """Each lane has a query of its own.

    So the softmax never reduces across lanes, and keys and values are read an element at a time,
    from where they lie. Rows beyond the last query repeat it, and write the same result again.
    """

    def __init__(self, op: Attention, target: Target, width: int) -> None:
        super().__init__(op, target)
        self.tile, self.width, k = choose_tile(target, width), width, self.k
        self.queries = k.allocate("queries", F32, in_whole_squares(self.depth) * width)
        self.scores = k.allocate("scores", F32, (_KEYS_PER_BLOCK + 1) * width)
        self.sums = k.allocate("sums", F32, in_whole_squares(self.value_depth) * width)
        self.peak, self.total, self.shrink = (
            k.allocate(name, F32, width) for name in ("peak", "total", "shrink")
        )

    def build(self) -> Scheduled:
        k, sizes, every = self.k, self.sizes, self._line(0)
        panels = dims.ceil_div(sizes.queries, self.width)
        for item in k.items():
            batch, panel = k.coordinates(item, batch=sizes.batches, panel=panels)
            row = partial(self._row, batch, panel)
            pack_columns(k, self.queries, self.width, _after(row, self.query), self.depth)
            for step in k.range("step", self.depth):
                self.queries[self._line(step)] *= self.op.scale
            for step in k.range("step", in_whole_squares(self.value_depth)):
                self.sums[self._line(step)] = 0.0
            self.peak[every], self.total[every] = _FIRST_PEAK, 0.0
            for first, count, keys, values in self.blocks(batch):
                self._score(keys, count)
                self._weigh(count, [self._mask_lines(*m, row, first, count) for m in self.masks])
                self._gather(values, count)
            for step in k.range("step", self.value_depth):
                line = self._line(step)
                self.sums[line] = self.normalised(self.sums[line], self.total[every])
            unpack_columns(k, self.sums, self.width, _after(row, self.dest), self.value_depth)
        return self.scheduled(items=sizes.batches * panels)

    def _row(self, batch: Dim, panel: Dim, lane: Dim) -> Dim:
        query = dims.minimum(panel * self.width + lane, self.sizes.queries - 1)
        return self.k.let_index("row", batch * self.sizes.queries + query)

    def _line(self, number: Dim) -> Span:
        return Span(number * self.width, self.width)

    def _score(self, keys: _Rows, count: Dim) -> None:
        k, tile = self.k, self.tile
        for number in k.range("tile", dims.ceil_div(count, tile.rows)):
            top, registers = number * tile.rows, Accumulators(k, tile)
            own = [k.let_index("key", dims.minimum(top + n, count - 1)) for n in range(tile.rows)]
            for step in k.range("step", self.depth, unroll=4):
                vectors = tile.row_at(self.queries + step * self.width)
                registers.add_products([keys(key)[step] for key in own], vectors)
            for row, column, total in registers.sums():
                self.scores[Span((top + row) * self.width + column, tile.lanes)] = total

    def _mask_lines(
        self, mask: Value, buffer: Buffer, row: Callable[[Dim], Dim], first: Dim, count: Dim
    ) -> Callable[[Dim], Expr]:
        """Given one of the block's keys, what the mask holds for each query."""

        def run(lane: Dim) -> Buffer:
            return self.mask_row(mask, buffer, row(lane)) + first

        shape, scores = mask.type.shape, self.sizes.scores
        varying = max((axis + 1 for axis, size in enumerate(shape[:-1]) if size != 1), default=0)
        if dims.exact_quotient(dims.product(scores[varying:-1]), self.sizes.queries) is not None:
            shared = run(0)
            return lambda key: broadcast(shared[key], self.width)
        panel = self.k.allocate("mask", buffer.element, _KEYS_PER_BLOCK * self.width)
        pack_columns(self.k, panel, self.width, run, count)
        return lambda key: panel[self._line(key)]

    def _weigh(self, count: Dim, masks: Sequence[Callable[[Dim], Expr]]) -> None:
        """Turn the block's scores into weights, relative to the new peak."""
        k, every = self.k, self._line(0)
        earlier = k.let("earlier", self.peak[every])
        for key in k.range("key", count, unroll=2):
            scores = self.masked(self.scores[self._line(key)], [mask(key) for mask in masks])
            self.scores[self._line(key)] = scores = k.let("scores", scores)
            self.peak[every] = _larger(scores, self.peak[every])
        self.shrink[every] = vector_math.exp_below_one(earlier - self.peak[every])
        self.total[every] *= self.shrink[every]
        # Two keys at once, or the exponential's long chain would stall the processor.
        self.scores[self._line(count)] = -math.inf
        peak, lanes = k.let("peak", self.peak[every]), tuple(range(2 * self.width))
        for pair in k.range("pair", dims.ceil_div(count, 2)):
            both = Span(pair * len(lanes), len(lanes))
            self.scores[both] = vector_math.exp_below_one(
                self.scores[both] - shuffle(peak, peak, lanes)
            )
            self.total[every] += (
                self.scores[self._line(2 * pair)] + self.scores[self._line(2 * pair + 1)]
            )

    def _gather(self, values: _Rows, count: Dim) -> None:
        k, (whole, rest) = self.k, divmod(self.value_depth, self.tile.rows)

        def add_tile(top: Dim, rows: int) -> None:
            tile = replace(self.tile, rows=rows)
            registers = Accumulators(k, tile)
            for key in k.range("key", count, unroll=4):
                elements = [values(key)[top + row] for row in range(rows)]
                registers.add_products(elements, tile.row_at(self.scores + key * self.width))
            for row, column, total in registers.sums():
                place = Span((top + row) * self.width + column, tile.lanes)
                self.sums[place] = fma(
                    self.sums[place], self.shrink[Span(column, tile.lanes)], total
                )

        for number in k.range("tile", whole):
            add_tile(number * self.tile.rows, self.tile.rows)
        if rest:
            add_tile(self.value_depth - rest, rest)


class _ByQuery(_Attention):
    """For too few queries to fill the lanes, as in a decoder's step. A row fills them instead."""

    def build(self) -> Scheduled:
        k, sizes, lanes = self.k, self.sizes, self.lanes
        query, sums = (
            k.allocate("query", F32, self.depth),
            k.allocate("sums", F32, self.value_depth),
        )
        scores, peak = k.allocate("scores", F32, _KEYS_PER_BLOCK), k.allocate("peak", F32)
        partial, totals = (k.allocate(n, F32.with_lanes(lanes)) for n in ("partial", "totals"))
        for row in k.items():
            given, dest = self.query(row), self.dest(row)
            masks = [self.mask_row(*mask, row) for mask in self.masks]
            for span in k.spans("vector", self.depth, lanes):
                query[span] = given[span] * self.op.scale
            for span in k.spans("vector", self.value_depth, lanes):
                sums[span] = 0.0
            peak[0], totals[0] = _FIRST_PEAK, 0.0
            for first, count, keys, values in self.blocks(
                k.let_index("batch", row // sizes.queries)
            ):
                for key in k.range("key", count):
                    partial[0] = 0.0
                    for span in k.spans("vector", self.depth, lanes, unroll=8):
                        partial[0] = fma(query[span], keys(key)[span], partial[0])
                    scores[key] = reduce("add", partial[0])

                partial[0] = broadcast(earlier := k.let("earlier", peak[0]), lanes)
                for span in k.spans("vector", count, lanes):
                    scores[span] = self.masked(scores[span], [mask[span + first] for mask in masks])
                    partial[0] = _larger(span.or_else(scores[span], _FIRST_PEAK), partial[0])
                peak[0] = reduce("max", partial[0])
                shrink = k.let("shrink", vector_math.exp_below_one(earlier - peak[0]))
                totals[0] *= shrink
                for span in k.spans("vector", count, lanes):
                    scores[span] = vector_math.exp_below_one(scores[span] - peak[0])
                    totals[0] += scores[span]

                for span in k.wide_spans("vector", self.value_depth, lanes, 4):
                    gathered = k.allocate("gathered", F32.with_lanes(span.lanes))
                    gathered[0] = 0.0
                    for key in k.range("key", count):
                        gathered[0] = fma(scores[key], values(key)[span], gathered[0])
                    sums[span] = fma(sums[span], shrink, gathered[0])
            total = k.let("total", reduce("add", totals[0]))
            for span in k.spans("vector", self.value_depth, lanes):
                dest[span] = self.normalised(sums[span], total)
        return self.scheduled(items=sizes.batches * sizes.queries)


def _after(row: Callable[[Dim], Dim], rows: _Rows) -> _Rows:
    return lambda lane: rows(row(lane))


def _larger(score: Expr, peak: Expr) -> Expr:
    """One instruction, which passes over a NaN. That reaches the total through its weight."""
    return select(score > peak, score, peak)
