"""A fused run of elementwise instructions as one loop."""

from __future__ import annotations

from glowpy.types import dims
from glowpy_backends.cpu.instructions import CPUElementwise
from glowpy_backends.cpu.schedules.formulas import FormulaWriter
from glowpy_backends.cpu.schedules.kernel_builder import PIECE, KernelBuilder, Scheduled
from glowpy_backends.cpu.target import Target


def elementwise(op: CPUElementwise, target: Target) -> list[Scheduled]:
    k = KernelBuilder(op)
    writer = FormulaWriter(k, op.body, op.dest, op.inputs)
    rows, columns = dims.product(op.body.shape[:-1]), op.body.shape[-1]
    pieces = dims.ceil_div(columns, PIECE)
    vectors_at_once = 2 if isinstance(columns, int) and columns % (2 * target.lanes) == 0 else 1
    for item in k.items():
        row, piece = k.coordinates(item, row=rows, piece=pieces)
        write = writer.row(row)
        length = k.let_index("length", dims.minimum(columns - piece * PIECE, PIECE))
        for span in k.wide_spans("vector", length, target.lanes, vectors_at_once):
            write(span + piece * PIECE)
    vectors = rows * dims.ceil_div(columns, target.lanes)
    return [k.scheduled(items=rows * pieces, cost=vectors * writer.cycles_per_vector)]
