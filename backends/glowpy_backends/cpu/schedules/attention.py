"""Attention, a block of keys at a time, so that the scores never leave the first-level cache.

Each query keeps the peak of its scores so far, and its sums relative to that peak. When a block
raises the peak, the sums shrink by the exponential of the difference. Blocks outside a causal
band or a window are skipped, as `attention_masks.py` describes.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from glowpy.ir.generated import Attention
from glowpy.ir.shapes.attention import AttentionSizes, has_band, shuffled
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind
from glowpy_backends.cpu import vector_math
from glowpy_backends.cpu.halves import Float16Buffer
from glowpy_backends.cpu.layout.dots import find_dot
from glowpy_backends.cpu.layout.tiles import choose_tile
from glowpy_backends.cpu.schedules.accumulators import Accumulators
from glowpy_backends.cpu.schedules.addressing import offset_of
from glowpy_backends.cpu.schedules.arithmetic import FLOAT32, Arithmetic
from glowpy_backends.cpu.schedules.attention_masks import Band, Mask, Masks, Rows
from glowpy_backends.cpu.schedules.kernel_builder import (
    KernelBuilder,
    Scheduled,
    by_size,
    per_cache_line,
)
from glowpy_backends.cpu.schedules.low_precision import Dots, pair_rows
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.schedules.transposing import (
    LARGEST_SQUARE,
    in_whole_squares,
    lane_sums,
    pack_columns,
    unpack_columns,
)
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import F32, I32, Buffer, Expr, equal, fma, select
from glowpy_backends.loops.builder import Span
from glowpy_backends.loops.expressions import broadcast, constant, index, reduce, shuffle

_KEYS_PER_BLOCK = 96
"""Whole tiles and whole vectors, on every target."""
_MOST_DEPTH = 1024
"""A panel of queries is on the stack."""
_MOST_WIDENED = 512
"""So is a block of float16 keys or values, as float32."""
_FIRST_PEAK = float(np.finfo(np.float32).min)
"""Finite, so that a block of scores that are all -inf adds nothing."""
_CYCLES_PER_SOFTMAX_VECTOR = 12
_MOST_IN_GROUP = 4
"""The sums of so many queries take half of the registers."""


def can_schedule(op: Attention, target: Target) -> bool:
    depths = (op.query.type.shape[-1], op.values.type.shape[-1])
    if op.key.type.kind is ElemKind.FLOAT16:
        is_small = all(isinstance(depth, int) and depth <= _MOST_WIDENED for depth in depths)
        if not (is_small and target.converts_float16):
            return False
    fits = all(not isinstance(depth, int) or 0 < depth <= _MOST_DEPTH for depth in depths)
    return fits and op.query.type.kind is ElemKind.FLOAT32


@schedule(Attention)
def attention(op: Attention, target: Target) -> list[Scheduled]:
    width = choose_tile(target, max(16, 2 * target.lanes)).width
    sizes = AttentionSizes.of(op)
    excess = dims.maximum(dims.maximum(sizes.depth, sizes.value_depth) - _MOST_DEPTH, 0)
    return by_size(
        sizes.queries * (1 - dims.minimum(excess, 1)),
        width // 3,
        lambda: _ByQuery(op, target).build(),
        lambda: _ByPanel(op, target, width).build(),
    )


class _Attention:
    """What both schedules share. A row is a query's number among those of all the batches."""

    def __init__(self, op: Attention, target: Target, width: int = 1) -> None:
        """A work item has `width` queries."""
        self.op, self.sizes, self.lanes = op, AttentionSizes.of(op), target.lanes
        self.depth, self.value_depth = self.sizes.depth, self.sizes.value_depth
        self.k = k = KernelBuilder(op)
        self.dest = self._rows("dest", op.dest, op.dest_shuffle)
        self.query = self._rows("query", op.query, op.query_shuffle)
        self._key = self._matrices("key", op.key, op.key_shuffle)
        self._values = self._matrices("values", op.values, op.values_shuffle)
        self.masks, self.peak = Masks(k, op), k.allocate("peak", F32, width)
        self.band = Band(k, op, self.masks, width, self.lanes) if has_band(op) else None

    def key_ranges(self, batch: Dim, row: Callable[[Dim], Dim]) -> Iterator[tuple[Dim, Dim]]:
        """The loop over attempts at an item, each from the start. It yields the keys to visit."""
        if self.band is None:
            return iter([(0, self.sizes.keys)])
        keys, values = self._key(batch, 0), self._values(batch, 0)
        return self.band.attempts(batch, row, self.query, keys, values, self.peak, _KEYS_PER_BLOCK)

    def blocks(self, batch: Dim, begin: Dim, end: Dim) -> Iterator[tuple[Dim, Dim, Rows, Rows]]:
        """The loop over blocks. It yields the first key, their number, the keys and the values."""
        k = self.k
        for block in k.range(
            "block", begin // _KEYS_PER_BLOCK, dims.ceil_div(end, _KEYS_PER_BLOCK)
        ):
            first = block * _KEYS_PER_BLOCK
            count = k.let_index("count", dims.minimum(end - first, _KEYS_PER_BLOCK))
            yield first, count, self._key(batch, first), self._values(batch, first)

    def normalised(self, sums: Expr, total: Expr) -> Expr:
        """A total that is not positive comes of a NaN, an infinity, or no visible key."""
        undefined = constant(0.0 if self.op.zero_undefined else np.nan, sums.type)
        return select(total > 0.0, sums / total, select(index(self.sizes.keys) > 0, undefined, 0.0))

    def scheduled(self, items: Dim) -> Scheduled:
        scores = self.sizes.batches * self.sizes.queries * self.sizes.keys
        depths = self.depth + self.value_depth
        cycles = scores * (depths // 2 + _CYCLES_PER_SOFTMAX_VECTOR) // self.lanes
        return self.k.scheduled(
            items, cycles, multiply_adds=scores * depths, flushes_subnormals=True
        )

    def _rows(self, name: str, value: Value, shuffle: Sequence[int]) -> Rows:
        buffer = self.k.operand(name, value)
        extents, strides = (
            shuffled(a, shuffle)[:-1] for a in (value.type.shape, value.type.strides)
        )
        return lambda row: buffer + self.k.let_index("start", offset_of(row, extents, strides))

    def _matrices(
        self, name: str, value: Value, shuffle: Sequence[int]
    ) -> Callable[[Dim, Dim], Rows]:
        """Given a batch, the rows of its matrix from some row on."""
        buffer = self.k.operand(name, value)
        if value.type.kind is ElemKind.FLOAT16:
            buffer = Float16Buffer(self.k, buffer.pointer, buffer.element)
        extents, (*strides, stride, _) = (
            shuffled(axes, shuffle) for axes in (value.type.shape, value.type.strides)
        )

        def rows_from(batch: Dim, first: Dim) -> Rows:
            start = offset_of(batch, extents[:-2], strides) + first * stride
            matrix = buffer + self.k.let_index("start", start)
            return lambda row: matrix + row * stride

        return rows_from


class _ByPanel(_Attention):
    """Each lane has a query of its own.

    So the softmax never reduces across lanes, and keys and values are read an element at a time,
    from where they lie. Rows beyond the last query repeat it, and write the same result again.
    """

    def __init__(self, op: Attention, target: Target, width: int) -> None:
        super().__init__(op, target, width)
        self.tile, self.width, k = choose_tile(target, width), width, self.k
        self.unroll = target.unrolling(4)
        assert _KEYS_PER_BLOCK % self.tile.rows == 0
        self.queries = k.allocate("queries", F32, _lines_for(self.depth) * width)
        self.scores = k.allocate("scores", F32, (_KEYS_PER_BLOCK + 1) * width)
        self.sums = k.allocate("sums", F32, _lines_for(self.value_depth) * width)
        self.total, self.shrink = (k.allocate(name, F32, width) for name in ("total", "shrink"))
        self.widened = None
        if op.key.type.kind is ElemKind.FLOAT16:
            longest = max(_lines_for(self.depth), _lines_for(self.value_depth))
            self.widened = k.allocate("widened", F32, _KEYS_PER_BLOCK * longest)
        # The scores stay in float32, since the exponential would magnify their rounding.
        self.dot = find_dot(target, ElemKind.BFLOAT16) if op.may_round else None

    def build(self) -> Scheduled:
        k, sizes, every = self.k, self.sizes, self._line(0)
        panels = dims.ceil_div(sizes.queries, self.width)
        for item in k.items():
            batch, panel = k.coordinates(item, batch=sizes.batches, panel=panels)
            row = partial(self._row, batch, self._balanced(panel, panels))
            pack_columns(k, self.queries, self.width, _after(row, self.query), self.depth)
            for step in k.range("step", self.depth):
                self.queries[self._line(step)] *= self.op.scale
            for begin, end in self.key_ranges(batch, row):
                for step in k.range(
                    "step", dims.ceil_div(self.value_depth, LARGEST_SQUARE) * LARGEST_SQUARE
                ):
                    self.sums[self._line(step)] = 0.0
                self.peak[every], self.total[every] = _FIRST_PEAK, 0.0
                for first, count, keys, values in self.blocks(batch, begin, end):
                    self._score(self._as_float32(keys, count, self.depth), count)
                    self._weigh(count, self._masking(row, first, count))
                    self._gather(values, count)
            for step in k.range("step", self.value_depth):
                line = self._line(step)
                self.sums[line] = self.normalised(self.sums[line], self.total[every])
            unpack_columns(k, self.sums, self.width, _after(row, self.dest), self.value_depth)
        return self.scheduled(items=sizes.batches * panels)

    def _as_float32(self, rows: Rows, count: Dim, depth: Dim) -> Rows:
        """A tile reads single elements, and widening those would slow it."""
        if self.widened is None:
            return rows
        k, widened = self.k, self.widened
        for row in k.range("row", count):
            for span in k.spans("vector", depth, self.lanes, unroll=8):
                widened[span + row * depth] = rows(row)[span]
        return lambda row: widened + row * depth

    def _balanced(self, number: Dim, panels: Dim) -> Dim:
        """Causal panels are taken from both ends in turn, so that runs of items cost alike."""
        if not self.op.causal:
            return number
        is_even = equal(index(number % 2), 0)
        panel = select(is_even, index(number // 2), index(panels - 1 - number // 2))
        return self.k.as_index("panel", panel)

    def _row(self, batch: Dim, panel: Dim, lane: Dim) -> Dim:
        query = dims.minimum(panel * self.width + lane, self.sizes.queries - 1)
        return self.k.let_index("row", batch * self.sizes.queries + query)

    def _line(self, number: Dim) -> Span:
        return Span(number * self.width, self.width)

    def _score(self, keys: Rows, count: Dim) -> None:
        k, tile = self.k, self.tile
        for number in k.range("tile", dims.ceil_div(count, tile.rows)):
            top, registers = number * tile.rows, Accumulators(k, tile)
            own = [k.let_index("key", dims.minimum(top + n, count - 1)) for n in range(tile.rows)]
            for step in k.range("step", self.depth, unroll=self.unroll):
                vectors = tile.row_at(self.queries + step * self.width)
                registers.add_products([keys(key)[step] for key in own], vectors)
            for row, column, total in registers.sums():
                self.scores[Span((top + row) * self.width + column, tile.lanes)] = total

    def _masking(
        self, row: Callable[[Dim], Dim], first: Dim, count: Dim
    ) -> Callable[[Dim, Expr], Expr]:
        """Given one of the block's keys and its scores, the masked scores."""
        lines = [self._mask_lines(mask, row, first, count) for mask in self.masks.applied]
        in_band = self.band.across_queries(first, _KEYS_PER_BLOCK) if self.band else None
        return lambda key, scores: self.masks.apply(
            scores, [line(key) for line in lines], in_band(key) if in_band else None
        )

    def _mask_lines(
        self, mask: Mask, row: Callable[[Dim], Dim], first: Dim, count: Dim
    ) -> Callable[[Dim], Expr]:
        """Given one of the block's keys, what the mask holds for each query."""

        def run(lane: Dim) -> Buffer:
            return self.masks.row_of(mask, row(lane)) + first

        shape, scores = mask.shape, self.sizes.scores
        varying = max((axis + 1 for axis, size in enumerate(shape[:-1]) if size != 1), default=0)
        if dims.exact_quotient(dims.product(scores[varying:-1]), self.sizes.queries) is not None:
            shared = run(0)
            return lambda key: broadcast(shared[key], self.width)
        panel = self.k.allocate("mask", mask.buffer.element, _KEYS_PER_BLOCK * self.width)
        pack_columns(self.k, panel, self.width, run, count)
        return lambda key: panel[self._line(key)]

    def _weigh(self, count: Dim, masked: Callable[[Dim, Expr], Expr]) -> None:
        """Turn the block's scores into weights, relative to the new peak."""
        k, every = self.k, self._line(0)
        earlier = k.let("earlier", self.peak[every])
        for key in k.range("key", count, unroll=2):
            scores = masked(key, self.scores[self._line(key)])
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

    def _gathered(self, values: Rows, count: Dim) -> tuple[Arithmetic, Buffer, Rows]:
        """The arithmetic of the second product, with the weights and values as it takes them."""
        k, dot, depth, width = self.k, self.dot, self.value_depth, self.width
        if dot is None:
            return FLOAT32, self.scores, self._as_float32(values, count, depth)
        weights = replace(self.scores, element=I32)
        pairs = k.allocate("pairs", I32, _KEYS_PER_BLOCK // 2 * _lines_for(depth))
        pair_rows(k, dot, self.lanes, weights, lambda key: self.scores + key * width, count, width)
        pair_rows(k, dot, self.lanes, pairs, values, count, depth)
        return Dots(dot, ElemKind.BFLOAT16), weights, lambda step: pairs + step * depth

    def _gather(self, values: Rows, count: Dim) -> None:
        k, depth = self.k, self.value_depth
        whole, rest = depth // self.tile.rows, depth % self.tile.rows
        arithmetic, weights, values = self._gathered(values, count)

        def add_tile(top: Dim, rows: int) -> None:
            tile = replace(self.tile, rows=rows)
            registers = Accumulators(k, tile, arithmetic)
            for step in k.range("step", dims.ceil_div(count, arithmetic.terms), unroll=self.unroll):
                elements = [values(step)[top + row] for row in range(rows)]
                registers.add_products(elements, tile.row_at(weights + step * self.width))
            for row, column, total in registers.sums():
                place = Span((top + row) * self.width + column, tile.lanes)
                self.sums[place] = fma(
                    self.sums[place], self.shrink[Span(column, tile.lanes)], total
                )

        for number in k.range("tile", whole):
            add_tile(number * self.tile.rows, self.tile.rows)
        if not isinstance(rest, int):
            for top in k.range("top", whole * self.tile.rows, depth):
                add_tile(top, 1)
        elif rest:
            add_tile(depth - rest, rest)


class _ByQuery(_Attention):
    """For too few queries to fill the lanes, as in a decoder's step. A row fills them instead.

    A work item is a few queries that share their keys, as grouped heads do, so that the cache is
    read once. A query's sums have one order, however many share its item.
    It keeps no row of symbolic length on the stack, so it also takes those too long for a panel.
    """

    def __init__(self, op: Attention, target: Target) -> None:
        queries = AttentionSizes.of(op).queries
        self.group = group = next(
            n for n in range(_MOST_IN_GROUP, 0, -1) if dims.exact_quotient(queries, n) is not None
        )
        super().__init__(op, target, group)
        k, vector = self.k, F32.with_lanes(self.lanes)
        self.vectors = target.registers // 8
        self.scores = k.allocate("scores", F32, group * _KEYS_PER_BLOCK)
        self.products = k.allocate("products", vector, group * self.lanes)
        self.totals, self.shrink = (
            k.allocate("totals", vector, group),
            k.allocate("shrink", F32, group),
        )

    def build(self) -> Scheduled:
        for place in self.k.range("place", self.group * self.lanes):
            self.products[place] = 0.0
        for item in self.k.items():
            self._attend(item * self.group)
        return self.scheduled(items=self.sizes.batches * (self.sizes.queries // self.group))

    def _attend(self, top: Dim) -> None:
        k, lanes, rows = self.k, self.lanes, [top + member for member in range(self.group)]
        queries, sums = [self._scaled(self.query(row)) for row in rows], list(map(self.dest, rows))
        batch = k.let_index("batch", top // self.sizes.queries)
        for begin, end in self.key_ranges(batch, lambda member: top + member):
            for member in k.range("member", self.group):
                own = self.dest(top + member)
                for span in k.spans("vector", self.value_depth, lanes):
                    own[span] = 0.0
                self.peak[member], self.totals[member] = _FIRST_PEAK, 0.0
            for first, count, keys, values in self.blocks(batch, begin, end):
                self._score(queries, keys, count, upcoming=values)
                for member in k.range("member", self.group):
                    self._weigh(member, top + member, first, count)
                self._gather(sums, values, count, upcoming=self._key(batch, first + count))
        for member in k.range("member", self.group):
            own, total = self.dest(top + member), k.let("total", reduce("add", self.totals[member]))
            for span in k.spans("vector", self.value_depth, lanes):
                own[span] = self.normalised(own[span], total)

    def _scaled(self, query: Buffer) -> Callable[[Span], Expr]:
        if not isinstance(self.depth, int):
            return lambda span: query[span] * self.op.scale
        scaled = self.k.allocate("scaled", F32, self.depth)
        for span in self.k.spans("vector", self.depth, self.lanes):
            scaled[span] = query[span] * self.op.scale
        return scaled.__getitem__

    def _score(
        self, queries: Sequence[Callable[[Span], Expr]], keys: Rows, count: Dim, upcoming: Rows
    ) -> None:
        """A vector of keys at a time, whose products are summed across their lanes together."""
        k, lanes = self.k, self.lanes
        sums = k.allocate("sums", F32.with_lanes(lanes), self.group)
        for run in k.range("run", dims.ceil_div(count, lanes)):
            for lane in k.range("lane", dims.minimum(count - run * lanes, lanes)):
                self._prefetch(upcoming(run * lanes + lane), self.value_depth)
                for member in range(self.group):
                    sums[member] = 0.0
                for span in k.spans("vector", self.depth, lanes, unroll=8):
                    key = k.let("key", keys(run * lanes + lane)[span])
                    for member, query in enumerate(queries):
                        sums[member] = fma(query(span), key, sums[member])
                for member in range(self.group):
                    self.products[member * lanes + lane] = sums[member]
            for row in k.range("member", self.group):
                own = [k.let("products", self.products[row * lanes + n]) for n in range(lanes)]
                self.scores[Span(row * _KEYS_PER_BLOCK + run * lanes, lanes)] = lane_sums(k, own)

    def _weigh(self, member: Dim, row: Dim, first: Dim, count: Dim) -> None:
        """Turn the block's scores into weights, and note the factor by which the sums shrink."""
        k, scores, peak = self.k, self.scores + member * _KEYS_PER_BLOCK, self.peak + member
        masks = [self.masks.row_of(mask, row) for mask in self.masks.applied]
        largest, totals = (k.allocate(name, self.totals.element) for name in ("largest", "total"))
        largest[0] = broadcast(earlier := k.let("earlier", peak[0]), self.lanes)
        for span in k.spans("vector", count, self.lanes):
            in_band = self.band.across_keys(member, span + first) if self.band else None
            scores[span] = self.masks.apply(scores[span], [m[span + first] for m in masks], in_band)
            largest[0] = _larger(span.or_else(scores[span], _FIRST_PEAK), largest[0])
        peak[0] = highest = k.let("highest", reduce("max", largest[0]))
        self.shrink[member] = vector_math.exp_below_one(earlier - highest)
        totals[0] = self.totals[member] * self.shrink[member]
        for span in k.spans("vector", count, self.lanes):
            scores[span] = vector_math.exp_below_one(scores[span] - highest)
            totals[0] += scores[span]
        self.totals[member] = totals[0]

    def _gather(self, sums: Sequence[Buffer], values: Rows, count: Dim, upcoming: Rows) -> None:
        k = self.k
        for span in k.wide_spans("vector", self.value_depth, self.lanes, self.vectors):
            gathered = k.allocate("gathered", F32.with_lanes(span.lanes), self.group)
            for member in range(self.group):
                gathered[member] = 0.0
            for key in k.range("key", count):
                self._prefetch(upcoming(key) + span.start, span.lanes)
                value = k.let("value", values(key)[span])
                for member in range(self.group):
                    weight = self.scores[member * _KEYS_PER_BLOCK + key]
                    gathered[member] = fma(weight, value, gathered[member])
            for member, own in enumerate(sums):
                own[span] = fma(own[span], self.shrink[member], gathered[member])

    def _prefetch(self, row: Buffer, length: Dim) -> None:
        """Each half of the work fetches what the other half reads next, so memory never idles."""
        step = per_cache_line(row)
        for line in self.k.range("line", dims.ceil_div(length, step), unroll=8):
            self.k.prefetch(row.address(line * step))


def _lines_for(depth: Dim) -> int:
    return in_whole_squares(depth if isinstance(depth, int) else _MOST_DEPTH)


def _after(row: Callable[[Dim], Dim], rows: Rows) -> Rows:
    return lambda lane: rows(row(lane))


def _larger(score: Expr, peak: Expr) -> Expr:
    """One instruction, which passes over a NaN. That reaches the total through its weight."""
    return select(score > peak, score, peak)
