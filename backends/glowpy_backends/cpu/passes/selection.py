"""Gives TopK the scratch memory that its schedule sorts in."""

from __future__ import annotations

from glowpy.graph.builder import Builder
from glowpy.ir.generated import TopK
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy_backends.cpu.bodies import number_type
from glowpy_backends.cpu.passes.matmul import extended
from glowpy_backends.cpu.schedules.top_k import is_few


def lower_top_k(g: Builder, op: Instruction) -> tuple[Value, Value] | None:
    if not isinstance(op, TopK) or number_type(op.input.type.kind) is None or is_few(op):
        return None
    return extended(g).cpu_top_k(op.input, k=op.k, indices_type=op.indices.type)
