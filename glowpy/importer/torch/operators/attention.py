"""Attention, and the fused layers of `torch.nn` that hold it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from glowpy.errors import GlowError
from glowpy.graph.arrays.slicing import repeated
from glowpy.importer.decompositions.attention import (
    Attended,
    Band,
    attend,
    bias_of,
    join_heads,
    split_heads,
)
from glowpy.importer.torch.builder import AtenBuilder
from glowpy.importer.torch.operators.matrices import linear
from glowpy.importer.torch.operators.normalization import layer_norm
from glowpy.importer.torch.registry import imports
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.kinds import ElemKind

_KEY_PADDING_MASK = 1


@imports("scaled_dot_product_attention")
def attention(
    g: AtenBuilder,
    query: Value,
    key: Value,
    value: Value,
    mask: Value | None,
    dropout: float,
    is_causal: bool,
    *,
    scale: float | None,
    enable_gqa: bool = False,
) -> Value:
    if dropout:
        raise GlowError("dropout is not supported", hint="call eval() on the module")
    *leading, heads = g.result.shape[:-2] or [1]

    def with_heads(x: Value, is_mask: bool = False) -> Value:
        """`[batch, heads, rows, columns]`. A mask that serves the whole batch is not repeated."""
        shape = (1,) * (len(leading) + 3 - x.ndim) + x.shape
        x = g.reshape(x, shape)
        if not (is_mask and dims.product(shape[:-3]) == 1):
            x = g.broadcast_to(x, (*leading, *shape[-3:]))
        return g.reshape(x, (dims.product(x.shape[:-3]), *shape[-3:]))

    query, key, value = map(with_heads, (query, key, value))
    query = g.broadcast_to(query, (query.shape[0], heads, *query.shape[2:]))
    if key.shape[1] != value.shape[1]:
        key, value = (repeated(g, x, 1, heads // x.shape[1]) for x in (key, value))
    if mask is not None:
        mask = with_heads(bias_of(g, mask) if mask.type.kind is ElemKind.BOOL else mask, True)
    band = Band(0, ahead=0) if is_causal else None
    return g.reshape(
        attend(g, query, key, value, [mask], band=band, scale=scale).output, g.result.shape
    )


@imports("_scaled_dot_product_flash_attention_for_cpu")
def flash_attention(
    g: AtenBuilder,
    query: Value,
    key: Value,
    value: Value,
    dropout: float,
    is_causal: bool,
    *,
    attn_mask: Value | None,
    scale: float | None,
) -> list[Value]:
    return [attention(g, query, key, value, attn_mask, dropout, is_causal, scale=scale)]


def _multi_head(
    g: AtenBuilder,
    inputs: Sequence[Value],
    heads: int,
    weights: Value,
    bias: Value,
    mask: Value | None,
    mask_type: int | None,
) -> Attended:
    """Up to the last projection. Wherever the mask is not zero it hides a key."""
    projections = zip(inputs, g.split(weights, 3), g.split(bias, 3), strict=True)
    query, key, value = (split_heads(g, linear(g, *each), heads) for each in projections)
    if mask is not None:
        if mask_type == _KEY_PADDING_MASK:
            mask = g.reshape(mask, (mask.shape[0], 1, 1, mask.shape[-1]))
        mask = bias_of(g, g.element_not(g.cast(mask, ElemKind.BOOL)))
    return attend(g, query, key, value, [mask], can_hide_all=False)


@imports("_native_multi_head_attention")
def multi_head_attention(
    g: AtenBuilder,
    query: Value,
    key: Value,
    value: Value,
    width: int,
    heads: int,
    weights: Value,
    bias: Value,
    out_weights: Value,
    out_bias: Value,
    mask: Value | None,
    gives_weights: bool,
    averages: bool,
    mask_type: int | None,
) -> list[Value]:
    found = _multi_head(g, (query, key, value), heads, weights, bias, mask, mask_type)
    output = linear(g, join_heads(g, found.output), out_weights, out_bias)
    shares = g.mean(found.weights, 1) if averages else found.weights
    return [output, shares] if gives_weights else [output]


@imports("_transformer_encoder_layer_fwd")
def encoder_layer(
    g: AtenBuilder,
    x: Value,
    width: int,
    heads: int,
    weights: Value,
    bias: Value,
    out_weights: Value,
    out_bias: Value,
    uses_gelu: bool,
    normalizes_first: bool,
    epsilon: float,
    *rest: Any,
) -> Value:
    norms, (widening, narrowing), masking = (rest[:2], rest[2:4]), (rest[4:6], rest[6:8]), rest[8:]

    def self_attention(y: Value) -> Value:
        found = _multi_head(g, (y, y, y), heads, weights, bias, *masking)
        return linear(g, join_heads(g, found.output), out_weights, out_bias)

    def feed_forward(y: Value) -> Value:
        hidden = linear(g, y, *widening)
        return linear(g, g.gelu(hidden) if uses_gelu else g.relu(hidden), *narrowing)

    for block, (scale, shift) in zip((self_attention, feed_forward), norms, strict=True):
        norm = partial(layer_norm, g, shape=(width,), scale=scale, bias=shift, epsilon=epsilon)
        x = g.add(x, block(norm(x))) if normalizes_first else norm(g.add(x, block(x)))
    return x
