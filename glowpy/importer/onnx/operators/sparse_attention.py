"""ONNX Runtime's SparseAttention, whose queries see only some blocks of keys."""

from __future__ import annotations

import numpy as np

from glowpy.errors import GlowError
from glowpy.graph.terms import Term
from glowpy.importer.decompositions.attention import bias_of
from glowpy.importer.decompositions.checks import shape_of_rank, sole
from glowpy.importer.decompositions.positions import positions
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.operators.group_query_attention import group_query_attention
from glowpy.importer.onnx.registry import Dims, imports
from glowpy.ir.value import Value
from glowpy.support.arrays import Array
from glowpy.types.conditions import Condition
from glowpy.types.kinds import ElemKind


@imports("com.microsoft.SparseAttention")
def sparse_attention(
    g: OnnxBuilder,
    query: Value,
    key: Value | None = None,
    value: Value | None = None,
    past_key: Value | None = None,
    past_value: Value | None = None,
    block_row_indices: Array | None = None,
    block_col_indices: Array | None = None,
    total_sequence_length: Dims = (),
    key_total_sequence_lengths: Value | None = None,
    cos_cache: Value | None = None,
    sin_cache: Value | None = None,
    *,
    num_heads: int,
    kv_num_heads: int,
    sparse_block_size: int,
    do_rotary: bool = False,
    rotary_interleaved: bool = False,
    scale: float = 0.0,
) -> list[Value]:
    """GroupQueryAttention under a mask of blocks. The heads take its layouts in turn."""
    if block_row_indices is None or block_col_indices is None or not key_total_sequence_lengths:
        raise GlowError("it needs both block indices, and key_total_sequence_lengths")
    if sparse_block_size < 1:
        raise GlowError(f"sparse_block_size={sparse_block_size} must be positive")
    batch, queries, _ = shape_of_rank(query, 3)
    total = sole("total_sequence_length", total_sequence_length)
    layouts = _dense(block_row_indices, block_col_indices)
    covered = layouts.shape[1] * sparse_block_size
    g.require(Condition(total, "<=", covered), f"the blocks cover only {covered} tokens")
    ends = Term(g, key_total_sequence_lengths).cast(ElemKind.INT64)
    own = (ends.reshape(batch, 1) - queries).at_least(0) + Term(g, positions(g, queries))
    by_head = g.constant("layouts", layouts[np.arange(num_heads) % len(layouts)])
    rows = g.gather(by_head, (own / sparse_block_size).value, batch_dims=1)
    visible = g.gather(rows, (Term(g, positions(g, total)) / sparse_block_size).value, batch_dims=3)
    return group_query_attention(
        g,
        query,
        key,
        value,
        past_key,
        past_value,
        (ends - 1).value,
        total_sequence_length,
        cos_cache,
        sin_cache,
        attention_bias=bias_of(g, g.transpose(visible, shuffle=(1, 0, 2, 3))),
        num_heads=num_heads,
        kv_num_heads=kv_num_heads,
        do_rotary=do_rotary,
        rotary_interleaved=rotary_interleaved,
        scale=scale,
    )


def _dense(starts: Array, columns: Array) -> Array:
    """`[layouts, blocks, blocks]`, from each layout's compressed sparse rows."""
    problem = "the block indices are not compressed sparse rows"
    if starts.ndim != 2 or columns.ndim != 2 or len(starts) != len(columns) or not starts.size:
        raise GlowError(problem)
    if starts.dtype.kind != "i" or columns.dtype.kind != "i":
        raise GlowError("the block indices must be signed integers")
    blocks = starts.shape[1] - 1
    dense = np.zeros((len(starts), blocks, blocks), bool)
    for mask, counts, listed in zip(dense, np.diff(starts), columns, strict=True):
        used = listed[: counts.sum()]
        if (counts < 0).any() or len(used) != counts.sum() or ((used < 0) | (used >= blocks)).any():
            raise GlowError(problem)
        mask[np.arange(blocks).repeat(counts), used] = True
    return dense
