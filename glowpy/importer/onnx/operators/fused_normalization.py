"""The layer normalizations that ONNX Runtime's optimizers write."""

from __future__ import annotations

from glowpy.errors import GlowError
from glowpy.graph.arrays.reducing import widened
from glowpy.importer.decompositions.checks import shape_of_rank
from glowpy.importer.decompositions.positions import look_up, positions
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.operators.normalization import (
    layer_normalization,
    simplified_layer_normalization,
)
from glowpy.importer.onnx.operators.quantization import dequantize_linear
from glowpy.importer.onnx.operators.reduction import reduce_sum
from glowpy.importer.onnx.registry import imports
from glowpy.ir.value import Value
from glowpy.types.kinds import ElemKind
from glowpy.types.tensors import TensorType


@imports("com.microsoft.SkipLayerNormalization")
def skip_layer_normalization(
    g: OnnxBuilder,
    x: Value,
    skip: Value,
    gamma: Value,
    beta: Value | None = None,
    bias: Value | None = None,
    *,
    epsilon: float = 1e-12,
) -> list[Value]:
    total = _sum(g, x, bias, skip)
    y, mean, inverse = _normalized(g, total, gamma, beta, epsilon)
    return [g.cast(y, x.type.kind), mean, inverse, g.cast(total, x.type.kind)]


@imports("com.microsoft.SkipSimplifiedLayerNormalization")
def skip_simplified_layer_normalization(
    g: OnnxBuilder,
    x: Value,
    skip: Value,
    gamma: Value,
    bias: Value | None = None,
    *,
    epsilon: float = 1e-12,
) -> list[Value]:
    total = _sum(g, x, bias, skip)
    y, inverse = simplified_layer_normalization(g, total, gamma, epsilon=epsilon)
    return [y, g.full_like(inverse, 0), inverse, g.cast(total, x.type.kind)]


@imports("com.microsoft.EmbedLayerNormalization")
def embed_layer_normalization(
    g: OnnxBuilder,
    input_ids: Value,
    segment_ids: Value | None = None,
    word_embedding: Value | None = None,
    position_embedding: Value | None = None,
    segment_embedding: Value | None = None,
    gamma: Value | None = None,
    beta: Value | None = None,
    mask: Value | None = None,
    position_ids: Value | None = None,
    *,
    epsilon: float = 1e-12,
    mask_index_type: int = 1,
) -> list[Value]:
    """Also counts each entry's unmasked tokens, which is the form of mask that Attention takes."""
    if word_embedding is None or position_embedding is None or gamma is None or beta is None:
        raise GlowError("it needs the inputs word_embedding, position_embedding, gamma and beta")
    if (segment_ids is None) != (segment_embedding is None):
        raise GlowError("segment_ids and segment_embedding must be given together")
    batch, length = shape_of_rank(input_ids, 2)
    lookups = [
        (word_embedding, input_ids),
        (position_embedding, position_ids or positions(g, length)),
        (segment_embedding, segment_ids),
    ]
    total = _sum(g, *(look_up(g, table, ids) for table, ids in lookups if table and ids))
    y, _, _ = _normalized(g, total, gamma, beta, epsilon)
    if mask is None:
        counts = g.splat(TensorType("int32", [batch]), value=0)
    else:
        is_token = g.element_cmp_eq(mask, g.full_like(mask, 1))
        counts = reduce_sum(g, g.cast(is_token, ElemKind.INT32), (1,), keepdims=False)
    kind = word_embedding.type.kind
    return [g.cast(y, kind), counts, g.cast(total, kind)]


@imports("com.microsoft.QEmbedLayerNormalization")
def q_embed_layer_normalization(
    g: OnnxBuilder,
    input_ids: Value,
    segment_ids: Value | None = None,
    words: Value | None = None,
    places: Value | None = None,
    segments: Value | None = None,
    gamma: Value | None = None,
    beta: Value | None = None,
    mask: Value | None = None,
    words_scale: Value | None = None,
    places_scale: Value | None = None,
    segments_scale: Value | None = None,
    gamma_scale: Value | None = None,
    beta_scale: Value | None = None,
    words_zero: Value | None = None,
    places_zero: Value | None = None,
    segments_zero: Value | None = None,
    gamma_zero: Value | None = None,
    beta_zero: Value | None = None,
    *,
    epsilon: float = 1e-12,
) -> list[Value]:
    """A graph pass moves each lookup before its dequantization, so the tables stay in bytes."""

    def real(codes: Value | None, scale: Value | None, zero: Value | None) -> Value | None:
        if codes is None:
            return None
        if scale is None:
            raise GlowError(f"{codes} has no scale")
        return dequantize_linear(g, codes, g.reshape(scale, ()), zero and g.reshape(zero, ()))

    y, counts, _ = embed_layer_normalization(
        g,
        input_ids,
        segment_ids,
        real(words, words_scale, words_zero),
        real(places, places_scale, places_zero),
        real(segments, segments_scale, segments_zero),
        real(gamma, gamma_scale, gamma_zero),
        real(beta, beta_scale, beta_zero),
        mask,
        epsilon=epsilon,
    )
    return [y, counts]


def _sum(g: OnnxBuilder, x: Value, *others: Value | None) -> Value:
    """The sum in the shape of `x`, computed in float32 for 16-bit floats."""
    total = widened(g, x)
    for term in filter(None, others):
        total = g.element_add(total, g.broadcast_to(widened(g, term), x.type.shape))
    return total


def _normalized(
    g: OnnxBuilder, x: Value, gamma: Value, beta: Value | None, epsilon: float
) -> list[Value]:
    gamma, beta = g.cast(gamma, x.type.kind), beta and g.cast(beta, x.type.kind)
    return layer_normalization(g, x, gamma, beta, epsilon=epsilon, outputs=3)
