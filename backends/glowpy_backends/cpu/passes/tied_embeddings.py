"""Keeps one copy of a table that is both gathered from and used as a matmul's weights.

Language models tie their embeddings to their last layer, and that table is their largest.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from functools import partial

from glowpy.compiler.constants import placement
from glowpy.graph.builder import Builder
from glowpy.graph.constant_views import constant_data
from glowpy.ir.function import Function
from glowpy.ir.generated import FullyConnected, Gather, MatMul, WeightOnlyMatMul
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.types.kinds import ElemKind
from glowpy_backends.cpu.passes.block_products import in_words
from glowpy_backends.cpu.passes.conversions import converted
from glowpy_backends.cpu.passes.matmul import extended
from glowpy_backends.cpu.passes.packing import packed_matrices
from glowpy_backends.cpu.passes.weight_only import plain_panels
from glowpy_backends.cpu.target import Target


def multiplied_tables(function: Function) -> dict[Hashable, Instruction]:
    """By its placement, each constant whose transpose will be packed for a matmul."""
    matmuls = (op for op in function if isinstance(op, MatMul | FullyConnected | WeightOnlyMatMul))
    return {
        placement(matrix.T): op
        for op in matmuls
        if op.reads[0].type.kind is ElemKind.FLOAT32
        and (matrix := constant_data(op.reads[1])) is not None
    }


def lower_tied_lookup(
    tables: Mapping[Hashable, Instruction], target: Target, g: Builder, op: Instruction
) -> Value | None:
    """A gather from one of these tables reads the packed copy."""
    if not isinstance(op, Gather) or op.batch_dims != 0:
        return None
    if (table := constant_data(op.data)) is None or (
        matmul := tables.get(placement(table))
    ) is None:
        return None
    columns = partial(extended(g).cpu_gather_columns, indices=op.indices, columns=len(table))
    if not isinstance(matmul, WeightOnlyMatMul):
        packed = packed_matrices(target, g, g.transpose(op.data, shuffle=(1, 0)))
        rows = columns(packed)
        return rows if rows.type == op.dest.type else converted(g, rows, op.dest.type.kind)
    if (words := in_words(target, g, matmul)) is None:
        panels = plain_panels(target, g, matmul)
        return panels and columns(panels)
    if words.nibbles:
        return None
    shifted = converted(g, columns(words.panels), ElemKind.INT32)
    return converted(
        g, g.element_sub(shifted, g.full_like(shifted, words.shift)), op.dest.type.kind
    )
