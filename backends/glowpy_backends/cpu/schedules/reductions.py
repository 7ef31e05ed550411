"""Sums, products, minima and maxima along one axis, and the running sums and products.

Floats are summed and multiplied in float64, so that a long line loses no digits.
"""

from __future__ import annotations

from functools import partial

from glowpy.ir import generated as ops
from glowpy.ir.instruction import Instruction
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind
from glowpy_backends.cpu.bodies import number_type
from glowpy_backends.cpu.instructions import CPURowReduction, RowReduction
from glowpy_backends.cpu.schedules.formulas import FormulaReader
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, Scheduled
from glowpy_backends.cpu.schedules.lines import Rows, Strips, along_axis, identity
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import F32, F64, Expr, Span, Type, cast
from glowpy_backends.loops.expressions import binary
from glowpy_backends.loops.nodes import BinaryOp

Reducing = ops.BatchedReduceAdd | ops.BatchedReduceMax | ops.BatchedReduceMin
_AnyReducing = Reducing | ops.BatchedReduceProd

_OPERATIONS: dict[type[Instruction] | RowReduction, BinaryOp] = {
    **dict.fromkeys((ops.BatchedReduceAdd, ops.CumSum, RowReduction.SUM), "add"),
    **dict.fromkeys((ops.BatchedReduceProd, ops.CumProd), "mul"),
    **dict.fromkeys((ops.BatchedReduceMax, RowReduction.MAX), "max"),
    **dict.fromkeys((ops.BatchedReduceMin, RowReduction.MIN), "min"),
}
_CYCLES_PER_VECTOR = 3


def reduced_axis(op: Reducing) -> tuple[int, RowReduction] | None:
    """The one axis along which a float32 tensor is reduced, and how."""
    if op.batch.type.kind is not ElemKind.FLOAT32 or op.dest.type.kind is not ElemKind.FLOAT32:
        return None
    if isinstance(op, ops.BatchedReduceAdd):
        return op.axis, RowReduction.SUM
    how = RowReduction.MAX if isinstance(op, ops.BatchedReduceMax) else RowReduction.MIN
    return (op.axes[0], how) if len(op.axes) == 1 else None


@schedule(CPURowReduction)
def row_reduction(op: CPURowReduction, target: Target) -> Scheduled:
    k, how, (*leading, width) = KernelBuilder(op), _OPERATIONS[op.reduction], op.body.shape
    dest, body = k.operand("dest", op.dest), FormulaReader(k, op.body, op.inputs)
    for row in (rows := Rows(k, tuple(leading), width, target)):
        row.store(dest, row.reduce(how, _accumulating(how, F32), row.values(body)))
    vectors = op.dest.type.size * dims.ceil_div(width, target.lanes)
    return k.scheduled(rows.items, vectors * (_CYCLES_PER_VECTOR + body.cycles_per_vector))


@schedule(ops.BatchedReduceAdd, ops.BatchedReduceProd, ops.BatchedReduceMax, ops.BatchedReduceMin)
def reduction(op: _AnyReducing, target: Target) -> Scheduled | list[Scheduled] | None:
    axes = op.axes if isinstance(op, ops.BatchedReduceMax | ops.BatchedReduceMin) else (op.axis,)
    element = number_type(op.batch.type.kind)
    if element is None or element != number_type(op.dest.type.kind) or len(axes) != 1:
        return None
    by_rows, by_strips = (partial(way, op, axes[0], target) for way in (_by_rows, _by_strips))
    if element.is_float and isinstance(op, ops.BatchedReduceProd):
        return by_strips()  # In another order, one part could overflow while another underflows.
    return along_axis(op.batch.type.shape, axes[0], by_rows, by_strips)


def _by_rows(op: _AnyReducing, axis: int, target: Target) -> Scheduled:
    k, how = KernelBuilder(op, sizes=()), _OPERATIONS[type(op)]
    dest, src = k.operand("dest", op.dest), k.operand("src", op.batch)
    for row in (rows := Rows.of(k, op.batch.type.shape, axis, target)):
        row.store(
            dest, row.reduce(how, _accumulating(how, src.element), row.input(src).__getitem__)
        )
    return k.scheduled(rows.items, op.batch.type.size * _CYCLES_PER_VECTOR // target.lanes)


def _by_strips(op: _AnyReducing, axis: int, target: Target) -> Scheduled:
    k, how = KernelBuilder(op, sizes=()), _OPERATIONS[type(op)]
    dest, src = k.operand("dest", op.dest), k.operand("src", op.batch)

    def step(span: Span, position: Dim, total: Expr) -> list[Expr]:
        return [binary(how, src[span], total)]

    def finish(span: Span, total: Expr) -> None:
        dest[span] = cast(total, dest.element)

    strips = Strips(k, op.batch.type.shape, axis, target)
    strips.fold([identity(how, _accumulating(how, src.element))], step, finish)
    return k.scheduled(strips.items, strips.steps * _CYCLES_PER_VECTOR)


@schedule(ops.CumSum, ops.CumProd)
def scan(op: ops.CumSum | ops.CumProd, target: Target) -> Scheduled | None:
    if number_type(op.input.type.kind) is None:
        return None
    k, how = KernelBuilder(op, sizes=()), _OPERATIONS[type(op)]
    dest, src = k.operand("dest", op.dest), k.operand("src", op.input)

    def step(span: Span, position: Dim, before: Expr) -> list[Expr]:
        total = k.let("total", binary(how, before, src[span]))
        dest[span] = cast(before if op.exclusive else total, dest.element)
        return [total]

    strips = Strips(k, op.input.type.shape, op.dim % op.input.type.rank, target)
    strips.fold([identity(how, _accumulating(how, src.element))], step, reverse=op.reverse)
    return k.scheduled(strips.items, strips.steps * _CYCLES_PER_VECTOR)


def _accumulating(how: BinaryOp, element: Type) -> Type:
    return F64 if element.is_float and how in ("add", "mul") else element
