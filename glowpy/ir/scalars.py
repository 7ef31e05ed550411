"""A number as an element of a tensor."""

from __future__ import annotations

import math

import numpy as np

from glowpy.support.arrays import Array
from glowpy.types.tensors import TensorType


def to_element(number: float, type: TensorType) -> Array | None:
    """`number` as a rank-0 array of the type's storage, or None if the kind cannot hold it.

    Integers truncate, bool is `number != 0`, and quantized kinds round and saturate.
    """
    kind = type.kind
    if kind.is_fused:
        return None
    if type.scale is not None:
        lowest, highest = kind.limits
        steps = 0.0 if math.isnan(number) else min(max(number / type.scale, -(2.0**64)), 2.0**64)
        number = min(max(round(steps) + type.offset, lowest), highest)
    elif kind.is_integer or kind.is_narrow_integer:
        lowest, highest = kind.limits
        if not math.isfinite(number) or not lowest <= (number := int(number)) <= highest:
            return None
    else:
        number = float(number)
    with np.errstate(over="ignore"):
        return np.array(number, kind.dtype)
