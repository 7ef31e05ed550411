"""Attention decomposed into scores, softmax and a matmul, for back ends and for gradients."""

from __future__ import annotations

from collections.abc import Sequence

from glowpy.graph.arrays.slicing import take
from glowpy.graph.builder import Builder
from glowpy.graph.terms import Term
from glowpy.ir.generated import Attention
from glowpy.ir.shapes.attention import FARTHEST_SHIFT, AttentionSizes, has_band, is_shift, shuffled
from glowpy.ir.value import Value
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind
from glowpy.types.tensors import TensorType, inverse_of


def masked_scores(g: Builder, op: Attention) -> Value:
    """`[batches, queries, keys]`."""
    sizes = AttentionSizes.of(op)
    query = _matrices(g, op.query, op.query_shuffle, sizes.batches, sizes.queries)
    key = _matrices(g, op.key, op.key_shuffle, sizes.batches, sizes.keys, op.keys != -1)
    scaled = g.element_mul(query, g.full_like(query, op.scale))
    product = g.batch_mat_mul(scaled, g.transpose(key, shuffle=(0, 2, 1)))
    scores = g.reshape(product, sizes.scores)
    for mask in _spelled_masks(g, op):
        full = g.broadcast_to(mask, sizes.scores)
        if mask.type.kind is ElemKind.BOOL:
            scores = g.element_select(full, scores, g.full_like(scores, op.fill))
        else:
            scores = g.element_add(scores, full)
    return g.reshape(scores, product.type.shape)


def attention_weights(g: Builder, op: Attention) -> Value:
    weights = g.soft_max(masked_scores(g, op))
    if not op.zero_undefined:
        return weights
    return g.element_select(g.element_is_nan(weights), g.full_like(weights, 0), weights)


def weighted_values(g: Builder, op: Attention, weights: Value) -> Value:
    sizes = AttentionSizes.of(op)
    values = _matrices(g, op.values, op.values_shuffle, sizes.batches, sizes.keys, op.keys != -1)
    result = g.reshape(
        g.batch_mat_mul(weights, values), shuffled(op.dest.type.shape, op.dest_shuffle)
    )
    undo = inverse_of(op.dest_shuffle)
    return g.transpose(result, shuffle=undo) if undo else result


def _spelled_masks(g: Builder, op: Attention) -> Sequence[Value]:
    """The attention's masks, with its causal or sliding-window band made explicit in them."""
    if not has_band(op):
        return op.masks
    band = _band(g, op)

    def confined(mask: Value) -> Value:
        return Term(g, mask).where(band, 0 if mask.type.kind is ElemKind.BOOL else op.fill).value

    masks = [
        confined(mask) if place in op.banded else mask
        for place, mask in enumerate(op.masks)
        if not is_shift(mask)
    ]
    return masks if op.banded else [*masks, band.value]


def _band(g: Builder, op: Attention) -> Term:
    *_, queries, keys = AttentionSizes.of(op).scores
    query, key = (Term(g, g.iota(TensorType("int64", shape))) for shape in ((queries, 1), (keys,)))
    diagonal = query + op.diagonal
    for shift in filter(is_shift, op.masks):
        diagonal += Term(g, shift).clamp(-FARTHEST_SHIFT, FARTHEST_SHIFT)
    if not op.window:
        return key <= diagonal
    is_recent = key > diagonal - op.window
    return is_recent & (key <= diagonal) if op.causal else is_recent


def _matrices(
    g: Builder, value: Value, shuffle: Sequence[int], batches: Dim, rows: Dim, is_cut: bool = False
) -> Value:
    seen = g.transpose(value, shuffle=shuffle) if shuffle else value
    seen = take(g, seen, {seen.type.rank - 2: (0, rows, 1)}) if is_cut else seen
    return g.reshape(seen, (batches, rows, value.type.shape[-1]))
