"""Folds a transpose into the matmul that takes it as its right operand.

The core copies such an operand into panels anyway, and can turn it on the way.
"""

from __future__ import annotations

from collections.abc import Iterator

from glowpy.ir.function import Function
from glowpy.ir.generated import TensorView, Transpose
from glowpy.ir.instruction import Instruction
from glowpy.ir.passes.dataflow import Dataflow
from glowpy.ir.value import Storage, Value
from glowpy_backends.cpu.instructions import CPUMatMul


def read_through_transposes(function: Function) -> None:
    """Leaves the transposes that nothing reads any more to dead-store removal."""
    flow = Dataflow(function)

    def rewritten(position: int, op: Instruction) -> Iterator[Instruction]:
        if not isinstance(op, CPUMatMul) or (src := _untransposed(flow, position, op)) is None:
            yield op
            return
        *batch, depth, columns = op.rhs.type.shape
        type = src.type.with_shape((*batch, columns, depth))
        view = Value(function.names.fresh(src.name), type, Storage.VIEW)
        yield TensorView(view, src, ty=type)
        yield op.clone(rhs=view, transposed_rhs=True)

    function.instructions = [new for pair in enumerate(function) for new in rewritten(*pair)]


def _untransposed(flow: Dataflow, position: int, op: CPUMatMul) -> Value | None:
    source = flow.producer(position, op.rhs)
    if source is None or op.transposed_rhs or op.rhs.type.rank > op.lhs.type.rank:
        return None
    transpose = flow.instructions[source]
    if not isinstance(transpose, Transpose):
        return None
    src, rank = transpose.src, transpose.src.type.rank
    if transpose.shuffle != (*range(rank - 2), rank - 1, rank - 2):
        return None
    if transpose.dest.type.shape[-2:] != op.rhs.type.shape[-2:]:
        return None
    is_overwritten = flow.regions[src].may_overlap(flow.regions[op.dest])
    return None if is_overwritten or flow.writers_between(src, source, position) else src
