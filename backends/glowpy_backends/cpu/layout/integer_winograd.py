"""Winograd's 3x3 convolution of bytes, which is exact: its matrices, and when to use it.

The points 0, 1, -1, 2 and -2 give whole transforms, once the filter's is multiplied by 24. A
transformed image or filter then fits 16 bits. The results come out 24 * 24 = 9 * 64 times too
large, modulo 2^32. Multiplying by the inverse of 9 and shifting recovers any that fits 26 bits.
"""

from __future__ import annotations

import numpy as np

from glowpy.support.arrays import Array
from glowpy.types.dims import Shape
from glowpy_backends.cpu.layout.dots import Dot
from glowpy_backends.cpu.layout.winograd import Tiling, Transforms, typical_size
from glowpy_backends.cpu.target import Target

SIDE = 4
TILING = Tiling.of((3, 3), (1, 1), SIDE)
ODD_FACTOR, SHIFT = 9, 6
TRANSFORMS = Transforms(
    image=np.array(
        [
            [4, 0, -5, 0, 1, 0],
            [0, -4, -4, 1, 1, 0],
            [0, 4, -4, -1, 1, 0],
            [0, -2, -1, 2, 1, 0],
            [0, 2, -1, -2, 1, 0],
            [0, 4, 0, -5, 0, 1],
        ]
    ),
    # The last row would be 24, and too large. The result's last column has the other factor of 4.
    filter=np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 6]]),
    result=np.array(
        [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 4]]
    ),
)

_POSITIONS = TILING.positions
_LARGEST_WEIGHT = (2**15 - 1) // 12**2
_LARGEST_FILTER_BYTES = 12 * 2**20
_STREAMED_BYTES_PER_CYCLE = 6
_CYCLES_PER_TRANSFORMED_VECTOR = 3
_WORTHWHILE = 0.85


def is_exact_for(filter: Array) -> bool:
    """For a filter `[M,3,3,C]`, whatever bytes it meets."""
    sizes = np.abs(filter).reshape(len(filter), -1)
    largest_sum = 255 * int(sizes.sum(axis=1).max())
    return bool(sizes.max() <= _LARGEST_WEIGHT) and largest_sum < 2 ** (31 - SHIFT)


def transformed_filter(filter: Array) -> Array:
    """From `[M,3,3,C]` to `[positions,M,C]`."""
    g = TRANSFORMS.filter.astype(np.int16)
    taps = np.ascontiguousarray(filter.transpose(1, 2, 0, 3), np.int16)
    half_done = np.einsum("pi,ijmc->pjmc", g, taps)
    both_ways: Array = np.einsum("qj,pjmc->pqmc", g, half_done)
    return both_ways.reshape(_POSITIONS, *taps.shape[2:])


def pays(target: Target, direct: Dot, result: Shape, channels: int) -> bool:
    """Whether it takes fewer cycles than summing directly with that dot product."""
    images, height, width = typical_size(result)
    tiles, filters = images * -(height // -SIDE) * -(width // -SIDE), result[-1]
    assert isinstance(filters, int)
    weights, per_cycle = _POSITIONS * channels * filters, 2 * target.lanes
    products = max(tiles * weights / (2 * per_cycle), 2 * weights / _STREAMED_BYTES_PER_CYCLE)
    vectors = tiles * _POSITIONS * (channels / 2 + filters) / target.lanes
    directly = images * height * width * 9 * channels * filters / (direct.speed * per_cycle)
    is_faster = products + vectors * _CYCLES_PER_TRANSFORMED_VECTOR < _WORTHWHILE * directly
    return is_faster and 2 * weights <= _LARGEST_FILTER_BYTES
