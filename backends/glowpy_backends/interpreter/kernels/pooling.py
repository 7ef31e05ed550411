"""Pools, in any layout."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from glowpy.ir import generated as ops
from glowpy.ir.windows import is_channels_first
from glowpy.support.arrays import Array
from glowpy.types.dims import Shape
from glowpy_backends.interpreter.kernels.common import Scalar, larger
from glowpy_backends.interpreter.kernels.windows import as_volume, volume_windows
from glowpy_backends.interpreter.registry import kernel
from glowpy_backends.interpreter.views import View, flat, whole

Box = tuple[range, range, range]


def _with_channels_last(op: Any, shape: Shape) -> Shape:
    """Channels never mix, so where they come first each can pass for an image with one channel."""
    return (shape[0] * shape[1], *shape[2:], 1) if is_channels_first(op.layout) else shape


_image = View(_with_channels_last)
_volume = View(lambda op, shape: as_volume(_with_channels_last(op, shape)))


def _taps(
    position: int, axis: int, kernels: Array, strides: Array, pads: Array, size: int
) -> range:
    """The positions inside the image that a window covers on one axis."""
    start = position * strides[axis] - pads[axis]
    return range(max(start, 0), min(start + kernels[axis], size))


@kernel(ops.MaxPool, view=_image)
def max_pool(dest: Array, src: Array, kernels: Array, strides: Array, pads: Array) -> None:
    for n, oy, ox in np.ndindex(dest.shape[:3]):
        pixel, is_first = dest[n, oy, ox], True
        for c in range(pixel.size):
            pixel[c] = 0
        for y in _taps(oy, 0, kernels, strides, pads, src.shape[1]):
            for x in _taps(ox, 1, kernels, strides, pads, src.shape[2]):
                for c in range(pixel.size):
                    pixel[c] = src[n, y, x, c] if is_first else larger(pixel[c], src[n, y, x, c])
                is_first = False


@kernel(ops.MaxPoolWithArgmax, view=_image)
def max_pool_with_argmax(
    dest: Array, src: Array, argmax: Array, kernels: Array, strides: Array, pads: Array
) -> None:
    _, height, width, channels = src.shape
    for n, oy, ox, c in np.ndindex(dest.shape):
        dest[n, oy, ox, c], argmax[n, oy, ox, c], is_first = 0, 0, True
        for y in _taps(oy, 0, kernels, strides, pads, height):
            for x in _taps(ox, 1, kernels, strides, pads, width):
                tap = src[n, y, x, c]
                if is_first or tap >= dest[n, oy, ox, c] or tap != tap:
                    dest[n, oy, ox, c] = tap
                    argmax[n, oy, ox, c] = ((n * height + y) * width + x) * channels + c
                is_first = False


@kernel(ops.MaxPoolWithArgmaxGrad, view=_image, src_grad=flat)
def max_pool_with_argmax_grad(
    src: Array,
    argmax: Array,
    dest_grad: Array,
    src_grad: Array,
    kernels: Array,
    strides: Array,
    pads: Array,
) -> None:
    src_grad.fill(0)
    for n, oy, ox, c in np.ndindex(dest_grad.shape):
        ys = _taps(oy, 0, kernels, strides, pads, src.shape[1])
        xs = _taps(ox, 1, kernels, strides, pads, src.shape[2])
        if len(ys) == 0 or len(xs) == 0:
            continue
        winner = argmax[n, oy, ox, c]
        if not 0 <= winner < src_grad.size:
            raise IndexError("a position in Argmax is out of range")
        src_grad[winner] += dest_grad[n, oy, ox, c]


@kernel(ops.AvgPool, view=_volume, each=volume_windows)
def avg_pool(
    dest: Array, src: Array, kernels: Array, strides: Array, pads: Array, count_include_pads: bool
) -> None:
    for n, ot, oy, ox, c in np.ndindex(dest.shape):
        box = _covered((ot, oy, ox), kernels, strides, pads, src.shape[1:4])
        divisor = _divisor(box, kernels, count_include_pads)
        dest[n, ot, oy, ox, c] = _total(src[n], box, c) / divisor if divisor else 0


@kernel(ops.AvgPoolGrad, view=_volume, each=volume_windows)
def avg_pool_grad(
    dest_grad: Array,
    src_grad: Array,
    kernels: Array,
    strides: Array,
    pads: Array,
    count_include_pads: bool,
) -> None:
    src_grad.fill(0)
    for n, ot, oy, ox, c in np.ndindex(dest_grad.shape):
        box = _covered((ot, oy, ox), kernels, strides, pads, src_grad.shape[1:4])
        share = dest_grad[n, ot, oy, ox, c] / _divisor(box, kernels, count_include_pads)
        _add_to_each(src_grad[n], box, c, share)


@kernel(ops.AdaptiveAvgPool, view=whole)
def adaptive_avg_pool(dest: Array, src: Array) -> None:
    for n, oy, ox, c in np.ndindex(dest.shape):
        ys, xs = _part(oy, dest.shape[1], src.shape[1]), _part(ox, dest.shape[2], src.shape[2])
        dest[n, oy, ox, c] = _total(src, (range(n, n + 1), ys, xs), c) / (len(ys) * len(xs))


@kernel(ops.AdaptiveAvgPoolGrad, view=whole)
def adaptive_avg_pool_grad(dest_grad: Array, src_grad: Array) -> None:
    src_grad.fill(0)
    for n, oy, ox, c in np.ndindex(dest_grad.shape):
        ys = _part(oy, dest_grad.shape[1], src_grad.shape[1])
        xs = _part(ox, dest_grad.shape[2], src_grad.shape[2])
        share = dest_grad[n, oy, ox, c] / (len(ys) * len(xs))
        _add_to_each(src_grad, (range(n, n + 1), ys, xs), c, share)


def _covered(
    position: Sequence[int], kernels: Array, strides: Array, pads: Array, sizes: Sequence[int]
) -> Box:
    return (
        _taps(position[0], 0, kernels, strides, pads, sizes[0]),
        _taps(position[1], 1, kernels, strides, pads, sizes[1]),
        _taps(position[2], 2, kernels, strides, pads, sizes[2]),
    )


def _divisor(box: Box, kernels: Array, count_include_pads: bool) -> float:
    if count_include_pads:
        return float(kernels[0]) * float(kernels[1]) * float(kernels[2])
    return float(len(box[0]) * len(box[1]) * len(box[2]))


def _part(index: int, count: int, size: int) -> range:
    """The elements that one of `count` equal parts of an axis overlaps."""
    return range(index * size // count, ((index + 1) * size + count - 1) // count)


def _total(volume: Array, box: Box, channel: int) -> float:
    total = 0.0
    for t in box[0]:
        for y in box[1]:
            for x in box[2]:
                total += volume[t, y, x, channel]
    return total


def _add_to_each(volume: Array, box: Box, channel: int, share: Scalar) -> None:
    for t in box[0]:
        for y in box[1]:
            for x in box[2]:
                volume[t, y, x, channel] += share
