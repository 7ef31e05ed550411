"""The formats that `weights=` names, and how a float matrix is put into each."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from glowpy.support.arrays import Array
from glowpy.types.kinds import ElemKind

_Quantizer = Callable[[Array], tuple[Array, Array, Array]]
"""Given some rows, their integers, and each column's scale and zero point."""
_STEPS = (1.03, 1.0, 0.97, 0.94, 0.91, 0.87)
"""The grids that 4-bit weights try, relative to the one that just spans a block."""


class Compressed(NamedTuple):
    """The operands of a WeightOnlyMatMul."""

    weights: Array
    scales: Array | None = None
    offsets: Array | None = None
    block_size: int = 1


def _rounded(kind: ElemKind, matrix: Array) -> Compressed | None:
    with np.errstate(over="ignore"):
        halves = matrix.astype(kind.dtype)
    return Compressed(halves) if np.isfinite(halves).all() else None


def _in_blocks(quantize: _Quantizer, block_size: int, matrix: Array) -> Compressed | None:
    """Each block of a column is quantized by itself."""
    integers = np.empty(matrix.shape, np.int8)
    scales, offsets = np.empty((2, -(-len(matrix) // block_size), matrix.shape[1]), np.float32)
    for number, start in enumerate(range(0, len(matrix), block_size)):
        rows = slice(start, start + block_size)
        if not np.isfinite(block := np.ascontiguousarray(matrix[rows], np.float32)).all():
            return None
        integers[rows], scales[number], offsets[number] = quantize(block)
    return Compressed(integers, scales, offsets if offsets.any() else None, block_size)


def _symmetric_bytes(block: Array) -> tuple[Array, Array, Array]:
    """The largest magnitude maps to -128, which has no positive twin. A scale may be negative."""
    low, high = block.min(axis=0), block.max(axis=0)
    scale = np.where(high > -low, high, low) / -128
    return np.clip(np.rint(_over(block, scale)), -128, 127), scale, np.zeros_like(scale)


def _least_error_nibbles(block: Array) -> tuple[Array, Array, Array]:
    """Tries a few grids on each column, and keeps the one with the least squared error.

    A finer grid clips the extremes, and rounds the rest better. Each grid's scale is fitted to its
    integers by least squares. A scale is a bfloat16 and a zero point is whole, to be stored small.
    """
    low, high = block.min(axis=0, initial=0) / 15, block.max(axis=0, initial=0) / 15
    unit = high - low
    scaled, middle = _over(block, unit), _over(high + low, unit) * 7.5
    best_gain, best_step, best_zero = np.zeros((3, len(unit)), np.float32)
    for step in _STEPS:
        zero = np.clip(np.rint(-0.5 - middle / step), -8, 7)
        centred = _nearest(scaled * (1 / step), zero)
        overlap = np.einsum("kn,kn->n", scaled, centred)
        fitted = _over(overlap, np.einsum("kn,kn->n", centred, centred))
        gain = overlap * fitted  # The squared error is that of all zeros, less this.
        is_better = gain > best_gain
        for best, own in ((best_gain, gain), (best_step, fitted), (best_zero, zero)):
            np.copyto(best, own, where=is_better)
    scale = (unit * best_step).astype(ElemKind.BFLOAT16.dtype).astype(np.float32)
    return _nearest(_over(block, scale), best_zero) + best_zero, scale, best_zero


def _nearest(steps: Array, zero: Array) -> Array:
    """The nearest whole numbers that a signed nibble less `zero` can be. It overwrites `steps`."""
    np.maximum(np.rint(steps, out=steps), -8 - zero, out=steps)
    nearest: Array = np.minimum(steps, 7 - zero, out=steps)
    return nearest


def _over(values: Array, divisor: Array) -> Array:
    quotient: Array = values / np.where(divisor == 0, 1, divisor)
    return quotient


WEIGHT_FORMATS: dict[str, Callable[[Array], Compressed | None]] = {
    "float32": lambda matrix: None,
    "bfloat16": partial(_rounded, ElemKind.BFLOAT16),
    "float16": partial(_rounded, ElemKind.FLOAT16),
    "int8": partial(_in_blocks, _symmetric_bytes, 64),
    "int4": partial(_in_blocks, _least_error_nibbles, 32),
}
"""None leaves the matrix as it is, such as one with a weight that the format cannot hold."""

FORMATS_OF_LAST_LAYERS = {"int4": "int8"}
"""No later layer averages their errors out, and 4 bits there ruin a language model."""
