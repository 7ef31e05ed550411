"""The lengths, offsets and indices that describe ragged data, each checked as it is read."""

from __future__ import annotations

from collections.abc import Callable

from glowpy.ir.instruction import Instruction
from glowpy.support.arrays import Array
from glowpy.types import dims
from glowpy_backends.interpreter.views import Seen, View, flat

by_first_axis = View(lambda op, shape: [shape[0], dims.product(shape[1:])])
"""The first axis, and all the others together."""


def if_present(operand: str) -> Callable[[Instruction], Seen | None]:
    """For `@kernel`: this operand flat, or None in the instructions that lack it."""
    return lambda op: flat.of(op, getattr(op, operand)) if hasattr(op, operand) else None


def checked_index(index: int, size: int) -> int:
    if not 0 <= index < size:
        raise IndexError("an index is out of range")
    return index


def segment_end(start: int, length: int, positions: int) -> int:
    if length < 0:
        raise ValueError("a length is negative")
    if length > positions - start:
        raise ValueError("the lengths add up to more positions than there are")
    return start + length


def check_lengths_cover(lengths: Array, positions: int) -> None:
    end = 0
    for length in lengths:
        end = segment_end(end, length, positions)
    if end < positions:
        raise ValueError("the lengths add up to fewer positions than there are")


def offset_at(offsets: Array, number: int, positions: int) -> int:
    """Past the last offset, it is the end of the positions."""
    offset = int(offsets[number]) if number < offsets.size else positions
    if not 0 <= offset <= positions:
        raise IndexError("an offset is out of range")
    return offset


def span_at(offsets: Array, number: int, positions: int) -> tuple[int, int]:
    """From this offset to the next."""
    start, end = offset_at(offsets, number, positions), offset_at(offsets, number + 1, positions)
    if start > end:
        raise ValueError("an offset is smaller than the one before it")
    return start, end
