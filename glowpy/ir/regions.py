"""Alias analysis: the range of a buffer that each value covers, through any views."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from glowpy.ir.generated.memory import AllocActivation, DeallocActivation, TensorView
from glowpy.ir.instruction import Instruction
from glowpy.ir.shapes.memory import view_start
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.dims import Dim


class Region(NamedTuple):
    """The elements from `start` up to `end` of a buffer that is not a view."""

    buffer: Value
    start: Dim
    end: Dim

    @property
    def is_whole(self) -> bool:
        return self.start == 0 and self.end == self.buffer.type.size

    def may_overlap(self, other: Region) -> bool:
        return (
            self.buffer is other.buffer
            and not dims.provably_at_most(self.end, other.start)
            and not dims.provably_at_most(other.end, self.start)
        )


class Regions(dict[Value, Region]):
    """The region of every value. A value that no view defines is its own whole buffer."""

    def __init__(self, instructions: Iterable[Instruction] = ()) -> None:
        for op in instructions:
            if isinstance(op, TensorView):
                self.add_view(op)

    def add_view(self, op: TensorView) -> None:
        outer = self[op.src]
        start = outer.start + view_start(op)
        self[op.result] = Region(outer.buffer, start, start + op.ty.size)

    def __missing__(self, value: Value) -> Region:
        self[value] = region = Region(value, 0, value.type.size)
        return region


_BOOKKEEPING = (AllocActivation, DeallocActivation, TensorView)


def is_bookkeeping(op: Instruction) -> bool:
    """Whether the instruction only names memory, and so neither reads nor writes any."""
    return isinstance(op, _BOOKKEEPING)
