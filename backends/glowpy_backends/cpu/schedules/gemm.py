"""The GEMM, which computes every matmul and convolution.

    for each block of rows:             its addresses are looked up once
      for each panel of columns:        a work item, or a few
        for each pass over the sum:     short enough for its part of the panel to stay in cache
          for each tile of the block:   accumulates in registers
            on the last pass, the epilogue

The left operand is read through a table of addresses, one per row and tap, so a convolution needs
no copy of its image. Each sum runs in one fixed order, however the items are shared out.
What a step of the sum loads and computes is up to its `Arithmetic`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Protocol

from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy_backends.cpu.schedules.accumulators import Accumulators
from glowpy_backends.cpu.schedules.arithmetic import Arithmetic, Place
from glowpy_backends.cpu.schedules.blocking import Blocking, Product, choose_blocking
from glowpy_backends.cpu.schedules.kernel_builder import (
    MANY_ITEMS,
    KernelBuilder,
    Scheduled,
    per_cache_line,
)
from glowpy_backends.cpu.schedules.transposing import in_whole_squares, pack_columns
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import BOOL, F32, Buffer, Expr, equal
from glowpy_backends.loops.builder import Span
from glowpy_backends.loops.expressions import index, reduce
from glowpy_backends.loops.types import I64, POINTER

_MULTIPLY_ADDS_PER_CYCLE = 2
_FEWEST_DECODING_TILES = 32
"""Decoding in each tile overlaps with fetching, but may take the units that multiply."""
_FEWEST_TILES_PER_SLICE = 2
_LATENCY_BOUND = 6
"""A tile with this few accumulators waits on its own sums, so unrolling it gains nothing."""


class Epilogue(Protocol):
    @property
    def cycles_per_vector(self) -> int: ...

    def row(self, row: Dim) -> Callable[..., None]:
        """A function that takes a span of the row's columns, and their sums."""

    def prefetch(self, row: Dim, column: Dim, count: int) -> None:
        """Start to fetch what finishing these columns of a row will touch."""


def multiply(
    k: KernelBuilder,
    product: Product,
    epilogue: Epilogue,
    target: Target,
    multiply_adds: Dim | None = None,
) -> Scheduled:
    """The GEMM as a whole kernel. `multiply_adds` overrides the count that a profile reports."""
    return Gemm(k, product, epilogue, choose_blocking(product, target)).kernel(multiply_adds)


def multiply_here(k: KernelBuilder, product: Product, epilogue: Epilogue, target: Target) -> None:
    """The GEMM as a part of one work item."""
    gemm = Gemm(k, product, epilogue, choose_blocking(product, target))
    gemm.build(0, gemm.items)


def multiply_panels(
    k: KernelBuilder,
    product: Product,
    epilogue: Epilogue,
    target: Target,
    batch: Dim,
    panels: tuple[Dim, Dim],
) -> None:
    """A range of the panels of one batch, for all of its rows."""
    gemm = Gemm(k, product, epilogue, choose_blocking(product, target))
    for number in k.range("number", batch * gemm.blocks, (batch + 1) * gemm.blocks):
        gemm.build_block(gemm.locate_block(number), k.range("panel", *panels))


def blocks_of(k: KernelBuilder, steps: Dim, size: int, depth: Dim) -> Iterator[tuple[Dim, Dim]]:
    """The loop over the blocks of some steps of a sum. It yields a start and a length."""
    for number in k.range("block", dims.ceil_div(steps, size)):
        first = number * size
        is_whole = depth % size == 0
        yield first, size if is_whole else k.let_index("length", dims.minimum(steps - first, size))


def _runs(k: KernelBuilder, low: Dim, high: Dim, slices: Dim) -> Iterator[tuple[Dim, Dim]]:
    """Cuts a range of slices into the end of a panel, whole panels, and the start of a panel."""
    if slices == 1:
        yield low, high
        return
    cuts, whole = (
        k.allocate("cuts", I64, 4),
        dims.minimum(dims.ceil_div(low, slices) * slices, high),
    )
    for place, cut in enumerate((low, whole, dims.maximum(high // slices * slices, whole), high)):
        cuts[place] = cut
    for run in k.range("run", 3):
        first, last = (k.as_index("cut", cuts[run + each]) for each in range(2))
        with k.when(index(first) < index(last)):
            yield first, last


@dataclass(frozen=True)
class Block:
    batch: Dim
    first_tile: Dim
    end_tile: Dim
    top: Dim


@dataclass(frozen=True)
class Pass:
    """A part of the sum: some taps, and one stretch of each tap's run."""

    first_tap: Dim
    start: Dim
    length: Dim
    is_first: Expr
    is_last: Expr


@dataclass(frozen=True)
class _TileWork:
    top: Dim
    height: Dim
    addresses: Buffer
    panel: Dim
    weights: Buffer
    sums: Buffer
    upcoming: Buffer
    """This tile's share of the weights that come next, to prefetch while it works."""
    upcoming_stride: Dim


class Gemm:
    def __init__(
        self, k: KernelBuilder, product: Product, epilogue: Epilogue, blocking: Blocking
    ) -> None:
        self.k, self.product, self.epilogue, self.blocking = k, product, epilogue, blocking
        self.tile = tile = blocking.tile
        self.arithmetic, self.row_words = product.arithmetic, product.arithmetic.row_words(tile)
        self.tiles = dims.ceil_div(product.rows, tile.rows)
        self.blocks = dims.ceil_div(self.tiles, blocking.tiles_per_block)
        self.panels = dims.ceil_div(product.columns, tile.width)
        self.items_per_block = self.panels
        self.tap_groups = product.taps // blocking.taps_per_pass
        self.stretch = k.let_index("depth_per_pass", blocking.depth_per_pass)
        self.stretches = k.let_index(
            "stretches", dims.maximum(dims.ceil_div(product.depth, self.stretch), 1)
        )

        self.rhs = product.rhs_in(k)
        self.addresses = k.allocate(
            "addresses", POINTER, blocking.tiles_per_block * tile.rows * product.taps
        )
        if self.arithmetic.fallback:
            self.needs_fallback = k.allocate("needs_fallback", BOOL, blocking.tiles_per_block)
        # Between passes every tile of the block keeps its sums. With one pass they share a place.
        self.sums_stride = 0 if self.tap_groups * self.stretches == 1 else tile.rows * tile.width
        self.sums = k.allocate(
            "sums",
            self.arithmetic.result,
            self.sums_stride * blocking.tiles_per_block or tile.rows * tile.width,
        )
        # Rows are dealt out evenly, since a last tile of one row would wait on its own sums.
        self.least_height = k.let_index("least_height", dims.floor_div(product.rows, self.tiles))
        self.taller_tiles = k.let_index("taller_tiles", dims.modulo(product.rows, self.tiles))

    @property
    def items(self) -> Dim:
        return self.product.batches * self.blocks * self.items_per_block

    def kernel(self, multiply_adds: Dim | None = None) -> Scheduled:
        """If there are few panels and blocks, a work item is only a slice of a block's rows."""
        k, product = self.k, self.product
        wanted = dims.ceil_div(3 * MANY_ITEMS, dims.maximum(self.items, 1))
        most = self.tiles // dims.maximum(self.blocks, 1) // _FEWEST_TILES_PER_SLICE
        slices = dims.maximum(dims.minimum(wanted, most), 1)
        self.build(k.begin, k.end, k.let_index("slices", slices))
        rows, depth = product.batches * product.rows, product.taps * product.depth
        cycles = depth // _MULTIPLY_ADDS_PER_CYCLE + self.epilogue.cycles_per_vector
        cost = rows * self.panels * self.tile.vectors * cycles
        own = rows * product.columns * depth * product.arithmetic.terms
        return k.scheduled(
            self.items * slices, cost, multiply_adds or own, self.arithmetic.flushes_subnormals
        )

    def build(self, begin: Dim, end: Dim, slices: Dim = 1) -> None:
        k, each = self.k, self.items_per_block * slices
        for number in k.range("number", begin // each, dims.ceil_div(end, each)):
            low = k.let_index("low", dims.maximum(begin - number * each, 0))
            high = k.let_index("high", dims.minimum(end - number * each, each))
            for first, last in _runs(k, low, high, slices):
                share = first % slices, (last - 1) % slices + 1, slices
                items = k.range("item", first // slices, dims.ceil_div(last, slices))
                self.build_block(self.locate_block(number, share), items)

    def build_block(self, block: Block, items: Iterator[Dim]) -> None:
        for panel in items:
            self.multiply_tiles(block, panel)

    def multiply_tiles(self, block: Block, panel: Dim) -> None:
        for part in self.passes():
            self._sweep(block, panel, part)

    def locate_block(self, number: Dim, share: tuple[Dim, Dim, Dim] = (0, 1, 1)) -> Block:
        """`share` is a first slice of it, the one after the last, and how many it has."""
        k, product, (*ends, slices) = self.k, self.product, share
        batch, block = k.coordinates(number, batch=product.batches, block=self.blocks)
        first, end = (
            k.let_index("tile", (block * slices + each) * self.tiles // (self.blocks * slices))
            for each in ends
        )
        top = self.top_of(first)
        for row in k.range("row", top, self.top_of(end)):
            for tap, address in product.locate(batch, row):
                self.addresses[(row - top) * product.taps + tap] = address
        located = Block(batch, first, end, top)
        if self.arithmetic.fallback:
            self._inspect(located)
        return located

    def _inspect(self, block: Block) -> None:
        """Finds the tiles that need the fallback, once for all the panels."""
        k, product, word, lanes = self.k, self.product, self.arithmetic.word, self.tile.lanes
        excess = k.allocate("excess", word.with_lanes(lanes))
        for tile in k.range("tile", block.first_tile, block.end_tile):
            excess[0] = 0
            top, bottom = (self.top_of(number) - block.top for number in (tile, tile + 1))
            for entry in k.range("entry", top * product.taps, bottom * product.taps):
                run = Buffer(k, k.let("run", self.addresses[entry]), word)
                for span in k.spans("vector", product.depth, lanes, unroll=2):
                    excess[0] |= self.arithmetic.excess(run[span])
            self.needs_fallback[tile - block.first_tile] = ~equal(reduce("or", excess[0]), 0)

    def top_of(self, tile: Dim) -> Dim:
        return self.k.let_index(
            "top", tile * self.least_height + dims.minimum(tile, self.taller_tiles)
        )

    def passes(self) -> Iterator[Pass]:
        k, depth, step = self.k, self.product.depth, self.stretch
        for group in k.range("tap_group", self.tap_groups):
            for stretch in k.range("stretch", self.stretches):
                is_even = depth == step * self.stretches
                number = index(group * self.stretches + stretch)
                yield Pass(
                    first_tap=group * self.blocking.taps_per_pass,
                    start=stretch * step,
                    length=step
                    if is_even
                    else k.let_index("length", dims.minimum(depth - stretch * step, step)),
                    is_first=number < 1,
                    is_last=number >= index(self.tap_groups * self.stretches - 1),
                )

    def _sweep(self, block: Block, panel: Dim, part: Pass) -> None:
        """One pass of one panel, over the tiles of a block."""
        k, words, arithmetic = self.k, self.row_words, self.arithmetic
        steps = self.blocking.taps_per_pass * part.length
        weights = self.weights(block.batch, panel, part)
        is_tall = index(self.tiles) >= _FEWEST_DECODING_TILES
        if arithmetic.decoded:
            decoded = k.allocate("decoded", F32, self.blocking.most_steps * self.tile.width)
            with k.when(is_tall):
                self._decode(decoded, weights, steps)
        share = k.let_index("share", dims.ceil_div(words, block.end_tile - block.first_tile))
        for tile in k.range("tile", block.first_tile, block.end_tile):
            top, place = self.top_of(tile), tile - block.first_tile
            work = _TileWork(
                top=top,
                height=k.let_index("height", self.top_of(tile + 1) - top),
                addresses=self.addresses + ((top - block.top) * self.product.taps + part.first_tap),
                panel=panel,
                weights=weights,
                sums=self.sums + place * self.sums_stride,
                upcoming=weights + steps * (words + place * share),
                upcoming_stride=share,
            )
            with k.when(part.is_last):
                self._prefetch_results(block.batch, panel, top)
            tallest = self.blocking.heights[-1]
            if arithmetic.fallback:
                with k.when(self.needs_fallback[place]):
                    self._accumulate(arithmetic.fallback, 1, tallest, part, work)
            elif arithmetic.decoded:
                with k.when(is_tall):
                    self._accumulate(
                        arithmetic.decoded, 1, tallest, part, replace(work, weights=decoded)
                    )
            with k.otherwise() if arithmetic.fallback or arithmetic.decoded else nullcontext():
                for shorter, rows in pairwise((0, *self.blocking.heights)):
                    with k.when((index(work.height) > shorter) & (index(work.height) <= rows)):
                        self._accumulate(arithmetic, shorter + 1, rows, part, work)
            with k.when(part.is_last):
                self._finish(block.batch, panel, top, work)

    def weights(self, batch: Dim, panel: Dim, part: Pass) -> Buffer:
        """The pass's rows of the panel, packed."""
        k, product, tile = self.k, self.product, self.tile
        depth, first = product.taps * product.depth, self._first_step(part)
        if product.is_packed:
            return self.rhs + ((batch * self.panels + panel) * depth + first) * self.row_words
        packed = k.allocate(
            "packed", self.arithmetic.word, in_whole_squares(self.blocking.most_steps) * tile.width
        )
        if product.is_transposed:

            def column(number: Dim) -> Buffer:
                own = dims.minimum(panel * tile.width + number, product.columns - 1)
                return self.rhs + ((batch * product.columns + own) * depth + first)

            pack_columns(k, packed, tile.width, column, part.length)
            return packed
        width = self._width_of(panel)
        source = self.rhs + ((batch * depth + first) * product.columns + panel * tile.width)
        for step in k.range("step", self.blocking.taps_per_pass * part.length):
            for vector in k.unrolled("vector", tile.vectors):
                start = vector * tile.lanes
                present = Span(start, tile.lanes, None if width == tile.width else width - start)
                packed[Span(step * tile.width + start, tile.lanes)] = source[
                    present + step * product.columns
                ]
        return packed

    def _decode(self, decoded: Buffer, stored: Buffer, steps: Dim) -> None:
        tile = self.tile
        for step in self.k.range("step", steps):
            vectors = self.arithmetic.weights(tile, stored + step * self.row_words)
            for number, vector in enumerate(vectors):
                decoded[Span(step * tile.width + number * tile.lanes, tile.lanes)] = vector

    def _first_step(self, part: Pass) -> Dim:
        return part.first_tap * self.product.depth + part.start

    def _width_of(self, panel: Dim) -> Dim:
        columns, width = self.product.columns, self.tile.width
        if columns % width == 0:
            return width
        return self.k.let_index("width", dims.minimum(columns - panel * width, width))

    def _accumulate(
        self, arithmetic: Arithmetic, least: int, rows: int, part: Pass, work: _TileWork
    ) -> None:
        """The microkernel for a height from `least` to `rows`.

        Rows beyond the real height repeat the last, and are never stored.
        """
        if arithmetic.block_size:
            self._accumulate_blocks(arithmetic.block_size, least, rows, part, work)
            return
        k, tile = self.k, self.tile
        registers = self._sum(arithmetic, least, rows, part, work)
        # Summing each pass from zero also keeps the rounding error of a long sum small.
        with k.when(part.is_first):
            for row, column, total in registers.sums():
                work.sums[Span(row * tile.width + column, tile.lanes)] = total
        with k.otherwise():
            for row, column, total in registers.sums():
                work.sums[Span(row * tile.width + column, tile.lanes)] += total

    def _accumulate_blocks(
        self, size: int, least: int, rows: int, part: Pass, work: _TileWork
    ) -> None:
        """Only matmuls have blocks, so there is one tap."""
        k, tile, arithmetic = self.k, self.tile, self.arithmetic
        with k.when(part.is_first):
            for vector in k.unrolled("vector", rows * tile.vectors):
                work.sums[Span(vector * tile.lanes, tile.lanes)] = 0
        for done, length in blocks_of(k, part.length, size, self.product.depth):
            block = replace(part, start=part.start + done, length=length)
            own = replace(
                work,
                weights=work.weights + done * self.row_words,
                upcoming=work.upcoming + done * work.upcoming_stride,
            )
            for row, column, total in self._sum(arithmetic, least, rows, block, own).sums():
                real_row = work.top + dims.minimum(row, work.height - 1)
                place = Place(real_row, work.panel, column, block.start)
                where = Span(row * tile.width + column, tile.lanes)
                work.sums[where] = arithmetic.add_block(work.sums[where], total, place)

    def _sum(
        self, arithmetic: Arithmetic, least: int, rows: int, part: Pass, work: _TileWork
    ) -> Accumulators:
        k, tile = self.k, self.tile
        registers = Accumulators(k, replace(tile, rows=rows), arithmetic)
        read, last_row = (
            arithmetic.reader(tile, work.panel, self._first_step(part)),
            work.height - 1,
        )
        row_words = arithmetic.row_words(tile)
        is_busy = rows * tile.vectors > _LATENCY_BOUND
        unroll = min(arithmetic.unroll, self.blocking.unroll) if is_busy else 1
        for tap in k.range("tap", self.blocking.taps_per_pass):
            own = [n if n < least else dims.minimum(n, last_row) for n in range(rows)]
            entries = [work.addresses[row * self.product.taps + tap] for row in own]
            runs = [Buffer(k, k.let("run", entry), arithmetic.word) for entry in entries]
            for i in k.range("i", part.length, unroll=unroll):
                step = tap * part.length + i
                for line in range(self.blocking.prefetches):
                    ahead = step * work.upcoming_stride + line * per_cache_line(work.upcoming)
                    k.prefetch(work.upcoming.address(ahead))
                words = [run[part.start + i] for run in runs]
                registers.add_products(words, read(work.weights + step * row_words))
        return registers

    def _prefetch_results(self, batch: Dim, panel: Dim, top: Dim) -> None:
        """A panel's results lie a whole row apart, which the processor does not foresee."""
        (first_row, first_column), width = self.product.origin(batch), self.tile.width
        for row in self.k.range("row", self.tile.rows):
            self.epilogue.prefetch(first_row + top + row, first_column + panel * width, width)

    def _finish(self, batch: Dim, panel: Dim, top: Dim, work: _TileWork) -> None:
        """The epilogue is a loop of its own, so it has every register, and is compiled once."""
        k, tile, width = self.k, self.tile, self._width_of(panel)
        first_row, first_column = self.product.origin(batch)
        for row in k.range("row", work.height):
            place, left = k.let_index("place", first_row + top + row), panel * tile.width
            self.finish_row(place, first_column + left, width, work.sums + row * tile.width)

    def finish_row(self, row: Dim, column: Dim, width: Dim, sums: Buffer) -> None:
        write = self.epilogue.row(row)
        for span in self.k.wide_spans("vector", width, self.tile.lanes, self.tile.vectors):
            write(span + column, sums[Span(span.start, span.lanes)])
