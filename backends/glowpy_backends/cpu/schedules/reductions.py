"""Sums, minima and maxima along one axis. Sums run in float64, so a long one loses no digits."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import get_args

from glowpy.ir.generated import BatchedReduceAdd, BatchedReduceMax, BatchedReduceMin
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind
from glowpy_backends.cpu.instructions import CPURowReduction, RowReduction
from glowpy_backends.cpu.schedules import scans
from glowpy_backends.cpu.schedules.formulas import FormulaReader
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, Scheduled, by_size
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import F32, Expr, cast
from glowpy_backends.loops.builder import Span
from glowpy_backends.loops.expressions import binary, reduce
from glowpy_backends.loops.nodes import BinaryOp
from glowpy_backends.loops.types import F64, Type

Reducing = BatchedReduceAdd | BatchedReduceMax | BatchedReduceMin

_OPERATIONS: dict[RowReduction, BinaryOp] = {
    RowReduction.SUM: "add",
    RowReduction.MAX: "max",
    RowReduction.MIN: "min",
}
_IDENTITIES = {"add": 0.0, "max": -math.inf, "min": math.inf}
_VECTORS_PER_ITEM = 4
_CYCLES_PER_VECTOR = 3


class Reduction:
    """Keeps one partial result per lane."""

    def __init__(self, k: KernelBuilder, op: BinaryOp, type: Type) -> None:
        self._op: BinaryOp = op
        self._partial = k.allocate("partial", type)
        self._partial[0] = _IDENTITIES[op]

    def add(self, span: Span, value: Expr) -> None:
        value = cast(span.or_else(value, _IDENTITIES[self._op]), self._partial.element)
        self._partial[0] = binary(self._op, value, self._partial[0])

    @property
    def per_lane(self) -> Expr:
        return cast(self._partial[0], F32)

    @property
    def result(self) -> Expr:
        return cast(reduce(self._op, self._partial[0]), F32)


def reduced_axis(op: Reducing) -> tuple[int, RowReduction] | None:
    """The one axis along which a float32 tensor is reduced, and how."""
    if op.batch.type.kind is not ElemKind.FLOAT32 or op.dest.type.kind is not ElemKind.FLOAT32:
        return None
    if isinstance(op, BatchedReduceAdd):
        return op.axis, RowReduction.SUM
    how = RowReduction.MAX if isinstance(op, BatchedReduceMax) else RowReduction.MIN
    return (op.axes[0], how) if len(op.axes) == 1 else None


@schedule(CPURowReduction)
def row_reduction(op: CPURowReduction, target: Target) -> list[Scheduled]:
    k = KernelBuilder(op)
    dest, body = k.operand("dest", op.dest), FormulaReader(k, op.body, op.inputs)
    rows, columns = op.dest.type.size, op.body.shape[-1]
    for row in k.items():
        dest[row] = _reduced(k, op.reduction, body.values(row), columns, target)
    vectors = rows * dims.ceil_div(columns, target.lanes)
    return [k.scheduled(rows, vectors * (_CYCLES_PER_VECTOR + body.cycles_per_vector))]


@schedule(*get_args(Reducing))
def column_reduction(op: Reducing, target: Target) -> list[Scheduled] | None:
    if (found := reduced_axis(op)) is None:
        return scans.reduction(op, target)
    # With one column it is a row, which must be summed in the order of a row that is known as one.
    inner = dims.product(op.batch.type.shape[found[0] + 1 :])
    return by_size(
        inner, 1, lambda: _by_rows(op, *found, target), lambda: _by_strips(op, *found, target)
    )


def _by_rows(op: Reducing, axis: int, how: RowReduction, target: Target) -> Scheduled:
    k = KernelBuilder(op, sizes=())
    size = k.argument("size", op.batch.type.shape[axis])
    dest, src = k.operand("dest", op.dest), k.operand("src", op.batch)
    for row in k.items():
        dest[row] = _reduced(k, how, (src + row * size).__getitem__, size, target)
    return k.scheduled(op.dest.type.size, _cost(op, target))


def _by_strips(op: Reducing, axis: int, how: RowReduction, target: Target) -> Scheduled:
    shape, k = op.batch.type.shape, KernelBuilder(op, sizes=())
    outer, size = dims.product(shape[:axis]), k.argument("size", shape[axis])
    inner = k.size("inner", dims.product(shape[axis + 1 :]))
    dest, src = k.operand("dest", op.dest), k.operand("src", op.batch)
    width = _VECTORS_PER_ITEM * target.lanes
    strips = dims.ceil_div(inner, width)
    for matrix, strip in k.item_grid(strips):
        columns = k.let_index("columns", dims.minimum(inner - strip * width, width))
        for span in k.wide_spans("vector", columns, target.lanes, _VECTORS_PER_ITEM):
            total = _start(k, how, span.lanes)
            for row in k.range("row", size):
                total.add(span, src[span + (matrix * size + row) * inner + strip * width])
            dest[span + matrix * inner + strip * width] = total.per_lane
    return k.scheduled(outer * strips, _cost(op, target))


def _reduced(
    k: KernelBuilder, how: RowReduction, read: Callable[[Span], Expr], length: Dim, target: Target
) -> Expr:
    total = _start(k, how, lanes := 2 * target.lanes)
    for span in k.spans("vector", length, lanes):
        total.add(span, read(span))
    return total.result


def _cost(op: Reducing, target: Target) -> Dim:
    return op.batch.type.size * _CYCLES_PER_VECTOR // target.lanes


def _start(k: KernelBuilder, how: RowReduction, lanes: int) -> Reduction:
    type = F64 if how == RowReduction.SUM else F32
    return Reduction(k, _OPERATIONS[how], type.with_lanes(lanes))
