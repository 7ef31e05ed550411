"""The register tile of the matrix-multiply core, and the packed layout that goes with it."""

from __future__ import annotations

import math
from dataclasses import dataclass

from glowpy.ir.dims import Dim
from glowpy.ir.types import Array
from glowpy.runtime.arrays import aligned_empty
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import Buffer, Expr
from glowpy_backends.loops.builder import Span

# Each row needs a general register for its address.
_MOST_ROWS = 8
# One for the broadcast element, and one for a product where there is no fused multiply-add.
_SPARE_REGISTERS = 2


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


def choose_tile(target: Target, columns: Dim) -> Tile:
    """As wide as the result needs, up to an eighth of the registers, and as tall as then fits."""
    vectors = target.registers // 8
    if isinstance(columns, int):
        vectors = min(vectors, max(1, math.ceil(columns / target.lanes)))
    rows = (target.registers - vectors - _SPARE_REGISTERS) // vectors
    return Tile(min(rows, _MOST_ROWS), vectors, target.lanes)


def pack(matrices: Array, width: int) -> Array:
    """`[..., K, N]` as `[..., ceil(N / width), K, width]`, which a tile reads in order."""
    *batch, depth, columns = matrices.shape
    whole, rest = divmod(columns, width)
    packed = aligned_empty((*batch, whole + bool(rest), depth, width), matrices.dtype)
    panels = matrices[..., : whole * width].reshape(*batch, depth, whole, width)
    packed[..., :whole, :, :] = panels.swapaxes(-3, -2)
    if rest:
        packed[..., -1, :, :rest] = matrices[..., -rest:]
        packed[..., -1, :, rest:] = 0
    return packed
