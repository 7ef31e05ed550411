"""Validates the arguments of the array conversions."""

from __future__ import annotations

import numpy as np
import numpy.typing as npt

from glowpy.errors import GlowError
from glowpy.support.arrays import Array
from glowpy.types.kinds import ElemKind


def real_array(values: npt.ArrayLike) -> Array:
    """As float32 if that represents the values' dtype exactly, and otherwise as float64."""
    array = _as_array(values)
    for dtype in (np.float32, np.float64):
        if np.can_cast(array.dtype, dtype):
            return array.astype(dtype, copy=False)
    raise GlowError(f"expected real numbers of at most 64 bits, but got {array.dtype}")


def stored_array(data: npt.ArrayLike, kind: ElemKind) -> Array:
    array = _as_array(data)
    if array.dtype.newbyteorder("=") != kind.dtype:
        raise GlowError(f"{kind} is stored as {kind.dtype}, but the array is {array.dtype}")
    return array


def _as_array(given: npt.ArrayLike) -> Array:
    try:
        return np.asarray(given)
    except (ValueError, TypeError) as error:
        raise GlowError(f"this is not an array: {error}") from error
