"""Normalizations and softmax. They are computed in float32 or better."""

from __future__ import annotations

from functools import partial

import numpy as np

from glowpy.graph.arrays.reducing import mean_over, widened
from glowpy.graph.terms import Term
from glowpy.importer.decompositions.normalization import (
    affine,
    batch_statistics,
    in_rows,
    inverse_root_mean_square,
    standardized,
)
from glowpy.importer.torch.builder import AtenBuilder
from glowpy.importer.torch.registry import imports
from glowpy.ir.value import Value
from glowpy.types import dims
from glowpy.types.dims import Dim, Shape


def _parameter(
    g: AtenBuilder, given: Value | None, default: int, like: Value, shape: Shape
) -> Value:
    return g.operand(default if given is None else given, like.type.kind, shape)


@imports("layer_norm")
def layer_norm(
    g: AtenBuilder,
    x: Value,
    shape: Shape,
    scale: Value | None,
    bias: Value | None,
    epsilon: float,
    uses_cudnn: bool = False,
) -> Value:
    given, x, layer = x.type, widened(g, x), x.shape[x.ndim - len(shape) :]
    rows = g.reshape(x, (1, *layer)) if x.shape == layer else x
    scale, bias = _parameter(g, scale, 1, x, layer), _parameter(g, bias, 0, x, layer)
    y = g.layer_normalization(rows, scale, bias, epsilon=epsilon)
    return g.cast(g.reshape(y, x.shape), given.kind)


@imports("native_layer_norm")
def layer_norm_with_statistics(
    g: AtenBuilder, x: Value, shape: Shape, scale: Value | None, bias: Value | None, epsilon: float
) -> list[Value]:
    y = layer_norm(g, x, shape, scale, bias, epsilon)
    return [y, *_statistics(g, widened(g, x), x.ndim - len(shape), epsilon)]


def _statistics(g: AtenBuilder, x: Value, axis: int, epsilon: float) -> list[Value]:
    """The mean and the inverse deviation over the axes from this one on, if they are read."""
    if not (g.is_used(1) or g.is_used(2)):
        return []
    mean = mean_over(g, x, range(axis, x.ndim))
    both = mean, inverse_root_mean_square(g, g.subtract(x, mean), axis, epsilon)
    return [g.reshape(each, g.results[1].shape) for each in both]


@imports("rms_norm")
def rms_norm(
    g: AtenBuilder, x: Value, shape: Shape, scale: Value | None, epsilon: float | None
) -> Value:
    x = widened(g, x)
    epsilon = float(np.finfo(x.type.dtype).eps) if epsilon is None else epsilon
    y = g.multiply(x, inverse_root_mean_square(g, x, -len(shape), epsilon))
    return g.multiply(y, g.cast(scale, x.type.kind)) if scale else y


def _normalized_groups(
    g: AtenBuilder, x: Value, groups: Dim, scale: Value | None, bias: Value | None, epsilon: float
) -> Value:
    y, channels = standardized(g, widened(g, x), groups, epsilon), x.shape[1:2]
    if scale is None and bias is None:
        return y
    return affine(g, y, _parameter(g, scale, 1, y, channels), _parameter(g, bias, 0, y, channels))


@imports("native_group_norm")
def group_norm(
    g: AtenBuilder,
    x: Value,
    scale: Value | None,
    bias: Value | None,
    batch: Dim,
    channels: Dim,
    pixels: Dim,
    groups: int,
    epsilon: float,
) -> list[Value]:
    y = _normalized_groups(g, x, groups, scale, bias, epsilon)
    return [y, *_statistics(g, in_rows(g, widened(g, x), groups), 2, epsilon)]


@imports("_native_batch_norm_legit_no_training")
def batch_norm(
    g: AtenBuilder,
    x: Value,
    scale: Value | None,
    bias: Value | None,
    mean: Value,
    variance: Value,
    momentum: float,
    epsilon: float,
) -> list[Value]:
    x, given = widened(g, x), ((scale, 1), (bias, 0), (mean, 0), (variance, 1))
    parameters = (_parameter(g, each, default, x, x.shape[1:2]) for each, default in given)
    return [g.batch_normalization(x, *parameters, channel_idx=1, epsilon=epsilon)]


@imports("_native_batch_norm_legit.no_stats")
def batch_norm_by_own_statistics(
    g: AtenBuilder,
    x: Value,
    scale: Value | None,
    bias: Value | None,
    is_training: bool,
    momentum: float,
    epsilon: float,
) -> list[Value]:
    """Instance normalization comes as this, with the batch folded into the channels."""
    mean, variance = batch_statistics(g, widened(g, x))
    if x.shape[0] == 1:
        y = _normalized_groups(g, x, x.shape[1], scale, bias, epsilon)
    else:
        (y,) = batch_norm(g, x, scale, bias, mean, variance, momentum, epsilon)
    return [y, mean, g.rsqrt(g.add(variance, epsilon))]


@imports("_native_batch_norm_legit_functional")
def batch_norm_with_update(
    g: AtenBuilder,
    x: Value,
    scale: Value | None,
    bias: Value | None,
    running_mean: Value,
    running_variance: Value,
    is_training: bool,
    momentum: float,
    epsilon: float,
) -> list[Value]:
    running = [running_mean, running_variance]
    if not is_training:
        (y,) = batch_norm(g, x, scale, bias, running_mean, running_variance, momentum, epsilon)
        return [y, *(g.splat(type, value=0) for type in g.results[1:3]), *running]
    results = batch_norm_by_own_statistics(g, x, scale, bias, is_training, momentum, epsilon)
    mean, variance = (Term(g, each) for each in batch_statistics(g, widened(g, x)))
    count = x.shape[0] * dims.product(x.shape[2:])
    for old, new in zip(running, (mean, variance * count / (count - 1)), strict=True):
        kept = Term(g, old).cast(new.value.type.kind) * (1 - momentum)
        results.append((kept + new * momentum).value)
    return results


def _softmax(method: str, g: AtenBuilder, x: Value, axis: int, widens: bool) -> Value:
    rows = g.reshape(widened(g, x), x.shape or [1])
    return g.reshape(getattr(g, method)(rows, axis), x.shape)


imports("_softmax")(partial(_softmax, "softmax"))
imports("_log_softmax")(partial(_softmax, "log_softmax"))
