"""The Attention operator of the default domain."""

from __future__ import annotations

from functools import wraps
from typing import Any

from glowpy.errors import GlowError
from glowpy.importer.decompositions.attention import (
    Band,
    attend,
    bias_of,
    bias_over,
    extend_cache,
    join_heads,
    keys_before,
    per_entry,
    split_heads,
)
from glowpy.importer.decompositions.checks import shape_of_rank
from glowpy.importer.decompositions.positions import position
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.registry import imports
from glowpy.importer.onnx.tensors import element_kind
from glowpy.ir.value import Value
from glowpy.types.conditions import Condition
from glowpy.types.dims import Dim
from glowpy.types.kinds import ElemKind


@imports("Attention", since=24)
def attention(
    g: OnnxBuilder,
    query: Value,
    key: Value,
    value: Value,
    attn_mask: Value | None = None,
    past_key: Value | None = None,
    past_value: Value | None = None,
    nonpad_kv_seqlen: Value | None = None,
    *,
    is_causal: bool = False,
    q_num_heads: int | None = None,
    kv_num_heads: int | None = None,
    left_window_size: int = -1,
    right_window_size: int = -1,
    qk_matmul_output_mode: int = 0,
    scale: float | None = None,
    softcap: float = 0.0,
    softmax_precision: int | None = None,
) -> list[Value]:
    if qk_matmul_output_mode not in range(4):
        raise GlowError(f"qk_matmul_output_mode={qk_matmul_output_mode} is not from 0 to 3")
    if min(left_window_size, right_window_size) < -1:
        raise GlowError("a window's size must be -1 or more")
    if nonpad_kv_seqlen is not None and past_key is not None:
        raise GlowError("nonpad_kv_seqlen cannot be combined with past_key")
    is_flat = query.type.rank == 3
    query = _as_heads(g, query, q_num_heads, "q_num_heads")
    key, value = (_as_heads(g, x, kv_num_heads, "kv_num_heads") for x in (key, value))
    key, value = extend_cache(g, key, value, past_key, past_value)
    batch, _, queries, _ = query.type.shape
    keys = key.type.shape[2]

    biases = []
    if attn_mask is not None:
        is_flags = attn_mask.type.kind is ElemKind.BOOL
        biases.append(bias_over(g, bias_of(g, attn_mask) if is_flags else attn_mask, keys))
    if nonpad_kv_seqlen is None:
        first: Value | Dim = 0 if past_key is None else past_key.type.shape[2]
    else:
        end = per_entry(g, nonpad_kv_seqlen, batch)
        first = g.subtract(end, position(g, queries))
        biases.append(bias_of(g, keys_before(g, end, keys)))
    behind, ahead = left_window_size, 0 if is_causal else right_window_size
    band = Band(first, behind, ahead) if max(behind, ahead) >= 0 else None

    kind = None if softmax_precision is None else element_kind(softmax_precision)
    found = attend(
        g, query, key, value, biases, band=band, scale=scale, softcap=softcap, softmax_kind=kind
    )
    scores = (found.scaled, found.capped, found.biased, found.weights)[qk_matmul_output_mode]
    return [join_heads(g, found.output) if is_flat else found.output, key, value, scores]


@imports("Attention", since=23)
@wraps(attention)
def attention_with_broadcast_mask(g: OnnxBuilder, **given: Any) -> list[Value]:
    """At first a mask with one column stood for every key, and not for the first alone."""
    if (mask := given.get("attn_mask")) is not None:
        parts = (given[name] for name in ("past_key", "key") if name in given)
        keys = sum(shape_of_rank(x, 3, 4)[-2] for x in parts)
        given["attn_mask"] = g.broadcast_to(mask, (*mask.type.shape[:-1], keys))
    return attention(g, **given)


def _as_heads(g: OnnxBuilder, x: Value, heads: int | None, attribute: str) -> Value:
    if len(shape := shape_of_rank(x, 3, 4)) == 3:
        if heads is None:
            raise GlowError(f"inputs of rank 3 need the attribute {attribute}")
        return split_heads(g, x, heads)
    if heads is not None:
        g.require(Condition(shape[1], "==", heads), f"{attribute}={heads}, but {x} is {x.type}")
    return x
