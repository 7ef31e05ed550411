"""The tables by which one kernel rounds to every narrow float."""

from __future__ import annotations

import math

import numpy as np

from glowpy.types.kinds import ElemKind
from glowpy_backends.interpreter.kernels.halves import step_value


def float_format(kind: ElemKind) -> tuple[int, int]:
    """The bits of the fraction, and the exponent of the least normal number."""
    import ml_dtypes  # Takes a second to import, and few models need it.

    info = ml_dtypes.finfo(kind.dtype)  # type: ignore[no-untyped-call]
    return int(info.nmant), int(info.minexp)


def byte_by_step(kind: ElemKind, sign: int) -> tuple[int, ...]:
    """How each step is stored, up to one that surely overflows, and then how NaN is.

    The formats' quirks are all in here: a missing infinity, NaN, negative zero or sign.
    """
    format = float_format(kind)
    magnitudes = [step_value(step, *format) for step in range(2**kind.bits + 1)]
    with np.errstate(all="ignore"):
        stored = np.copysign([*magnitudes, math.nan], sign).astype(kind.dtype)
    return tuple(stored.view(np.uint8).tolist())
