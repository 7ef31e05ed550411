"""Looks rows up in the low-precision form of a table, when a matmul already holds that form."""

from __future__ import annotations

import numpy as np

from glowpy.graph.builder import Builder
from glowpy.graph.constant_views import constant_data
from glowpy.graph.lowering.quantization import converted
from glowpy.graph.passes.quantized.weight_formats import Compressed
from glowpy.ir.generated import Gather
from glowpy.ir.instruction import Instruction
from glowpy.ir.value import Value
from glowpy.support.arrays import Array
from glowpy.types.kinds import ElemKind

_ROWS_AT_ONCE = 64
"""Few enough to compare a transpose in cache."""


def is_tied(node: Instruction, matrix: Array) -> bool:
    """Whether it gathers the matrix's columns. Some exporters store the transpose as a copy."""
    if not isinstance(node, Gather) or node.batch_dims != 0:
        return False
    table = constant_data(node.data)
    if table is None or (table.shape, table.dtype) != (matrix.T.shape, matrix.dtype):
        return False
    pieces = (slice(start, start + _ROWS_AT_ONCE) for start in range(0, len(table), _ROWS_AT_ONCE))
    return all(np.array_equal(table[rows], matrix.T[rows]) for rows in pieces)


def look_up(g: Builder, node: Gather, table: Compressed) -> Value | None:
    """The gather's result, decoded from the columns that it picks."""
    depth, name = len(table.weights), node.data.name
    if depth % table.block_size or table.offsets is not None:
        return None

    def picked(role: str, matrix: Array) -> Value:
        stored = g.gather(g.adopt(f"{name}.{role}", matrix.T), node.indices)
        return converted(g, stored, ElemKind.FLOAT32)

    rows = picked("narrow", table.weights)
    if table.scales is not None:
        blocks = (node.indices.type.size, len(table.scales))
        rows = g.reshape(rows, (*blocks, table.block_size))
        scales = g.reshape(
            picked("scales", table.scales.astype(ElemKind.BFLOAT16.dtype)), (*blocks, 1)
        )
        rows = g.element_mul(rows, g.broadcast_to(scales, rows.type.shape))
    return converted(g, g.reshape(rows, node.dest.type.shape), node.dest.type.kind)
