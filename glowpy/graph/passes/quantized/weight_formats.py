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
# The grids that are tried, relative to the one that just spans a block.
_BYTE_STEPS = (1.0, 1.008, 1.016, 1.024)
_NIBBLE_STEPS = (1.03, 1.0, 0.97, 0.94, 0.91, 0.87)


class Compressed(NamedTuple):
    """The operands of a WeightOnlyMatMul."""

    weights: Array
    scales: Array | None = None
    """Each is exactly a bfloat16."""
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


def _least_error_bytes(block: Array) -> tuple[Array, Array, Array]:
    """Tries a few scales on each column, and keeps the one whose grid happens to fit best.

    The largest magnitude maps to about -128, which has no positive twin, so scales have signs.
    """
    low, high = block.min(axis=0), block.max(axis=0)
    unit = np.where(high > -low, high, low) / -128
    scaled, best = _over(block, unit), np.zeros_like(unit)
    least = np.full_like(unit, np.inf)
    for step in _BYTE_STEPS:
        scale = _in_bfloat16(unit * step)
        ratio = _over(scale, unit)
        errors = scaled - np.clip(np.rint(_over(scaled, ratio)), -128, 127) * ratio
        error = np.einsum("kn,kn->n", errors, errors)
        best, least = np.where(error < least, scale, best), np.minimum(error, least)
    return np.clip(np.rint(_over(block, best)), -128, 127), best, np.zeros_like(best)


def _least_error_nibbles(block: Array) -> tuple[Array, Array, Array]:
    """Tries a few grids on each column, and keeps the one with the least squared error.

    A finer grid clips the extremes, and rounds the rest better. Each grid's scale is fitted to its
    integers by least squares. A zero point is whole, so that a byte holds it.
    """
    low, high = block.min(axis=0, initial=0) / 15, block.max(axis=0, initial=0) / 15
    unit = high - low
    scaled, middle = _over(block, unit), _over(high + low, unit) * 7.5
    best_gain, best_step, best_zero = np.zeros((3, len(unit)), np.float32)
    for step in _NIBBLE_STEPS:
        zero = np.clip(np.rint(-0.5 - middle / step), -8, 7)
        centred = _nearest(scaled * (1 / step), zero)
        overlap = np.einsum("kn,kn->n", scaled, centred)
        fitted = _over(overlap, np.einsum("kn,kn->n", centred, centred))
        gain = overlap * fitted  # The squared error is that of all zeros, less this.
        is_better = gain > best_gain
        for best, own in ((best_gain, gain), (best_step, fitted), (best_zero, zero)):
            np.copyto(best, own, where=is_better)
    scale = _in_bfloat16(unit * best_step)
    return _nearest(_over(block, scale), best_zero) + best_zero, scale, best_zero


def _nearest(steps: Array, zero: Array) -> Array:
    """The nearest whole numbers that a signed nibble less `zero` can be. It overwrites `steps`."""
    np.maximum(np.rint(steps, out=steps), -8 - zero, out=steps)
    nearest: Array = np.minimum(steps, 7 - zero, out=steps)
    return nearest


def _in_bfloat16(scales: Array) -> Array:
    return scales.astype(ElemKind.BFLOAT16.dtype).astype(np.float32)


def _over(values: Array, divisor: Array) -> Array:
    quotient: Array = values / np.where(divisor == 0, 1, divisor)
    return quotient


WEIGHT_FORMATS: dict[str, Callable[[Array], Compressed | None]] = {
    "float32": lambda matrix: None,
    "bfloat16": partial(_rounded, ElemKind.BFLOAT16),
    "float16": partial(_rounded, ElemKind.FLOAT16),
    "int8": partial(_in_blocks, _least_error_bytes, 32),
    "int4": partial(_in_blocks, _least_error_nibbles, 32),
}
"""None leaves the matrix as it is, such as one with a weight that the format cannot hold."""

FORMATS_OF_LAST_LAYERS = {"int4": "int8"}
"""No later layer averages their errors out, and 4 bits there ruin a language model."""
