"""What operators on images share. In ONNX an image is `[N, C, *spatial]`."""

from __future__ import annotations

from glowpy.errors import GlowError
from glowpy.graph.terms import Term
from glowpy.importer.builder import GuardedBuilder
from glowpy.ir.value import Value
from glowpy.types.kinds import ElemKind


def spatial_rank(x: Value) -> int:
    if x.type.rank < 3:
        raise GlowError(f"{x} is {x.type}, but needs a batch, channels and a spatial axis")
    return x.type.rank - 2


def to_channels_last(g: GuardedBuilder, x: Value) -> Value:
    return g.transpose(x, shuffle=(0, *range(2, x.type.rank), 1))


def to_channels_first(g: GuardedBuilder, x: Value) -> Value:
    last = x.type.rank - 1
    return g.transpose(x, shuffle=(0, last, *range(1, last)))


def blend(g: GuardedBuilder, x: Value, axis: int, indices: Term, weights: Term) -> Value:
    """Weighted sums of slices, given a row of indices and of weights for each."""
    indices, weights = indices.cast(ElemKind.INT64), weights.cast(x.type.kind)
    return g.weighted_gather(x, *g.broadcast_together(indices.value, weights.value), axis=axis)
