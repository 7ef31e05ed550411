"""Searches for the order of slots that gives the smallest arena."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from glowpy.compiler.allocator.liveness import Slot, live_slots, peak_of
from glowpy.compiler.allocator.placing import (
    Interference,
    find_interference,
    place_in_order,
    place_over_time,
)
from glowpy.ir.function import Function
from glowpy.runtime.memory_plan import MemoryPlan
from glowpy.support.arrays import ALIGNMENT
from glowpy.types import dims
from glowpy.types.dims import Dim, Sizes

Order = list[int]

# No one order is best for every program. A slot with a lower key is placed earlier.
_PRIORITIES: tuple[Callable[[Slot, int], tuple[int, ...]], ...] = (
    lambda slot, size: (-size, slot.first),
    lambda slot, size: (-size, -slot.last),
    lambda slot, size: (-size * (slot.last - slot.first + 1),),
    lambda slot, size: (slot.first - slot.last, -size),
    lambda slot, size: (slot.first,),
    lambda slot, size: (-slot.last,),
)
_MOST_ATTEMPTS = 150
# The search is bounded by the slots and pairs of rivals that it visits, so that it stays linear.
_MOST_VISITS = 1_000_000


class Allocator:
    """Searches once, at typical sizes. Other sizes only place the slots, in the order found."""

    def __init__(self, function: Function, typical: Sizes) -> None:
        self.slots = live_slots(function)
        self._distinct_sizes: dict[Dim, int] = {}
        self._size_numbers = [
            self._distinct_sizes.setdefault(slot.nbytes, len(self._distinct_sizes))
            for slot in self.slots
        ]
        self._interference = find_interference(self.slots, most_pairs=_MOST_VISITS // 2)
        self._order = (
            self._search(self._sizes(typical), self._interference) if self._interference else []
        )

    def plan(self, symbols: Sizes) -> MemoryPlan:
        sizes = self._sizes(symbols)
        if self._interference is None:
            offsets = place_over_time(self.slots, sizes)
        else:
            offsets = place_in_order(self._order, sizes, self._interference)
        return MemoryPlan(self.slots, offsets, sizes)

    def _sizes(self, symbols: Sizes) -> list[int]:
        distinct = map(dims.Evaluator(symbols), self._distinct_sizes)
        aligned = [-(-max(nbytes, 0) // ALIGNMENT) * ALIGNMENT for nbytes in distinct]
        return [aligned[number] for number in self._size_numbers]

    def _search(self, sizes: Sequence[int], interference: Interference) -> Order:
        """The best order found, stopping at the first that reaches the lower bound."""
        bound, _ = peak_of(self.slots, sizes)
        attempts = min(
            _MOST_VISITS // (len(interference) + sum(map(len, interference))) + 1, _MOST_ATTEMPTS
        )
        orders = [
            sorted(range(len(sizes)), key=lambda index: priority(self.slots[index], sizes[index]))
            for priority in _PRIORITIES[:attempts]
        ]
        tried: list[tuple[int, Order]] = []
        for attempt in range(attempts):
            order = orders[attempt]
            offsets = place_in_order(order, sizes, interference)
            ends = [offset + size for offset, size in zip(offsets, sizes, strict=True)]
            tried.append((max(ends), order))
            if max(ends) == bound:
                break
            # The slots that stick out above the bound get the first pick in a later attempt.
            orders.append(sorted(order, key=lambda index: ends[index] <= bound))
        return min(tried)[1]
