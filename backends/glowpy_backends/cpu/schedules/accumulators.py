"""The register tile, which accumulates every matmul and convolution of the back end."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from glowpy.types.dims import Dim
from glowpy_backends.cpu.layout.tiles import Tile
from glowpy_backends.cpu.schedules.arithmetic import FLOAT32, Arithmetic
from glowpy_backends.loops import Buffer, Expr, LoopBuilder, Span
from glowpy_backends.loops.expressions import broadcast


class Accumulators:
    """A tile of sums that start at zero, and stay in registers."""

    def __init__(self, k: LoopBuilder, tile: Tile, arithmetic: Arithmetic = FLOAT32) -> None:
        self._k, self._tile, self._add_product = k, tile, arithmetic.add_product
        self._registers = k.allocate(
            "registers", arithmetic.sum.with_lanes(tile.lanes), tile.rows * tile.vectors
        )
        for register in k.unrolled("register", tile.rows * tile.vectors):
            self._registers[register] = 0.0

    def load(self, sums: Buffer) -> None:
        """Goes on from sums that were stored."""
        lanes = self._tile.lanes
        for register in self._k.unrolled("register", self._tile.rows * self._tile.vectors):
            self._registers[register] = sums[Span(register * lanes, lanes)]

    def store(self, rows: Sequence[Buffer]) -> None:
        tile = self._tile
        for number, row in enumerate(rows):
            for vector in self._k.unrolled("vector", tile.vectors):
                row[Span(vector * tile.lanes, tile.lanes)] = self._registers[
                    number * tile.vectors + vector
                ]

    def add_products(self, elements: Sequence[Expr], vectors: Sequence[Expr]) -> None:
        """One step of the sums: each row's element times each of the vectors."""
        weights = [self._k.let("weights", vector) for vector in vectors]
        for row, element in enumerate(elements):
            loaded = self._k.let("element", broadcast(element, self._tile.lanes))
            for register, vector in enumerate(weights, row * self._tile.vectors):
                self._registers[register] = self._add_product(
                    self._registers[register], loaded, vector
                )

    def sums(self) -> Iterator[tuple[Dim, Dim, Expr]]:
        """The unrolled loop over the tile. It yields a row, a first column, and their vector."""
        for row in self._k.unrolled("row", self._tile.rows):
            for vector in self._k.unrolled("vector", self._tile.vectors):
                register = row * self._tile.vectors + vector
                yield row, vector * self._tile.lanes, self._registers[register]
