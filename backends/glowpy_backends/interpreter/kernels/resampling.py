"""Resampling along one axis."""

from __future__ import annotations

import numpy as np

from glowpy.ir.generated import SlidingMax, WeightedGather
from glowpy.support.arrays import Array
from glowpy_backends.interpreter.kernels.common import wrap_index
from glowpy_backends.interpreter.registry import kernel
from glowpy_backends.interpreter.views import around, whole


@kernel(WeightedGather, view=around("axis"), indices=whole, weights=whole)
def weighted_gather(dest: Array, data: Array, indices: Array, weights: Array) -> None:
    for outer, i in np.ndindex(dest.shape[:2]):
        total = dest[outer, i]
        total.fill(0)
        for tap in range(indices.shape[1]):
            weight = weights[i, tap]
            if weight != 0:
                terms = data[outer, wrap_index(indices[i, tap], data.shape[1])]
                for inner in range(total.size):
                    total[inner] += weight * terms[inner]


@kernel(SlidingMax, view=around("axis"))
def sliding_max(
    dest: Array, argmax: Array, src: Array, kernel: int, stride: int, pads: Array, dilation: int
) -> None:
    _, size, inners = src.shape
    for outer, i, inner in np.ndindex(dest.shape):
        start = i * stride - pads[0]
        first = start if start >= 0 else start % dilation
        dest[outer, i, inner], argmax[outer, i, inner] = 0, 0
        for at in range(first, min(start + kernel * dilation, size), dilation):
            tap, best = src[outer, at, inner], dest[outer, i, inner]
            if at == first or tap > best or (tap != tap and best == best):
                dest[outer, i, inner] = tap
                argmax[outer, i, inner] = (outer * size + at) * inners + inner
