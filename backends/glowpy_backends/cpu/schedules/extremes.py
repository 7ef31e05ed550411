"""The least or the largest element of each row, as dynamic quantization needs them."""

from __future__ import annotations

import math

from glowpy.ir import dims
from glowpy.ir.generated import BatchedReduceMax, BatchedReduceMin
from glowpy.ir.kinds import ElemKind
from glowpy_backends.cpu.schedules.building import KernelBuilder, Scheduled
from glowpy_backends.cpu.target import Target
from glowpy_backends.loops import F32, select
from glowpy_backends.loops.expressions import binary, reduce
from glowpy_backends.loops.nodes import BinaryOp

# Each step waits for the one before it, so several vectors take their steps side by side.
_CHAINS = 4


def extreme(op: BatchedReduceMax | BatchedReduceMin, target: Target) -> list[Scheduled] | None:
    *outer, width = op.batch.type.shape or [1]
    if op.batch.type.kind is not ElemKind.FLOAT32 or op.axes != (len(outer),):
        return None
    k, lanes = KernelBuilder(op), _CHAINS * target.lanes
    dest, src = k.operand("dest", op.dest), k.operand("src", op.batch)
    is_max = isinstance(op, BatchedReduceMax)
    combine: BinaryOp = "max" if is_max else "min"
    identity, partial = (
        -math.inf if is_max else math.inf,
        k.allocate("partial", F32.with_lanes(lanes)),
    )
    for row in k.items():
        partial[0] = identity
        for span in k.spans("vector", width, lanes):
            x = src[span + row * width]
            x = x if span.mask is None else select(span.mask, x, identity)
            partial[0] = binary(combine, x, partial[0])
        dest[row] = reduce(combine, partial[0])
    return [k.scheduled(items=dims.product(outer), cost=op.batch.type.size // target.lanes)]
