"""Prefix sums and products along one axis, and the reductions that `reductions.py` leaves out.

Floats are combined in order and in float64, as the interpreter does it.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

from glowpy.ir import generated as ops
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.dims import Dim
from glowpy_backends.cpu.bodies import number_type
from glowpy_backends.cpu.schedules.kernel_builder import KernelBuilder, Scheduled
from glowpy_backends.cpu.schedules.registry import schedule
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import F64, Buffer, Type, cast
from glowpy_backends.loops.builder import Span
from glowpy_backends.loops.expressions import binary, reduce
from glowpy_backends.loops.nodes import BinaryOp

_Reducing = (
    ops.BatchedReduceAdd | ops.BatchedReduceProd | ops.BatchedReduceMax | ops.BatchedReduceMin
)
_OPERATIONS: dict[type[Instruction], BinaryOp] = {
    ops.BatchedReduceAdd: "add",
    ops.BatchedReduceProd: "mul",
    ops.BatchedReduceMax: "max",
    ops.BatchedReduceMin: "min",
    ops.CumSum: "add",
    ops.CumProd: "mul",
}
_CYCLES_PER_ELEMENT = 3


class Lines:
    """A tensor as `[outer, size, inner]`. Each line along its middle axis is a work item."""

    def __init__(self, k: KernelBuilder, value: Value, axis: int) -> None:
        self._k, shape = k, value.type.shape
        self._outer, self.size = dims.product(shape[:axis]), k.argument("size", shape[axis])
        inner = dims.product(shape[axis + 1 :])
        self.stride = 1 if inner == 1 else k.argument("inner", inner)

    def __iter__(self) -> Iterator[tuple[Dim, Dim]]:
        """The loop over lines. It yields a line's number, and the position of its first element."""
        for outer, inner in self._k.item_grid(self.stride):
            yield outer * self.stride + inner, outer * self.size * self.stride + inner

    def scheduled(self) -> Scheduled:
        count = self._outer * self.stride
        return self._k.scheduled(count, count * self.size * _CYCLES_PER_ELEMENT)


@schedule(ops.BatchedReduceProd)
def reduction(op: _Reducing, target: Target) -> list[Scheduled] | None:
    axes = op.axes if isinstance(op, ops.BatchedReduceMax | ops.BatchedReduceMin) else (op.axis,)
    element = number_type(op.batch.type.kind)
    if element is None or element != number_type(op.dest.type.kind) or len(axes) != 1:
        return None
    k, how = KernelBuilder(op, sizes=()), _OPERATIONS[type(op)]
    dest, src = k.operand("dest", op.dest), k.operand("src", op.batch)
    lines, lanes = Lines(k, op.batch, axes[0]), 8 * target.vector_bytes // element.bits
    # Integers give the same result in any order.
    vectors = lines.size // lanes if lines.stride == 1 and not element.is_float else 0
    for number, start in lines:
        total = _accumulator(k, how, element)
        if vectors != 0:
            partial = _accumulator(k, how, element.with_lanes(lanes))
            for vector in k.range("vector", vectors):
                partial[0] = binary(how, partial[0], src[Span(start + vector * lanes, lanes)])
            total[0] = reduce(how, partial[0])
        for step in k.range("step", vectors * lanes, lines.size):
            total[0] = binary(how, total[0], src[start + step * lines.stride])
        dest[number] = cast(total[0], element)
    return [lines.scheduled()]


@schedule(ops.CumSum, ops.CumProd)
def scan(op: ops.CumSum | ops.CumProd, target: Target) -> list[Scheduled] | None:
    if (element := number_type(op.input.type.kind)) is None:
        return None
    k, how = KernelBuilder(op, sizes=()), _OPERATIONS[type(op)]
    dest, src = k.operand("dest", op.dest), k.operand("src", op.input)
    lines = Lines(k, op.input, op.dim % op.input.type.rank)
    for _, start in lines:
        total = _accumulator(k, how, element)
        for step in k.range("step", lines.size):
            position = start + (lines.size - 1 - step if op.reverse else step) * lines.stride
            before = k.let("before", total[0])
            total[0] = binary(how, before, src[position])
            dest[position] = cast(before if op.exclusive else total[0], element)
    return [lines.scheduled()]


def _accumulator(k: KernelBuilder, how: BinaryOp, element: Type) -> Buffer:
    total = k.allocate("total", F64 if element.is_float else element)
    lowest, highest = (-math.inf, math.inf) if element.is_float else element.limits
    total[0] = {"add": 0, "mul": 1, "max": lowest, "min": highest}[how]
    return total
