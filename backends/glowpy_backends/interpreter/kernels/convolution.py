"""Convolutions, in channels-last layout."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from glowpy.graph.builder import Builder
from glowpy.ir import generated as ops
from glowpy.ir.generated import FusedActivation
from glowpy.ir.value import Value
from glowpy.support.arrays import Array
from glowpy.types import dims
from glowpy.types.kinds import ElemKind
from glowpy_backends.interpreter.kernels.common import Scalar
from glowpy_backends.interpreter.kernels.windows import as_volume, volume_windows
from glowpy_backends.interpreter.registry import expands, kernel
from glowpy_backends.interpreter.views import View, flat

Point = tuple[int, ...]

_volume = View(lambda op, shape: as_volume(shape))
_by_tap = View(lambda op, shape: (shape[0], dims.product(shape[1:-1]), shape[-1]))
"""A filter with its spatial axes as one."""


def _locate(position: Point, tap: Point, strides: Array, pads: Array, dilation: Array) -> Point:
    """Where a tap of the window at this position lies, which may be in the padding."""
    return (
        position[0] * strides[0] - pads[0] + tap[0] * dilation[0],
        position[1] * strides[1] - pads[1] + tap[1] * dilation[1],
        position[2] * strides[2] - pads[2] + tap[2] * dilation[2],
    )


def _walking(visit: Callable[..., None]) -> Callable[..., None]:
    """A function that visits each tap of each window, but for those in the padding.

    `visit` gets the window's pixel, the pixel under the tap, the tap's number, and `others`.
    """

    def walk(by_window: Array, volume: Array, geometry: tuple[Array, ...], others: Any) -> None:
        (kernels, strides, pads, dilation), (_, frames, height, width, _) = geometry, volume.shape
        for n, ot, oy, ox in np.ndindex(by_window.shape[:4]):
            for k, tap in enumerate(np.ndindex(kernels[0], kernels[1], kernels[2])):
                t, y, x = _locate((ot, oy, ox), tap, strides, pads, dilation)
                if 0 <= t < frames and 0 <= y < height and 0 <= x < width:
                    visit(by_window[n, ot, oy, ox], volume[n, t, y, x], k, *others)

    return walk


def _fill_with_bias(volume: Array, bias: Array) -> None:
    for n, t, y, x in np.ndindex(volume.shape[:4]):
        for m in range(bias.size):
            volume[n, t, y, x, m] = bias[m]


def _dot(total: Scalar, channels: Array, weights: Array, depth: int) -> Scalar:
    for c in range(depth):
        total += channels[c] * weights[c]
    return total


@_walking
def _gather_taps(pixel: Array, under: Array, k: int, filter: Array, group: int) -> None:
    per_group, depth = len(filter) // group, filter.shape[2]
    for g in range(group):
        for m in range(g * per_group, (g + 1) * per_group):
            pixel[m] = _dot(pixel[m], under[g * depth :], filter[m, k], depth)


@kernel(
    ops.Convolution,
    ops.Convolution3D,
    view=_volume,
    filter=_by_tap,
    bias=flat,
    each=volume_windows,
    reorder_sums=True,
)
def convolution(
    dest: Array,
    src: Array,
    filter: Array,
    bias: Array,
    kernels: Array,
    strides: Array,
    pads: Array,
    dilation: Array,
    group: int,
) -> None:
    _fill_with_bias(dest, bias)
    _gather_taps(dest, src, (kernels, strides, pads, dilation), (filter, group))


@_walking
def _gather_coded_taps(
    pixel: Array, under: Array, k: int, filter: Array, group: int, offset: Array, offsets: Array
) -> None:
    per_group, depth = len(filter) // group, filter.shape[2]
    zero = np.int32(offset[0])
    for g in range(group):
        channels = under[g * depth :]
        for m in range(g * per_group, (g + 1) * per_group):
            weights, weight_zero, total = filter[m, k], np.int32(offsets[m]), pixel[m]
            for c in range(depth):
                total = np.int32(total + (channels[c] - zero) * (weights[c] - weight_zero))
            pixel[m] = total


@kernel(
    ops.IntegerConvolution,
    view=_volume,
    filter=_by_tap,
    src_offset=flat,
    filter_offsets=flat,
    each=volume_windows,
)
def integer_convolution(
    dest: Array,
    src: Array,
    filter: Array,
    src_offset: Array,
    filter_offsets: Array,
    kernels: Array,
    strides: Array,
    pads: Array,
    dilation: Array,
    group: int,
) -> None:
    dest.fill(0)
    others = (filter, group, src_offset, filter_offsets)
    _gather_coded_taps(dest, src, (kernels, strides, pads, dilation), others)


def _add_scaled(totals: Array, factor: float, terms: Array, count: int) -> None:
    for c in range(count):
        totals[c] += factor * terms[c]


@_walking
def _add_src_grads(grad: Array, under: Array, k: int, filter: Array, group: int) -> None:
    per_group, depth = len(filter) // group, filter.shape[2]
    for m in range(len(filter)):
        _add_scaled(under[m // per_group * depth :], grad[m], filter[m, k], depth)


@_walking
def _add_filter_grads(grad: Array, under: Array, k: int, filter_grad: Array, group: int) -> None:
    per_group, depth = len(filter_grad) // group, filter_grad.shape[2]
    for m in range(len(filter_grad)):
        _add_scaled(filter_grad[m, k], grad[m], under[m // per_group * depth :], depth)


@kernel(
    ops.ConvolutionGrad,
    ops.Convolution3DGrad,
    view=_volume,
    filter=_by_tap,
    filter_grad=_by_tap,
    bias_grad=flat,
    each=volume_windows,
)
def convolution_grad(
    src: Array,
    filter: Array,
    dest_grad: Array,
    src_grad: Array,
    filter_grad: Array,
    bias_grad: Array,
    kernels: Array,
    strides: Array,
    pads: Array,
    dilation: Array,
    group: int,
) -> None:
    src_grad.fill(0)
    filter_grad.fill(0)
    bias_grad.fill(0)
    _add_src_grads(dest_grad, src_grad, (kernels, strides, pads, dilation), (filter, group))
    _add_filter_grads(dest_grad, src, (kernels, strides, pads, dilation), (filter_grad, group))
    for n, t, y, x, m in np.ndindex(dest_grad.shape):
        bias_grad[m] += dest_grad[n, t, y, x, m]


@_walking
def _spread_taps(channels: Array, under: Array, k: int, filter: Array, group: int) -> None:
    per_group, depth = len(filter), filter.shape[2] // group
    for g, m in np.ndindex(group, per_group):
        at, first = g * per_group + m, g * depth
        under[at] = _dot(under[at], channels[first:], filter[m, k, first:], depth)


@kernel(
    ops.ConvTranspose,
    view=_volume,
    filter=_by_tap,
    bias=flat,
    each=volume_windows,
    reorder_sums=True,
)
def conv_transpose(
    dest: Array,
    src: Array,
    filter: Array,
    bias: Array,
    kernels: Array,
    strides: Array,
    pads: Array,
    dilation: Array,
    group: int,
) -> None:
    _fill_with_bias(dest, bias)
    _spread_taps(src, dest, (kernels, strides, pads, dilation), (filter, group))


@expands(ops.Convolution)
def split_off_activation(g: Builder, op: ops.Convolution) -> Value | None:
    """Narrower kinds are widened first, so that they round once."""
    is_wide = op.dest.type.kind in (ElemKind.FLOAT32, ElemKind.FLOAT64)
    if op.fused_activation == FusedActivation.NONE or not is_wide:
        return None
    plain = g.rebuild(op, {}, op.dest.type, fused_activation="NONE", fused_activation_args=())
    return activate(g, op, plain)


def activate(
    g: Builder, op: ops.Convolution | ops.ChannelwiseQuantizedConvolution, value: Value
) -> Value:
    """Apply the instruction's FusedActivation."""
    match op.fused_activation, op.fused_activation_args:
        case FusedActivation.RELU, _:
            return g.relu(value)
        case FusedActivation.CLIP, (low, high):
            return g.clip(value, min=low, max=high)
        case FusedActivation.TANH, _:
            return g.tanh(value)
        case FusedActivation.SIGMOID, _:
            return g.sigmoid(value)
        case FusedActivation.LEAKY_RELU, (alpha,):
            return g.leaky_relu(value, alpha=alpha)
    return value
