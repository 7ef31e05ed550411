"""Resampling along one axis, and the maxima of boxes."""

from __future__ import annotations

import numpy as np

from glowpy.ir.generated import BoxMax, SlidingMax, WeightedGather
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


@kernel(BoxMax, view=whole)
def box_max(dest: Array, argmax: Array, src: Array, boxes: Array) -> None:
    images, height, width, channels = src.shape
    for box, c in np.ndindex(dest.shape):
        image, top, left = boxes[box, 0], max(boxes[box, 1], 0), max(boxes[box, 2], 0)
        if not 0 <= image < images:
            raise IndexError("a box's image number is out of range")
        dest[box, c], argmax[box, c] = 0, 0
        for y in range(top, min(boxes[box, 3], height)):
            for x in range(left, min(boxes[box, 4], width)):
                tap, best = src[image, y, x, c], dest[box, c]
                if (y == top and x == left) or tap > best or (tap != tap and best == best):
                    dest[box, c] = tap
                    argmax[box, c] = ((image * height + y) * width + x) * channels + c
