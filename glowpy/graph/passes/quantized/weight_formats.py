"""The formats that `weights=` names, and how a float matrix is put into each."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from glowpy.support.arrays import Array
from glowpy.types.kinds import ElemKind


class Compressed(NamedTuple):
    """The operands of a WeightOnlyMatMul."""

    weights: Array
    scales: Array | None = None
    block_size: int = 1


def _rounded(kind: ElemKind, matrix: Array) -> Compressed | None:
    with np.errstate(over="ignore"):
        halves = matrix.astype(kind.dtype)
    return Compressed(halves) if np.isfinite(halves).all() else None


def _in_blocks(bits: int, block_size: int, matrix: Array) -> Compressed | None:
    """Symmetric quantization, with a scale for each block of a column.

    The weight of the largest magnitude maps exactly to the lowest integer, such as -8, which has
    no positive counterpart. So a scale may be negative.
    """
    lowest, depth = -(2 ** (bits - 1)), len(matrix)
    integers = np.empty(matrix.shape, np.int8)
    scales = np.empty((-(-depth // block_size), matrix.shape[1]), np.float32)
    for scale, start in zip(scales, range(0, depth, block_size), strict=True):
        block = np.ascontiguousarray(matrix[start : start + block_size], np.float32)
        low, high = block.min(axis=0), block.max(axis=0)
        scale[:] = np.where(high > -low, high, low) / lowest
        if not np.isfinite(scale).all():
            return None
        steps = np.rint(block / np.where(scale == 0, 1, scale))
        integers[start : start + block_size] = np.clip(steps, lowest, -lowest - 1)
    return Compressed(integers, scales, block_size)


WEIGHT_FORMATS: dict[str, Callable[[Array], Compressed | None]] = {
    "float32": lambda matrix: None,
    "bfloat16": partial(_rounded, ElemKind.BFLOAT16),
    "float16": partial(_rounded, ElemKind.FLOAT16),
    "int8": partial(_in_blocks, 8, 64),
    "int4": partial(_in_blocks, 4, 32),
}
"""None leaves the matrix as it is, such as one with a weight that the format cannot hold."""

FORMATS_OF_LAST_LAYERS = {"int4": "int8"}
"""No later layer averages their errors out, and 4 bits there ruin a language model."""
