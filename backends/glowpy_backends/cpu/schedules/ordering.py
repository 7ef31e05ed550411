"""The positions of extreme elements: ArgMax, ArgMin and TopK."""

from __future__ import annotations

from glowpy.ir.generated import TopK
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy_backends.cpu.bodies import number_type
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, Scheduled
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import I64, Buffer, Expr, cast, equal
from glowpy_backends.loops.expressions import index

_CYCLES_PER_CANDIDATE, _CYCLES_PER_SIFT = 4, 100


@schedule(TopK)
def top_k(op: TopK, target: Target) -> list[Scheduled] | None:
    """Each row keeps its best K positions in a heap inside Indices, and then sorts that."""
    if number_type(op.input.type.kind) is None:
        return None
    k, (*leading, last) = KernelBuilder(op, sizes=()), op.input.type.shape
    values, indices = k.operand("values", op.values), k.operand("indices", op.indices)
    src, length, count = (
        k.operand("src", op.input),
        k.argument("length", last),
        k.argument("k", op.k),
    )
    levels, threshold = _levels_below_root(k, count), k.allocate("threshold", src.element)
    for row in k.items():
        heap = _Heap(k, indices + row * count, src + row * length, levels)
        for step in k.range("step", count):
            heap.sift_down(index(count - 1 - step), count - 1 - step, count)
        threshold[0] = heap.element(heap[0])
        for candidate in k.range("candidate", count, length):
            with k.when(~_at_most(heap.element(index(candidate)), threshold[0])):
                heap.sift_down(index(candidate), 0, count)
                threshold[0] = heap.element(heap[0])
        for step in k.range("step", count):
            end = count - 1 - step
            lowest = heap[0]
            heap.sift_down(heap[end], 0, end)
            heap[end], values[row * count + end] = lowest, heap.element(lowest)
    rows = dims.product(leading)
    cost = rows * (length * _CYCLES_PER_CANDIDATE + count * _CYCLES_PER_SIFT)
    # With K = 0 there is no root to compare with.
    return [k.scheduled(rows * dims.minimum(count, 1), cost)]


def _at_most(a: Expr, b: Expr) -> Expr:
    """With NaN above everything."""
    return (a <= b) | ~equal(b, b)


def _levels_below_root(k: KernelBuilder, count: Dim) -> Dim:
    """The loop IR has no `while`, so a walk down the heap needs a bound."""
    levels = k.allocate("levels", I64)
    levels[0] = 0
    for bit in k.range("bit", 1, I64.bits):
        levels[0] += cast((index(count) >> index(bit)) > 0, I64)
    return k.as_index("depth", levels[0])


class _Heap:
    """A binary heap of positions in `elements`, with the lowest ranking one at its root."""

    def __init__(self, k: KernelBuilder, nodes: Buffer, elements: Buffer, levels: Dim) -> None:
        self._k, self._nodes, self._elements, self._levels = k, nodes, elements, levels

    def __getitem__(self, node: Dim) -> Expr:
        return self._k.let("position", cast(self._nodes[node], I64))

    def __setitem__(self, node: Dim, position: Expr) -> None:
        self._nodes[node] = cast(position, self._nodes.element)

    def element(self, position: Expr) -> Expr:
        return self._k.let("element", self._elements[self._k.as_index("at", position)])

    def ranks_below(self, first: Expr, second: Expr) -> Expr:
        """Of equal elements, the earlier ranks higher."""
        a, b = self.element(first), self.element(second)
        return _at_most(a, b) & (~_at_most(b, a) | (first > second))

    def sift_down(self, position: Expr, node: Dim, size: Dim) -> None:
        """Replaces the position at `node`, and restores the order of the first `size` nodes."""
        k = self._k
        hole, left = k.allocate("hole", I64), k.allocate("left", I64)
        hole[0], left[0] = index(node), index(2 * node + 1)
        for _ in k.range("level", self._levels):
            with k.when(left[0] < index(size)):
                first = k.as_index("first", left[0])
                second = dims.minimum(first + 1, size - 1)
                with k.when(self.ranks_below(self[second], self[first])):
                    left[0] = index(second)
                child = k.as_index("child", left[0])
                left[0] = index(size)
                with k.when(self.ranks_below(lower := self[child], position)):
                    self[k.as_index("parent", hole[0])] = lower
                    hole[0], left[0] = index(child), index(2 * child + 1)
        self[k.as_index("last", hole[0])] = position
