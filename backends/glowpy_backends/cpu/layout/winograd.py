"""Winograd's 3x3 convolution: its transform matrices, and a cost model for when to use it.

A tile of `m x m` results is `A (G g G' * B d B') A'`, for the filter `g` and the pixels `d`
under it. That takes `(m + 2)^2` multiplications for each pair of channels, not `9 m^2`.
The matrices evaluate polynomials at a few points and at infinity, and interpolate their product.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np

from glowpy.support.arrays import Array, aligned_empty
from glowpy.types import dims
from glowpy.types.dims import Dim, Shape
from glowpy_backends.cpu.layout.tiles import choose_tile, pack
from glowpy_backends.cpu.target import Target

# Points that lie around 1 round far less than the usual 1 and 2, and these keep A and B exact.
POINTS = {2: (0, 1, -1), 4: (0, 0.625, -0.625, 1.5, -1.5)}
"""By the side of a tile."""

_LARGEST_FILTER_BYTES = 24 * 2**20
_FEWEST_BLOCK_TILES, _MOST_BLOCK_BYTES = 12, 2**18
_STREAMED_BYTES_PER_CYCLE = 6
_CYCLES_PER_TRANSFORMED_VECTOR = 7
_WORTHWHILE = 0.85
_SPARSE_COST = 0.6
"""Of a direct sum that skips zeros. The transforms would fill them in."""
_UNKNOWN_SIDE = 14
"""What a symbolic height or width is judged at. Winograd only gains on larger images."""


@dataclass(frozen=True)
class Transforms:
    image: Array
    filter: Array
    result: Array


@cache
def transforms(side: int) -> Transforms:
    points = np.array(POINTS[side])

    def evaluation(terms: int) -> Array:
        return np.vstack([np.vander(points, terms, increasing=True), np.eye(terms)[-1]])

    # Lagrange's polynomials, whose divisors are left to the filter.
    others = [np.delete(points, place) for place in range(len(points))]
    image = [np.append(np.poly(roots)[::-1], 0) for roots in others] + [np.poly(points)[::-1]]
    divisors = [np.prod(point - roots) for point, roots in zip(points, others, strict=True)] + [1]
    return Transforms(np.array(image), evaluation(3) / np.c_[divisors], evaluation(side).T)


def needs_exact_sums(filter: Array) -> bool:
    """Whether a model may compare the results with 0 or a count, which the transforms would blur.

    Such a filter counts or averages a mask: its taps are whole numbers, or none is negative. No
    trained filter is like that, and one row of taps is enough to tell.
    """

    def counts(taps: Array) -> bool:
        return bool((taps >= 0).all() or (taps == np.rint(taps)).all())

    return counts(filter[0]) and counts(filter)


def packed_filter(filter: Array, side: int, width: int) -> Array:
    """From `[3,3,C,M]` to a packed `C x M` matrix for each position of a tile."""
    g, (*_, channels, filters) = transforms(side).filter, filter.shape
    both_ways = np.kron(g, g).astype(np.float32)
    taps, starts = filter.reshape(9, channels, filters), range(0, filters, width)
    packed = aligned_empty((len(both_ways), len(starts), channels * width), np.float32)
    # A panel at a time stays in cache, and needs no second copy of the filter.
    for number, start in enumerate(starts):
        panel = pack(taps[..., start : start + width], width).reshape(9, -1)
        # Not `matmul`, whose library would wake threads that then spin.
        np.einsum("pt,tx->px", both_ways, panel, out=packed[:, number])
    return packed.reshape(len(both_ways), len(starts), channels, width)


def tile_counts(result: Shape, side: int) -> tuple[Dim, Dim, Dim]:
    images, height, width = result[:3]
    return images, dims.ceil_div(height, side), dims.ceil_div(width, side)


def rows_for(tiles: Dim) -> Dim:
    """An odd number, or the matrices of all the positions would compete for a few cache sets."""
    return tiles // 2 * 2 + 1


def suits_blocks(target: Target, side: int, channels: int, filters: int) -> bool:
    """Each block reads the whole filter, so that must about fit the second-level cache."""
    positions = (side + 2) ** 2
    is_narrow = 4 * positions * (channels + filters) * _FEWEST_BLOCK_TILES <= _MOST_BLOCK_BYTES
    return is_narrow and 4 * positions * channels * filters <= 1.25 * target.l2_bytes


def tiles_per_block(target: Target, side: int, channels: int, filters: int) -> int:
    rows = choose_tile(target, filters).rows
    fitting = target.l2_bytes // 2 // (4 * (side + 2) ** 2 * (channels + filters) * rows)
    return min(max(fitting, 2), 4) * rows


def typical_size(result: Shape) -> tuple[int, int, int]:
    """The number, height and width of the images that a layer is judged at."""
    images, *image = result[:3]
    height, width = (size if isinstance(size, int) else _UNKNOWN_SIDE for size in image)
    return images if isinstance(images, int) else 1, height, width


def best_side(
    target: Target, result: Shape, channels: int, filters: int, is_sparse: bool
) -> int | None:
    """The tile size that takes the fewest cycles, or None if direct convolution is as good."""
    images, height, width = typical_size(result)

    def product_cycles(rows: float, positions: int) -> float:
        weights = positions * channels * filters
        return max(rows * weights / (2 * target.lanes), 4 * weights / _STREAMED_BYTES_PER_CYCLE)

    rows = images * height * width * (_SPARSE_COST if is_sparse else 1)
    cycles: dict[int | None, float] = {None: _WORTHWHILE * product_cycles(rows, 9)}
    for side in POINTS:
        tiles, positions = images * -(height // -side) * -(width // -side), (side + 2) ** 2
        vectors = tiles * positions * (channels + filters) / target.lanes
        if 4 * positions * channels * filters <= _LARGEST_FILTER_BYTES:
            cycles[side] = (
                product_cycles(tiles, positions) + vectors * _CYCLES_PER_TRANSFORMED_VECTOR
            )
    return min(cycles, key=cycles.__getitem__)
