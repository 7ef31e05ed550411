"""ONNX Runtime's Attention, MultiHeadAttention and their kin, whose masks add a finite penalty."""

from __future__ import annotations

import math
from collections.abc import Sequence

from glowpy.errors import GlowError
from glowpy.graph.arrays.slicing import take
from glowpy.importer.decompositions.attention import (
    Band,
    attend,
    bias_of,
    extend_cache,
    join_heads,
    keys_before,
    per_entry,
    split_heads,
)
from glowpy.importer.decompositions.caches import filled_rows, with_new_rows
from glowpy.importer.decompositions.checks import refuse, shape_of_rank, sole
from glowpy.importer.decompositions.positions import position, positions
from glowpy.importer.decompositions.precision import FLOAT32_MAX
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.operators.matrix import mat_mul
from glowpy.importer.onnx.operators.movement import split
from glowpy.importer.onnx.operators.quantization import dequantize_linear
from glowpy.importer.onnx.operators.shapes import squeeze, unsqueeze
from glowpy.importer.onnx.registry import Dims, Ints, imports
from glowpy.ir.value import Value
from glowpy.types.conditions import Condition
from glowpy.types.dims import Dim


@imports("com.microsoft.MultiHeadAttention")
def multi_head_attention(
    g: OnnxBuilder,
    query: Value,
    key: Value | None = None,
    value: Value | None = None,
    bias: Value | None = None,
    key_padding_mask: Value | None = None,
    attention_bias: Value | None = None,
    past_key: Value | None = None,
    past_value: Value | None = None,
    past_sequence_length: Dims | None = None,
    cache_indirection: Value | None = None,
    *,
    num_heads: int,
    mask_filter_value: float = -10000.0,
    scale: float = 0.0,
    unidirectional: bool = False,
) -> list[Value]:
    """With `past_sequence_length`, the past is a buffer of which only that much is filled."""
    buffers = [x for x in (past_key, past_value) if x and past_sequence_length is not None]
    if len(buffers) == 2:
        filled = sole("past_sequence_length", past_sequence_length or ())
        past_key, past_value = (filled_rows(g, x, filled, cache_indirection) for x in buffers)
    elif cache_indirection and past_key:
        raise GlowError("cache_indirection needs past_sequence_length")
    if key is None:
        query, key, value = _unpacked(g, query, 3)
    elif value is None:
        key, value = _unpacked(g, key, 2)
    query, key, value = _projected_heads(g, (query, key, value), bias, num_heads)
    key, value = extend_cache(g, key, value, past_key, past_value)
    batch, _, queries, _ = query.type.shape
    keys = key.type.shape[2]

    penalties = None
    if key_padding_mask is not None:
        penalties = bias_of(g, _unpadded(g, key_padding_mask, batch, keys), mask_filter_value)
    if unidirectional:
        past = 0 if past_key is None else past_key.type.shape[2]
        future = bias_of(g, _causal(g, past, queries, keys), -FLOAT32_MAX)
        penalties = future if penalties is None else g.min(penalties, future)
    biases = [attention_bias, penalties]
    can_hide_all = attention_bias is not None or not math.isfinite(mask_filter_value)
    found = attend(g, query, key, value, biases, can_hide_all=can_hide_all, scale=scale or None)
    if buffers:
        key, value = (with_new_rows(g, *x, filled) for x in zip(buffers, (key, value), strict=True))
    return [join_heads(g, found.output), key, value, found.biased]


@imports("com.microsoft.DecoderMaskedMultiHeadAttention")
def decoder_masked_multi_head_attention(
    g: OnnxBuilder,
    query: Value,
    key: Value | None = None,
    value: Value | None = None,
    mask_index: Value | None = None,
    attention_bias: Value | None = None,
    past_key: Value | None = None,
    past_value: Value | None = None,
    past_sequence_length: Dims | None = None,
    beam_width: Value | None = None,
    cache_indirection: Value | None = None,
    bias: Value | None = None,
    *,
    num_heads: int,
    mask_filter_value: float = -10000.0,
    output_qk: bool = False,
    past_present_share_buffer: bool = False,
    scale: float = 0.0,
) -> list[Value]:
    """MultiHeadAttention for one query. The shape of `cache_indirection` tells the beam width."""
    _check_sharing(past_key, past_present_share_buffer, past_sequence_length)
    if key is None and value is None:
        query, key, value = split(g, query, axis=2, outputs=3)
    found = multi_head_attention(
        g,
        query,
        key,
        value,
        bias,
        mask_index,
        attention_bias,
        past_key,
        past_value,
        past_sequence_length,
        cache_indirection,
        num_heads=num_heads,
        mask_filter_value=mask_filter_value,
        scale=scale,
    )
    return found if output_qk else found[:3]


@imports("com.microsoft.Attention")
def projecting_attention(
    g: OnnxBuilder,
    x: Value,
    weights: Value,
    bias: Value | None = None,
    mask_index: Value | None = None,
    past: Value | None = None,
    attention_bias: Value | None = None,
    past_sequence_length: Dims | None = None,
    *,
    num_heads: int,
    do_rotary: bool = False,
    mask_filter_value: float = -10000.0,
    past_present_share_buffer: bool = False,
    qkv_hidden_sizes: Ints | None = None,
    rotary_embedding_dim: int = 0,
    scale: float = 0.0,
    unidirectional: bool = False,
    outputs: int,
) -> list[Value]:
    """Projects the input to queries, keys and values. One tensor holds both halves of the cache."""
    refuse({"do_rotary": do_rotary})
    _check_sharing(past, past_present_share_buffer, past_sequence_length)
    # Constant weights are split once, which is cheaper than splitting each matmul's result.
    matrices = split(g, weights, qkv_hidden_sizes, axis=1, outputs=3)
    query, key, value = (mat_mul(g, x, matrix) for matrix in matrices)
    past_key, past_value = (None, None) if past is None else _unstacked(g, past, 2, axis=0)
    output, key, value, _ = multi_head_attention(
        g,
        query,
        key,
        value,
        bias,
        mask_index,
        attention_bias,
        past_key,
        past_value,
        past_sequence_length,
        num_heads=num_heads,
        mask_filter_value=mask_filter_value,
        scale=scale,
        unidirectional=unidirectional,
    )
    if outputs == 1:
        return [output]
    return [output, g.concat(unsqueeze(g, key, (0,)), unsqueeze(g, value, (0,)), axis=0)]


@imports("com.microsoft.QAttention")
def quantized_attention(
    g: OnnxBuilder,
    x: Value,
    weights: Value,
    bias: Value,
    x_scale: Value,
    weights_scale: Value,
    mask_index: Value | None = None,
    x_zero: Value | None = None,
    weights_zero: Value | None = None,
    past: Value | None = None,
    *,
    num_heads: int,
    do_rotary: bool = False,
    mask_filter_value: float = -10000.0,
    past_present_share_buffer: bool = False,
    scale: float = 0.0,
    unidirectional: bool = False,
    outputs: int,
) -> list[Value]:
    """Attention of dequantized operands, whose projections a graph pass makes integer matmuls."""
    return projecting_attention(
        g,
        dequantize_linear(g, x, g.reshape(x_scale, ()), x_zero and g.reshape(x_zero, ())),
        dequantize_linear(g, weights, weights_scale, weights_zero, axis=1),
        bias,
        mask_index,
        past,
        num_heads=num_heads,
        do_rotary=do_rotary,
        mask_filter_value=mask_filter_value,
        past_present_share_buffer=past_present_share_buffer,
        scale=scale,
        unidirectional=unidirectional,
        outputs=outputs,
    )


def _check_sharing(past: Value | None, is_shared: bool, filled: Dims | None) -> None:
    if past and is_shared != (filled is not None):
        raise GlowError("past_present_share_buffer and past_sequence_length must be given together")


def _unstacked(g: OnnxBuilder, x: Value, count: int, axis: int) -> list[Value]:
    shape_of_rank(x, 5)
    return [squeeze(g, y, (axis,)) for y in split(g, x, (1,) * count, axis=axis, outputs=count)]


def _unpacked(g: OnnxBuilder, packed: Value, count: int) -> list[Value]:
    """The parts of `[batch, length, heads, count, head size]`, as `[batch, length, hidden]`."""
    batch, length, heads, _, size = shape_of_rank(packed, 5)
    return [g.reshape(x, (batch, length, heads * size)) for x in _unstacked(g, packed, count, 3)]


def _projected_heads(
    g: OnnxBuilder, parts: Sequence[Value], bias: Value | None, heads: int
) -> list[Value]:
    """Keys and values that are in heads already come from a cache, and so have had their bias."""
    shapes = [shape_of_rank(x, 3, 4) for x in parts]
    if bias is not None:
        shape_of_rank(bias, 1)
        widths = tuple(shape[2] if len(shape) == 3 else heads * shape[3] for shape in shapes)
        pairs = zip(parts, split(g, bias, widths, outputs=3), strict=True)
        parts = [g.add(x, own) if x.type.rank == 3 else x for x, own in pairs]
    return [split_heads(g, x, heads) if x.type.rank == 3 else x for x in parts]


def _causal(g: OnnxBuilder, past: Dim, queries: Dim, keys: Dim) -> Value:
    """The last query sees every key, even where there are more new keys than queries."""
    earlier = Band(past, ahead=0).visible(g, queries, keys)
    if g.holds(keys, "<=", past + queries):
        return earlier
    is_last = g.compare(positions(g, queries), position(g, queries - 1), direction="EQ")
    return g.or_(earlier, g.reshape(is_last, (queries, 1)))


def _unpadded(g: OnnxBuilder, mask: Value, batch: Dim, keys: Dim) -> Value:
    """Which keys are no padding, from a flag for each or from where each entry's keys end."""
    count, *_ = shape_of_rank(mask, 1, 2, 3)
    if mask.type.rank > 1:
        flags = unsqueeze(g, mask, (1, 2) if mask.type.rank == 2 else (1,))
        return g.element_cmp_lt(g.full_like(flags, 0), flags)

    def before_bound(start: Dim) -> Value:
        return keys_before(g, per_entry(g, take(g, mask, {0: (start, batch, 1)}), batch), keys)

    # The ends may be followed by the starts, or by running totals that add nothing to them.
    if g.holds(count, "==", 2 * batch, likely=False):
        return g.element_and(before_bound(0), g.element_not(before_bound(batch)))
    fits = Condition((count - batch) * (count - 3 * batch - 2), "==", 0)
    g.require(fits, f"a mask of {count} positions does not fit a batch of {batch}")
    return before_bound(0)
