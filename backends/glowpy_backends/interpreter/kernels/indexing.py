"""Gathering and scattering."""

from __future__ import annotations

from functools import partial

import numpy as np

from glowpy.ir.generated import Gather, GatherND, GatherRanges, ScatterData
from glowpy.support.arrays import Array
from glowpy.types import dims
from glowpy.types.dims import Shape
from glowpy_backends.interpreter.kernels.common import (
    Scalar,
    as_stored,
    highest_of,
    lowest_of,
    saturated,
    wrap_index,
)
from glowpy_backends.interpreter.registry import AS_STORED, kernel
from glowpy_backends.interpreter.views import View, around, whole


@kernel(Gather, keeps=AS_STORED, data=around("batch_dims"))
def gather(dest: Array, data: Array, indices: Array) -> None:
    outer_size, size, inner_size = data.shape
    for outer in range(outer_size):
        for position in range(indices.size):
            picked = data[outer, wrap_index(indices[position], size)]
            row = dest[(outer * indices.size + position) * inner_size :]
            for inner in range(inner_size):
                row[inner] = picked[inner]


@kernel(GatherRanges, view=whole, keeps=AS_STORED, zero=lambda op: as_stored(0, op.output))
def gather_ranges(output: Array, lengths: Array, data: Array, ranges: Array, zero: Scalar) -> None:
    filled = 0
    for example in range(lengths.size):
        lengths[example] = 0
        for run in range(ranges.shape[1]):
            start, length = ranges[example, run, 0], ranges[example, run, 1]
            if start < 0 or not 0 <= length <= data.size - start:
                raise IndexError("a range is outside the data")
            if length > output.size - filled:
                raise IndexError("the ranges do not fit in the output")
            for i in range(length):
                output[filled + i] = data[start + i]
            filled += length
            lengths[example] += length
    for i in range(filled, output.size):
        output[i] = zero


def _grouped(shape: Shape, *ends: int) -> Shape:
    """The axes before, between and after these positions, each group as one axis."""
    groups = zip((0, *ends), (*ends, None), strict=True)
    return tuple(dims.product(shape[start:end]) for start, end in groups)


def _end_of_indexed_axes(op: GatherND | ScatterData) -> int:
    count = dims.evaluate(op.indices.type.shape[-1], {})
    return op.batch_dims + count if isinstance(op, GatherND) else count


def _slice_number(coordinates: Array, extents: Array) -> int:
    number = 0
    for axis in range(extents.size):
        number = number * extents[axis] + wrap_index(coordinates[axis], extents[axis])
    return number


@kernel(
    GatherND,
    keeps=AS_STORED,
    dest=View(lambda op, shape: _grouped(shape, op.batch_dims, op.indices.type.rank - 1)),
    data=View(lambda op, shape: _grouped(shape, op.batch_dims, _end_of_indexed_axes(op))),
    indices=View(lambda op, shape: _grouped(shape, op.batch_dims, -1)),
    extents=lambda op: op.data.type.shape[op.batch_dims : _end_of_indexed_axes(op)],
)
def gather_nd(dest: Array, data: Array, indices: Array, extents: Array) -> None:
    for batch, position in np.ndindex(dest.shape[:2]):
        picked = data[batch, _slice_number(indices[batch, position], extents)]
        for i in range(picked.size):
            dest[batch, position, i] = picked[i]


_scatter_kernel = partial(
    kernel,
    ScatterData,
    data=View(lambda op, shape: _grouped(shape, _end_of_indexed_axes(op))),
    indices=whole,
    slices=View(lambda op, shape: _grouped(shape, 1)),
    extents=lambda op: op.data.type.shape[: _end_of_indexed_axes(op)],
)


@_scatter_kernel(keeps=AS_STORED)
def scatter(data: Array, indices: Array, slices: Array, extents: Array) -> None:
    for position in range(len(slices)):
        target = data[_slice_number(indices[position], extents)]
        for i in range(target.size):
            target[i] = slices[position, i]


@_scatter_kernel(when=lambda op: op.cumulative)
def scatter_add(data: Array, indices: Array, slices: Array, extents: Array) -> None:
    for position in range(len(slices)):
        target = data[_slice_number(indices[position], extents)]
        for i in range(target.size):
            target[i] += slices[position, i]


@_scatter_kernel(
    when=lambda op: op.cumulative and op.data.type.kind.is_quantized,
    keeps=AS_STORED,
    offset=lambda op: op.data.type.offset,
    slices_offset=lambda op: op.slices.type.offset,
    scale_ratio=lambda op: op.slices.type.scale / op.data.type.scale,
    lowest=lambda op: lowest_of(op.data),
    highest=lambda op: highest_of(op.data),
)
def scatter_add_quantized(
    data: Array,
    indices: Array,
    slices: Array,
    extents: Array,
    offset: int,
    slices_offset: int,
    scale_ratio: float,
    lowest: Scalar,
    highest: Scalar,
) -> None:
    for position in range(len(slices)):
        target = data[_slice_number(indices[position], extents)]
        for i in range(target.size):
            added = (np.float64(slices[position, i]) - slices_offset) * scale_ratio
            steps = np.rint(np.float64(target[i]) - offset + added)
            target[i] = saturated(steps + offset, lowest, highest)
