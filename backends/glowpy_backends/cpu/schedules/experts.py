"""The matmul of a mixture of experts. A work item is one panel of one expert's matrix.

The rows that chose the expert are listed, and the GEMM reads and writes them where they lie. So the
weights of an expert that no row chose are never fetched.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind
from glowpy_backends.cpu.instructions import CPUGatherMatMul
from glowpy_backends.cpu.schedules.arithmetic import FLOAT32
from glowpy_backends.cpu.schedules.blocking import Product
from glowpy_backends.cpu.schedules.checked_indices import checked_index
from glowpy_backends.cpu.schedules.gemm import multiply_panels
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, Scheduled
from glowpy_backends.cpu.schedules.low_precision import WeightOnly
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import I64, Expr, equal
from glowpy_backends.loops.builder import Span
from glowpy_backends.loops.expressions import index

# The list is on the stack.
_MOST_LISTED = 240


@schedule(CPUGatherMatMul)
def gather_mat_mul(op: CPUGatherMatMul, target: Target) -> list[Scheduled]:
    k, (rows, depth) = KernelBuilder(op), op.lhs.type.shape
    (experts, panels, *_), columns = op.weights.type.shape, op.dest.type.shape[1]
    is_plain, chosen = op.weights.type.kind is ElemKind.FLOAT32, _ChosenRows(k, op)
    for expert in k.range("expert", k.begin // panels, dims.ceil_div(k.end, panels)):
        first = expert * panels
        own = dims.maximum(k.begin - first, 0), dims.minimum(k.end - first, panels)
        for count in chosen.lists(expert):
            product = Product(
                batches=experts,
                rows=count,
                columns=columns,
                taps=1,
                depth=depth,
                rhs=op.weights,
                is_packed=True,
                locate=chosen.locate,
                origin=lambda batch: (0, 0),
                arithmetic=FLOAT32 if is_plain else WeightOnly(k, op, first),
            )
            multiply_panels(k, product, chosen, target, expert, own)
    multiply_adds = rows * depth * columns
    return [
        k.scheduled(
            experts * panels, multiply_adds // target.lanes, multiply_adds, flushes_subnormals=True
        )
    ]


class _ChosenRows:
    """The rows that chose an expert, as the GEMM's left operand and as its epilogue."""

    cycles_per_vector = 1

    def __init__(self, k: KernelBuilder, op: CPUGatherMatMul) -> None:
        self._k, self._op = k, op
        self._lhs, self._dest = k.operand("lhs", op.lhs), k.operand("dest", op.dest)
        self._indices = k.operand("indices", op.indices)
        self._listed, self._count = (
            k.allocate("listed", I64, _MOST_LISTED),
            k.allocate("count", I64),
        )

    def lists(self, expert: Dim) -> Iterator[Dim]:
        """The loop that fills the list anew until all rows are seen. It yields the length."""
        k, rows, count = self._k, self._op.lhs.type.shape[0], self._count
        count[0] = 0
        for row in k.range("row", rows):
            choice = checked_index(k, self._indices[row], self._op.weights.type.shape[0])
            with k.when(equal(index(choice), index(expert))):
                self._listed[k.as_index("place", count[0])] = index(row)
                count[0] += 1
            is_last = index(row + 1) >= index(rows)
            with k.when((count[0] >= _MOST_LISTED) | (is_last & (count[0] > 0))):
                yield k.as_index("length", count[0])
                count[0] = 0

    def locate(self, batch: Dim, place: Dim) -> Iterator[tuple[Dim, Expr]]:
        yield 0, self._lhs.address(self._row_at(place) * self._op.lhs.type.shape[1])

    def row(self, row: Dim) -> Callable[[Span, Expr], None]:
        return (self._dest + self._row_at(row) * self._op.dest.type.shape[1]).__setitem__

    def prefetch(self, row: Dim, column: Dim, count: int) -> None:
        """The GEMM asks for rows past the end of the list too, so nothing is fetched."""

    def _row_at(self, place: Dim) -> Dim:
        return self._k.as_index("chosen", self._listed[place])
