"""Hands out indices from the highest score down, without sorting those that nobody asks for."""

from __future__ import annotations

from glowpy.support.arrays import Array
from glowpy_backends.interpreter.kernels.heaps import sifting


def _outranks(a: int, b: int, scores: Array) -> bool:
    """A total order: equal scores go by index, and NaNs come last."""
    if scores[a] > scores[b] or scores[a] < scores[b]:
        return bool(scores[a] > scores[b])
    a_is_nan, b_is_nan = scores[a] != scores[a], scores[b] != scores[b]
    return a < b if a_is_nan == b_is_nan else bool(b_is_nan)


_sift_down = sifting(_outranks)


def heapify(heap: Array, scores: Array) -> None:
    for parent in range(heap.size // 2 - 1, -1, -1):
        _sift_down(heap, parent, scores)


def heapify_all(heap: Array, scores: Array) -> None:
    """Make a heap of every index of `scores`."""
    for i in range(scores.size):
        heap[i] = i
    heapify(heap[: scores.size], scores)


def pop_best(heap: Array, scores: Array) -> int:
    """Afterwards the heap is one shorter."""
    best: int = heap[0]
    heap[0] = heap[-1]
    _sift_down(heap[:-1], 0, scores)
    return best
