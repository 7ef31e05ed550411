"""Chooses the scale and zero point for a range of real values. Zero is always exact."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from glowpy.support.arrays import Array
from glowpy.types.tensors import TensorType

_INT8_MAX = 127
_UNSIGNED_STEPS = 255
# Any scale suits a tensor of zeros. This one leaves room for values near 1.
_SCALE_OF_ZEROS = 1 / 128


@dataclass(frozen=True)
class Schema:
    is_symmetric: bool
    has_power_of_two_scales: bool = False

    def activation_type(self, low: float, high: float) -> TensorType:
        """The scalar type whose scale and zero point cover the range."""
        low, high = min(low, 0), max(high, 0)
        if self.is_symmetric:
            return TensorType("int8q", (), float(self._scales(max(-low, high) / _INT8_MAX)))
        scale = float(self._scales((high - low) / _UNSIGNED_STEPS))
        return TensorType("uint8q", (), scale, round(-low / scale))

    def quantize_weights(self, channels: Array, per_channel: bool) -> tuple[Array, Array]:
        """Quantize a matrix with a row per output channel. Also returns a column of scales.

        It is symmetric, since a zero point would cost every matmul another sum.
        """
        magnitudes = np.abs(channels).max(1 if per_channel else None, keepdims=True)
        scales = self._scales(magnitudes.astype(np.float64) / _INT8_MAX)
        return _round_balanced(channels / scales), scales

    def _scales(self, steps: Array | float) -> Array:
        """Normal float32 numbers, no smaller than `steps` but for rounding."""
        scales = np.where(steps, np.maximum(steps, np.finfo(np.float32).tiny), _SCALE_OF_ZEROS)
        if self.has_power_of_two_scales:
            scales = np.exp2(np.ceil(np.log2(scales)))
        return np.asarray(scales, np.float32)


def _round_balanced(steps: Array) -> Array:
    """Round to nearest, then flip the values closest to a tie until each row's errors cancel.

    Inputs seldom average zero, least of all after a Relu, so errors that add up shift the output.
    """
    rounded = np.rint(steps)
    errors = steps - rounded
    surplus = np.rint(errors.sum(1, np.float64, keepdims=True)).astype(np.float32)
    nearest_ties = np.argsort(-np.sign(surplus) * errors, axis=1, kind="stable")
    moves = np.sign(surplus) * (np.arange(steps.shape[1]) < np.abs(surplus))
    rounded[np.arange(len(rounded))[:, None], nearest_ties] += moves
    return rounded.clip(-_INT8_MAX, _INT8_MAX).astype(np.int8)


SCHEMAS = {
    "asymmetric": Schema(is_symmetric=False),
    "symmetric": Schema(is_symmetric=True),
    "power-of-two": Schema(is_symmetric=True, has_power_of_two_scales=True),
}
