"""The register tile of the GEMM kernel, and the packed layout that goes with it."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from glowpy.support.arrays import Array, aligned_empty
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import Buffer, Expr
from glowpy_backends.loops.builder import Span

# Each row needs a general register for its address.
_MOST_ROWS = 8
# One for the broadcast element, and one for a product where there is no fused multiply-add.
_SPARE_REGISTERS = 2
# With one, each multiplication would need a load of its own.
_FEWEST_VECTORS = 2
# An allowance for fetching a row's element, in multiplications of a vector.
_ROW_COST = 0.5


@dataclass(frozen=True)
class Tile:
    """`rows * vectors` accumulators that stay in registers, with one row of the right operand."""

    rows: int
    vectors: int
    lanes: int

    @property
    def width(self) -> int:
        return self.vectors * self.lanes

    def row_at(self, start: Buffer) -> list[Expr]:
        return [start[Span(vector * self.lanes, self.lanes)] for vector in range(self.vectors)]


def choose_tile(target: Target, columns: Dim, is_paired: bool = False) -> Tile:
    """A tile is up to an eighth of the registers wide, and as tall as the rest allow.

    The last panel is computed whole, so a narrower tile wins where it leaves less of that empty.
    4-bit weights are stored as pairs of vectors. With `is_paired`, there is an even number of them.
    """
    vectors = widest_tile(target).vectors
    if isinstance(columns, int):
        needed = max(1, math.ceil(columns / target.lanes))
        step = 2 if is_paired else 1
        needed += -needed % step
        vectors = min(
            range(min(needed, _FEWEST_VECTORS), min(needed, vectors) + 1, step),
            key=lambda count: math.ceil(needed / count) * count * (1 + _ROW_COST / count),
        )
    return _tile_of(target, vectors)


def for_words_of(target: Target, kind: ElemKind) -> Target:
    """Tiles and blocks are sized in 32-bit words, so wider elements see that much less room."""
    ratio = max(kind.itemsize // 4, 1)
    return replace(
        target,
        vector_bytes=target.vector_bytes // ratio,
        l1_bytes=target.l1_bytes // ratio,
        l2_bytes=target.l2_bytes // ratio,
    )


def widest_tile(target: Target) -> Tile:
    return _tile_of(target, max(target.registers // 8, _FEWEST_VECTORS))


def _tile_of(target: Target, vectors: int) -> Tile:
    rows = (target.registers - vectors - _SPARE_REGISTERS) // vectors
    return Tile(min(rows, _MOST_ROWS), vectors, target.lanes)


def pack(matrices: Array, width: int) -> Array:
    """`[..., K, N]` as `[..., ceil(N / width), K, width]`, which a tile reads in order."""
    *batch, depth, columns = matrices.shape
    whole, rest = divmod(columns, width)
    packed = aligned_empty((*batch, whole + bool(rest), depth, width), matrices.dtype)
    panels = matrices[..., : whole * width].reshape(*batch, depth, whole, width)
    dest, src = packed[..., :whole, :, :], panels.swapaxes(-3, -2)
    if src.strides[-1] == src.itemsize:
        # Seen as one element, a row of a panel does not cost numpy an inner loop.
        row = np.dtype((np.void, width * src.itemsize))
        dest, src = dest.view(row), src.view(row)
    dest[...] = src
    if rest:
        packed[..., -1, :, :rest] = matrices[..., -rest:]
        packed[..., -1, :, rest:] = 0
    return packed
