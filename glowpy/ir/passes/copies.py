"""Removes a copy by making one of its two buffers a view of the other."""

from __future__ import annotations

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from operator import attrgetter
from typing import NamedTuple

from glowpy.ir.function import Function
from glowpy.ir.generated import Copy, TensorView, Touch
from glowpy.ir.instruction import Instruction
from glowpy.ir.passes.lifetimes import tighten_lifetimes
from glowpy.ir.regions import Region, Regions, is_bookkeeping
from glowpy.ir.value import LASTING, Storage, Value
from glowpy.types.dims import Dim

# A copy stays if it would take more accesses than this to judge, which keeps the pass linear.
_MOST_ACCESSES = 256
_POSITION = attrgetter("position")


class _Access(NamedTuple):
    position: int
    region: Region
    writes: bool


def forward_copies(function: Function) -> None:
    """Either a copy's readers read its source, or the writers of its source write its result."""
    if not any(isinstance(op, Copy) for op in function.instructions):
        return
    instructions = _with_touches_early(function.instructions)
    memory = _Memory(instructions)
    views: dict[Value, TensorView] = {}
    kept: list[Instruction] = []
    for position, op in enumerate(instructions):
        # Where only a requirement makes the sizes equal, a view would not provably fill its host.
        if not isinstance(op, Copy) or op.dest.type.size != op.src.type.size:
            kept.append(op)
            continue
        dest, src = memory.region(op.dest), memory.region(op.src)
        if dest.buffer is src.buffer:
            kept += [] if dest == src else [op]
            continue
        if memory.can_read_source(position, dest, src):
            guest, host = dest.buffer, op.src
        elif memory.can_write_result(position, dest, src):
            guest, host = src.buffer, op.dest
        else:
            kept.append(op)
            continue
        memory.merge(guest, memory.region(host), position)
        views[guest] = TensorView(Value(guest.name, guest.type, Storage.VIEW), host, ty=guest.type)
    renamed = {guest: view.result for guest, view in views.items()}
    work = [*views.values(), *_with_touches_late(kept, memory)]
    function.instructions = [
        op if renamed.keys().isdisjoint(op.operands) else op.clone(renamed) for op in work
    ]
    tighten_lifetimes(function)


class _Memory:
    """Every access to each buffer, kept up to date as buffers move into one another."""

    def __init__(self, instructions: list[Instruction]) -> None:
        self._regions = Regions(instructions)
        self._moved: dict[Value, tuple[Value, Dim]] = {}
        self._end = len(instructions)
        self._accesses: defaultdict[Value, list[_Access]] = defaultdict(list)
        for position, op in enumerate(instructions):
            for field, value in () if is_bookkeeping(op) else op.uses:
                region = self._regions[value]
                self._accesses[region.buffer].append(_Access(position, region, field.is_written))

    def region(self, value: Value) -> Region:
        region = self._regions[value]
        while region.buffer in self._moved:
            self._regions[value] = region = _shifted(region, *self._moved[region.buffer])
        return region

    def can_read_source(self, position: int, dest: Region, src: Region) -> bool:
        """Whether the copy's result, which starts its life here, can be the source itself."""
        own = self._accesses[dest.buffer]
        if not self._can_move(dest) or own[0].position != position:
            return False
        if not any(access.writes for access in own[1:]):
            return self._is_quiet(src, position + 1, own[-1].position, reads_matter=False)
        is_expendable = src.buffer.storage is Storage.ACTIVATION
        return is_expendable and self._is_quiet(src, position + 1, self._end, reads_matter=True)

    def can_write_result(self, position: int, dest: Region, src: Region) -> bool:
        """Whether the copy's source can have been computed in the result's place."""
        own = self._accesses[src.buffer]
        # State written early would be left half updated by an error in between.
        if not self._can_move(src) or dest.buffer.storage in LASTING:
            return False
        return (
            not any(access.writes and access.position > position for access in own)
            and self._is_quiet(dest, own[0].position, position - 1, reads_matter=True)
            and self._is_quiet(dest, position + 1, own[-1].position, reads_matter=False)
        )

    def merge(self, guest: Value, place: Region, copy_position: int) -> None:
        self._moved[guest] = place.buffer, place.start
        accesses = self._accesses[place.buffer]
        del accesses[bisect_left(accesses, copy_position, key=_POSITION)]
        for access in self._accesses.pop(guest):
            if access.position != copy_position:
                region = _shifted(access.region, place.buffer, place.start)
                insort(accesses, access._replace(region=region), key=_POSITION)

    def _can_move(self, region: Region) -> bool:
        is_activation = region.buffer.storage is Storage.ACTIVATION
        return (
            is_activation
            and region.is_whole
            and len(self._accesses[region.buffer]) <= _MOST_ACCESSES
        )

    def _is_quiet(self, region: Region, first: int, last: int, reads_matter: bool) -> bool:
        accesses = self._accesses[region.buffer]
        begin, end = (
            bisect_left(accesses, first, key=_POSITION),
            bisect_right(accesses, last, key=_POSITION),
        )
        return end - begin <= _MOST_ACCESSES and not any(
            (reads_matter or access.writes) and access.region.may_overlap(region)
            for access in accesses[begin:end]
        )


def _shifted(region: Region, buffer: Value, start: Dim) -> Region:
    return Region(buffer, region.start + start, region.end + start)


def _with_touches_early(instructions: list[Instruction]) -> list[Instruction]:
    """A Touch that begins a buffer's life must not stand between a producer and that buffer."""
    regions, seen = Regions(instructions), set[Value]()
    early: list[Instruction] = []
    rest: list[Instruction] = []
    for op in instructions:
        is_opening = isinstance(op, Touch) and regions[op.dest].buffer not in seen
        (early if is_opening or isinstance(op, TensorView) else rest).append(op)
        seen.update(() if is_bookkeeping(op) else (regions[value].buffer for value in op.operands))
    return early + rest


def _with_touches_late(instructions: list[Instruction], memory: _Memory) -> list[Instruction]:
    """Each Touch just before the next use of its buffer, so that it keeps nothing alive."""
    waiting: defaultdict[Value, list[Instruction]] = defaultdict(list)
    placed: list[Instruction] = []
    for op in instructions:
        if isinstance(op, Touch):
            waiting[memory.region(op.dest).buffer].append(op)
            continue
        for value in () if is_bookkeeping(op) else op.operands:
            placed += waiting.pop(memory.region(value).buffer, ())
        placed.append(op)
    return placed + [touch for touches in waiting.values() for touch in touches]
