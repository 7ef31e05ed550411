"""Attention, spelled out."""

from __future__ import annotations

from collections.abc import Sequence

from glowpy.graph.builder import Builder
from glowpy.ir.dims import Dim
from glowpy.ir.generated import Attention
from glowpy.ir.kinds import ElemKind
from glowpy.ir.shapes.attention import AttentionSizes, shuffled
from glowpy.ir.value import Value
from glowpy_backends.interpreter.registry import expands


@expands(Attention)
def attention(g: Builder, op: Attention) -> Value | None:
    if op.query.type.kind.bits == 16:
        return None  # Widened first, so that the result is rounded only once.
    sizes = AttentionSizes.of(op)

    def matrices(value: Value, shuffle: Sequence[int], rows: Dim) -> Value:
        seen = g.transpose(value, shuffle=shuffle) if shuffle else value
        return g.reshape(seen, (sizes.batches, rows, value.type.shape[-1]))

    query = matrices(op.query, op.query_shuffle, sizes.queries)
    key = g.transpose(matrices(op.key, op.key_shuffle, sizes.keys), shuffle=(0, 2, 1))
    product = g.batch_mat_mul(g.element_mul(query, g.full_like(query, op.scale)), key)
    scores = g.reshape(product, sizes.scores)
    for mask in op.masks:
        full = g.broadcast_to(mask, sizes.scores)
        if mask.type.kind is ElemKind.BOOL:
            scores = g.element_select(full, scores, g.full_like(scores, op.fill))
        else:
            scores = g.element_add(scores, full)
    weights = g.soft_max(g.reshape(scores, product.type.shape))
    if op.zero_undefined:
        weights = g.element_select(g.element_is_nan(weights), g.full_like(weights, 0), weights)
    result = g.batch_mat_mul(weights, matrices(op.values, op.values_shuffle, sizes.keys))
    result = g.reshape(result, shuffled(op.dest.type.shape, op.dest_shuffle))
    undo = [op.dest_shuffle.index(axis) for axis in range(len(op.dest_shuffle))]
    return g.transpose(result, shuffle=undo) if undo else result
