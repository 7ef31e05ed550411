"""What a register tile computes in: how a step of its sums is loaded, unpacked and accumulated."""

from __future__ import annotations

from glowpy.types.dims import Dim
from glowpy_backends.cpu.layout.tiles import Tile
from glowpy_backends.loops import F32, Buffer, Expr, constant, fma


class Arithmetic:
    """Float32 arithmetic, which subclasses override.

    A step always takes one 32-bit word from each row of the left operand.
    """

    word = F32
    sum = F32
    terms = 1
    """How many products a step adds to each sum."""
    weight_bits = 32
    """The bits that a step takes from each column of a panel."""
    unroll = 4
    """The unroll factor of the loop over steps."""
    block_size: int | None = None
    """If it is given, a pass over the sum is one block of this many steps."""
    fallback: Arithmetic | None = None
    """If it is given, it computes the tiles whose left operand has a nonzero `excess`."""

    def excess(self, words: Expr) -> Expr:
        """The bits of the left operand's words that this arithmetic cannot take."""
        return constant(0, words.type)

    def row_words(self, tile: Tile) -> int:
        """The 32-bit words from one step of a panel to the next."""
        return tile.width * self.weight_bits // 32

    def weights(self, tile: Tile, row: Buffer, panel: Dim, step: Dim) -> list[Expr]:
        """The vectors of this step of this panel, which are stored at `row`."""
        return tile.row_at(row)

    def add_product(self, sums: Expr, word: Expr, weights: Expr) -> Expr:
        return fma(word, weights, sums)

    def scaled(self, sums: Expr, panel: Dim, step: Dim, column: Dim) -> Expr:
        """What the pass that starts at this step adds to a vector of the panel's results."""
        return sums


FLOAT32 = Arithmetic()
