"""Shape rules for resizing."""

from __future__ import annotations

import math

import numpy as np

from glowpy.ir.checker import Checker
from glowpy.ir.generated.resizing import ResizeBilinear, ResizeNearest
from glowpy.types.dims import Dim
from glowpy.types.tensors import TensorType

_FINEST_SYMBOLIC_STEP = 256
_SIZE_LIMIT = 2**63


@np.errstate(over="ignore")
def _stretched(check: Checker, size: Dim, scale: float) -> Dim:
    single = np.float32(scale)
    check.that(0 < float(single) < math.inf, f"the scale {scale} is no positive, finite float32")
    if isinstance(size, int):
        stretched = float(np.float32(size) * single)
        check.that(stretched < _SIZE_LIMIT, f"the scale {scale} makes the size {size} too large")
        return int(stretched)
    # A dimension cannot round to float32, so it takes only scales whose products need no rounding.
    numerator, denominator = float(single).as_integer_ratio()
    check.that(
        denominator <= _FINEST_SYMBOLIC_STEP and numerator < _SIZE_LIMIT,
        f"the symbolic size {size} cannot be scaled by {scale}",
        f"fix that size, or scale it by a multiple of 1/{_FINEST_SYMBOLIC_STEP}",
    )
    return size * numerator // denominator


def _resized(check: Checker, src: TensorType, scales: tuple[float, ...]) -> TensorType:
    check.length("Scale", scales, src.rank)
    axes = zip(src.shape, scales, strict=True)
    return src.with_shape(_stretched(check, size, scale) for size, scale in axes)


def nearest(op: ResizeNearest, check: Checker) -> TensorType:
    check.rank_at_least(op.src, 1)
    return _resized(check, op.src.type, op.scale)


def bilinear(op: ResizeBilinear, check: Checker) -> TensorType:
    batch, _, _, channels = check.rank(op.src, 4)
    _, height, width, _ = _resized(check, op.src.type, op.scale).shape
    check.that(op.scale[0] == op.scale[3] == 1, "Scale must be 1 for the batch and the channels")
    return op.src.type.with_shape((batch, height, width, channels))
