"""How a range of real values is laid over 8-bit codes. Zero always has a code of its own."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from glowpy.ir.types import Array, TensorType

_GREATEST_CODE = 127
_UNSIGNED_STEPS = 255


@dataclass(frozen=True)
class Schema:
    is_symmetric: bool
    has_power_of_two_scales: bool = False

    def activation_type(self, low: float, high: float) -> TensorType:
        """The scalar type whose codes cover the range."""
        low, high = min(low, 0), max(high, 0)
        if self.is_symmetric:
            return TensorType("int8q", (), float(self._scales(max(-low, high) / _GREATEST_CODE)))
        scale = float(self._scales((high - low) / _UNSIGNED_STEPS))
        return TensorType("uint8q", (), scale, round(-low / scale))

    def weight_codes(self, weights: Array, channel_axis: int | None) -> tuple[Array, Array]:
        """Codes and their scales, at the same rank. An offset would cost a sum in every product."""
        others = tuple(axis for axis in range(weights.ndim) if axis != channel_axis)
        magnitudes = np.abs(weights).max(others, keepdims=True).astype(np.float64)
        # A channel of zeros still has its bias, which a scale of 1 would round too coarsely.
        scales = self._scales(np.where(magnitudes, magnitudes, magnitudes.max()) / _GREATEST_CODE)
        return np.rint(weights / scales).astype(np.int8, order="C"), scales

    def _scales(self, steps: Array | float) -> Array:
        """Normal float32 numbers, no smaller than `steps` but for rounding."""
        scales = np.where(steps, np.maximum(steps, np.finfo(np.float32).tiny), 1 / _UNSIGNED_STEPS)
        if self.has_power_of_two_scales:
            scales = np.exp2(np.ceil(np.log2(scales)))
        return np.asarray(scales, np.float32)


SCHEMAS = {
    "asymmetric": Schema(is_symmetric=False),
    "symmetric": Schema(is_symmetric=True),
    "power-of-two": Schema(is_symmetric=True, has_power_of_two_scales=True),
}
