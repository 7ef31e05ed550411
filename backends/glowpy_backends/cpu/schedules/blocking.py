"""How a GEMM is cut into register tiles, blocks of rows and passes over its sum.

Only the passes decide the order of a sum. So they follow from the sizes that a call has, whether
or not those were compiled in. The rest may use whatever is known.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy_backends.cpu.layout.tiles import Tile, choose_tile, widest_tile
from glowpy_backends.cpu.schedules.arithmetic import FLOAT32, Arithmetic
from glowpy_backends.cpu.schedules.kernel_builder import LINE_BYTES, KernelBuilder
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import Buffer, Expr

_WORD_BYTES, _ADDRESS_BYTES = 4, 8
# The partial sums and the addresses of a block are on the stack.
_MOST_TILES_PER_BLOCK = 44
_MOST_ADDRESSES = 8192
_MANY_TILES = 32
_UNROLLED_PRODUCTS = 48
"""So many hide the cost of the loop. More would only take longer to compile."""


@dataclass(frozen=True)
class Product:
    """`batches` matmuls, each of a `rows x (taps * depth)` by a `(taps * depth) x columns` matrix.

    A row of the left operand is `taps` separate runs of `depth` consecutive 32-bit words.
    """

    batches: Dim
    rows: Dim
    columns: Dim
    taps: int
    depth: Dim
    rhs: Value | Buffer
    is_packed: bool
    locate: Callable[[Dim, Dim], Iterator[tuple[Dim, Expr]]]
    """Given a batch and a row, loops over the taps, and yields each with its run's address."""
    origin: Callable[[Dim], tuple[Dim, Dim]]
    """The row and column of the epilogue at which a batch's result starts."""
    is_transposed: bool = False
    """Whether each column of a right operand that is not packed is one run."""
    arithmetic: Arithmetic = FLOAT32
    longest_pass: int | None = None
    """Shorter passes accumulate less rounding error."""

    def rhs_in(self, k: KernelBuilder) -> Buffer:
        if isinstance(self.rhs, Buffer):
            return self.rhs
        return k.operand("rhs", self.rhs, self.arithmetic.word)


@dataclass(frozen=True)
class Blocking:
    tile: Tile
    heights: tuple[int, ...]
    """The tile heights that are compiled, rising. A tile runs in the first that holds it."""
    tiles_per_block: int
    taps_per_pass: int
    depth_per_pass: Dim
    most_steps: int
    """Of a pass, at any size."""
    prefetches: int
    """How many cache lines of the coming weights a tile asks for in each step."""
    unroll: int


def choose_blocking(product: Product, target: Target) -> Blocking:
    tile = choose_tile(target, product.columns, product.arithmetic.is_paired)

    # A panel that has to be copied first goes on the stack, and should stay in the L1 cache.
    budget = target.l2_bytes // 4 if product.is_packed else target.l1_bytes
    # Its columns may be symbolic, so its passes must not follow from their number.
    computing = product.arithmetic.decoded or product.arithmetic
    row_words = computing.row_words(tile if product.is_packed else widest_tile(target))
    longest = min(budget // (_WORD_BYTES * row_words), product.longest_pass or budget)
    steps = dims.maximum(product.depth, 1)
    depth_per_pass = dims.ceil_div(steps, dims.ceil_div(steps, longest))
    if block_size := product.arithmetic.block_size:
        longest = max(longest // block_size, 1) * block_size
        depth_per_pass = dims.minimum(steps, longest)
    depth, deepest = (n if isinstance(n, int) else longest for n in (steps, depth_per_pass))
    divisors = (taps for taps in range(1, product.taps + 1) if product.taps % taps == 0)
    taps_per_pass = max(taps for taps in divisors if taps * deepest <= longest)

    # If the right operand stays in cache, a short block keeps the left one in L1.
    # If not, it is fetched anew for each block, so blocks are as tall as can be. The left operand
    # may then come from the last-level cache: a tile reads far less of it than of the right one.
    weights = product.batches * product.taps * product.depth * product.columns
    rhs_bytes = weights * product.arithmetic.weight_bits // 8
    stays = product.is_packed and dims.provably_at_most(rhs_bytes, target.l2_bytes // 2)
    in_first_level = target.l1_bytes // (2 * _WORD_BYTES * tile.rows * depth)
    is_short = stays and not product.arithmetic.decoded  # Each block decodes the weights anew.
    tiles = max(in_first_level, 2) if is_short else _MOST_TILES_PER_BLOCK
    tile_bytes = tile.rows * max(_ADDRESS_BYTES * product.taps, _WORD_BYTES * tile.width)
    most = min(_MOST_ADDRESSES // (tile.rows * product.taps), target.l2_bytes // 4 // tile_bytes)
    tiles = max(min(tiles, _MOST_TILES_PER_BLOCK, most), 1)
    # The tiles of a block share the prefetching. A lone one streams, which the processor foresees.
    fewest = _fewest_tiles(product.rows, tile)
    sharers = max(min(fewest, tiles), 2)
    lines = math.ceil(_WORD_BYTES * product.arithmetic.row_words(tile) / (LINE_BYTES * sharers))
    is_warm = stays and fewest >= _MANY_TILES
    prefetches = lines if product.is_packed and not is_warm else 0
    heights, most_steps = _heights(product.rows, tile), taps_per_pass * deepest
    enough = max(_UNROLLED_PRODUCTS // (tile.rows * tile.vectors), 1)
    unroll = target.unrolling(min(product.arithmetic.unroll, enough))
    return Blocking(
        tile, heights, tiles, taps_per_pass, depth_per_pass, most_steps, prefetches, unroll
    )


def _fewest_tiles(rows: Dim, tile: Tile) -> int:
    fewest_rows = dims.evaluate(rows, dict.fromkeys(dims.free_symbols(rows), 1))
    return max(math.ceil(fewest_rows / tile.rows), 1)


def _heights(rows: Dim, tile: Tile) -> tuple[int, ...]:
    """Rows are dealt out evenly, so among many tiles only a few are short, and by one row."""
    tiles = _fewest_tiles(rows, tile)
    if tiles >= _MANY_TILES:
        return (tile.rows,)  # Running the short ones at full height wastes under 3%.
    if isinstance(rows, int):
        return tuple(sorted({rows // tiles, math.ceil(rows / tiles)}))
    short = (1, tile.rows // 2) if tiles < tile.rows else ()
    return (*short, tile.rows - 1, tile.rows)
