"""Normalizations."""

from __future__ import annotations

import math

import numpy as np

from glowpy.ir.generated import (
    BatchNormalization,
    LayerNormalization,
    LocalResponseNormalization,
    LocalResponseNormalizationGrad,
    LogSoftMax,
    SoftMax,
)
from glowpy.support.arrays import Array
from glowpy.types import dims
from glowpy_backends.interpreter.kernels.common import larger
from glowpy_backends.interpreter.registry import kernel
from glowpy_backends.interpreter.views import View, around, rows

_by_channel = around("channel_idx")
_by_layer = View(
    lambda op, shape: [
        dims.product(shape[: len(shape) - op.scale.type.rank]),
        dims.product(shape[len(shape) - op.scale.type.rank :]),
    ]
)


@kernel(BatchNormalization, dest=_by_channel, src=_by_channel)
def batch_normalization(
    dest: Array, src: Array, scale: Array, bias: Array, mean: Array, var: Array, epsilon: float
) -> None:
    for outer, c in np.ndindex(src.shape[:2]):
        factor = scale[c] / math.sqrt(var[c] + epsilon)
        for inner in range(src.shape[2]):
            dest[outer, c, inner] = (src[outer, c, inner] - mean[c]) * factor + bias[c]


@kernel(LayerNormalization, dest=_by_layer, src=_by_layer, reorder_sums=True)
def layer_normalization(dest: Array, src: Array, scale: Array, bias: Array, epsilon: float) -> None:
    count, width = src.shape
    for row in range(count):
        total = squares = 0.0
        for x in src[row]:
            total += x
        mean = total / width
        for x in src[row]:
            squares += (x - mean) ** 2
        deviation = math.sqrt(squares / width + epsilon)
        for i in range(width):
            dest[row, i] = (src[row, i] - mean) / deviation * scale[i] + bias[i]


@kernel(LocalResponseNormalization, view=rows)
def local_response_normalization(
    dest: Array,
    src: Array,
    scale: Array,
    half_window_size: int,
    alpha: float,
    beta: float,
    k: float,
) -> None:
    weight = alpha / (2 * half_window_size + 1)
    for pixel, c in np.ndindex(src.shape):
        squares = 0.0
        for j in _neighbours(c, half_window_size, src.shape[1]):
            squares += np.float64(src[pixel, j]) ** 2
        scale[pixel, c] = base = k + weight * squares
        dest[pixel, c] = src[pixel, c] * base**-beta


@kernel(LocalResponseNormalizationGrad, view=rows)
def local_response_normalization_grad(
    dest: Array,
    src: Array,
    scale: Array,
    dest_grad: Array,
    src_grad: Array,
    half_window_size: int,
    alpha: float,
    beta: float,
) -> None:
    weight = alpha / (2 * half_window_size + 1)
    for pixel, c in np.ndindex(src.shape):
        through_scales = 0.0
        for j in _neighbours(c, half_window_size, src.shape[1]):
            through_scales += np.float64(dest_grad[pixel, j]) * dest[pixel, j] / scale[pixel, j]
        direct = dest_grad[pixel, c] * scale[pixel, c] ** -beta
        src_grad[pixel, c] = direct - 2 * weight * beta * src[pixel, c] * through_scales


def _neighbours(channel: int, reach: int, channels: int) -> range:
    return range(max(channel - reach, 0), min(channel + reach + 1, channels))


@kernel(SoftMax, view=rows)
def soft_max(dest: Array, src: Array) -> None:
    for row in range(src.shape[0]):
        peak, excess = _peak_and_excess(src[row])
        for i in range(src.shape[1]):
            dest[row, i] = math.exp(src[row, i] - peak) / (1 + excess)


@kernel(LogSoftMax, view=rows)
def log_soft_max(dest: Array, src: Array) -> None:
    for row in range(src.shape[0]):
        peak, excess = _peak_and_excess(src[row])
        for i in range(src.shape[1]):
            dest[row, i] = src[row, i] - peak - math.log1p(excess)


def _peak_and_excess(row: Array) -> tuple[float, float]:
    """The largest element, and by how much the sum of `exp(x - peak)` exceeds the peak's own 1.

    Kept apart from that 1, a tiny excess keeps its digits.
    """
    peak, peaks, others = -math.inf, 0, 0.0
    for x in row:
        peak = larger(peak, x)
    for x in row:
        if x - peak == 0:
            peaks += 1
        else:
            others += math.exp(x - peak)
    return peak, others + (peaks - 1)
