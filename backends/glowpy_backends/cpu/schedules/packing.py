"""Short rows, several to a vector, so that a row of 2 or 3 elements leaves few lanes idle."""

from __future__ import annotations

import math
from dataclasses import dataclass

from glowpy.types.dims import Dim
from glowpy_backends.loops import I32, Buffer, Expr, Span, constant
from glowpy_backends.loops.expressions import binary, broadcast, ramp, shuffle
from glowpy_backends.loops.nodes import BinaryOp

_MOST_DENSE_VECTORS = 5


def power_of_two_from(number: int) -> int:
    return 1 << (number - 1).bit_length()


def picked(buffer: Buffer, span: Span, picks: tuple[int, ...]) -> Expr:
    """Some lanes of a load. Those that do not exist have any value."""
    # If they were 0, LLVM 22 could fold the load into a permutation, which reads past the mask.
    loaded = span.or_else(buffer[span], 1)
    return shuffle(loaded, loaded, picks)


@dataclass(frozen=True)
class Packing:
    """A vector holds so many rows of `width` elements. Each starts `pitch` lanes after the last.

    Methods take the rows as a span of row numbers.
    """

    rows: int
    width: int
    pitch: int

    @classmethod
    def for_reducing(cls, width: Dim, lanes: int) -> Packing | None:
        """None unless a row is known to fit into the lanes."""
        if not isinstance(width, int) or not 0 < width <= lanes:
            return None
        return cls(lanes // power_of_two_from(width), width, power_of_two_from(width))

    @classmethod
    def dense(cls, width: Dim, lanes: int) -> Packing | None:
        """The fewest rows that fill whole vectors. None unless those vectors are few."""
        if not isinstance(width, int) or not 1 < width <= lanes // 2:
            return None
        packing = cls(lanes // math.gcd(lanes, width), width, width)
        return packing if packing.lanes <= _MOST_DENSE_VECTORS * lanes else None

    @property
    def lanes(self) -> int:
        return self.rows * self.pitch

    @property
    def columns(self) -> Expr:
        """The column of each lane. Between the rows, it is `width` or more."""
        return ramp(constant(0, I32), self.lanes) % self.pitch

    def load(self, buffer: Buffer, rows: Span, strides: tuple[int, int] | None = None) -> Expr:
        """`strides`, from row to row and along one, has 0 where the buffer is broadcast."""
        down, across = strides or (self.width, 1)
        in_row = (self.width - 1) * across + 1
        count = ((rows.count or self.rows) - 1) * down + in_row
        if count == 1:
            return broadcast(buffer[rows.start * down], self.lanes)
        places = (divmod(lane, self.pitch) for lane in range(self.lanes))
        picks = (row * down + min(column, self.width - 1) * across for row, column in places)
        lanes = min(power_of_two_from((self.rows - 1) * down + in_row), self.lanes)
        return picked(buffer, Span(rows.start * down, lanes, count), tuple(picks))

    def store(self, buffer: Buffer, rows: Span, vector: Expr) -> None:
        places = (divmod(lane, self.width) for lane in range(self.lanes))
        picks = tuple((row * self.pitch + column) % self.lanes for row, column in places)
        count = (rows.count or rows.lanes) * self.width
        buffer[Span(rows.start * self.width, self.lanes, count)] = shuffle(vector, vector, picks)

    def reduced(self, op: BinaryOp, vector: Expr) -> Expr:
        """In each lane, its row's lanes combined in the order in which `reduce` does it."""
        half = self.pitch
        while half := half // 2:
            picks = tuple(lane ^ half for lane in range(self.lanes))
            vector = binary(op, vector, shuffle(vector, vector, picks))
        return vector

    def firsts(self, vector: Expr) -> Expr:
        """One lane for each row."""
        return shuffle(vector, vector, tuple(range(0, self.lanes, self.pitch)))
