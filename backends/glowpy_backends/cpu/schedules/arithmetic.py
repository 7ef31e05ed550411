"""What a register tile computes in: how a step of its sums is loaded, unpacked and accumulated."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind
from glowpy_backends.cpu.halves import HALF_BITS, from_half
from glowpy_backends.cpu.layout.tiles import Tile
from glowpy_backends.loops import F32, Buffer, Expr, Type, constant, fma


class Place(NamedTuple):
    """Where a vector of a block's sums belongs."""

    row: Dim
    panel: Dim
    column: Dim
    """Within the panel."""
    step: Dim
    """The block's first."""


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
    is_paired = False
    """Whether two vectors of weights share their bytes."""
    unroll = 4
    """The unroll factor of the loop over steps."""
    streams = 4
    """The panels that a single row reads side by side. A core reads memory fastest from a few."""
    block_size: int | None = None
    """If it is given, the registers sum this many steps at a time, and `add_block` joins them."""
    fallback: Arithmetic | None = None
    """If it is given, it computes the tiles whose left operand has a nonzero `excess`."""
    decoded: Arithmetic | None = None
    """If it is given, it computes a product of many rows, from weights that are decoded once."""

    @property
    def flushes_subnormals(self) -> bool:
        """float64 is chosen for its range and its digits, and integers have none to be slow on."""
        return self.result == F32

    @property
    def result(self) -> Type:
        """What the epilogue is given. Blocks have scales, so they add up to floats."""
        return F32 if self.block_size else self.sum

    def excess(self, words: Expr) -> Expr:
        """The bits of the left operand's words that this arithmetic cannot take."""
        return constant(0, words.type)

    def row_words(self, tile: Tile) -> int:
        """The 32-bit words from one step of a panel to the next."""
        return tile.width * self.weight_bits // 32

    def weights(self, tile: Tile, row: Buffer) -> list[Expr]:
        """The vectors of the step that is stored at `row`."""
        return tile.row_at(row)

    def reader(self, tile: Tile, panel: Dim, step: Dim) -> Callable[[Buffer], list[Expr]]:
        """`weights`, for the block that starts at this step. It loads what the steps share."""
        return partial(self.weights, tile)

    def add_product(self, sums: Expr, word: Expr, weights: Expr) -> Expr:
        return fma(word, weights, sums)

    def add_block(self, results: Expr, sums: Expr, place: Place) -> Expr:
        """A vector of results, with the sums of one more block."""
        return results + sums

    def prefetch_block(self, panel: Dim, step: Dim) -> None:
        """Start to fetch what `add_block` will read for the block that has this step."""


class Plain(Arithmetic):
    """Elements of 32 or 64 bits, which are summed in their own type. Integers wrap.

    An element counts as a word, so wider ones need a target from `for_words_of`.
    """

    def __init__(self, element: Type) -> None:
        self.word = self.sum = element
        # LLVM would regroup the integer additions of several steps, and run out of registers.
        self.unroll = self.unroll if element.is_float else 1


FLOAT32 = Arithmetic()


class HalfWeights(Arithmetic):
    """Float32 arithmetic on weights that are stored in 16 bits."""

    weight_bits = 16
    decoded = FLOAT32

    def __init__(self, kind: ElemKind) -> None:
        self._kind = kind

    def weights(self, tile: Tile, row: Buffer) -> list[Expr]:
        stored = tile.row_at(replace(row, element=HALF_BITS))
        return [from_half(bits, self._kind) for bits in stored]
