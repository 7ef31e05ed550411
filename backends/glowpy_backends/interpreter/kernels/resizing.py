"""Resizing."""

from __future__ import annotations

import numpy as np

from glowpy.ir.generated import ResizeBilinear, ResizeNearest
from glowpy.support.arrays import Array
from glowpy_backends.interpreter.kernels.common import Scalar
from glowpy_backends.interpreter.registry import AS_STORED, kernel
from glowpy_backends.interpreter.views import rows, whole


def _nearest(position: int, scale: float, size: int) -> int:
    return min(int(np.float32(position) / np.float32(scale)), size - 1)


@kernel(
    ResizeNearest,
    view=rows,
    keeps=AS_STORED,
    dest_shape=lambda op: op.dest.type.shape,
    src_shape=lambda op: op.src.type.shape,
)
def resize_nearest(
    dest: Array, src: Array, scale: Array, dest_shape: Array, src_shape: Array
) -> None:
    for row in range(len(dest)):
        source, stride, rest = 0, 1, row
        for axis in range(scale.size - 2, -1, -1):
            rest, position = divmod(rest, dest_shape[axis])
            source += _nearest(position, scale[axis], src_shape[axis]) * stride
            stride *= src_shape[axis]
        for i in range(dest_shape[-1]):
            dest[row, i] = src[source, _nearest(i, scale[-1], src_shape[-1])]


def _neighbours(position: int, scale: float, size: int) -> tuple[int, int, float]:
    """The source positions on either side, and the weight of the second."""
    exact = position / scale
    before = int(exact)
    return min(before, size - 1), min(before + 1, size - 1), exact - before


def _blend(first: Scalar, second: Scalar, weight: float) -> Scalar:
    return (1 - weight) * first + weight * second


@kernel(ResizeBilinear, view=whole)
def resize_bilinear(dest: Array, src: Array, scale: Array) -> None:
    for n, y, x in np.ndindex(dest.shape[:3]):
        top, bottom, down = _neighbours(y, scale[1], src.shape[1])
        left, right, across = _neighbours(x, scale[2], src.shape[2])
        for c in range(dest.shape[3]):
            upper = _blend(src[n, top, left, c], src[n, top, right, c], across)
            lower = _blend(src[n, bottom, left, c], src[n, bottom, right, c], across)
            dest[n, y, x, c] = _blend(upper, lower, down)
