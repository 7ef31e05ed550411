"""Gradients of convolutions."""

from __future__ import annotations

from collections.abc import Callable

from glowpy.graph.builder import Builder
from glowpy.graph.terms import Term
from glowpy.ir import generated as ops
from glowpy.ir.generated import FusedActivation
from glowpy.ir.value import Value
from glowpy.ir.windows import windows
from glowpy.training.differentiation import Gradients, gradient, through
from glowpy.types import dims

_ACTIVATIONS: dict[FusedActivation, Callable[..., Value]] = {
    FusedActivation.RELU: Builder.relu,
    FusedActivation.TANH: Builder.tanh,
    FusedActivation.SIGMOID: Builder.sigmoid,
    FusedActivation.CLIP: lambda g, x, low, high: g.clip(x, min=low, max=high),
    FusedActivation.LEAKY_RELU: lambda g, x, alpha: g.leaky_relu(x, alpha=alpha),
}


@gradient(ops.Convolution)
def convolution(g: Builder, node: ops.Convolution, grad: Value) -> Gradients:
    if node.fused_activation == FusedActivation.NONE:
        return g.convolution_grad(node.src, node.filter, grad, **node.members)

    def unfused(*operands: Value) -> Value:
        plain = node.clone(fused_activation="NONE", fused_activation_args=())
        sums = g.convolution(*operands, **plain.members)
        return _ACTIVATIONS[node.fused_activation](g, sums, *node.fused_activation_args)

    return through(g, unfused, node.reads, grad)


@gradient(ops.Convolution3D)
def convolution_3d(g: Builder, node: ops.Convolution3D, grad: Value) -> Gradients:
    return g.convolution_3d_grad(node.src, node.filter, grad, **node.members)


@gradient(ops.ConvTranspose)
def transposed(g: Builder, node: ops.ConvTranspose, grad: Value) -> Gradients:
    """It is itself the gradient of a convolution, whose Src and Dest have changed places."""
    (batch, *image, channels), (_, *sizes, filters) = node.src.type.shape, grad.type.shape
    axes = windows(node.kernels, node.strides, node.pads, node.dilation)
    reaches = [axis.extent(size) + axis.pad_after for axis, size in zip(axes, image, strict=True)]
    covered = list(map(dims.minimum, reaches, sizes))
    pads = [*node.pads[:2], *(reach - size for reach, size in zip(reaches, covered, strict=True))]
    members = node.clone(pads=pads).members
    inside = g.extract_tensor(
        grad, grad.type.with_shape((batch, *covered, filters)), offsets=[0] * 4
    )
    swap = (3, 1, 2, 0)
    filter = g.transpose(node.filter, shuffle=swap)
    no_bias = g.splat(grad.type.with_shape([channels]), value=0)
    _, of_filter, _ = g.convolution_grad(inside, filter, node.src, **members)
    return [
        g.convolution(inside, filter, no_bias, **members),
        g.transpose(of_filter, shuffle=swap),
        Term(g, grad).sum(0, 1, 2).reshape(filters).value,
    ]
