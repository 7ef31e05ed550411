"""Searches for the order of slots that gives the smallest arena."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import accumulate, chain

import numpy as np

from glowpy.compiler.allocator.interference import find_interference, stack
from glowpy.compiler.allocator.liveness import Slot, live_slots
from glowpy.compiler.runtime_code import runtime_code
from glowpy.ir.function import Function
from glowpy.runtime.memory_plan import MemoryPlan, peak_of
from glowpy.runtime.plan import FIRST_ROW, ROW_WORDS
from glowpy.support.arrays import Array, aligned_size
from glowpy.types import dims
from glowpy.types.dims import Sizes
from glowpy.types.tensors import MOST_BYTES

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
# The search is bounded by the slots and interfering pairs that it visits, so that it stays linear.
_MOST_VISITS = 1_000_000


class Allocator:
    """Searches once, at typical sizes. Binding places the slots again, in the order found."""

    def __init__(self, function: Function, typical: Sizes) -> None:
        self.slots = live_slots(function)
        self.lifetimes = [(slot.first, slot.last) for slot in self.slots]
        sizes = self._sizes(typical)
        neighbours = find_interference(self.slots, most_pairs=_MOST_VISITS // 2)
        self._is_stacked, self._order = neighbours is None, Order()
        if neighbours is None:
            self._order, neighbours = stack(self.slots, sizes)
        first_entry = FIRST_ROW + ROW_WORDS * len(sizes)
        self._bounds = np.array([*accumulate(map(len, neighbours), initial=first_entry)])
        self._neighbours = np.fromiter(chain.from_iterable(neighbours), np.int64)
        if sizes and not self._is_stacked:
            self._order = self._search(sizes)

    def table(self, size_registers: Sequence[int]) -> Array:
        """The arena's table, as `binding.place` reads it."""
        return self._table(self._order, size_registers)

    def plan(self, symbols: Sizes) -> MemoryPlan:
        sizes, buffers = self._sizes(symbols), [tuple(slot.buffers) for slot in self.slots]
        return MemoryPlan(self.lifetimes, self._place(self._order, sizes), sizes, lambda: buffers)

    def _sizes(self, symbols: Sizes) -> list[int]:
        evaluate = dims.Evaluator(symbols)
        return [aligned_size(min(evaluate(slot.nbytes), MOST_BYTES)) for slot in self.slots]

    def _table(self, order: Order, size_registers: Sequence[int]) -> Array:
        slots, registers = np.array(order, np.int64), np.array(size_registers, np.int64)
        columns = slots, registers[slots], self._bounds[slots], self._bounds[slots + 1]
        header = np.array([len(slots), self._is_stacked], np.int64)
        return np.concatenate([header, np.column_stack(columns).ravel(), self._neighbours])

    def _place(self, order: Order, sizes: Sequence[int]) -> list[int]:
        table, registers = self._table(order, range(len(sizes))), np.array(sizes, np.int64)
        offsets = np.empty((3, len(sizes)), np.int64)
        place = runtime_code().linked().function("place")
        place(table.ctypes.data, registers.ctypes.data, offsets.ctypes.data, 0)
        return list(offsets[0].tolist())

    def _search(self, sizes: Sequence[int]) -> Order:
        """The best order found, stopping at the first that reaches the lower bound."""
        bound, _ = peak_of(self.lifetimes, sizes)
        attempts = min(_MOST_VISITS // (len(sizes) + len(self._neighbours)) + 1, _MOST_ATTEMPTS)
        orders = [
            sorted(range(len(sizes)), key=lambda index: priority(self.slots[index], sizes[index]))
            for priority in _PRIORITIES[:attempts]
        ]
        tried: list[tuple[int, Order]] = []
        for attempt in range(attempts):
            order = orders[attempt]
            offsets = self._place(order, sizes)
            ends = [offset + size for offset, size in zip(offsets, sizes, strict=True)]
            tried.append((max(ends), order))
            if max(ends) == bound:
                break
            # The slots that stick out above the bound get the first pick in a later attempt.
            orders.append(sorted(order, key=lambda index: ends[index] <= bound))
        return min(tried)[1]
