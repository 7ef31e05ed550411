"""Shape rules for convolutions."""

from __future__ import annotations

from collections.abc import Sequence

from glowpy.ir.checker import Checker
from glowpy.ir.generated.convolution import (
    ChannelwiseQuantizedConvolution,
    Convolution,
    Convolution3D,
    Convolution3DGrad,
    ConvolutionGrad,
    ConvTranspose,
)
from glowpy.ir.generated.enums import ConvolutionLayout, FusedActivation
from glowpy.ir.generated.quantized_products import IntegerConvolution
from glowpy.ir.shapes import shaped
from glowpy.ir.shapes.matrix import check_bias, check_channelwise
from glowpy.ir.shapes.windows import check_planar, checked_windows, window_positions
from glowpy.ir.value import PENDING
from glowpy.ir.windows import channels_last, in_layout, spatial_rank
from glowpy.types.dims import Dim, Shape
from glowpy.types.tensors import TensorType

Activated = Convolution | ChannelwiseQuantizedConvolution
Grad = ConvolutionGrad | Convolution3DGrad

_ACTIVATION_ARGUMENTS = {FusedActivation.CLIP: 2, FusedActivation.LEAKY_RELU: 1}


def convolution(op: Convolution, check: Checker) -> TensorType:
    check_planar(check, op.layout)
    _check_activation(check, op)
    return _result(check, op, convolved(check, op, op.layout, op.dilation))


def convolution_3d(op: Convolution3D, check: Checker) -> TensorType:
    return _result(check, op, convolved(check, op, ConvolutionLayout.NTHWC))


def channelwise_quantized(op: ChannelwiseQuantizedConvolution, check: Checker) -> TensorType:
    _check_activation(check, op)
    if op.src.type.rank == 5:
        check.that(set(op.dilation) <= {1}, "with three spatial axes, Dilation must be all 1")
        shape = convolved(check, op, ConvolutionLayout.NTHWC)
    else:
        shape = convolved(check, op, ConvolutionLayout.NHWC, op.dilation)
    check_channelwise(check, op.filter_scales, op.filter_offsets, shape[-1])
    check_channelwise(check, op.bias_scales, op.bias_offsets, shape[-1])
    return _result(check, op, shape)


def convolution_grad(op: ConvolutionGrad, check: Checker) -> tuple[TensorType, ...]:
    check_planar(check, op.layout)
    hint = "take the activation's gradient first, with an instruction of its own"
    check.that(op.fused_activation == FusedActivation.NONE, "FusedActivation must be NONE", hint)
    _check_activation(check, op)
    return _gradients(check, op, convolved(check, op, op.layout, op.dilation))


def convolution_3d_grad(op: Convolution3DGrad, check: Checker) -> tuple[TensorType, ...]:
    return _gradients(check, op, convolved(check, op, ConvolutionLayout.NTHWC))


def transposed(op: ConvTranspose, check: Checker) -> TensorType:
    batch, *image, channels = check.rank(op.src, 4)
    per_group = check.rank(op.filter, 4)[0]
    filters = per_group * op.group
    axes = checked_windows(check, len(image), op.kernels, op.strides, op.pads, op.dilation)
    check_groups(check, op.group, channels, filters)
    check.shape(op.filter, (per_group, *op.kernels, channels))
    check.shape(op.bias, [filters])
    extents = [window.extent(size) for window, size in zip(axes, image, strict=True)]
    sizes = extents if op.dest.type is PENDING else check.rank(op.dest, 4)[1:-1]
    for extent, size in zip(extents, sizes, strict=True):
        check.at_most(0, extent, "Pads crop more than the filters cover")
        check.at_most(extent, size, f"{op.dest} is smaller than the area that the filters cover")
    return op.src.type.with_shape((batch, *sizes, filters))


def check_groups(check: Checker, group: int, channels: Dim, filters: Dim) -> None:
    check.that(group >= 1, "Group must be at least 1")
    check.equal(channels % group, 0, f"Group={group} does not divide the {channels} input channels")
    check.equal(filters % group, 0, f"Group={group} does not divide the {filters} output channels")


def _check_activation(check: Checker, op: Activated | ConvolutionGrad) -> None:
    arguments = _ACTIVATION_ARGUMENTS.get(op.fused_activation, 0)
    check.length("FusedActivationArgs", op.fused_activation_args, arguments)


def convolved(
    check: Checker,
    op: Activated | Convolution3D | Grad | IntegerConvolution,
    layout: ConvolutionLayout,
    dilation: Sequence[int] | None = None,
) -> Shape:
    """Check Src and Filter against each other and the members, and return the result's shape."""
    rank = spatial_rank(layout) + 2
    batch, *image, channels = channels_last(check.rank(op.src, rank), layout)
    filters = check.rank(op.filter, rank)[0]
    positions = window_positions(check, image, op.kernels, op.strides, op.pads, dilation)
    check_groups(check, op.group, channels, filters)
    check.shape(op.filter, in_layout((filters, *op.kernels, channels // op.group), layout))
    return in_layout((batch, *positions, filters), layout)


def _result(check: Checker, op: Activated | Convolution3D, shape: Shape) -> TensorType:
    check_bias(check, op.bias, op.src, op.filter.type.shape[0])
    return shaped(op.dest, op.src.type, shape)


def _gradients(check: Checker, op: Grad, shape: Shape) -> tuple[TensorType, ...]:
    check.shape(op.dest_grad, shape)
    filter = op.filter.type
    return op.src.type, filter, filter.with_shape(filter.shape[:1])
