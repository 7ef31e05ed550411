"""Fused row-wise dtypes, where each row stores a scale and an offset of its own."""

from __future__ import annotations

import numpy as np
import numpy.typing as npt

from glowpy.errors import GlowError
from glowpy.quantization.arrays import real_array, stored_array
from glowpy.support.arrays import Array
from glowpy.types.kinds import FUSED_LAYOUTS, ElemKind, FusedLayout

_LEAST_SPREAD = 1e-10
"""A row whose values are closer than this is taken to be constant."""


def pack_rows(values: npt.ArrayLike, kind: ElemKind | str) -> Array:
    """A matrix as the bytes of a fused dtype. Their type is `TensorType(kind, packed.shape)`.

    Each row is quantized uniformly between its minimum and its maximum. Ties round up.
    """
    kind, layout = _fused(kind)
    real = _matrix(real_array(values)).astype(np.float64)
    rows, columns = real.shape
    if columns % layout.codes_per_byte:
        problem = f"{kind} needs an even number of columns, but there are {columns}"
        raise GlowError(problem, hint="pad the rows, or use an 8-bit kind")
    _check_finite(real, "has a NaN or an infinity")

    bounded = real if columns else np.zeros((rows, 1))
    offset = bounded.min(axis=1, keepdims=True)
    with np.errstate(over="ignore"):
        spread = bounded.max(axis=1, keepdims=True) - offset
        scale = np.where(spread < _LEAST_SPREAD, 1, spread / (2**layout.code_bits - 1))
        trailer = np.hstack([scale, offset]).astype(_trailer_dtype(layout), order="C")
    _check_finite(trailer, f"needs a scale or an offset too large for {layout.scale_kind}")

    quantized = np.floor((real - offset) / scale + 0.5).astype(np.uint8)
    by_byte = quantized.reshape(rows, columns // layout.codes_per_byte, layout.codes_per_byte)
    value_bytes = np.bitwise_or.reduce(by_byte << _shifts(layout), axis=2)
    return np.hstack([value_bytes, trailer.view(np.uint8)])


def unpack_rows(packed: npt.ArrayLike, kind: ElemKind | str) -> Array:
    """Dequantize the bytes of a fused dtype to a float32 matrix."""
    kind, layout = _fused(kind)
    stored = _matrix(stored_array(packed, kind))
    rows, row_bytes = stored.shape
    if row_bytes < layout.trailer_bytes:
        raise GlowError(
            f"a row of {kind} takes {layout.trailer_bytes} bytes or more, not {row_bytes}"
        )
    value_bytes, trailer = np.hsplit(stored, [row_bytes - layout.trailer_bytes])
    by_byte = (value_bytes[..., None] >> _shifts(layout)) & (2**layout.code_bits - 1)
    quantized = by_byte.reshape(rows, value_bytes.shape[1] * layout.codes_per_byte)
    with np.errstate(over="ignore", invalid="ignore"):
        floats = np.ascontiguousarray(trailer).view(_trailer_dtype(layout)).astype(np.float64)
        return np.asarray(quantized * floats[:, :1] + floats[:, 1:], np.float32)


def _fused(given: ElemKind | str) -> tuple[ElemKind, FusedLayout]:
    kind = ElemKind.of(given)
    if not kind.is_fused:
        hint = f"choose from {', '.join(map(str, FUSED_LAYOUTS))}"
        raise GlowError(f"{kind} is not a fused kind", hint=hint)
    return kind, FUSED_LAYOUTS[kind]


def _matrix(array: Array) -> Array:
    if array.ndim != 2:
        raise GlowError(f"fused rows make a matrix, but the shape is {array.shape}")
    return array


def _check_finite(matrix: Array, problem: str) -> None:
    bad_rows = np.flatnonzero(~np.isfinite(matrix).all(axis=1))
    if bad_rows.size:
        raise GlowError(f"row {bad_rows[0]} {problem}")


def _shifts(layout: FusedLayout) -> Array:
    return np.arange(0, 8, layout.code_bits, dtype=np.uint8)


def _trailer_dtype(layout: FusedLayout) -> np.dtype[np.generic]:
    return layout.scale_kind.dtype.newbyteorder("<")
