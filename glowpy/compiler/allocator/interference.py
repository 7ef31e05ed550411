"""Which slots interfere: those that are live together, and so must not overlap."""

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


def stack(slots: Sequence[Slot], sizes: Sequence[int]) -> tuple[list[int], Interference]:
    """The fallback for too many interfering pairs: an order, and what lies under each slot.

    A heap places the slots once. Whichever lie side by side in it stay so at any other sizes.
    """
    offsets = _place_over_time(slots, [max(size, 1) for size in sizes])
    below: Interference = [[] for _ in slots]
    live: list[tuple[int, int]] = []
    deaths: list[tuple[int, int]] = []
    for index, slot in enumerate(slots):
        while deaths and deaths[0][0] < slot.first:
            _, dead = heapq.heappop(deaths)
            del live[bisect_left(live, (offsets[dead], dead))]
        rank = bisect_left(live, (offsets[index], index))
        below[index] += (other for _, other in live[rank - 1 : rank])
        for _, other in live[rank : rank + 1]:
            below[other].append(index)
        live.insert(rank, (offsets[index], index))
        heapq.heappush(deaths, (slot.last, index))
    return sorted(range(len(slots)), key=offsets.__getitem__), below


def _place_over_time(slots: Sequence[Slot], sizes: Sequence[int]) -> list[int]:
    heap, offsets = _Heap(), list[int]()
    deaths: list[tuple[int, int]] = []
    for index, (slot, size) in enumerate(zip(slots, sizes, strict=True)):
        while deaths and deaths[0][0] < slot.first:
            _, dead = heapq.heappop(deaths)
            heap.free(offsets[dead], offsets[dead] + sizes[dead])
        offsets.append(heap.allocate(size))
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
