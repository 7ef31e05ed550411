"""Gathering and scattering single elements, along one axis."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from glowpy.ir.generated import GatherElements, ScatterElements, ScatterReduction
from glowpy.support.arrays import Array
from glowpy_backends.interpreter.kernels.common import Scalar, larger, smaller, wrap_index
from glowpy_backends.interpreter.registry import AS_STORED, kernel

_element_kernel = partial(
    kernel,
    extents=lambda op: op.indices.type.shape,
    strides=lambda op: op.data.type.strides,
    size=lambda op: op.data.type.shape[op.dim],
)


def _place(i: int, index: int, dim: int, extents: Array, strides: Array) -> int:
    """Where in the data the i-th index points."""
    place = 0
    for axis in range(extents.size - 1, -1, -1):
        i, position = divmod(i, extents[axis])
        place += (index if axis == dim else position) * strides[axis]
    return place


@_element_kernel(GatherElements, keeps=AS_STORED)
def gather_elements(
    dest: Array, data: Array, indices: Array, dim: int, extents: Array, strides: Array, size: int
) -> None:
    for i in range(dest.size):
        dest[i] = data[_place(i, wrap_index(indices[i], size), dim, extents, strides)]


def _scatter(reduction: ScatterReduction, combine: Callable[[Scalar, Scalar], Scalar]) -> None:
    @_element_kernel(ScatterElements, when=lambda op: op.reduction is reduction)
    def scatter_elements(
        data: Array,
        indices: Array,
        updates: Array,
        dim: int,
        extents: Array,
        strides: Array,
        size: int,
    ) -> None:
        for i in range(updates.size):
            place = _place(i, wrap_index(indices[i], size), dim, extents, strides)
            data[place] = combine(data[place], updates[i])


def _newer(old: Scalar, new: Scalar) -> Scalar:
    return new


_scatter(ScatterReduction.NONE, _newer)
_scatter(ScatterReduction.ADD, np.add)
_scatter(ScatterReduction.MUL, np.multiply)
_scatter(ScatterReduction.MIN, smaller)
_scatter(ScatterReduction.MAX, larger)
