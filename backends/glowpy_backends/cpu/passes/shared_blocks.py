"""Projections that share an input quantize it once."""

from __future__ import annotations

from collections.abc import Hashable

from glowpy.ir.function import Function
from glowpy.ir.passes.dataflow import Dataflow
from glowpy.ir.value import Value
from glowpy_backends.cpu.instructions import CPUBlockMatMul, CPUQuantizeBlocks


def share_quantized_blocks(function: Function) -> None:
    """Leaves the repeats to dead-store removal.

    Each quantization has just been made by lowering, so it alone writes its two buffers.
    """
    if not any(isinstance(op, CPUQuantizeBlocks) for op in function):
        return
    flow = Dataflow(function)
    first: dict[Hashable, tuple[int, CPUQuantizeBlocks]] = {}
    shared: dict[Value, Value] = {}
    for position, op in enumerate(flow.instructions):
        if isinstance(op, CPUQuantizeBlocks):
            key = flow.regions[op.src], op.src.type, op.block_size
            if key not in first or flow.writers_between(op.src, first[key][0], position):
                first[key] = position, op
            shared.update(zip(op.writes, first[key][1].writes, strict=True))
        elif isinstance(op, CPUBlockMatMul):
            function.instructions[position] = op.clone(
                codes=shared[op.codes], blocks=shared[op.blocks]
            )
