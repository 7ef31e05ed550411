"""Keeps one copy of a table that is both gathered from and used as a matmul's weights.

Language models tie their embeddings to their last layer, and that table is their largest.
"""

from __future__ import annotations

from collections.abc import Hashable

from glowpy.compiler.constants import placement
from glowpy.graph.builder import Builder
from glowpy.graph.constant_views import constant_data
from glowpy.ir.function import Function
from glowpy.ir.generated import FullyConnected, Gather, MatMul
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.types.kinds import ElemKind
from glowpy_backends.cpu.passes.matmul import extended, packed_matrices
from glowpy_backends.cpu.target import Target


def multiplied_tables(function: Function) -> set[Hashable]:
    """The placement of each constant whose transpose will be packed for a matmul."""
    right_operands = [op.rhs for op in function if isinstance(op, MatMul)]
    right_operands += [op.weights for op in function if isinstance(op, FullyConnected)]
    matrices = (constant_data(v) for v in right_operands if v.type.kind is ElemKind.FLOAT32)
    return {placement(matrix.T) for matrix in matrices if matrix is not None}


def lower_tied_lookup(
    tables: set[Hashable], target: Target, g: Builder, op: Instruction
) -> Value | None:
    """A gather from one of these tables reads the packed copy."""
    if not isinstance(op, Gather) or op.batch_dims != 0:
        return None
    if (table := constant_data(op.data)) is None or placement(table) not in tables:
        return None
    packed = packed_matrices(target, g, g.transpose(op.data, shuffle=(1, 0)))
    return extended(g).cpu_gather_columns(packed, op.indices, columns=len(table))
