"""Transposes square blocks of elements in registers."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from glowpy.types.dims import Dim
from glowpy_backends.loops import Buffer, Expr, LoopBuilder
from glowpy_backends.loops.builder import Span
from glowpy_backends.loops.expressions import shuffle

LARGEST_SQUARE = 8


def turned(k: LoopBuilder, lines: Sequence[Expr]) -> list[Expr]:
    """Interleaving the two halves of the lines, log2(side) times over, transposes them."""
    side = len(lines)
    halves = [tuple(start + n // 2 + n % 2 * side for n in range(side)) for start in (0, side // 2)]
    square = [k.let("line", line) for line in lines]
    for _ in range(side.bit_length() - 1):
        pairs = zip(square[: side // 2], square[side // 2 :], strict=True)
        square = [k.let("line", shuffle(a, b, picks)) for a, b in pairs for picks in halves]
    return square


def pack_columns(
    k: LoopBuilder, panel: Buffer, width: int, run: Callable[[Dim], Buffer], length: Dim
) -> None:
    """Make `run(n)` the column `n` of a panel, whose length must be `in_whole_squares`."""
    side = math.gcd(width, LARGEST_SQUARE)
    for group in k.range("group", width // side):
        runs = [run(group * side + n) for n in range(side)]
        for span in k.spans("square", length, side):
            for n, line in enumerate(turned(k, [each[span] for each in runs])):
                panel[Span((span.start + n) * width + group * side, side)] = line


def unpack_columns(
    k: LoopBuilder, panel: Buffer, width: int, run: Callable[[Dim], Buffer], length: Dim
) -> None:
    """The reverse of `pack_columns`."""
    side = math.gcd(width, LARGEST_SQUARE)
    for group in k.range("group", width // side):
        runs = [run(group * side + n) for n in range(side)]
        for span in k.spans("square", length, side):
            lines = [
                panel[Span((span.start + n) * width + group * side, side)] for n in range(side)
            ]
            for each, line in zip(runs, turned(k, lines), strict=True):
                each[span] = line


def in_whole_squares(length: int) -> int:
    """The length, rounded up to a whole number of square blocks."""
    return length + -length % LARGEST_SQUARE


def lane_sums(k: LoopBuilder, vectors: Sequence[Expr]) -> Expr:
    """As many vectors as they have lanes, each summed as `reduce` would, into a lane of its own."""
    lanes = run = len(vectors)
    while run := run // 2:
        # Two vectors give one, in which each sum has half as many lanes left.
        low = tuple(lane for lane in range(2 * lanes) if not lane & run)
        high = tuple(lane + run for lane in low)
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors = [k.let("halved", shuffle(a, b, low) + shuffle(a, b, high)) for a, b in pairs]
    return vectors[0]
