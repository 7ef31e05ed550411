"""Attention's masks, and the keys that a causal band or a window lets a kernel skip.

A band means what the mask that spells it out means, so a key outside it can still count. If Fill is
finite, a query that sees only padding spreads its weight over all the keys, and a NaN gets through
an added mask or a weight of 0. So an item first visits only its band. It then bounds the scores
that it has skipped, and starts again with every key unless their weights are exactly 0. Blocks
keep their places, so the result has the same bits either way.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from glowpy.ir.generated import Attention
from glowpy.ir.shapes.attention import FARTHEST_SHIFT, AttentionSizes, is_shift
from glowpy.types.dims import Dim, Shape
from glowpy_backends.cpu.schedules.addressing import repeated_row
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder
from glowpy_backends.cpu.schedules.lines import Row
from glowpy_backends.cpu.vector_math import VANISHING_EXPONENT
from glowpy_backends.loops import BOOL, F32, I32, I64, Buffer, Expr, cast, equal, select
from glowpy_backends.loops.builder import Span
from glowpy_backends.loops.expressions import (
    bit_cast,
    constant,
    first_lanes,
    index,
    maximum,
    minimum,
    reduce,
)

Rows = Callable[[Dim], Buffer]

_ALL_BUT_THE_SIGN = 0x7FFFFFFF
_ROUNDING_ALLOWANCE = 2


class Mask(NamedTuple):
    buffer: Buffer
    shape: Shape
    is_banded: bool


class Masks:
    def __init__(self, k: KernelBuilder, op: Attention) -> None:
        self._k, self._op, self._scores = k, op, AttentionSizes.of(op).scores
        self.applied: list[Mask] = []
        self.shifts: list[Mask] = []
        for place, value in enumerate(op.masks):
            mask = Mask(k.operand("mask", value), value.type.shape, place in op.banded)
            (self.shifts if is_shift(value) else self.applied).append(mask)

    def start_of(self, mask: Mask, row: Dim) -> Dim:
        return self._k.let_index("start", repeated_row(row, mask.shape, self._scores))

    def row_of(self, mask: Mask, row: Dim) -> Buffer:
        return mask.buffer + self.start_of(mask, row)

    def apply(self, scores: Expr, held: Sequence[Expr], in_band: Expr | None) -> Expr:
        """`held` is what each of the applied masks has for these scores."""
        fill = self._op.fill
        for mask, own in zip(self.applied, held, strict=True):
            if in_band is not None and mask.is_banded:
                own = select(in_band, own, fill) if own.type.is_float else in_band & own
            scores = scores + own if own.type.is_float else select(own, scores, fill)
        return scores if in_band is None or self._op.banded else select(in_band, scores, fill)


class Band:
    """Where the band begins and ends for each of an item's `width` queries."""

    def __init__(
        self, k: KernelBuilder, op: Attention, masks: Masks, width: int, lanes: int
    ) -> None:
        self._k, self._op, self._masks, self._width, self._lanes = k, op, masks, width, lanes
        self._sizes = AttentionSizes.of(op)
        self._begins, self._ends = (k.allocate(name, I64, width) for name in ("begins", "ends"))
        self._largest_key, self._largest_value = _Memo(k), _Memo(k)
        self._largest_of_masks = [_Memo(k) for _ in masks.applied]

    def attempts(
        self,
        batch: Dim,
        row: Callable[[Dim], Dim],
        queries: Rows,
        keys: Rows,
        values: Rows,
        peaks: Buffer,
        block: int,
    ) -> Iterator[tuple[Dim, Dim]]:
        """The loop over one or two attempts. It yields the keys to visit, from a block's start.

        `row` gives a lane's row, and an attempt leaves each lane's highest score in `peaks`.
        """
        k, count = self._k, index(self._sizes.keys)
        visited, is_due = k.allocate("visited", I64, 2), k.allocate("is_due", BOOL)
        visited[0], visited[1] = count, 0
        for lane in k.range("lane", self._width):
            self._begins[lane], self._ends[lane] = self._edges(row(lane))
            visited[0] = minimum(visited[0], self._begins[lane])
            visited[1] = maximum(visited[1], self._ends[lane])
        visited[0] = index(k.as_index("earliest", visited[0]) // block * block)
        is_due[0] = True
        for _ in k.range("attempt", 2):
            with k.when(is_due[0]):
                yield k.as_index("begin", visited[0]), k.as_index("end", visited[1])
                is_due[0] = False
                with k.when((visited[0] > 0) | (visited[1] < count)):
                    key = self._largest(self._largest_key, batch, keys, self._sizes.depth)
                    depth = self._sizes.value_depth
                    value = self._largest(self._largest_value, batch, values, depth)
                    is_due[0] = ~equal(value * 0.0, 0.0)
                    for lane in k.range("lane", self._width):
                        own = row(lane)
                        highest = self._highest_hidden(own, queries(own), key)
                        is_due[0] |= ~(highest - peaks[lane] < VANISHING_EXPONENT)
                    visited[0], visited[1] = 0, count

    def across_queries(self, first: Dim, block: int) -> Callable[[Dim], Expr]:
        """Given a key of the block that starts at `first`, which queries have it in their band."""

        def in_block(edges: Buffer) -> Expr:
            own = edges[Span(0, self._width)] - index(first)
            return self._k.let("edges", cast(minimum(maximum(own, 0), block), I32))

        begins, ends = in_block(self._begins), in_block(self._ends)
        return lambda key: self._between(
            cast(index(key), I32) < begins, cast(index(key), I32) < ends
        )

    def across_keys(self, lane: Dim, keys: Span) -> Expr:
        """Which of these keys are in the band of one of the item's queries."""
        before_begin, before_end = (
            first_lanes(self._k.as_index("edge", edges[lane]) - keys.start, keys.lanes)
            for edges in (self._begins, self._ends)
        )
        assert before_begin is not None and before_end is not None
        return self._between(before_begin, before_end)

    def _between(self, before_begin: Expr, before_end: Expr) -> Expr:
        if not self._op.window:
            return before_end
        return ~before_begin & before_end if self._op.causal else ~before_begin

    def _edges(self, row: Dim) -> tuple[Expr, Expr]:
        op, keys = self._op, index(self._sizes.keys)
        end = index(row % self._sizes.scores[-2] + op.diagonal + 1)
        for shift in self._masks.shifts:
            own = self._masks.row_of(shift, row)[0]
            end += minimum(maximum(own, -FARTHEST_SHIFT), FARTHEST_SHIFT)
        end = self._k.let("end", end)
        return (
            minimum(maximum(end - op.window, 0), keys) if op.window else index(0),
            minimum(maximum(end, 0), keys) if op.causal else keys,
        )

    def _highest_hidden(self, row: Dim, query: Buffer, largest_key: Expr) -> Expr:
        """A bound on the row's masked scores outside the band. It is NaN or +inf if any is NaN."""
        op, depth = self._op, self._sizes.depth
        fill = constant(op.fill, F32)
        if not op.banded:
            return fill
        largest = self._magnitude(lambda _: query, 1, depth)
        terms = cast(index(_ROUNDING_ALLOWANCE * depth), F32)
        highest = largest * abs(op.scale) * largest_key * terms
        for mask, memo in zip(self._masks.applied, self._largest_of_masks, strict=True):
            if not mask.buffer.element.is_float:
                highest = fill if mask.is_banded else maximum(highest, fill)
            else:
                highest += fill if mask.is_banded else self._highest_bias(mask, memo, row)
        return highest

    def _highest_bias(self, mask: Mask, memo: _Memo, row: Dim) -> Expr:
        k, start = self._k, self._masks.start_of(mask, row)

        def scan() -> Expr:
            biases = Row(k, 0, self._sizes.keys, 2 * self._lanes)
            return biases.reduce("max", F32, (mask.buffer + start).__getitem__)

        return memo.of(start, scan)

    def _largest(self, memo: _Memo, batch: Dim, matrix: Rows, depth: Dim) -> Expr:
        return memo.of(batch, lambda: self._magnitude(matrix, self._sizes.keys, depth))

    def _magnitude(self, rows: Rows, count: Dim, length: Dim) -> Expr:
        """The largest, or NaN. Without their signs, floats are in the order of their bits."""
        k = self._k
        largest = k.allocate("largest", I32.with_lanes(self._lanes))
        largest[0] = 0
        for row in k.range("row", count):
            for span in k.spans("vector", length, self._lanes, unroll=4):
                bits = bit_cast(span.or_else(rows(row)[span], 0.0), I32)
                largest[0] = maximum(bits & _ALL_BUT_THE_SIGN, largest[0])
        return k.let("magnitude", bit_cast(reduce("max", largest[0]), F32))


class _Memo:
    """A float that is computed again only for another index, since adjacent items share it."""

    def __init__(self, k: KernelBuilder) -> None:
        self._k, self._index, self._value = k, k.allocate("known", I64), k.allocate("memo", F32)
        self._index[0] = -1

    def of(self, wanted: Dim, compute: Callable[[], Expr]) -> Expr:
        with self._k.when(~equal(self._index[0], index(wanted))):
            self._value[0], self._index[0] = compute(), index(wanted)
        return self._value[0]
