"""Ordering and searching."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from glowpy.ir.generated import ArgMax, ArgMin, Bucketize, CountNonZero, NonZero, RankRows, TopK
from glowpy.ir.instruction import Instruction
from glowpy.support.arrays import Array
from glowpy_backends.interpreter.kernels.common import Scalar
from glowpy_backends.interpreter.kernels.heaps import sifting
from glowpy_backends.interpreter.registry import kernel
from glowpy_backends.interpreter.views import around, rows


def _arg_extreme(op: type[Instruction], beats: Callable[[Scalar, Scalar], bool]) -> None:
    # Scales are positive, so codes are in the order of their real values.
    @kernel(op, keeps=["quantized"], src=around("axis"))
    def find(dest: Array, src: Array) -> None:
        outer_size, size, inner_size = src.shape
        for outer, inner in np.ndindex(outer_size, inner_size):
            winner, best = 0, src[outer, 0, inner]
            for i in range(1, size):
                x = src[outer, i, inner]
                if beats(x, best) or (best != best and x == x):
                    winner, best = i, x
            dest[outer * inner_size + inner] = winner


_arg_extreme(ArgMax, operator.gt)
_arg_extreme(ArgMin, operator.lt)


def _compared(a: Scalar, b: Scalar) -> int:
    """Negative, zero or positive as `a` is below, level with or above `b`. NaN is above all."""
    return int(a > b or a != a) - int(b > a or b != b)


def _rows_compared(a: Array, b: Array) -> int:
    for i in range(a.size):
        difference = _compared(a[i], b[i])
        if difference:
            return difference
    return 0


def _selection(compared: Callable[[Any, Any], int]) -> Callable[[Array, Array], None]:
    """A function that fills an array with the positions of the highest items, highest first.

    A heap holds the best k so far and is then sorted, so n items take `n log k` steps.
    """

    def ranks_below(i: int, j: int, items: Array) -> bool:
        difference = compared(items[i], items[j])
        return difference < 0 if difference else i > j

    sift_down = sifting(ranks_below)

    def select(heap: Array, items: Array) -> None:
        if heap.size == 0:
            return
        for place in range(heap.size - 1, -1, -1):
            heap[place] = place
            sift_down(heap, place, items)
        for candidate in range(heap.size, len(items)):
            if ranks_below(heap[0], candidate, items):
                heap[0] = candidate
                sift_down(heap, 0, items)
        for last in range(heap.size - 1, 0, -1):
            heap[0], heap[last] = heap[last], heap[0]
            sift_down(heap[:last], 0, items)

    return select


_select_elements, _select_rows = _selection(_compared), _selection(_rows_compared)


@kernel(TopK, view=rows)
def top_k(values: Array, indices: Array, input: Array, k: int) -> None:
    for row in range(len(input)):
        _select_elements(indices[row], input[row])
        for place in range(k):
            values[row, place] = input[row, indices[row, place]]


@kernel(RankRows, src=rows)
def rank_rows(dest: Array, src: Array, order: Array) -> None:
    _select_rows(order, src)
    rank = 0
    for place in range(order.size - 1, -1, -1):
        dest[order[place]] = rank
        if place and _rows_compared(src[order[place - 1]], src[order[place]]):
            rank += 1


@kernel(NonZero)
def non_zero(dest: Array, cond: Array) -> None:
    count = 0
    for i in range(cond.size):
        if cond[i] and count < dest.size:
            dest[count] = i
            count += 1
    for i in range(count, dest.size):
        dest[i] = 0


@kernel(CountNonZero)
def count_non_zero(dest: Array, cond: Array) -> None:
    dest[0] = 0
    for holds in cond:
        dest[0] += holds


@kernel(Bucketize)
def bucketize(dest: Array, src: Array, boundaries: Array) -> None:
    for i in range(dest.size):
        x, low, high = src[i], 0, boundaries.size
        while low < high:
            middle = (low + high) // 2
            if type(x)(boundaries[middle]) < x:
                low = middle + 1
            else:
                high = middle
        dest[i] = low
