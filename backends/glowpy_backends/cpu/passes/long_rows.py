"""Cuts a long row into parts that threads reduce apart, where the order makes no difference."""

from __future__ import annotations

from glowpy.graph.builder import Builder
from glowpy.ir.generated import BatchedReduceMax, BatchedReduceMin
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy_backends.cpu.bodies import number_type

_PARTS, _SHORTEST_CUT_ROW = 32, 1 << 16


def split_long_rows(g: Builder, op: Instruction) -> Value | None:
    if not isinstance(op, BatchedReduceMax | BatchedReduceMin) or len(op.axes) != 1:
        return None
    type, rows = op.batch.type, op.dest.type.size
    length = type.shape[op.axes[0]]
    is_row = dims.product(type.shape[op.axes[0] + 1 :]) == 1 and number_type(type.kind)
    is_few = dims.provably_at_most(rows, _PARTS // 2 - 1)
    if not is_row or not is_few or dims.provably_at_most(length, _SHORTEST_CUT_ROW - 1):
        return None
    if (part := dims.exact_quotient(length, _PARTS)) is None:
        return None
    reduce = g.batched_reduce_max if isinstance(op, BatchedReduceMax) else g.batched_reduce_min
    of_parts = reduce(g.reshape(op.batch, (rows, _PARTS, part)), axes=[2])
    return g.reshape(reduce(of_parts, axes=[1]), op.dest.type.shape)
