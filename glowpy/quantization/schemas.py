"""How a range of real values is laid over 8-bit codes. Zero always has a code of its own."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from glowpy.support.arrays import Array
from glowpy.types.tensors import TensorType

_GREATEST_CODE = 127
_UNSIGNED_STEPS = 255
# Any scale codes a tensor of zeros. This one leaves room for values near 1.
_SCALE_OF_ZEROS = 1 / 128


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

    def weight_codes(self, channels: Array, per_channel: bool) -> tuple[Array, Array]:
        """For a row of weights to each output channel, the codes and a column of scales.

        There is no offset, which would cost every product another sum.
        """
        magnitudes = np.abs(channels).max(1 if per_channel else None, keepdims=True)
        scales = self._scales(magnitudes.astype(np.float64) / _GREATEST_CODE)
        return _balanced_codes(channels / scales), scales

    def _scales(self, steps: Array | float) -> Array:
        """Normal float32 numbers, no smaller than `steps` but for rounding."""
        scales = np.where(steps, np.maximum(steps, np.finfo(np.float32).tiny), _SCALE_OF_ZEROS)
        if self.has_power_of_two_scales:
            scales = np.exp2(np.ceil(np.log2(scales)))
        return np.asarray(scales, np.float32)


def _balanced_codes(steps: Array) -> Array:
    """The nearest, but those closest to a tie go the other way until a row's errors cancel.

    Inputs seldom average zero, least of all after a Relu, so errors that add up shift the output.
    """
    codes = np.rint(steps)
    errors = steps - codes
    surplus = np.rint(errors.sum(1, np.float64, keepdims=True)).astype(np.float32)
    nearest_ties = np.argsort(-np.sign(surplus) * errors, axis=1, kind="stable")
    moves = np.sign(surplus) * (np.arange(steps.shape[1]) < np.abs(surplus))
    codes[np.arange(len(codes))[:, None], nearest_ties] += moves
    return codes.clip(-_GREATEST_CODE, _GREATEST_CODE).astype(np.int8)


SCHEMAS = {
    "asymmetric": Schema(is_symmetric=False),
    "symmetric": Schema(is_symmetric=True),
    "power-of-two": Schema(is_symmetric=True, has_power_of_two_scales=True),
}
