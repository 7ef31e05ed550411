"""Winograd's convolution: its tiles, its transform matrices, and a cost model for when to use it.

Along one axis, `m` results of a filter of `r` taps are `A (G g * B d)`, for the taps `g` and the
pixels `d` under them. That takes `m + r - 1` multiplications for each pair of channels, not `m r`.
The matrices evaluate polynomials at a few points and at infinity, and interpolate their product.
A tile applies them along both axes.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from glowpy.support.arrays import Array, aligned_empty
from glowpy.types import dims
from glowpy.types.dims import Dim, Shape
from glowpy_backends.cpu.layout.tiles import choose_tile, pack
from glowpy_backends.cpu.target import Target

SIDES = (2, 4)

# Points that lie around 1 round far less than the usual 1 and 2, and these keep A and B exact.
_POINTS = {
    4: (0, 1, -1),
    6: (0, 0.625, -0.625, 1.5, -1.5),
    7: (0.375, -0.375, 0.75, -0.75, 2, -2),
    8: (0, 0.5, -0.5, 1, -1, 2, -2),
}
"""By the number of pixels under a tile."""
_LONGEST_REACH_OF_SQUARES = 6
"""The rounding errors of two axes multiply."""
_LONGEST_WHOLE_KERNEL, _LONGEST_KERNEL = 5, 64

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


class Axis(NamedTuple):
    """How tiles cover one axis of an image.

    The results of a dilated filter fall into interleaved phases, each with tiles of its own.
    """

    kernel: int
    dilation: int
    side: int

    @property
    def taps(self) -> int:
        """A long kernel is cut into parts as long as a tile. Part `n` then meets the pixels that
        were transformed for the `n`th tile on, so the parts just make the GEMM's sums longer.
        """
        return self.kernel if self.kernel <= _LONGEST_WHOLE_KERNEL else self.side

    @property
    def parts(self) -> int:
        return math.ceil(self.kernel / self.taps)

    @property
    def reach(self) -> int:
        return self.side + self.taps - 1

    def patches(self, results: Dim) -> Dim:
        """Of one phase: those of its tiles, and the ones beyond that only later parts read."""
        return dims.ceil_div(results, self.dilation * self.side) + self.parts - 1


class Tiling(NamedTuple):
    down: Axis
    across: Axis

    @classmethod
    def of(cls, kernels: Sequence[int], dilation: Sequence[int], side: int) -> Tiling:
        axes = zip(kernels, dilation, strict=True)
        return cls(*(Axis(taps, gap, side) if taps > 1 else Axis(1, 1, 1) for taps, gap in axes))

    @property
    def is_supported(self) -> bool:
        """Only a filter that is one row or column can have parts."""
        axes = [axis for axis in self if axis.kernel > 1]
        if len(axes) == 2 and (
            self.parts > 1 or max(a.reach for a in axes) > _LONGEST_REACH_OF_SQUARES
        ):
            return False
        return bool(axes) and all(a.reach in _POINTS and a.kernel <= _LONGEST_KERNEL for a in axes)

    @property
    def positions(self) -> int:
        return self.down.reach * self.across.reach

    @property
    def parts(self) -> int:
        return self.down.parts * self.across.parts

    def grid(self, result: Sequence[Dim]) -> dict[str, Dim]:
        """The extents by which patches are numbered, in the order of memory if there are no parts.

        Otherwise the last is the one along which the parts lie.
        """
        (images, height, width), (down, across) = result[:3], self
        grid = {"image": images, "ty": down.patches(height), "y_phase": down.dilation}
        grid |= {"tx": across.patches(width), "x_phase": across.dilation}
        if self.parts > 1:
            last = "ty" if down.parts > 1 else "tx"
            grid[last] = grid.pop(last)
        return grid

    def patches(self, result: Sequence[Dim]) -> Dim:
        return dims.product(self.grid(result).values())


@cache
def transforms(axis: Axis) -> Transforms:
    if axis.kernel == 1:
        return Transforms(np.eye(1), np.eye(1), np.eye(1))
    points = np.array(_POINTS[axis.reach])

    def evaluation(terms: int) -> Array:
        return np.vstack([np.vander(points, terms, increasing=True), np.eye(terms)[-1]])

    # Lagrange's polynomials, whose divisors are left to the filter.
    others = [np.delete(points, place) for place in range(len(points))]
    image = [np.append(np.poly(roots)[::-1], 0) for roots in others] + [np.poly(points)[::-1]]
    divisors = [np.prod(point - roots) for point, roots in zip(points, others, strict=True)] + [1]
    filter = evaluation(axis.taps) / np.c_[divisors]
    return Transforms(np.array(image), filter, evaluation(axis.side).T)


def needs_exact_sums(filter: Array) -> bool:
    """Whether a model may compare the results with 0 or a count, which the transforms would blur.

    Such a filter counts or averages a mask: its taps are whole numbers, or none is negative. No
    trained filter is like that, and one row of taps is enough to tell.
    """

    def counts(taps: Array) -> bool:
        return bool((taps >= 0).all() or (taps == np.rint(taps)).all())

    return counts(filter[0]) and counts(filter)


def packed_filter(filter: Array, tiling: Tiling, width: int) -> Array:
    """From `[kh,kw,C,M]` to a packed `(parts * C) x M` matrix for each position of a tile."""
    *_, channels, filters = filter.shape
    both_ways = np.kron(*(transforms(axis).filter for axis in tiling)).astype(np.float32)
    taps, starts = filter.reshape(-1, channels, filters), range(0, filters, width)
    positions, per_part = both_ways.shape
    packed = aligned_empty((positions, len(starts), tiling.parts, channels * width), np.float32)
    # A panel at a time stays in cache, and needs no second copy of the filter.
    for number, start in enumerate(starts):
        panel = pack(taps[..., start : start + width], width).reshape(len(taps), -1)
        for part in range(tiling.parts):
            own = panel[part * per_part :][:per_part]
            # Not `matmul`, whose library would wake threads that then spin.
            np.einsum("pt,tx->px", both_ways[:, : len(own)], own, out=packed[:, number, part])
    return packed.reshape(positions, len(starts), tiling.parts * channels, width)


def rows_for(tiles: Dim) -> Dim:
    """An odd number, or the matrices of all the positions would compete for a few cache sets."""
    return tiles // 2 * 2 + 1


def suits_blocks(target: Target, tiling: Tiling, channels: int, filters: int) -> bool:
    """Each block reads the whole filter, so that must about fit the second-level cache."""
    tile_bytes = 4 * tiling.positions * (channels + filters)
    is_narrow = tile_bytes * (_FEWEST_BLOCK_TILES + tiling.parts - 1) <= _MOST_BLOCK_BYTES
    return is_narrow and _filter_bytes(tiling, channels, filters) <= 1.5 * target.l2_bytes


def tiles_per_block(target: Target, tiling: Tiling, channels: int, filters: int) -> int:
    rows = choose_tile(target, filters).rows
    fitting = target.l2_bytes // 2 // (4 * tiling.positions * (channels + filters) * rows)
    return min(max(fitting, 2), 4) * rows


def typical_size(result: Shape) -> tuple[int, int, int]:
    """The number, height and width of the images that a layer is judged at.

    A signal of unknown length has as many samples as an unknown image has pixels.
    """
    images, *image = result[:3]
    unknown = _UNKNOWN_SIDE**2 if 1 in image else _UNKNOWN_SIDE
    height, width = (size if isinstance(size, int) else unknown for size in image)
    return images if isinstance(images, int) else 1, height, width


def best_side(
    target: Target, filter: Sequence[int], dilation: Sequence[int], result: Shape, is_sparse: bool
) -> int | None:
    """For a filter `[M,kh,kw,C]`, the fastest tile, or None if direct convolution is as good."""
    (filters, *kernels, channels), size = filter, typical_size(result)

    def product_cycles(rows: float, weights: int) -> float:
        return max(rows * weights / (2 * target.lanes), 4 * weights / _STREAMED_BYTES_PER_CYCLE)

    rows = math.prod(size) * (_SPARSE_COST if is_sparse else 1)
    cycles: dict[int | None, float] = {None: _WORTHWHILE * product_cycles(rows, math.prod(filter))}
    for side in SIDES:
        tiling = Tiling.of(kernels, dilation, side)
        nbytes = _filter_bytes(tiling, channels, filters)
        if tiling.is_supported and nbytes <= _LARGEST_FILTER_BYTES:
            tiles = dims.evaluate(tiling.patches(size), {})
            vectors = tiles * tiling.positions * (channels + filters) / target.lanes
            transforming = vectors * _CYCLES_PER_TRANSFORMED_VECTOR
            cycles[side] = product_cycles(tiles, nbytes // 4) + transforming
    return min(cycles, key=cycles.__getitem__)


def _filter_bytes(tiling: Tiling, channels: int, filters: int) -> int:
    return 4 * tiling.positions * tiling.parts * channels * filters
