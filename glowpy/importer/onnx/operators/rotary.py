"""Rotary position embedding."""

from __future__ import annotations

from glowpy.errors import GlowError
from glowpy.importer.decompositions.attention import unflatten_heads
from glowpy.importer.decompositions.checks import shape_of_rank
from glowpy.importer.decompositions.positions import look_up, positions
from glowpy.importer.decompositions.rotation import rotate
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.operators.shapes import unsqueeze
from glowpy.importer.onnx.registry import imports
from glowpy.ir.value import Value
from glowpy.types.conditions import Condition
from glowpy.types.kinds import ElemKind


@imports("RotaryEmbedding", since=23)
def rotary_embedding(
    g: OnnxBuilder,
    x: Value,
    cos_cache: Value,
    sin_cache: Value,
    position_ids: Value | None = None,
    *,
    interleaved: bool = False,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
) -> Value:
    is_flat = len(shape_of_rank(x, 3, 4)) == 3
    heads = unflatten_heads(g, x, num_heads) if is_flat else x
    width = rotary_embedding_dim or heads.type.shape[3]

    def angles(cache: Value) -> Value:
        rows = cache if position_ids is None else look_up(g, cache, position_ids)
        problem = f"{cache.type} does not hold one angle for each pair of {width} channels"
        g.require(Condition(2 * shape_of_rank(rows, 3)[2], "==", width), problem)
        return unsqueeze(g, rows, (2 if is_flat else 1,))

    rotated = rotate(g, heads, angles(cos_cache), angles(sin_cache), interleaved)
    return g.reshape(rotated, x.type.shape)


@imports("com.microsoft.RotaryEmbedding")
def microsoft_rotary_embedding(
    g: OnnxBuilder,
    x: Value,
    position_ids: Value,
    cos_cache: Value,
    sin_cache: Value,
    *,
    interleaved: bool = False,
    is_packed_batching: bool = False,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    scale: float = 1.0,
) -> Value:
    """A lone position is that of the first token. Without `num_heads`, the caches tell it."""
    if is_packed_batching or scale != 1:
        raise GlowError("is_packed_batching and a scale other than 1 are not supported")
    if rotary_embedding_dim and not num_heads:
        raise GlowError("rotary_embedding_dim needs num_heads")
    length, channels = shape_of_rank(x, 3, 4)[-2:]
    if position_ids.type.rank < 2:
        first = g.reshape(g.cast(position_ids, ElemKind.INT64), (1, 1))
        position_ids = g.add(first, positions(g, length))
    if x.type.rank == 3 and not num_heads:
        num_heads = g.env.fix(channels) // max(2 * g.env.fix(shape_of_rank(cos_cache, 2)[1]), 1)
    return rotary_embedding(
        g,
        x,
        cos_cache,
        sin_cache,
        position_ids,
        interleaved=interleaved,
        num_heads=num_heads,
        rotary_embedding_dim=rotary_embedding_dim,
    )
