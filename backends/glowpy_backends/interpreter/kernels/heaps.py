"""Binary heaps of indices into an array of items."""

from __future__ import annotations

from collections.abc import Callable

from glowpy.support.arrays import Array


def sifting(precedes: Callable[[int, int, Array], bool]) -> Callable[[Array, int, Array], None]:
    """A function that mends a heap from one place downwards. The root precedes all others."""

    def sift_down(heap: Array, parent: int, items: Array) -> None:
        while parent < heap.size // 2:
            child = 2 * parent + 1
            if child + 1 < heap.size and precedes(heap[child + 1], heap[child], items):
                child += 1
            if precedes(heap[parent], heap[child], items):
                return
            heap[parent], heap[child] = heap[child], heap[parent]
            parent = child

    return sift_down
