"""Two ways to give slots offsets, so that slots that are live together never overlap."""

from __future__ import annotations

import heapq
from bisect import bisect_left, insort
from collections.abc import Sequence

from glowpy.compiler.allocator.liveness import Slot

Interference = list[list[int]]


def find_interference(slots: Sequence[Slot], most_pairs: int) -> Interference | None:
    """For each slot, the others that are ever live with it. None if there are too many pairs."""
    interference: Interference = []
    live: list[int] = []
    for index, slot in enumerate(slots):
        live = [other for other in live if slots[other].last >= slot.first]
        if (most_pairs := most_pairs - len(live)) < 0:
            return None
        interference.append(list(live))
        for other in live:
            interference[other].append(index)
        live.append(index)
    return interference


def place_in_order(
    order: Sequence[int], sizes: Sequence[int], interference: Interference
) -> list[int]:
    """Put each slot in turn in the lowest gap that its rivals leave."""
    offsets = [0] * len(sizes)
    spans: list[tuple[int, int] | None] = [None] * len(sizes)
    for index in order:
        offset, size = 0, sizes[index]
        for start, end in sorted(filter(None, map(spans.__getitem__, interference[index]))):
            if start - offset >= size:
                break
            if end > offset:  # Every new shape comes through here, and `max` is a call.
                offset = end
        offsets[index], spans[index] = offset, (offset, offset + size)
    return offsets


def place_over_time(slots: Sequence[Slot], sizes: Sequence[int]) -> list[int]:
    """Allocate and free as a heap would. It packs less well, but need not list the rivals."""
    heap, offsets = _Heap(), list[int]()
    deaths: list[tuple[int, int]] = []
    for index, (slot, size) in enumerate(zip(slots, sizes, strict=True)):
        while deaths and deaths[0][0] < slot.first:
            _, dead = heapq.heappop(deaths)
            heap.free(offsets[dead], offsets[dead] + sizes[dead])
        offsets.append(heap.allocate(size) if size else 0)
        if size:
            heapq.heappush(deaths, (slot.last, index))
    return offsets


class _Heap:
    """Best fit. Neighbouring gaps are joined, and one at the top is given back."""

    def __init__(self) -> None:
        self._top = 0
        self._by_size: list[tuple[int, int]] = []
        self._end_of: dict[int, int] = {}
        self._start_of: dict[int, int] = {}

    def allocate(self, size: int) -> int:
        fit = bisect_left(self._by_size, (size, 0))
        if fit == len(self._by_size):
            self._top += size
            return self._top - size
        start, end = self._take(self._by_size[fit][1])
        if start + size < end:
            self.free(start + size, end)
        return start

    def free(self, start: int, end: int) -> None:
        if start in self._start_of:
            start, _ = self._take(self._start_of[start])
        if end in self._end_of:
            _, end = self._take(end)
        if end == self._top:
            self._top = start
        else:
            self._end_of[start], self._start_of[end] = end, start
            insort(self._by_size, (end - start, start))

    def _take(self, start: int) -> tuple[int, int]:
        end = self._end_of.pop(start)
        del self._start_of[end], self._by_size[bisect_left(self._by_size, (end - start, start))]
        return start, end
