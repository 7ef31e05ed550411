"""Expands a sparse tensor, whose axes are each dense or compressed, and may be cut into blocks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from glowpy.errors import GlowError
from glowpy.importer.tflite.schema import name_in, numbers
from glowpy.support.arrays import Array


def densified(values: Array, shape: Sequence[int], sparsity: Any) -> Array:
    """The levels come in the traversal order: the axes that count blocks, then those within one."""
    order, blocked = numbers(sparsity.traversalOrder), numbers(sparsity.blockMap)
    levels, rank = sparsity.dimMetadata or [], len(shape)
    _expect(sorted(order) == list(range(rank + len(blocked))) and len(levels) == len(order))
    # The size of each axis, and how far apart its entries lie in the dense tensor.
    sizes, strides = list(shape), [int(np.prod(shape[axis + 1 :])) for axis in range(rank)]
    for inner, axis in enumerate(blocked, start=rank):
        block = levels[order.index(inner)].denseSize
        _expect(0 <= axis < rank and block > 0 and sizes[axis] % block == 0)
        sizes, strides = [*sizes, block], [*strides, strides[axis]]
        sizes[axis], strides[axis] = sizes[axis] // block, strides[axis] * block

    dense, places = np.zeros(shape, values.dtype), np.zeros(1, np.int64)
    for axis, level in zip(order, levels, strict=True):
        counts, indices = _children(level, places.size, sizes[axis])
        places = np.repeat(places, counts) + indices * strides[axis]
    _expect(places.size == values.size)
    dense.reshape(-1)[places] = values
    return dense


def _children(level: Any, parents: int, size: int) -> tuple[Array | int, Array]:
    """How many entries each parent has on this level, and their positions on its axis."""
    if name_in("DimensionType", level.format) == "DENSE":
        _expect(level.denseSize == size)
        return size, np.tile(np.arange(size), parents)
    segments, indices = (
        np.array(numbers(vector and vector.values), np.int64)
        for vector in (level.arraySegments, level.arrayIndices)
    )
    _expect(segments.size == parents + 1 and (segments[0], segments[-1]) == (0, indices.size))
    counts = np.diff(segments)
    _expect(bool((counts >= 0).all() and ((indices >= 0) & (indices < size)).all()))
    return counts, indices


def _expect(condition: bool) -> None:
    if not condition:
        raise GlowError("its sparse indices do not fit its shape and its data")
