"""Gradients of normalizations, of softmax, and of the loss that follows it."""

from __future__ import annotations

from glowpy.errors import GlowError
from glowpy.graph.builder import Builder
from glowpy.graph.terms import Term
from glowpy.ir import generated as ops
from glowpy.ir.value import Value
from glowpy.training.differentiation import Gradients, gradient, through
from glowpy.types import dims


def batch_normalized(
    g: Builder, node: ops.BatchNormalization, src: Value, *parameters: Value
) -> Value:
    """What the node computes from these operands, in elementwise nodes."""
    along = [size if axis == node.channel_idx else 1 for axis, size in enumerate(src.type.shape)]
    scale, bias, mean, variance = (Term(g, value).reshape(*along) for value in parameters)
    factor = scale * (variance + node.epsilon).apply(g.element_rsqrt)
    x = Term(g, src).cast(scale.value.type.kind)
    return ((x - mean) * factor + bias).cast(src.type.kind).value


@gradient(ops.BatchNormalization)
def batch_normalization(g: Builder, node: ops.BatchNormalization, grad: Value) -> Gradients:
    return through(g, lambda *operands: batch_normalized(g, node, *operands), node.reads, grad)


@gradient(ops.LayerNormalization)
def layer_normalization(g: Builder, node: ops.LayerNormalization, grad: Value) -> Gradients:
    shape, layer = node.src.type.shape, node.scale.type
    rows = dims.product(shape[: len(shape) - layer.rank])
    x, d = (Term(g, value).reshape(rows, layer.size) for value in (node.src, grad))
    centred = x - x.mean(1)
    factor = ((centred * centred).mean(1) + node.epsilon).apply(g.element_rsqrt)
    normal, of_normal = centred * factor, d * Term(g, node.scale).reshape(layer.size)
    of_x = (of_normal - of_normal.mean(1) - normal * (of_normal * normal).mean(1)) * factor
    parameters = ((d * normal).sum(0), d.sum(0))
    return [of_x.reshape(*shape).value, *(p.reshape(*layer.shape).value for p in parameters)]


@gradient(ops.LocalResponseNormalization)
def local_response(
    g: Builder, node: ops.LocalResponseNormalization, grad: Value, of_scale: Value | None
) -> Gradients:
    if of_scale is not None:
        raise GlowError("its result Scale has no gradient")
    operands = node.dest, node.src, node.scale, grad
    return [g.local_response_normalization_grad(*operands, **node.members)]


def before_soft_max(g: Builder, result: Value, grad: Value) -> Value:
    d, y = Term(g, grad), Term(g, result)
    return (y * (d - (d * y).sum(grad.type.rank - 1))).value


@gradient(ops.SoftMax)
def soft_max(g: Builder, node: ops.SoftMax, grad: Value) -> Gradients:
    return [before_soft_max(g, node.dest, grad)]


@gradient(ops.LogSoftMax)
def log_soft_max(g: Builder, node: ops.LogSoftMax, grad: Value) -> Gradients:
    d, probabilities = Term(g, grad), Term(g, g.element_exp(node.dest))
    return [(d - probabilities * d.sum(grad.type.rank - 1)).value]


@gradient(ops.CrossEntropyLoss)
def cross_entropy(g: Builder, node: ops.CrossEntropyLoss, grad: Value) -> Gradients:
    return g.cross_entropy_loss_grad(grad, node.p, node.labels)[:1]
