"""The element types to compute in, so that several steps round only once and do not overflow."""

from __future__ import annotations

import numpy as np

from glowpy.importer.builder import GuardedBuilder
from glowpy.ir.value import Value
from glowpy.types.kinds import ElemKind

FLOAT32_MAX = float(np.finfo(np.float32).max)


def as_float(g: GuardedBuilder, x: Value) -> Value:
    """Any type as float32, or as float64 if it has more digits."""
    kind = x.type.kind
    fits_float32 = kind.itemsize <= 2 or kind is ElemKind.FLOAT32
    return g.cast(x, ElemKind.FLOAT32 if fits_float32 else ElemKind.FLOAT64)


def narrowed(g: GuardedBuilder, x: Value, kind: ElemKind) -> Value:
    """Back from `as_float`. Integers are rounded, and saturate."""
    return g.cast(g.element_round(x) if kind.is_integer and x.type.kind.is_float else x, kind)
