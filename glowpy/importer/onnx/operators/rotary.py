"""Rotary position embedding."""

from __future__ import annotations

import numpy as np

from glowpy.errors import GlowError
from glowpy.graph.terms import Term
from glowpy.importer.decompositions.attention import unflatten_heads
from glowpy.importer.decompositions.checks import refuse, require_shape, shape_of_rank
from glowpy.importer.decompositions.moving import cropped
from glowpy.importer.decompositions.positions import look_up, positions
from glowpy.importer.decompositions.rotation import rotate
from glowpy.importer.onnx.builder import OnnxBuilder
from glowpy.importer.onnx.operators.shapes import unsqueeze
from glowpy.importer.onnx.registry import Ints, imports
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
    refuse({"is_packed_batching": is_packed_batching, "a scale other than 1": scale != 1})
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
        _in_rows_of(g, cos_cache, rotary_embedding_dim // 2),
        _in_rows_of(g, sin_cache, rotary_embedding_dim // 2),
        position_ids,
        interleaved=interleaved,
        num_heads=num_heads,
        rotary_embedding_dim=rotary_embedding_dim,
    )


@imports("com.microsoft.MRotaryEmbedding")
def multimodal_rotary_embedding(
    g: OnnxBuilder,
    x: Value,
    position_ids: Value,
    cos_cache: Value,
    sin_cache: Value,
    *,
    mrope_section: Ints,
    interleaved: bool = False,
    is_packed_batching: bool = False,
    mrope_layout: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    scale: float = 1.0,
) -> Value:
    """A token has a position in time, height and width. Each angle follows one of the three."""
    refuse({"is_packed_batching": is_packed_batching})
    if len(mrope_section) != 3 or min(mrope_section) < 0 or mrope_layout not in (0, 1):
        raise GlowError("mrope_section needs three sizes, and mrope_layout must be 0 or 1")
    if rotary_embedding_dim and not num_heads:
        raise GlowError("rotary_embedding_dim needs num_heads")
    require_shape(g, position_ids, (3, shape_of_rank(x, 3, 4)[0], x.type.shape[-2]))
    require_shape(g, sin_cache, cos_cache.type.shape)
    if g.env.fix(shape_of_rank(cos_cache, 2)[1]) != sum(mrope_section):
        raise GlowError(f"{cos_cache} needs an angle for each that mrope_section counts")
    followed = np.repeat(range(3), mrope_section)
    if mrope_layout == 1:
        turn, axis = np.divmod(range(len(followed)), 3)
        followed = np.where(turn < np.take(mrope_section, axis), axis, 0)

    def angles(cache: Value) -> Value:
        rows = look_up(g, cache, position_ids)
        shape = (1, *position_ids.type.shape[1:], len(followed))
        axes = g.broadcast_to(g.constant("followed", followed.astype(np.int64)), shape)
        return (Term(g, g.gather_elements(rows, axes, dim=0)) * scale).reshape(*shape[1:]).value

    return rotary_embedding(
        g,
        x,
        angles(cos_cache),
        angles(sin_cache),
        interleaved=interleaved,
        num_heads=num_heads,
        rotary_embedding_dim=rotary_embedding_dim,
    )


def _in_rows_of(g: OnnxBuilder, cache: Value, pairs: int) -> Value:
    """ONNX Runtime steps through a cache by the number of pairs, even if its rows are longer."""
    rows, width = shape_of_rank(cache, 2)
    if not pairs or g.holds(width, "<=", pairs):
        return cache
    return g.reshape(cropped(g, g.reshape(cache, [rows * width]), (rows * pairs,)), (rows, pairs))
