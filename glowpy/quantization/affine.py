"""Per-tensor affine quantization of arrays: one scale and one zero point (`offset`)."""

from __future__ import annotations

import numpy as np
import numpy.typing as npt

from glowpy.errors import GlowError
from glowpy.quantization.arrays import real_array, stored_array
from glowpy.support.arrays import Array
from glowpy.types.tensors import TensorType


def quantize_array(values: npt.ArrayLike, type: TensorType) -> Array:
    """Quantize `values` to `type`, exactly as the Quantize instruction does.

    Ties go to the even number of steps, values out of range saturate, and NaN gives the zero point.
    """
    scale, real = _scale_of(type), real_array(values)
    _check_shape(real, type)
    with np.errstate(over="ignore"):
        steps = np.rint(real / scale).astype(np.float64)
    quantized = np.where(np.isnan(steps), 0, steps) + type.offset
    limits = np.iinfo(type.dtype)
    # The highest int64 is no float64, so clipping to it would overflow.
    is_highest = quantized >= limits.max
    lower = np.where(is_highest, 0, np.maximum(quantized, limits.min)).astype(type.dtype)
    return np.where(is_highest, limits.max, lower)


def dequantize_array(codes: npt.ArrayLike, type: TensorType) -> Array:
    """Convert `codes`, which are quantized values of `type`, to float32."""
    scale, stored = _scale_of(type), stored_array(codes, type.kind)
    _check_shape(stored, type)
    with np.errstate(over="ignore"):
        return np.asarray(scale * (stored.astype(np.float64) - type.offset), np.float32)


def _scale_of(type: object) -> float:
    if isinstance(type, TensorType) and type.scale is not None:
        return type.scale
    hint = 'write TensorType("int8q", shape, scale, offset); fused kinds have pack_rows'
    raise GlowError(f"expected a quantized type, not {type!r}", hint=hint)


def _check_shape(array: Array, type: TensorType) -> None:
    """A symbolic dimension takes any size."""
    pairs = zip(type.shape, array.shape, strict=False)
    if array.ndim != type.rank or any(isinstance(dim, int) and dim != size for dim, size in pairs):
        raise GlowError(f"the shape {array.shape} does not fit {type}")
