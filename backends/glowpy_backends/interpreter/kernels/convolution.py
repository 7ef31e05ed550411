"""Convolutions, in channels-last layout."""

from __future__ import annotations

import numpy as np

from glowpy.graph.builder import Builder
from glowpy.ir import dims
from glowpy.ir import generated as ops
from glowpy.ir.generated import FusedActivation
from glowpy.ir.kinds import ElemKind
from glowpy.ir.types import Array
from glowpy.ir.value import Value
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


def _is_inside(point: Point, volumes: Array) -> bool:
    (t, y, x), (_, frames, height, width, _) = point, volumes.shape
    return bool(0 <= t < frames and 0 <= y < height and 0 <= x < width)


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
    filters, _, depth = filter.shape
    per_group = filters // group
    for n, ot, oy, ox in np.ndindex(dest.shape[:4]):
        pixel = dest[n, ot, oy, ox]
        for m in range(filters):
            pixel[m] = bias[m]
        for k, tap in enumerate(np.ndindex(kernels[0], kernels[1], kernels[2])):
            t, y, x = point = _locate((ot, oy, ox), tap, strides, pads, dilation)
            if not _is_inside(point, src):
                continue
            for g in range(group):
                channels = src[n, t, y, x, g * depth :]
                for m in range(g * per_group, (g + 1) * per_group):
                    weights, total = filter[m, k], pixel[m]
                    for c in range(depth):
                        total += channels[c] * weights[c]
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
    filters, _, depth = filter.shape
    per_group, zero = filters // group, np.int32(src_offset[0])
    for n, ot, oy, ox in np.ndindex(dest.shape[:4]):
        pixel = dest[n, ot, oy, ox]
        for m in range(filters):
            pixel[m] = 0
        for k, tap in enumerate(np.ndindex(kernels[0], kernels[1], kernels[2])):
            t, y, x = point = _locate((ot, oy, ox), tap, strides, pads, dilation)
            if not _is_inside(point, src):
                continue
            for m in range(filters):
                channels, total = src[n, t, y, x, m // per_group * depth :], pixel[m]
                weights, weight_zero = filter[m, k], np.int32(filter_offsets[m])
                for c in range(depth):
                    total = np.int32(total + (channels[c] - zero) * (weights[c] - weight_zero))
                pixel[m] = total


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
    filters, _, depth = filter.shape
    src_grad.fill(0)
    filter_grad.fill(0)
    bias_grad.fill(0)
    for n, ot, oy, ox in np.ndindex(dest_grad.shape[:4]):
        pixel = dest_grad[n, ot, oy, ox]
        for m in range(filters):
            bias_grad[m] += pixel[m]
        for k, tap in enumerate(np.ndindex(kernels[0], kernels[1], kernels[2])):
            t, y, x = point = _locate((ot, oy, ox), tap, strides, pads, dilation)
            if not _is_inside(point, src):
                continue
            for m in range(filters):
                first = m // (filters // group) * depth
                _add_scaled(src_grad[n, t, y, x, first:], pixel[m], filter[m, k], depth)
                _add_scaled(filter_grad[m, k], pixel[m], src[n, t, y, x, first:], depth)


def _add_scaled(totals: Array, factor: float, terms: Array, count: int) -> None:
    for c in range(count):
        totals[c] += factor * terms[c]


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
    per_group, depth = filter.shape[0], filter.shape[2] // group
    for n, t, y, x, m in np.ndindex(dest.shape):
        dest[n, t, y, x, m] = bias[m]
    for n, t, y, x in np.ndindex(src.shape[:4]):
        for k, tap in enumerate(np.ndindex(kernels[0], kernels[1], kernels[2])):
            ot, oy, ox = point = _locate((t, y, x), tap, strides, pads, dilation)
            if not _is_inside(point, dest):
                continue
            pixel = dest[n, ot, oy, ox]
            for g, m in np.ndindex(group, per_group):
                channels, weights = src[n, t, y, x, g * depth :], filter[m, k, g * depth :]
                total = pixel[g * per_group + m]
                for c in range(depth):
                    total += channels[c] * weights[c]
                pixel[g * per_group + m] = total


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
