"""Finds the instructions whose first operand is likely to hold many zeros: the result of a ReLU.

This only guides speed. A kernel that skips zeros still counts them as it runs.
"""

from __future__ import annotations

from glowpy.ir import generated as ops
from glowpy.ir.function import Function
from glowpy.ir.instruction import Instruction
from glowpy.ir.passes.dataflow import Dataflow
from glowpy.ir.regions import is_bookkeeping

_KEEPING_ZEROS = (ops.Concat, ops.Copy, ops.ElementMul, ops.MaxPool, ops.Transpose)


def with_sparse_input(function: Function) -> set[Instruction]:
    if not any(map(_rectifies, function)):
        return set()
    flow = Dataflow(function)
    sparse: set[int] = set()
    readers: set[Instruction] = set()
    for position, op in enumerate(flow.instructions):
        if is_bookkeeping(op):
            continue
        are_sparse = [flow.producer(position, value) in sparse for value in op.reads]
        if _rectifies(op) or (isinstance(op, _KEEPING_ZEROS) and any(are_sparse)):
            sparse.add(position)
        elif any(are_sparse[:1]):
            readers.add(op)
    return readers


def _rectifies(op: Instruction) -> bool:
    return isinstance(op, ops.Relu) or (isinstance(op, ops.Clip) and op.min == 0)
