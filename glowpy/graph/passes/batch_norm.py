"""Rules that get rid of BatchNormalization when its parameters are constant."""

from __future__ import annotations

import numpy as np

from glowpy.graph.constant_views import constant_data
from glowpy.graph.rewriting import Rewriter
from glowpy.graph.rules import Rules
from glowpy.ir.generated import BatchNormalization, Convolution, FusedActivation
from glowpy.ir.value import Value
from glowpy.ir.windows import is_channels_first
from glowpy.support.arrays import Array

RULES = Rules()


def _parameters(node: BatchNormalization) -> tuple[Array, Array, Array] | None:
    """The mean, factor and bias of `(x - mean) * factor + bias`."""
    arrays = [constant_data(value) for value in (node.mean, node.var, node.scale, node.bias)]
    known = [array.astype(np.float64) for array in arrays if array is not None]
    if len(known) < len(arrays) or not node.src.type.kind.is_float:
        return None
    mean, variance, scale, bias = known
    with np.errstate(all="ignore"):
        return mean, scale / np.sqrt(variance + node.epsilon), bias


@RULES.on(BatchNormalization)
def fold_into_convolution(g: Rewriter, node: BatchNormalization) -> Value | None:
    conv = g.graph.producer(node.src, Convolution)
    if conv is None or conv.fused_activation != FusedActivation.NONE or not g.has_one_use(node.src):
        return None
    filter, conv_bias = constant_data(conv.filter), constant_data(conv.bias)
    parameters = _parameters(node)
    if filter is None or conv_bias is None or parameters is None:
        return None
    mean, factor, bias = parameters
    channel_axis = 1 if is_channels_first(conv.layout) else 3
    if node.channel_idx != channel_axis or filter.itemsize < 4 or not np.isfinite(factor).all():
        return None
    return g.convolution(
        conv.src,
        g.adopt(conv.filter.name, (filter * factor.reshape(-1, 1, 1, 1)).astype(filter.dtype)),
        g.adopt(conv.bias.name, ((conv_bias - mean) * factor + bias).astype(filter.dtype)),
        name=conv.name,
        **conv.members,
    )


@RULES.on(BatchNormalization)
def to_elementwise(g: Rewriter, node: BatchNormalization) -> Value | None:
    """Elementwise nodes fuse with their neighbours, and work in any layout."""
    if (parameters := _parameters(node)) is None or node.src.type.kind.itemsize < 4:
        return None
    mean, factor, bias = (
        g.constant(node.scale.name, p.astype(node.src.type.dtype)) for p in parameters
    )
    along = [node.channel_idx]
    return g.add(g.multiply(g.subtract(node.src, mean, along), factor, along), bias, along)
