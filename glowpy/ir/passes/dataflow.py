"""Reaching definitions: the writes that each read of a buffer may see."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

from glowpy.ir.function import Function
from glowpy.ir.generated import Touch
from glowpy.ir.regions import Region, Regions, is_bookkeeping
from glowpy.ir.value import Storage, Value
from glowpy.types.dims import provably_at_most


class _Write(NamedTuple):
    position: int
    region: Region


class _VisibleWrites:
    """The writes to one buffer that a read may see. There can be thousands, each to a part."""

    def __init__(self) -> None:
        self._parts: list[_Write] = []
        """Each provably ends before the next one starts, so a search can bisect them."""
        self._others: list[_Write] = []

    def __iter__(self) -> Iterator[_Write]:
        return iter(self._parts + self._others)

    def add(self, write: _Write) -> None:
        if not write.region.is_whole:
            first, end = self._near(write.region)
            if first == end:
                self._parts.insert(first, write)
                return
        self._others.append(write)

    def overlapping(self, region: Region) -> list[_Write]:
        """Earliest first."""
        near = self._others
        if self._parts:
            first, end = self._near(region)
            near = sorted(self._parts[first:end] + near, key=attrgetter("position"))
        return [write for write in near if write.region.may_overlap(region)]

    def _near(self, region: Region) -> tuple[int, int]:
        """The parts outside this range provably lie before or after the region."""
        parts, start, end = self._parts, region.start, region.end
        first = bisect_left(parts, True, key=lambda w: not provably_at_most(w.region.end, start))
        last = bisect_left(parts, True, first, key=lambda w: provably_at_most(end, w.region.start))
        return first, last


class Dataflow:
    """A snapshot of a function, in which an instruction is known by its position."""

    def __init__(self, function: Function) -> None:
        self.instructions = list(function.instructions)
        self.regions = Regions(self.instructions)
        self.end = len(self.instructions)
        """The position of the caller, who reads the outputs and the state."""
        self.readers: list[set[int]] = [set() for _ in self.instructions]
        """For each instruction, those that may read what it wrote."""
        self._sources: dict[tuple[int, Value], list[_Write]] = {}
        self._writers: defaultdict[Value, list[int]] = defaultdict(list)

        visible: defaultdict[Value, _VisibleWrites] = defaultdict(_VisibleWrites)
        for position, op in enumerate(self.instructions):
            if is_bookkeeping(op):
                continue
            for value in op.reads:
                region = self.regions[value]
                writes = visible.get(region.buffer)
                self._sources[position, value] = seen = writes.overlapping(region) if writes else []
                for write in seen:
                    self.readers[write.position].add(position)
            for value in op.writes:
                region = self.regions[value]
                if region.is_whole and not isinstance(op, Touch):
                    visible.pop(region.buffer, None)
                visible[region.buffer].add(_Write(position, region))
                self._writers[region.buffer].append(position)
        for buffer, writes in visible.items():
            if buffer.storage is not Storage.ACTIVATION:
                for writer, _ in writes:
                    self.readers[writer].add(self.end)

    def producer(self, position: int, value: Value) -> int | None:
        """The instruction whose result is exactly what the one at `position` reads in `value`."""
        sources = self._sources[position, value]
        is_exact = sources and sources[-1].region == self.regions[value]
        return sources[-1].position if is_exact else None

    def writers_between(self, value: Value, after: int, before: int) -> list[int]:
        """The instructions strictly between two positions that write to the value's buffer."""
        writers = self._writers[self.regions[value].buffer]
        return writers[bisect_right(writers, after) : bisect_right(writers, before - 1)]
