"""The GEMM for a left operand with many zeros, such as the result of a ReLU.

A block of rows that proves sparse is multiplied a row at a time, by several panels side by side.
Only the row's nonzero elements are visited. Each multiplication then needs a load of its own, so a
dense block still runs on the register tiles. Both ways add the same terms in the same order, and
give the same bits provided that the weights are finite.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy_backends.cpu.layout.tiles import Tile
from glowpy_backends.cpu.schedules.accumulators import Accumulators
from glowpy_backends.cpu.schedules.blocking import Blocking, Product, choose_blocking
from glowpy_backends.cpu.schedules.gemm import Block, Epilogue, Gemm, Pass, blocks_of
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, Scheduled, per_cache_line
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import BOOL, I32, Buffer, Expr, Span, cast, constant, equal, reduce
from glowpy_backends.loops.expressions import index, intrinsic, lane_bits, native
from glowpy_backends.loops.types import U64

_CHUNK = 64
"""The steps that all rows take in turn, while their weights are in the L1 cache. One bit each."""
_DENSEST_PERCENT = 60
_BUSY_VECTORS, _MOST_VECTORS = 8, 12
"""With fewer sums than the first, each would wait for itself."""


def multiply_sparse(
    k: KernelBuilder, product: Product, epilogue: Epilogue, target: Target
) -> Scheduled:
    # The register tiles are the rarer way here, and unrolling them costs much compilation.
    blocking = replace(choose_blocking(product, target), unroll=2)
    return _SparseGemm(k, product, epilogue, blocking).kernel()


class _SparseGemm(Gemm):
    """A work item is a group of panels."""

    def __init__(
        self, k: KernelBuilder, product: Product, epilogue: Epilogue, blocking: Blocking
    ) -> None:
        super().__init__(k, product, _WithoutNegativeZero(epilogue), blocking)
        assert isinstance(self.panels, int)
        self.group = _panels_per_group(self.panels, self.tile)
        self.items_per_block = math.ceil(self.panels / self.group)
        self.strip = replace(self.tile, rows=1, vectors=self.group * self.tile.vectors)
        size = blocking.tiles_per_block * self.tile.rows * self.strip.width
        self.running = k.allocate("running", self.arithmetic.result, size)
        self.totals = (
            k.allocate("totals", self.arithmetic.result, size) if self.sums_stride else self.running
        )

    def build_block(self, block: Block, items: Iterator[Dim]) -> None:
        k = self.k
        rows = k.let_index("rows", self.top_of(block.end_tile) - block.top)
        is_sparse = self._is_sparse(rows)
        for item in items:
            first = item * self.group
            with k.when(is_sparse):
                self._multiply_rows(block, rows, first)
            with k.otherwise():
                for panel in k.range("panel", first, dims.minimum(first + self.group, self.panels)):
                    self.multiply_tiles(block, panel)

    def _is_sparse(self, rows: Dim) -> Expr:
        """Judged by the middle tap of one row in each tile."""
        k, product, lanes = self.k, self.product, self.tile.lanes
        counts, samples = k.allocate("counts", I32.with_lanes(lanes)), self.tile.rows
        counts[0] = 0
        for sample in k.range("sample", sampled := dims.ceil_div(rows, samples)):
            run = self._run(sample * samples, product.taps // 2)
            for span in k.spans("vector", product.depth, lanes):
                counts[0] += cast(~equal(run[span], 0), I32)
        most = sampled * product.depth * _DENSEST_PERCENT // 100
        return k.let("is_sparse", reduce("add", counts[0]) <= index(most))

    def _multiply_rows(self, block: Block, rows: Dim, first_panel: Dim) -> None:
        k, product = self.k, self.product
        # Those beyond the last panel repeat it, and are never stored.
        panels = [
            k.let_index("panel", dims.minimum(first_panel + number, self.panels - 1))
            for number in range(self.group)
        ]
        for part in self.passes():
            starts = [self.weights(block.batch, panel, part) for panel in panels]
            for tap in k.range("tap", self.blocking.taps_per_pass):
                for done, length in blocks_of(k, part.length, _CHUNK, part.length):
                    step = tap * part.length + done
                    weights = [start + step * self.row_words for start in starts]
                    for row in k.range("row", rows):
                        self._prefetch(weights, row, rows)
                        run = self._run(row, part.first_tap + tap) + (part.start + done)
                        sums = self.running + row * self.strip.width
                        self._add_chunk(sums, index(step) > 0, run, length, weights)
            self._end_pass(part, rows)
        first_row, first_column = product.origin(block.batch)
        left = first_panel * self.tile.width
        width: Dim = self.strip.width
        if product.columns % width != 0:
            width = k.let_index("width", dims.minimum(product.columns - left, width))
        for row in k.range("row", rows):
            place = k.let_index("place", first_row + block.top + row)
            self.finish_row(place, first_column + left, width, self.totals + row * self.strip.width)

    def _add_chunk(
        self, sums: Buffer, continues: Expr, run: Buffer, length: Dim, weights: list[Buffer]
    ) -> None:
        k, lanes = self.k, self.tile.lanes
        registers = Accumulators(k, self.strip, self.arithmetic)
        with k.when(continues):
            registers.load(sums)
        for step in _nonzero_positions(k, run, length, lanes):
            stored = (each + step * self.row_words for each in weights)
            rows = (self.arithmetic.weights(self.tile, each) for each in stored)
            registers.add_products([run[step]], [vector for row in rows for vector in row])
        for _, column, total in registers.sums():
            sums[Span(column, lanes)] = total

    def _end_pass(self, part: Pass, rows: Dim) -> None:
        if self.totals is self.running:
            return
        k, size, lanes = self.k, rows * self.strip.width, self.tile.lanes
        with k.when(part.is_first):
            for span in k.spans("vector", size, lanes):
                self.totals[span] = self.running[span]
        with k.otherwise():
            for span in k.spans("vector", size, lanes):
                self.totals[span] += self.running[span]

    def _prefetch(self, weights: list[Buffer], row: Dim, rows: Dim) -> None:
        """This row's share of the next chunk of each panel."""
        if not self.blocking.prefetches:
            return
        k, words, line = self.k, _CHUNK * self.row_words, per_cache_line(self.rhs)
        share = k.let_index("share", dims.ceil_div(words // line, rows))
        for number in k.range("line", row * share, (row + 1) * share):
            for each in weights:
                k.prefetch(each.address(words + number * line))

    def _run(self, row: Dim, tap: Dim) -> Buffer:
        address = self.k.let("run", self.addresses[row * self.product.taps + tap])
        return Buffer(self.k, address, self.arithmetic.word)


class _WithoutNegativeZero:
    """A sum that underflows to -0 keeps that sign only if the zeros after it are skipped."""

    def __init__(self, epilogue: Epilogue) -> None:
        self._row, self.prefetch = epilogue.row, epilogue.prefetch
        self.cycles_per_vector = epilogue.cycles_per_vector

    def row(self, row: Dim) -> Callable[..., None]:
        write = self._row(row)
        return lambda span, sums: write(span, sums + 0)


def _panels_per_group(panels: int, tile: Tile) -> int:
    def time(size: int) -> int:
        return math.ceil(panels / size) * max(size * tile.vectors, _BUSY_VECTORS)

    return min(range(1, _MOST_VECTORS // tile.vectors + 1), key=time)


def _nonzero_positions(k: KernelBuilder, run: Buffer, length: Dim, lanes: int) -> Iterator[Dim]:
    """The loop over the positions of the run's nonzero elements, of which a NaN is one."""
    left = k.allocate("left", U64)
    left[0] = 0
    for start in range(0, length if isinstance(length, int) else _CHUNK, lanes):
        is_whole = dims.provably_at_most(start + lanes, length)
        elements = run[Span(start, lanes, None if is_whole else length - start)]
        left[0] |= cast(lane_bits(~equal(elements, 0)), U64) << start
    for _ in k.range("nonzero", k.as_index("count", intrinsic("ctpop", left[0]))):
        position = k.as_index("step", native("cttz.i64", U64, left[0], constant(1, BOOL)))
        left[0] &= left[0] - 1
        yield position
