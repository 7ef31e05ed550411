"""The parts of normalizations. Channels are the second axis."""

from __future__ import annotations

from glowpy.graph.arrays.reducing import mean_over
from glowpy.importer.builder import GuardedBuilder
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.dims import Dim


def inverse_root_mean_square(g: GuardedBuilder, x: Value, axis: int, epsilon: float) -> Value:
    """Over the axes from this one on."""
    axes = list(range(g.axis(axis, x.type.rank), x.type.rank))
    mean_square = mean_over(g, g.element_mul(x, x), axes)
    return g.element_rsqrt(g.element_add(mean_square, g.full_like(mean_square, epsilon)))


def channel_count(g: GuardedBuilder, x: Value) -> Dim:
    return x.type.shape[g.axis(1, x.type.rank)]


def batch_statistics(g: GuardedBuilder, x: Value) -> list[Value]:
    """The mean and the variance of each channel."""
    channels, others = channel_count(g, x), [0, *range(2, x.type.rank)]
    mean = mean_over(g, x, others)
    centred = g.subtract(x, mean)
    variance = mean_over(g, g.element_mul(centred, centred), others)
    return [g.reshape(mean, [channels]), g.reshape(variance, [channels])]


def in_rows(g: GuardedBuilder, x: Value, groups: Dim) -> Value:
    """`[N, groups, the rest]`."""
    batch, channels, *image = x.type.shape
    return g.reshape(x, (batch, groups, dims.floor_div(channels, groups) * dims.product(image)))


def standardized(g: GuardedBuilder, x: Value, groups: Dim, epsilon: float) -> Value:
    """With mean 0 and variance 1 in each group of each image."""
    rows = in_rows(g, x, groups)
    row = rows.type.with_shape(rows.type.shape[2:])
    y = g.layer_normalization(rows, g.splat(row, value=1), g.splat(row, value=0), epsilon=epsilon)
    return g.reshape(y, x.type.shape)


def affine(g: GuardedBuilder, x: Value, scale: Value, bias: Value) -> Value:
    """Scale and shift each channel."""
    per_channel = (x.type.shape[1], *[1] * (x.type.rank - 2))
    scale, bias = (g.reshape(g.cast(value, x.type.kind), per_channel) for value in (scale, bias))
    return g.add(g.multiply(x, scale), bias)
